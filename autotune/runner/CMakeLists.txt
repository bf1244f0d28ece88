# Nothing here needs Halide, so it builds for the machine that does the timing.
add_library(lull_referee STATIC link.cpp referee.cpp trial.cpp)
target_include_directories(lull_referee PUBLIC .)
target_compile_options(lull_referee PRIVATE -O1)
target_link_libraries(lull_referee PUBLIC lull_calls)

add_executable(lull-runner main.cpp planning.cpp stand.cpp)
target_compile_options(lull-runner PRIVATE -O1)
target_link_libraries(lull-runner PRIVATE lull_referee lull_harness lull_limits lull_runtime ${CMAKE_DL_LIBS})
set_target_properties(lull-runner PROPERTIES ENABLE_EXPORTS ON)  # loaded kernels call its hooks
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")  # then the other machine needs nothing but its C library
  target_link_libraries(lull-runner PRIVATE -static-libstdc++ -static-libgcc -l:libgomp.a)
  target_link_options(lull-runner PRIVATE -s LINKER:--as-needed)
else()
  target_link_options(lull-runner PRIVATE -fopenmp)
endif()
