// opener call (LIBRARY FUNCTION)...  opens each library locally and calls a function without parameters
// opener probe NAME...               prints what dlsym finds of each name
// opener lookup LIBRARY              calls hipDeviceSynchronize through hipGetProcAddress
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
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

static void *symbol(const char *path, const char *name) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *found = library ? dlsym(library, name) : NULL;
    const char *error = dlerror();
    if (error) puts(error), exit(2);
    return found;
}

static int call(char **pairs) {
    for (; *pairs; pairs += 2) {
        int (*function)(void) = symbol(pairs[0], pairs[1]);
        if (function() != 0) return 1;
        printf("dlerror %s\n", dlerror() ? "set" : "clear");
    }
    return 0;
}

static int look_up(const char *path) {
    int (*get_address)(const char *, void *, int, long, int *) = symbol(path, "hipGetProcAddress");
    int (*function)(void), status;
    return get_address("hipDeviceSynchronize", &function, 600, 0, &status) || function();
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    if (!strcmp(argv[1], "probe")) return probe(argv + 2), 0;
    return strcmp(argv[1], "call") ? look_up(argv[2]) : call(argv + 2);
}
