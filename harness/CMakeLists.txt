add_library(lull_process STATIC process.cpp)
target_include_directories(lull_process PUBLIC .)
target_link_libraries(lull_process PUBLIC fmt::fmt-header-only)

add_library(lull_calls STATIC call.cpp reference.cpp rounding.cpp workloads.cpp)
target_link_libraries(lull_calls PUBLIC lull_internals lull_process nlohmann_json::nlohmann_json)

# Whoever runs a Problem links a runtime after this.
add_library(lull_harness OBJECT array.cpp elementwise_problem.cpp gpu.cpp linear_problem.cpp norm_problem.cpp problem.cpp)
target_link_libraries(lull_harness PUBLIC lull_calls)
