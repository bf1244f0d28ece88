add_library(lull_process STATIC process.cpp)
target_include_directories(lull_process PUBLIC .)
target_link_libraries(lull_process PUBLIC fmt::fmt-header-only)

# Whoever runs a Problem links a runtime as well.
add_library(lull_harness STATIC
  array.cpp call.cpp elementwise_problem.cpp linear_problem.cpp problem.cpp reference.cpp workloads.cpp)
target_link_libraries(lull_harness PUBLIC lull_internals lull_process nlohmann_json::nlohmann_json)
