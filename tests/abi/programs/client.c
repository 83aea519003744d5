/* The client, as C. */
#include "client.h"
