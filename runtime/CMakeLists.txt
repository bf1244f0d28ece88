add_library(lull_headers INTERFACE)
target_include_directories(lull_headers INTERFACE include)

# Headers are included by their folder, as "abi/norm.h".
add_library(lull_internals INTERFACE)
target_include_directories(lull_internals INTERFACE .)
target_link_libraries(lull_internals INTERFACE lull_headers)

# For the command and its runner. `lull generate` compiles the same sources for each library.
file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(lull_runtime OBJECT ${sources})
set_target_properties(lull_runtime PROPERTIES UNITY_BUILD "${LULL_UNITY}" UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(lull_runtime PUBLIC lull_internals)
