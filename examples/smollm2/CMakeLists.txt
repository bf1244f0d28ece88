cmake_minimum_required(VERSION 4.4)
project(smollm2 CXX)

find_package(lull REQUIRED)
find_package(OpenMP REQUIRED)
add_executable(swiglu swiglu.cpp)
target_link_libraries(swiglu PRIVATE lull::lull OpenMP::OpenMP_CXX)
