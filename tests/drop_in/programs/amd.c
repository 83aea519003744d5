// Plays one of AMD's libraries, and says so whenever it is called.
#include <stdio.h>

static void report(const char *message) { printf("AMD's library got %s\n", message); }

void roctxMarkA(const char *message) { report(message); }
int roctxRangePushA(const char *message) { return report(message), 0; }
int roctxRangePop(void) { return 0; }
