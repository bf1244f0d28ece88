# The same tests run against each library, here and under an emulator.
set(sources accuracy_test.cpp activations_test.cpp catalog_test.cpp norms_test.cpp opencl_device.cpp
  random_sleep_test.cpp same_bits_test.cpp sixteen_bits_test.cpp sums_test.cpp support.cpp
  worst_sums_test.cpp)
list(TRANSFORM sources PREPEND "${CMAKE_CURRENT_LIST_DIR}/")
add_library(target_tests OBJECT EXCLUDE_FROM_ALL ${sources})
target_compile_options(target_tests PUBLIC -O1)
target_precompile_headers(target_tests PRIVATE <gmock/gmock.h>)
target_link_libraries(target_tests PUBLIC lull_harness GTest::gmock_main)
