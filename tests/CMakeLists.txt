find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

include(target_tests.cmake)
target_link_libraries(target_tests PUBLIC lull_prebuilt)

lull_emit_library(tested-library --target host)
lull_emit_library(cuda-library --target cuda)
lull_emit_library(cuda-sample --target cuda --kernels hesitation.bf16,random_sleep.f16.forward,swish.f32.general)
# These cover every GPU algorithm. PoCL takes most of a second to compile each kernel.
lull_emit_library(pocl-library --target opencl
  --kernels hesitation.f32,gate.swish.bf16,batch_norm.random_sleep.bf16.backward*)

add_halide_runtime(other-halide TARGETS host)  # as an application with pipelines of its own has
add_library(host_tests OBJECT EXCLUDE_FROM_ALL api/bad_calls_test.cpp api/guest_test.cpp api/recording_test.cpp kernels/reference_test.cpp api/stress_test.cpp)
target_link_libraries(host_tests PUBLIC target_tests other-halide)
target_link_options(host_tests PUBLIC LINKER:--wrap=posix_memalign,--wrap=_Znwm,--wrap=_ZnwmSt11align_val_t)
add_executable(library-tests EXCLUDE_FROM_ALL)
target_link_libraries(library-tests PRIVATE host_tests target_tests lull_harness tested-library)
gtest_discover_tests(library-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

# The same tests, with an instrumented runtime ahead of the library's. Guard pages watch the kernels.
get_target_property(runtime_sources lull_runtime SOURCES)
function(lull_sanitized_tests name sanitizers)
  add_executable(${name} EXCLUDE_FROM_ALL ${runtime_sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD "${LULL_UNITY}" UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${name} PRIVATE -O0 -g1 -fsanitize=${sanitizers} -fno-sanitize-recover=all)
  target_link_options(${name} PRIVATE -fsanitize=${sanitizers} -static-libasan -static-libubsan -static-libtsan)
  target_link_libraries(${name} PRIVATE host_tests target_tests lull_harness tested-library)
endfunction()
lull_sanitized_tests(address-tests address,undefined,float-cast-overflow)
lull_sanitized_tests(thread-tests thread)
add_test(NAME Sanitizers.AddressAndUndefined COMMAND address-tests --gtest_filter=Stress.*:Guest.*:BadCalls.*:Huge.AnEmpty*)
add_test(NAME Sanitizers.Thread COMMAND thread-tests --gtest_filter=Stress.Valid*:Guest.WorksFromMany*)

# The other x86 targets share one library, with a sample that covers every operation.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  set(x86_targets avx512,avx2,baseline)
  file(STRINGS /proc/cpuinfo has_avx512 REGEX avx512vl LIMIT_COUNT 1)
  option(LULL_PRETEND_NO_AVX512 "Test as on a CPU without AVX-512" OFF)
  if(NOT has_avx512 OR LULL_PRETEND_NO_AVX512)
    message(NOTICE "This CPU has no AVX-512. Its schedules are tested compiled for AVX2, as avx512-on-avx2.")
    string(APPEND x86_targets ,avx512-on-avx2)
  endif()
  lull_emit_library(x86-sample --target ${x86_targets} --kernels hesitation,activate.swish,activate.identity,linear.forward.identity)
  add_executable(x86-tests EXCLUDE_FROM_ALL kernels/dispatch_test.cpp)
  target_link_libraries(x86-tests PRIVATE target_tests lull_harness x86-sample)
  gtest_discover_tests(x86-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_PREFIX Sample.
    TEST_FILTER "Dispatch.*:Catalog.*:SixteenBits.*:*AtBetaOne*:*AtItsDefaults*:SameBits.InAnyBatch*-*Streaming*baseline")
  set(x86_tests x86-tests)
endif()

# With no GPU to run on, a sample of the kernels shows as much as all of them would.
add_library(gpu_tests OBJECT EXCLUDE_FROM_ALL cuda/cuda_test.cpp)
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
  TEST_FILTER "Catalog.*-*Streaming*" PROPERTIES ENVIRONMENT LULL_CALLS_PER_KERNEL=2)

add_executable(tool-tests EXCLUDE_FROM_ALL kernels/assembly_test.cpp tuner/logs_test.cpp cuda/ptx_test.cpp tuner/evaluator_test.cpp tuner/released_test.cpp
  tuner/tuned_files_test.cpp tuner/tuner_test.cpp tuner/workloads_test.cpp tuner/cache_test.cpp tuner/report_test.cpp tuner/selection_test.cpp
  plans/jobs_test.cpp plans/norm_plan_test.cpp plans/product_plan_test.cpp)
target_compile_definitions(tool-tests PRIVATE LULL_RELEASED="${CMAKE_CURRENT_SOURCE_DIR}/released")
target_compile_options(tool-tests PRIVATE -O0)
target_include_directories(tool-tests PRIVATE .)
target_link_libraries(tool-tests PRIVATE lull_autotune GTest::gmock_main lull_prebuilt)
gtest_discover_tests(tool-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

add_executable(lowering-tests EXCLUDE_FROM_ALL lowering/passes_test.cpp)
target_compile_options(lowering-tests PRIVATE -O0)
target_link_libraries(lowering-tests PRIVATE lull_generators GTest::gmock_main lull_prebuilt)
gtest_discover_tests(lowering-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

foreach(script cache command compare copies docs files install jobs remote resume targets)
  add_test(NAME Command.${script} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/cli/${script}_test.sh" $<TARGET_FILE:lull>)
  set_tests_properties(Command.${script} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER}")
endforeach()

# Each C++ example of the docs becomes a function, among the variables that it takes for granted.
file(GLOB pages CONFIGURE_DEPENDS ../README.md ../docs/*.md)
add_custom_command(OUTPUT docs_examples.cpp DEPENDS ${pages} api/docs_examples.awk VERBATIM
  COMMAND awk -v out=docs_examples.cpp -f "${CMAKE_CURRENT_SOURCE_DIR}/api/docs_examples.awk" ${pages})
add_library(docs-examples OBJECT EXCLUDE_FROM_ALL docs_examples.cpp)
target_include_directories(docs-examples PRIVATE api)
target_compile_options(docs-examples PRIVATE -O0 -Wno-unused -Wno-unused-result -Wno-missing-field-initializers)
target_link_libraries(docs-examples PRIVATE lull_headers OpenMP::OpenMP_CXX)

# scripts/fuzz builds this with libFuzzer. Here it is only compiled.
add_library(fuzz-readers OBJECT EXCLUDE_FROM_ALL tuner/fuzz_readers.cpp)
target_compile_options(fuzz-readers PRIVATE -O0)
target_link_libraries(fuzz-readers PRIVATE lull_autotune)

add_library(onnx-adapter MODULE EXCLUDE_FROM_ALL onnx/adapter.cpp)
target_link_libraries(onnx-adapter PRIVATE tested-library)
add_test(NAME Onnx.NodeTests COMMAND "${PROJECT_SOURCE_DIR}/.deps/tools/bin/python" -B
  "${CMAKE_CURRENT_SOURCE_DIR}/onnx/node_tests.py" $<TARGET_FILE:onnx-adapter>)

add_executable(training-example EXCLUDE_FROM_ALL ../examples/training/main.cpp)
target_link_libraries(training-example PRIVATE tested-library)
add_test(NAME Example.LearnsTheSpirals COMMAND training-example)

add_custom_target(all-tests DEPENDS ${x86_tests} address-tests thread-tests docs-examples fuzz-readers onnx-adapter training-example library-tests ${cuda_tests} pocl-tests tool-tests lowering-tests lull lull-runner)
