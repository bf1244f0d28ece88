# scripts/setup installs the pinned dependencies under .deps. An installed Halide 21 comes first.
set(LULL_DEPS "${PROJECT_SOURCE_DIR}/.deps" CACHE PATH "Where scripts/setup installs")

# Through the PATH, CMake would find a wrapper in the wheel that asks for Python's C headers.
find_package(Halide 21 QUIET COMPONENTS Halide NO_SYSTEM_ENVIRONMENT_PATH)
if(NOT Halide_FOUND)
  execute_process(
    COMMAND "${LULL_DEPS}/tools/bin/python" -c "import halide; print(halide.install_dir(), end='')"
    OUTPUT_VARIABLE halide_wheel)
  set(Halide_DIR "${halide_wheel}/lib64/cmake/Halide" CACHE PATH "" FORCE)
  set(HalideHelpers_DIR "${halide_wheel}/lib64/cmake/HalideHelpers" CACHE PATH "" FORCE)
  find_package(Halide 21 QUIET REQUIRED COMPONENTS Halide)  # it warns about Python otherwise
endif()

list(APPEND CMAKE_PREFIX_PATH "${LULL_DEPS}/libraries")
find_package(benchmark CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

# The prebuilt GoogleTest, Google Benchmark and oneDNN need the newer libstdc++ that lies beside them.
add_library(lull_prebuilt INTERFACE)
target_link_directories(lull_prebuilt INTERFACE "${LULL_DEPS}/libraries/lib")
