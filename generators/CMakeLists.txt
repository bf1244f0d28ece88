# These programs only build expression trees, so the time to compile them matters and the time to
# run them does not. Each folder is compiled as one file.
set(folders math activations pipeline lowering weights sweep elementwise norm product staging sum catalog)
add_library(lull_generators STATIC)
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  target_sources(lull_generators PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${folder})
  list(APPEND hashed ${sources})
endforeach()
set_target_properties(lull_generators PROPERTIES UNITY_BUILD ${LULL_UNITY} UNITY_BUILD_MODE GROUP)
target_compile_options(lull_generators PRIVATE -O0)
target_precompile_headers(lull_generators PRIVATE <Halide.h> <fmt/format.h>)
target_include_directories(lull_generators PUBLIC . PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(lull_generators PUBLIC Halide::Halide fmt::fmt-header-only lull_internals)

file(GLOB activations CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" activations/*.h)
list(TRANSFORM activations REPLACE "(.+)" "#include \"\\1\"\n")
list(JOIN activations "" includes)
file(CONFIGURE OUTPUT all_activations.h CONTENT "${includes}")

file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.h ../runtime/abi/*.h ../runtime/include/*.h)
set(hasher "${PROJECT_SOURCE_DIR}/cmake/hash_sources.cmake")
add_custom_command(OUTPUT source_hashes.cpp
  COMMAND ${CMAKE_COMMAND} "-DFILES=${hashed}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DHALIDE=$<TARGET_FILE:Halide::Halide>"
    -DOUTPUT=source_hashes.cpp -P "${hasher}"
  DEPENDS ${hashed} ${headers} "${hasher}" "$<TARGET_FILE:Halide::Halide>" VERBATIM)

# From here on Halide.h is out of reach.
file(GLOB sources CONFIGURE_DEPENDS emit/*.cpp)
add_library(lull_emit STATIC ${sources} source_hashes.cpp)
set_target_properties(lull_emit PROPERTIES UNITY_BUILD ${LULL_UNITY})
set_source_files_properties(source_hashes.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(lull_emit PRIVATE -O0)
set_source_files_properties(emit/cache.cpp PROPERTIES COMPILE_OPTIONS -O2)  # it hashes whole libraries
target_compile_definitions(lull_emit PUBLIC LULL_VERSION="${PROJECT_VERSION}")
target_include_directories(lull_emit PUBLIC .)
target_link_libraries(lull_emit PUBLIC lull_internals lull_support nlohmann_json::nlohmann_json
  PRIVATE $<LINK_ONLY:lull_generators>)
