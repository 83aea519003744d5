// Another tool's wrapper.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int ncclGroupEnd(void) {
    int (*next)(void) = dlsym(RTLD_NEXT, "ncclGroupEnd");
    puts("shim");
    return next();
}
