find_package(benchmark CONFIG REQUIRED)
find_package(dnnl CONFIG REQUIRED)

# `make quickstart` leaves its winners in build/tuned.
set(LULL_LIBRARY_OPTIONS "" CACHE STRING "More options of lull generate, for build/library")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/tuned")
lull_emit_library(library --schedules "${PROJECT_BINARY_DIR}/tuned" ${LULL_LIBRARY_OPTIONS})

add_executable(lull-bench EXCLUDE_FROM_ALL
  machine_limits.cpp main.cpp onednn_peer.cpp python_peers.cpp race.cpp report.cpp)
set_source_files_properties(machine_limits.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
set_source_files_properties(main.cpp python_peers.cpp report.cpp PROPERTIES COMPILE_OPTIONS -O1)
target_compile_definitions(lull-bench PRIVATE LULL_BENCH_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(lull-bench PRIVATE
  lull_harness library benchmark::benchmark CLI11::CLI11 DNNL::dnnl lull_prebuilt)

# By flag and not by path, so that Lull and oneDNN share the OpenMP that lies beside oneDNN.
target_compile_options(lull-bench PRIVATE -fopenmp)
target_link_options(lull-bench PRIVATE -fopenmp)
