// Makes a mark before, between and after a profiler's start and stop. With arguments, these are the
// library and its two functions; otherwise they are roctracer's, as linked.
#include <dlfcn.h>
#include <roctx.h>
#include <stdio.h>

void roctracer_start(void), roctracer_stop(void);

int main(int argc, char **argv) {
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    for (int round = 0; round < 2; round++) {
        roctxMarkA("before");
        if (library) printf("%d\n", ((int (*)(void))dlsym(library, argv[2]))());
        else roctracer_start();
        roctxMarkA("between");
        if (library) printf("%d\n", ((int (*)(void))dlsym(library, argv[3]))());
        else roctracer_stop();
    }
    roctxMarkA("after");
}
