find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# Targets that this machine cannot run are built all the same, and their tests report as skipped.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  set(LULL_TESTED_TARGETS host,avx2 CACHE STRING "The CPU targets that the tests run")
else()
  set(LULL_TESTED_TARGETS host CACHE STRING "The CPU targets that the tests run")
endif()
lull_emit_library(tested-library --target ${LULL_TESTED_TARGETS})
lull_emit_library(cuda-library --target cuda)
lull_emit_library(cuda-sample --target cuda --kernels hesitation.bf16,random_sleep.f16.forward,swish.f32.general)
# These cover every GPU algorithm. PoCL takes most of a second to compile each kernel.
lull_emit_library(pocl-library --target opencl
  --kernels hesitation.f32,backward.identity.f32.columns,gate.swish.bf16,batch_norm.random_sleep.bf16.backward)

# The same tests run against each library.
add_library(target_tests OBJECT EXCLUDE_FROM_ALL
  accuracy_test.cpp activations_test.cpp catalog_test.cpp norms_test.cpp opencl_device.cpp random_sleep_test.cpp same_bits_test.cpp
  sums_test.cpp support.cpp)
target_compile_options(target_tests PUBLIC -O1)
target_precompile_headers(target_tests PRIVATE <gmock/gmock.h>)
target_link_libraries(target_tests PUBLIC lull_harness GTest::gmock_main lull_prebuilt)

add_executable(library-tests EXCLUDE_FROM_ALL bad_calls_test.cpp guest_test.cpp reference_test.cpp)
target_link_libraries(library-tests PRIVATE target_tests lull_harness tested-library)
target_link_options(library-tests PRIVATE LINKER:--wrap=posix_memalign,--wrap=_Znwm)
gtest_discover_tests(library-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

# With no GPU to run on, a sample of the kernels shows as much as all of them would.
add_library(gpu_tests OBJECT EXCLUDE_FROM_ALL cuda_test.cpp)
target_link_libraries(gpu_tests PUBLIC target_tests)
add_executable(cuda-tests EXCLUDE_FROM_ALL)
target_link_libraries(cuda-tests PRIVATE gpu_tests target_tests lull_harness cuda-library)
add_executable(cuda-sample-tests EXCLUDE_FROM_ALL)
target_link_libraries(cuda-sample-tests PRIVATE gpu_tests target_tests lull_harness cuda-sample)
if(EXISTS /dev/nvidiactl)
  set(cuda_tests cuda-tests)
else()
  set(cuda_tests cuda-sample-tests)
endif()
gtest_discover_tests(${cuda_tests} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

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

add_library(onnx-adapter MODULE EXCLUDE_FROM_ALL onnx/adapter.cpp)
target_link_libraries(onnx-adapter PRIVATE tested-library)
add_test(NAME Onnx.NodeTests COMMAND "${PROJECT_SOURCE_DIR}/.deps/tools/bin/python" -B
  "${CMAKE_CURRENT_SOURCE_DIR}/onnx/node_tests.py" $<TARGET_FILE:onnx-adapter>)

add_executable(training-example EXCLUDE_FROM_ALL ../examples/training/main.cpp)
target_link_libraries(training-example PRIVATE tested-library)
add_test(NAME Example.LearnsTheSpirals COMMAND training-example)

add_custom_target(all-tests DEPENDS onnx-adapter training-example library-tests ${cuda_tests} pocl-tests tool-tests lull lull-runner)
