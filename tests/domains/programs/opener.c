// opener call LIBRARY FUNCTION  opens the library locally and calls a function without parameters
// opener probe NAME...          prints what dlsym finds of each name
// opener lookup LIBRARY         calls hipDeviceSynchronize through hipGetProcAddress
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

extern int hipDeviceSynchronize(void) __attribute__((weak));

static void probe(char **names) {
    void *handles[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW)};
    printf("weak %d\n", hipDeviceSynchronize != NULL);
    for (; *names; names++) {
        printf("%s", *names);
        for (int i = 0; i < 3; i++) {
            void *found = dlsym(handles[i], *names);
            printf(" %s", found ? "found" : dlerror() ? "missing" : "missing without an error");
        }
        puts("");
    }
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "probe")) return probe(argv + 2), 0;

    void *library = dlopen(argv[2], RTLD_NOW | RTLD_LOCAL);
    if (!library) return puts(dlerror()), 2;
    int (*function)(void) = NULL;
    if (argc > 3) {
        function = dlsym(library, argv[3]);
    } else {
        int (*look_up)(const char *, void *, int, long, int *) = dlsym(library, "hipGetProcAddress");
        int status;
        look_up("hipDeviceSynchronize", &function, 600, 0, &status);
    }
    if (argc > 3 && dlerror()) return 3;
    int result = function();
    printf("dlerror %s\n", dlerror() ? "set" : "clear");
    return result;
}
