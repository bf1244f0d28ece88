find_package(GTest CONFIG REQUIRED)

# Targets that this machine cannot run are built all the same, and not tested.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  set(targets host,avx2)
else()
  set(targets host)
endif()
lull_emit_library(tested-library --target ${targets})

# Two activations cover every GPU algorithm, and PoCL takes a second to compile each kernel.
lull_emit_library(pocl-library --target opencl
  --kernels swish.f32,phased_hesitation.f32,identity.f32.linear,hesitation.f32,snake.f32,gate.swish.bf16,gated_linear.swish.bf16)
lull_emit_library(cuda-library --target cuda)

# The same tests run against each library.
add_library(target_tests OBJECT EXCLUDE_FROM_ALL
  accuracy_test.cpp activations_test.cpp catalog_test.cpp opencl_device.cpp same_bits_test.cpp sums_test.cpp support.cpp)
target_compile_options(target_tests PUBLIC -O1)
target_precompile_headers(target_tests PRIVATE <gmock/gmock.h>)
target_link_libraries(target_tests PUBLIC lull_harness GTest::gmock_main lull_prebuilt)

add_executable(library-tests EXCLUDE_FROM_ALL bad_calls_test.cpp guest_test.cpp reference_test.cpp)
target_link_libraries(library-tests PRIVATE target_tests lull_harness tested-library)
target_link_options(library-tests PRIVATE LINKER:--wrap=posix_memalign,--wrap=_Znwm)

add_executable(pocl-tests EXCLUDE_FROM_ALL)
target_link_libraries(pocl-tests PRIVATE target_tests lull_harness pocl-library)

add_executable(cuda-tests EXCLUDE_FROM_ALL cuda_test.cpp)
target_link_libraries(cuda-tests PRIVATE target_tests lull_harness cuda-library)

add_executable(tool-tests EXCLUDE_FROM_ALL assembly_test.cpp tuner_test.cpp workloads_test.cpp)
target_compile_options(tool-tests PRIVATE -O0)
target_link_libraries(tool-tests PRIVATE lull_autotune GTest::gmock_main lull_prebuilt)

add_custom_target(all-tests DEPENDS library-tests tool-tests lull lull-runner)

include(GoogleTest)
gtest_discover_tests(library-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
gtest_discover_tests(tool-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
add_test(NAME Command.TunesGeneratesAndLinks
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/command_test.sh" $<TARGET_FILE:lull> "${PROJECT_SOURCE_DIR}" "${CMAKE_COMMAND}" "${CMAKE_CXX_COMPILER}")
