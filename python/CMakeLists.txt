# The operators behind lull.torch. A wheel gets a library for every CPU of its architecture. The
# tests use the one for this machine, and find the package in the build folder.
if(SKBUILD)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
    set(LULL_TARGETS avx512,avx2,baseline CACHE STRING "As for lull generate --target")
  else()
    set(LULL_TARGETS host CACHE STRING "As for lull generate --target")
  endif()
  set(LULL_LIBRARY_OPTIONS "" CACHE STRING "More options of lull generate")
  set(library wheel-library)
  lull_emit_library(${library} --target ${LULL_TARGETS} ${LULL_LIBRARY_OPTIONS})
else()
  set(library tested-library)
endif()

# PyTorch's own CMake package would ask for a CUDA toolkit, which the operators do not need.
execute_process(
  COMMAND "${LULL_TORCH_PYTHON}" -c "from importlib.util import find_spec; print(find_spec('torch').submodule_search_locations[0], end='')"
  OUTPUT_VARIABLE torch COMMAND_ERROR_IS_FATAL ANY)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(lull_torch MODULE ${sources})
target_include_directories(lull_torch SYSTEM PRIVATE "${torch}/include" "${torch}/include/torch/csrc/api/include")
target_compile_definitions(lull_torch PRIVATE AT_PER_OPERATOR_HEADERS)
target_link_libraries(lull_torch PRIVATE ${library} "${torch}/lib/libtorch_cpu.so" "${torch}/lib/libc10.so" OpenMP::OpenMP_CXX)
target_link_options(lull_torch PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
set_target_properties(lull_torch PROPERTIES CXX_VISIBILITY_PRESET hidden SKIP_BUILD_RPATH ON)  # torch is loaded first
set(manifest "${PROJECT_BINARY_DIR}/${library}/manifest.json")

if(SKBUILD)
  install(TARGETS lull_torch LIBRARY DESTINATION lull/torch)
  install(FILES "${manifest}" DESTINATION lull/torch)
  return()
endif()

set(package "${CMAKE_CURRENT_BINARY_DIR}/lull/torch")
set_target_properties(lull_torch PROPERTIES EXCLUDE_FROM_ALL ON LIBRARY_OUTPUT_DIRECTORY "${package}")
file(MAKE_DIRECTORY "${package}")
file(CREATE_LINK "${manifest}" "${package}/manifest.json" SYMBOLIC)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" lull/*.py)
foreach(module ${modules})
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${module}" "${CMAKE_CURRENT_BINARY_DIR}/${module}" SYMBOLIC)
endforeach()
