add_library(lull_headers INTERFACE)
target_include_directories(lull_headers INTERFACE include)

# The types that the generators, the runtime and the tuner share.
add_library(lull_internals INTERFACE)
target_include_directories(lull_internals INTERFACE src)
target_link_libraries(lull_internals INTERFACE lull_headers)

# For the tuner's runner. `lull generate` compiles the same sources for each library that it emits.
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(lull_runtime OBJECT ${sources})
target_link_libraries(lull_runtime PUBLIC lull_internals)
