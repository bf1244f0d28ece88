# lull_emit_library(<name> <arguments for lull generate>...)
# Emits a library into build/<name>, and makes it a target to link. `lull generate` runs at every
# build, because it knows best what is out of date.
function(lull_emit_library name)
  set(prefix "${PROJECT_BINARY_DIR}/${name}")
  add_custom_target(emit-${name}
    COMMAND ${CMAKE_COMMAND} -E env "CXX=${CMAKE_CXX_COMPILER}" $<TARGET_FILE:lull> generate --out "${prefix}" ${ARGN}
    BYPRODUCTS "${prefix}/lib/liblull.a"
    DEPENDS lull
    USES_TERMINAL VERBATIM)
  add_library(${name} STATIC IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION "${prefix}/lib/liblull.a")
  target_link_libraries(${name} INTERFACE lull_headers ${CMAKE_DL_LIBS})
  add_dependencies(${name} emit-${name})
endfunction()
