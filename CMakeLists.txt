if(NOT CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  include(cmake/subproject.cmake)
  return()
endif()

cmake_minimum_required(VERSION 4.4)
project(lull VERSION 0.1.0 LANGUAGES C CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Lull needs GCC 16, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. Set CXX, and run make clean.")
endif()

# The runtime, the harness and the runner keep to C++20, since the target's own compiler builds them.
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_compile_options(-Wall -Wextra)

option(LULL_UNITY "Compile the sources of a folder as one file, which is several times faster" ON)

include(cmake/dependencies.cmake)
include(cmake/emitted_library.cmake)

# The command finds its data at ../share/lull.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/lull")
foreach(data runtime autotune/tuned autotune/class_shapes.csv bench/peers bench/workloads.csv bench/workloads-cuda.csv)
  cmake_path(GET data FILENAME name)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${data}" "${PROJECT_BINARY_DIR}/share/lull/${name}" SYMBOLIC)
endforeach()

add_subdirectory(runtime)
add_subdirectory(harness)
add_subdirectory(generators)
add_subdirectory(autotune)

if(SKBUILD)  # pip is building the wheel
  set(LULL_TORCH_PYTHON "${Python_EXECUTABLE}")
  add_subdirectory(python)
  return()
endif()

include(cmake/install.cmake)
enable_testing()
add_subdirectory(tests)
add_subdirectory(bench)

set(LULL_TORCH_PYTHON "" CACHE FILEPATH "A Python with PyTorch, to build lull.torch for")
if(LULL_TORCH_PYTHON)
  add_subdirectory(python)
endif()

# The examples are projects of their own. This only tells clang-tidy how they compile.
file(GLOB examples CONFIGURE_DEPENDS examples/*/*.cpp)
add_library(lull_examples OBJECT EXCLUDE_FROM_ALL ${examples})
target_link_libraries(lull_examples PRIVATE lull_headers OpenMP::OpenMP_CXX)
