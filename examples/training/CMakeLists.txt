cmake_minimum_required(VERSION 4.4)
project(training CXX)

find_package(lull REQUIRED)  # put the folder from `lull generate` on CMAKE_PREFIX_PATH
add_executable(training main.cpp)
target_link_libraries(training PRIVATE lull::lull)
