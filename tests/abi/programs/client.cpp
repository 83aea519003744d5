// The same client, as C++.
#include "client.h"
