add_library(lull_autotune STATIC bundle.cpp compare.cpp plan.cpp search.cpp testbed.cpp tune.cpp)
target_include_directories(lull_autotune PUBLIC .)
target_link_libraries(lull_autotune PUBLIC lull_emit lull_calls)

add_executable(lull main.cpp)
target_link_libraries(lull PRIVATE lull_autotune CLI11::CLI11)

# These wait for other processes, so their own speed is not worth the time to optimise them.
target_compile_options(lull_autotune PRIVATE -O0)
target_compile_options(lull PRIVATE -O0)

add_executable(lull-runner runner.cpp)
target_link_libraries(lull-runner PRIVATE lull_harness lull_runtime OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
set_target_properties(lull-runner PROPERTIES ENABLE_EXPORTS ON)  # loaded kernels call its hooks
