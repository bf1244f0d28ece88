add_subdirectory(runner)

add_library(lull_autotune STATIC assembly.cpp bundle.cpp compare.cpp estimate.cpp report/charts.cpp report/page.cpp
  search.cpp subjects.cpp testbed.cpp tune.cpp winners.cpp work.cpp)
target_include_directories(lull_autotune PUBLIC .)
target_link_libraries(lull_autotune PUBLIC lull_emit lull_interleave lull_referee)

add_executable(lull main.cpp)
target_link_libraries(lull PRIVATE lull_autotune CLI11::CLI11)

# These wait for other processes, so their own speed is not worth the time to optimise them.
target_compile_options(lull_autotune PRIVATE -O0)
target_compile_options(lull PRIVATE -O0)
set_source_files_properties(search.cpp PROPERTIES COMPILE_OPTIONS -O2)  # it walks whole spaces
