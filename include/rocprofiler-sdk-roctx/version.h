/* The version macros of AMD's librocprofiler-sdk-roctx. The version is that of roctx_version_major()
 * and roctx_version_minor(), and higher than any of that library's. */
#include "../roctx.h"

/* Sources test this to learn whether pausing and naming exist. */
#define ROCTX_IS_ROCPROFILER_SDK 1

#define ROCTX_VERSION_PATCH 0
#define ROCTX_VERSION_STRING "4.1.0"
#define ROCTX_VERSION (10000 * ROCTX_VERSION_MAJOR + 100 * ROCTX_VERSION_MINOR + ROCTX_VERSION_PATCH)
