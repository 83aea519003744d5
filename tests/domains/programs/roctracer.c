// Plays roctracer.
#include <stdio.h>

void roctracer_start(void) { puts("started"); }
void roctracer_stop(void) { puts("stopped"); }
