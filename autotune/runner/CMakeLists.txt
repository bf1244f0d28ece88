# Nothing here needs Halide, so it builds for the machine that does the timing.
add_library(lull_evaluator STATIC evaluator.cpp link.cpp trial.cpp)
target_include_directories(lull_evaluator PUBLIC ..)
target_compile_options(lull_evaluator PRIVATE -O1)
target_link_libraries(lull_evaluator PUBLIC lull_calls)

add_executable(lull-runner main.cpp runner.cpp)
target_compile_options(lull-runner PRIVATE -O1)
target_link_libraries(lull-runner PRIVATE lull_evaluator lull_limits "$<LINK_LIBRARY:WHOLE_ARCHIVE,lull_bare_runtime>")
set_target_properties(lull_evaluator lull-runner PROPERTIES UNITY_BUILD "${LULL_UNITY}")
set_target_properties(lull-runner PROPERTIES ENABLE_EXPORTS ON)  # loaded kernels call its hooks
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")  # then the other machine needs nothing but its C library
  target_link_libraries(lull-runner PRIVATE -static-libstdc++ -static-libgcc -l:libgomp.a)
  target_link_options(lull-runner PRIVATE -s LINKER:--as-needed)
else()
  target_link_options(lull-runner PRIVATE -fopenmp)
endif()
