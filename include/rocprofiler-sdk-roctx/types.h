/* For sources that include this part of AMD's header on its own. */
#include "../roctx.h"
