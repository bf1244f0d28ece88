cmake_minimum_required(VERSION 4.4)
project(quickstart CXX)

find_package(lull 0.1 REQUIRED)  # put the folder from `lull generate` on CMAKE_PREFIX_PATH
add_executable(quickstart main.cpp)
target_link_libraries(quickstart PRIVATE lull::lull)
