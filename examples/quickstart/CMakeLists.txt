cmake_minimum_required(VERSION 3.20)
project(quickstart CXX)

find_package(lull REQUIRED)  # put the folder from `lull generate` on CMAKE_PREFIX_PATH
add_executable(quickstart main.cpp)
target_link_libraries(quickstart PRIVATE lull::lull)
