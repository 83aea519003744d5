# Answers find_package(rocprofiler-sdk-roctx) with libroctx_rtl.so, under the names of AMD's targets.

include("${CMAKE_CURRENT_LIST_DIR}/../roctx_rtl/roctx_rtl-config.cmake")

foreach(_roctx_rtl_name rocprofiler-sdk-roctx rocprofiler-sdk-roctx-shared-library)
  if(NOT TARGET rocprofiler-sdk-roctx::${_roctx_rtl_name})
    add_library(rocprofiler-sdk-roctx::${_roctx_rtl_name} INTERFACE IMPORTED)
    set_target_properties(rocprofiler-sdk-roctx::${_roctx_rtl_name} PROPERTIES
      INTERFACE_LINK_LIBRARIES roctx_rtl::roctx_rtl)
  endif()
endforeach()
unset(_roctx_rtl_name)
