// opener LIBRARY [deep]: opens a roctx library and uses it, or opens client.c and runs it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL | (argc > 2 ? RTLD_DEEPBIND : 0));
    if (!library) return puts(dlerror()), 3;

    int (*client)(void) = dlsym(library, "main");
    if (client) return client();

    int (*push)(const char *) = dlsym(library, "roctxRangePushA");
    void (*mark)(const char *) = dlsym(library, "roctxMarkA");
    int (*pop)(void) = dlsym(library, "roctxRangePop");
    push("range");
    mark("mark");
    return pop() + dlclose(library);
}
