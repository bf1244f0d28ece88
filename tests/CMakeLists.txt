find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# Targets that this machine cannot run are built all the same, and their tests report as skipped.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  lull_emit_library(tested-library --target host,avx2)
else()
  lull_emit_library(tested-library --target host)
endif()
lull_emit_library(cuda-library --target cuda)
# These cover every GPU algorithm. PoCL takes most of a second to compile each kernel.
lull_emit_library(pocl-library --target opencl
  --kernels hesitation.f32,backward.identity.f32.columns,gate.swish.bf16)

# The same tests run against each library.
add_library(target_tests OBJECT EXCLUDE_FROM_ALL
  accuracy_test.cpp activations_test.cpp catalog_test.cpp opencl_device.cpp same_bits_test.cpp
  sums_test.cpp support.cpp)
target_compile_options(target_tests PUBLIC -O1)
target_precompile_headers(target_tests PRIVATE <gmock/gmock.h>)
target_link_libraries(target_tests PUBLIC lull_harness GTest::gmock_main lull_prebuilt)

add_executable(library-tests EXCLUDE_FROM_ALL bad_calls_test.cpp guest_test.cpp reference_test.cpp)
target_link_libraries(library-tests PRIVATE target_tests lull_harness tested-library)
target_link_options(library-tests PRIVATE LINKER:--wrap=posix_memalign,--wrap=_Znwm)
gtest_discover_tests(library-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

add_executable(cuda-tests EXCLUDE_FROM_ALL cuda_test.cpp)
target_link_libraries(cuda-tests PRIVATE target_tests lull_harness cuda-library)
gtest_discover_tests(cuda-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

add_executable(pocl-tests EXCLUDE_FROM_ALL)
target_link_libraries(pocl-tests PRIVATE target_tests lull_harness pocl-library)
gtest_discover_tests(pocl-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
  TEST_FILTER "Catalog.*-*Helper*" PROPERTIES ENVIRONMENT LULL_CALLS_PER_KERNEL=2)

add_executable(tool-tests EXCLUDE_FROM_ALL assembly_test.cpp ptx_test.cpp tuner_test.cpp workloads_test.cpp)
target_compile_options(tool-tests PRIVATE -O0)
target_link_libraries(tool-tests PRIVATE lull_autotune GTest::gmock_main lull_prebuilt)
gtest_discover_tests(tool-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

add_test(NAME Command.TunesGeneratesAndLinks
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/command_test.sh" $<TARGET_FILE:lull> "${PROJECT_SOURCE_DIR}"
          "${CMAKE_COMMAND}" "${CMAKE_CXX_COMPILER}")

add_custom_target(all-tests DEPENDS library-tests cuda-tests pocl-tests tool-tests lull lull-runner)
