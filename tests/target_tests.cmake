# The same tests run against each library, here and under an emulator.
set(sources kernels/accuracy_test.cpp kernels/activations_test.cpp kernels/catalog_test.cpp kernels/norms_test.cpp support/opencl_device.cpp
  kernels/random_sleep_test.cpp kernels/same_bits_test.cpp kernels/sixteen_bits_test.cpp kernels/sums_test.cpp support/targets.cpp
  kernels/worst_sums_test.cpp)
list(TRANSFORM sources PREPEND "${CMAKE_CURRENT_LIST_DIR}/")
add_library(target_tests OBJECT EXCLUDE_FROM_ALL ${sources})
target_compile_options(target_tests PUBLIC -O1)
target_include_directories(target_tests PUBLIC "${CMAKE_CURRENT_LIST_DIR}")
target_precompile_headers(target_tests PRIVATE <gmock/gmock.h>)
target_link_libraries(target_tests PUBLIC lull_harness GTest::gmock_main)
