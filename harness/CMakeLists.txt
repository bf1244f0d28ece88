# Headers are included by their folder, as "support/files.h".
function(lull_harness_library name kind)
  add_library(${name} ${kind} ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD "${LULL_UNITY}" UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(${name} PUBLIC .)
endfunction()

lull_harness_library(lull_support STATIC support/files.cpp support/process.cpp support/suggest.cpp)
target_compile_options(lull_support PRIVATE -O1)
target_link_libraries(lull_support PUBLIC fmt::fmt-header-only)

lull_harness_library(lull_calls STATIC workloads/call.cpp workloads/csv.cpp workloads/sample_calls.cpp workloads/unfused.cpp
  workloads/workloads.cpp reference/reference.cpp reference/rounding.cpp)
target_compile_options(lull_calls PRIVATE -O1)
target_link_libraries(lull_calls PUBLIC lull_internals lull_support nlohmann_json::nlohmann_json)

# Whoever runs a Problem links a runtime after this: an emitted library, or lull_bare_runtime.
file(GLOB problems CONFIGURE_DEPENDS reference/*problem.cpp)
lull_harness_library(lull_harness OBJECT ${problems} reference/array.cpp support/gpu.cpp workloads/dry_run.cpp)
target_link_libraries(lull_harness PUBLIC lull_calls)

# The harness on a runtime that has no kernels.
lull_harness_library(lull_bare_runtime STATIC support/empty_registry.cpp)
target_link_libraries(lull_bare_runtime PUBLIC lull_harness lull_runtime ${CMAKE_DL_LIBS})

# Whoever links this picks the OpenMP library.
add_library(lull_limits OBJECT support/machine_limits.cpp)
target_compile_options(lull_limits PRIVATE -ffp-contract=fast PUBLIC -fopenmp)
target_link_libraries(lull_limits PUBLIC lull_calls)

if(TARGET benchmark::benchmark)
  lull_harness_library(lull_interleave STATIC support/interleave.cpp)
  target_link_libraries(lull_interleave PUBLIC benchmark::benchmark lull_prebuilt)
endif()
