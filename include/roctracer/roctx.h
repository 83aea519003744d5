/* Where AMD's libroctx64 has its header. */
#include "../roctx.h"
