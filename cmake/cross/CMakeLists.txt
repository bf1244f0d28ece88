# What runs on another kind of CPU: the runner, and the tests of a library emitted for it.
# scripts/cross drives this.
cmake_minimum_required(VERSION 4.4)
project(lull_cross CXX)

set(CMAKE_CXX_STANDARD 20)  # a board's compiler is often older than this machine's
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set(LULL_UNITY ON)
set(root  "${PROJECT_SOURCE_DIR}/../..")
add_compile_options(-O1 -Wno-psabi)

# These two are only headers. They come last, since another GoogleTest lies beside them.
foreach(library fmt::fmt-header-only nlohmann_json::nlohmann_json)
  add_library(${library} INTERFACE IMPORTED)
  target_compile_options(${library} INTERFACE "-idirafter${root}/.deps/libraries/include" -DFMT_HEADER_ONLY)
endforeach()

foreach(folder runtime harness autotune/runner)
  add_subdirectory("${root}/${folder}" ${folder})
endforeach()

set(GOOGLETEST_SOURCE /usr/src/googletest CACHE PATH "As Debian's googletest package installs it")
if(EXISTS "${GOOGLETEST_SOURCE}")
  add_subdirectory("${GOOGLETEST_SOURCE}" googletest)
  include("${root}/tests/target_tests.cmake")
  add_executable(tests)
  target_link_libraries(tests PRIVATE target_tests lull_harness "${PROJECT_BINARY_DIR}/library/lib/liblull.a" ${CMAKE_DL_LIBS})
endif()
