// `plugins FIRST SECOND` loads, uses and closes the first library, then nests a range of each.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct roctx {
    void *handle;
    int (*push)(const char *), (*pop)(void);
};

static struct roctx load(const char *path) {
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle) fprintf(stderr, "%s\n", dlerror()), exit(1);
    return (struct roctx){handle, dlsym(handle, "roctxRangePushA"), dlsym(handle, "roctxRangePop")};
}

// The thread ends after the library has been closed, which is when thread destructors run.
static void *use_and_close(void *path) {
    struct roctx plugin = load(path);
    plugin.push("on a thread"), plugin.pop();
    dlclose(plugin.handle);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t thread;
    pthread_create(&thread, NULL, use_and_close, argv[1]);
    pthread_join(thread, NULL);

    struct roctx outer = load(argv[1]), inner = load(argv[2]);
    printf("%d", outer.push("outer"));
    printf(" %d", inner.push("inner"));
    printf(" %d", inner.pop());
    printf(" %d\n", outer.pop());
    dlclose(outer.handle), dlclose(inner.handle);
}
