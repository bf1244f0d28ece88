add_library(lull_process STATIC files.cpp process.cpp)
target_include_directories(lull_process PUBLIC .)
target_link_libraries(lull_process PUBLIC fmt::fmt-header-only)

add_library(lull_calls STATIC call.cpp csv.cpp reference.cpp rounding.cpp unfused.cpp workloads.cpp)
target_link_libraries(lull_calls PUBLIC lull_internals lull_process nlohmann_json::nlohmann_json)

# Whoever runs a Problem links a runtime after this.
add_library(lull_harness OBJECT array.cpp elementwise_problem.cpp gpu.cpp linear_problem.cpp norm_problem.cpp problem.cpp)
target_link_libraries(lull_harness PUBLIC lull_calls)

# Whoever links this picks the OpenMP library.
add_library(lull_limits OBJECT machine_limits.cpp)
target_compile_options(lull_limits PRIVATE -ffp-contract=fast PUBLIC -fopenmp)
target_link_libraries(lull_limits PUBLIC lull_calls)

if(TARGET benchmark::benchmark)
  add_library(lull_interleave STATIC interleave.cpp)
  target_link_libraries(lull_interleave PUBLIC benchmark::benchmark lull_prebuilt)
endif()
