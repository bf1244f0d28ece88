# Lull inside another project, as through FetchContent. The command is built apart, for this machine,
# and then emits a library with that project's compiler.
set(default host)
if(CMAKE_CROSSCOMPILING AND CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(default neon)
endif()
set(LULL_TARGETS ${default} CACHE STRING "As for lull generate --target")
set(LULL_LIBRARY_OPTIONS "" CACHE STRING "More options of lull generate")

set(prefix "${CMAKE_CURRENT_BINARY_DIR}/library")
set(inherited CC CXX CFLAGS CXXFLAGS LDFLAGS MAKEFLAGS CMAKE_TOOLCHAIN_FILE)
list(TRANSFORM inherited PREPEND --unset=)
add_custom_target(lull_emit
  COMMAND "${CMAKE_COMMAND}" -E env ${inherited} make --silent build
  COMMAND build/bin/lull generate --out "${prefix}" --cxx "${CMAKE_CXX_COMPILER}" --target ${LULL_TARGETS} ${LULL_LIBRARY_OPTIONS}
  BYPRODUCTS "${prefix}/lib/liblull.a"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" USES_TERMINAL VERBATIM)

add_library(lull::lull STATIC IMPORTED GLOBAL)
set_target_properties(lull::lull PROPERTIES IMPORTED_LOCATION "${prefix}/lib/liblull.a")
target_include_directories(lull::lull INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}/runtime/include")
target_link_libraries(lull::lull INTERFACE ${CMAKE_DL_LIBS})
target_compile_features(lull::lull INTERFACE cxx_std_20)
add_dependencies(lull::lull lull_emit)
