# find_package(roctx_rtl) defines the target roctx_rtl::roctx_rtl.

if(NOT TARGET roctx_rtl::roctx_rtl)
  get_filename_component(_roctx_rtl_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  # Found through a link, such as /lib to usr/lib. Not always resolved: the prefix's own lib may be a link.
  if(NOT EXISTS "${_roctx_rtl_prefix}/include/roctx_rtl")
    get_filename_component(_roctx_rtl_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
    get_filename_component(_roctx_rtl_prefix "${_roctx_rtl_prefix}/../../.." ABSOLUTE)
  endif()
  add_library(roctx_rtl::roctx_rtl SHARED IMPORTED)
  set_target_properties(roctx_rtl::roctx_rtl PROPERTIES
    IMPORTED_LOCATION "${_roctx_rtl_prefix}/lib/libroctx_rtl.so"
    IMPORTED_SONAME libroctx_rtl.so
    INTERFACE_INCLUDE_DIRECTORIES "${_roctx_rtl_prefix}/include/roctx_rtl")
  unset(_roctx_rtl_prefix)
endif()
