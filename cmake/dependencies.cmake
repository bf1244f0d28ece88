# scripts/setup installs the pinned dependencies under .deps. An installed Halide 21 comes first.
set(LULL_DEPS "${PROJECT_SOURCE_DIR}/.deps" CACHE PATH "Where scripts/setup installs")

set(libraries "${LULL_DEPS}/libraries")
set(halide "${LULL_DEPS}/halide")

# A build by pip leaves the source folder alone.
if(SKBUILD)
  foreach(group halide libraries)
    set(${group} "${PROJECT_BINARY_DIR}/${group}")
    execute_process(COMMAND "${Python_EXECUTABLE}" scripts/install_${group}.py scripts/pins/${group}.txt "${${group}}"
      WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
endif()

# Through the PATH, CMake would find a wrapper in an installed wheel that asks for Python's C headers.
if(NOT SKBUILD)
  find_package(Halide 21 QUIET COMPONENTS Halide NO_SYSTEM_ENVIRONMENT_PATH)
endif()
if(NOT Halide_FOUND)
  set(Halide_DIR "${halide}/halide/lib64/cmake/Halide" CACHE PATH "" FORCE)
  set(HalideHelpers_DIR "${halide}/halide/lib64/cmake/HalideHelpers" CACHE PATH "" FORCE)
  find_package(Halide 21 QUIET REQUIRED COMPONENTS Halide)  # it warns about Python otherwise
endif()

list(APPEND CMAKE_PREFIX_PATH "${libraries}")
find_package(benchmark CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

# The prebuilt GoogleTest, Google Benchmark and oneDNN need the newer libstdc++ that lies beside them.
add_library(lull_prebuilt INTERFACE)
target_link_directories(lull_prebuilt INTERFACE "${libraries}/lib")
