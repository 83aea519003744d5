# The library has the functions of AMD's releases 0 and 1.

set(PACKAGE_VERSION 1.0.0)
if(PACKAGE_FIND_VERSION_MAJOR GREATER 1)
  set(PACKAGE_VERSION_COMPATIBLE FALSE)
else()
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
