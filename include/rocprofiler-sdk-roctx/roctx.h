/* Where AMD's librocprofiler-sdk-roctx has its header. */
#include "defines.h"
#include "types.h"
#include "version.h"
