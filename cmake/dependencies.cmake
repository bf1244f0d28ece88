# scripts/setup installs the pinned dependencies under .deps. An installed Halide 21 comes first.
set(LULL_DEPS "${PROJECT_SOURCE_DIR}/.deps" CACHE PATH "Where scripts/setup installs")

set(tools_python "${LULL_DEPS}/tools/bin/python")
set(libraries "${LULL_DEPS}/libraries")

# pip brings its own Halide, and its build leaves the source folder alone.
if(SKBUILD)
  set(tools_python "${Python_EXECUTABLE}")
  set(libraries "${PROJECT_BINARY_DIR}/libraries")
  execute_process(COMMAND "${tools_python}" scripts/install_libraries.py scripts/pins/libraries.txt "${libraries}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" COMMAND_ERROR_IS_FATAL ANY)
endif()

# Through the PATH, CMake would find a wrapper in the wheel that asks for Python's C headers.
if(NOT SKBUILD)
  find_package(Halide 21 QUIET COMPONENTS Halide NO_SYSTEM_ENVIRONMENT_PATH)
endif()
if(NOT Halide_FOUND)
  execute_process(
    COMMAND "${tools_python}" -c "import halide; print(halide.install_dir(), end='')"
    OUTPUT_VARIABLE halide_wheel)
  set(Halide_DIR "${halide_wheel}/lib64/cmake/Halide" CACHE PATH "" FORCE)
  set(HalideHelpers_DIR "${halide_wheel}/lib64/cmake/HalideHelpers" CACHE PATH "" FORCE)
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
