find_package(dnnl CONFIG REQUIRED)

set(LULL_LIBRARY_OPTIONS "" CACHE STRING "More options of lull generate, for build/library")
# `make quickstart` leaves its winners in build/tuned.
file(GLOB winners CONFIGURE_DEPENDS "${PROJECT_BINARY_DIR}/tuned/*.json")
if(winners)
  set(schedules --schedules "${PROJECT_BINARY_DIR}/tuned")
endif()
lull_emit_library(library ${schedules} ${LULL_LIBRARY_OPTIONS})

add_library(lull_bench OBJECT EXCLUDE_FROM_ALL main.cpp python_peers.cpp race.cpp report.cpp)
target_compile_options(lull_bench PRIVATE -O1)
target_link_libraries(lull_bench PUBLIC lull_harness lull_interleave CLI11::CLI11)

add_executable(lull-bench EXCLUDE_FROM_ALL cpu_limits.cpp cpu_platform.cpp onednn_layers.cpp onednn_norms.cpp onednn_peer.cpp)
target_link_libraries(lull-bench PRIVATE lull_bench lull_harness lull_limits library DNNL::dnnl)
# By flag and not by path, so that Lull and oneDNN share the OpenMP that lies beside oneDNN.
target_compile_options(lull-bench PRIVATE -fopenmp)
target_link_options(lull-bench PRIVATE -fopenmp)

add_executable(lull-bench-cuda EXCLUDE_FROM_ALL cuda_platform.cpp)
target_link_libraries(lull-bench-cuda PRIVATE lull_bench lull_harness cuda-library)
