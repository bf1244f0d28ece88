# Each layer links only the one before it. These programs only build expression trees, so the time
# to compile them matters and the time to run them does not.
function(lull_generator_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "ON" "SOURCES")
  add_library(${name} STATIC ${arg_SOURCES})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PUBLIC ${arg_ON})
  if(name STREQUAL "lull_math")
    target_precompile_headers(${name} PRIVATE <Halide.h> <fmt/format.h>)
  elseif(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${name} REUSE_FROM lull_math)
  endif()
endfunction()

add_library(lull_halide INTERFACE)
target_include_directories(lull_halide INTERFACE . "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(lull_halide INTERFACE Halide::Halide fmt::fmt-header-only lull_internals)

file(GLOB ops CONFIGURE_DEPENDS ops/*.cpp)
file(GLOB schedules CONFIGURE_DEPENDS schedules/*.cpp)
lull_generator_layer(lull_math ON lull_halide SOURCES math/primitives.cpp)
lull_generator_layer(lull_ops ON lull_math SOURCES ${ops})
lull_generator_layer(lull_schedules ON lull_ops SOURCES ${schedules})
lull_generator_layer(lull_catalog ON lull_schedules SOURCES autoschedule.cpp catalog.cpp flops.cpp lower.cpp lower_cpu.cpp lower_gpu.cpp lower_riscv_cpu.cpp lower_tails_cpu.cpp selection.cpp table.cpp targets.cpp)

file(GLOB activations CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" activations/*.h)
list(TRANSFORM activations REPLACE "(.+)" "#include \"\\1\"\n")
list(JOIN activations "" includes)
file(CONFIGURE OUTPUT all_activations.h CONTENT "${includes}")

file(GLOB hashed CONFIGURE_DEPENDS *.cpp *.h math/* activations/* ops/* schedules/*)
set(runtime_folders "${PROJECT_SOURCE_DIR}/runtime/src" "${PROJECT_SOURCE_DIR}/runtime/include")
file(GLOB_RECURSE runtime_headers CONFIGURE_DEPENDS ../runtime/*.h)
set(hasher "${PROJECT_SOURCE_DIR}/cmake/hash_sources.cmake")
add_custom_command(OUTPUT source_hashes.cpp
  COMMAND ${CMAKE_COMMAND} "-DFILES=${hashed}" "-DFOLDERS=${runtime_folders}" "-DHALIDE=$<TARGET_FILE:Halide::Halide>"
    -DOUTPUT=source_hashes.cpp -P "${hasher}"
  DEPENDS ${hashed} ${runtime_headers} "${hasher}" "$<TARGET_FILE:Halide::Halide>" VERBATIM)

# From here on Halide.h is out of reach.
add_library(lull_emit STATIC emit/cache.cpp emit/library.cpp emit/objects.cpp emit/tuned.cpp source_hashes.cpp)
target_compile_options(lull_emit PRIVATE -O0)
target_include_directories(lull_emit PUBLIC .)
target_link_libraries(lull_emit PUBLIC lull_internals lull_process nlohmann_json::nlohmann_json
  PRIVATE $<LINK_ONLY:lull_catalog>)
