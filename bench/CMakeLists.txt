find_package(dnnl CONFIG REQUIRED)

set(LULL_LIBRARY_OPTIONS "" CACHE STRING "More options of lull generate, for build/library")
# `make quickstart` leaves its winners in build/tuned.
file(GLOB winners CONFIGURE_DEPENDS "${PROJECT_BINARY_DIR}/tuned/*.json")
if(winners)
  set(schedules --schedules "${PROJECT_BINARY_DIR}/tuned")
endif()
lull_emit_library(library ${schedules} ${LULL_LIBRARY_OPTIONS})
set(quickstart "${PROJECT_SOURCE_DIR}/examples/quickstart")
lull_emit_library(quickstart-library ${schedules} --workload "${quickstart}/workload.csv" "${quickstart}/untimed.csv")

add_library(lull_bench OBJECT EXCLUDE_FROM_ALL main.cpp python_peers.cpp race.cpp report.cpp)
target_compile_options(lull_bench PRIVATE -O0)  # the timed loops are in the platforms
target_link_libraries(lull_bench PUBLIC lull_harness lull_interleave CLI11::CLI11)

file(GLOB sources CONFIGURE_DEPENDS cpu/*.cpp)
add_library(lull_cpu_bench OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(lull_cpu_bench PRIVATE .)
target_link_libraries(lull_cpu_bench PUBLIC lull_bench lull_limits DNNL::dnnl)
# By flag and not by path, so that Lull and oneDNN share the OpenMP that lies beside oneDNN.
target_link_options(lull_cpu_bench PUBLIC -fopenmp)
set_target_properties(lull_bench lull_cpu_bench PROPERTIES UNITY_BUILD "${LULL_UNITY}")

function(lull_cpu_bench name library)
  add_executable(${name} EXCLUDE_FROM_ALL)
  target_link_libraries(${name} PRIVATE lull_cpu_bench lull_bench lull_harness lull_limits ${library})
endfunction()
lull_cpu_bench(lull-bench library)
lull_cpu_bench(lull-bench-quickstart quickstart-library)

add_executable(lull-bench-cuda EXCLUDE_FROM_ALL cuda_platform.cpp)
target_link_libraries(lull-bench-cuda PRIVATE lull_bench lull_harness cuda-library)
