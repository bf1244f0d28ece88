# find_package(lull), then link lull::lull. The folder that holds this file may be moved whole.
if(NOT TARGET lull::lull)
  get_filename_component(_lull_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(lull::lull STATIC IMPORTED)
  set_target_properties(lull::lull PROPERTIES
    IMPORTED_LOCATION "${_lull_prefix}/lib/liblull.a"
    IMPORTED_LINK_INTERFACE_LANGUAGES CXX
    INTERFACE_INCLUDE_DIRECTORIES "${_lull_prefix}/include"
    INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS}"
    INTERFACE_COMPILE_FEATURES cxx_std_20)
  unset(_lull_prefix)
endif()
