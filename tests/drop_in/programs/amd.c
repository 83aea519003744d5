// Plays one of AMD's libraries, and says so whenever it is called.
#include <stdio.h>

void roctxMarkA(const char *message) { printf("AMD's library got %s\n", message); }
int roctxRangePushA(const char *message) { return roctxMarkA(message), 0; }
int roctxRangePop(void) { return 0; }
