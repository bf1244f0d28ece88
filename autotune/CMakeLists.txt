add_subdirectory(runner)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp report/*.cpp tuner/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main[.]cpp$")
add_library(lull_autotune STATIC ${sources})
set_target_properties(lull_autotune PROPERTIES UNITY_BUILD "${LULL_UNITY}" UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(lull_autotune PUBLIC lull_emit lull_interleave lull_evaluator lull_bare_runtime)

add_executable(lull cli/main.cpp)
target_link_libraries(lull PRIVATE lull_autotune CLI11::CLI11)

# These wait for other processes, so their own speed is not worth the time to optimise them.
target_compile_options(lull_autotune PRIVATE -O0)
target_compile_options(lull PRIVATE -O0)
set_source_files_properties(tuner/search.cpp PROPERTIES COMPILE_OPTIONS -O2)  # it walks whole spaces
