// `guarded CHECK` watches one thing of its own while it makes every kind of roctx call.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <roctx.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char long_name[4000] = {[0 ... 3998] = 'x'};
static atomic_int callers;

// Enough for the journal to grow fast, to be reused, and to need its second table of started ranges.
static void *every_call(void *unused) {
    callers++;
    roctxRangePush("step"), roctxNameOsThread("worker"), roctxNameHipDevice("gpu", 0), roctxMark(NULL);
    for (int round = 0; round < 800; round++) {
        roctxRangePush("inner"), roctxRangeStart("request"), roctxMark(long_name);
        if (round % 100 == 0) roctxProfilerPause(0), roctxRangePush(long_name), roctxProfilerResume(0), roctxRangePop();
        roctxRangePop();
    }
    roctxRangeStop(0), roctxRangePop(), roctxRangePop();
    callers--;
    return NULL;
}

static void on_a_thread(void *(*work)(void *), pthread_attr_t *attributes) {
    pthread_t thread;
    if (pthread_create(&thread, attributes, work, NULL)) abort();
    pthread_join(thread, NULL);
}

static void in_a_child(void (*work)(void)) {
    int status;
    if (fork() == 0) work(), exit(0);
    if (wait(&status) < 0 || status) exit(1);
}

#if !defined __SANITIZE_THREAD__ && !defined __SANITIZE_ADDRESS__
static int guards_heap;
static void guard_heap(void) {
    if (guards_heap && callers) abort();
}
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t), __libc_free(void *);
void *malloc(size_t bytes) { return guard_heap(), __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) { return guard_heap(), __libc_calloc(count, bytes); }
void *realloc(void *block, size_t bytes) { return guard_heap(), __libc_realloc(block, bytes); }
void free(void *block) { guard_heap(), __libc_free(block); }

static void call_here(void) { every_call(NULL); }

// The input's first line comes once the test has given its orders.
static void heap(void) {
    // The `dlsym` in faults.c would free the last message of the loader.
    dlerror(), guards_heap = 1;
    call_here(), on_a_thread(every_call, NULL), in_a_child(call_here);
    puts("waiting"), fflush(stdout), getchar(), call_here();
}
#endif

// Prints how many bytes of the stack the calls used.
static char *entry;
static void *note_entry_and_call(void *unused) { return entry = __builtin_frame_address(0), every_call(NULL); }
static void stack(void) {
    enum { BYTES = 1 << 20 };
    char *memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *lowest = memory;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes), pthread_attr_setstack(&attributes, memset(memory, 0x5a, BYTES), BYTES);
    on_a_thread(note_entry_and_call, &attributes);
    while (*lowest == 0x5a) lowest++;
    printf("%ld\n", entry - lowest);
}

// While one thread makes the calls, another closes all descriptors and opens its own, again and again.
static void descriptors(void) {
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        for (pthread_create(&thread, NULL, every_call, NULL); pthread_tryjoin_np(thread, NULL);) {
            struct stat status;
            closefrom(3);
            if (open("own", O_RDWR | O_CREAT, 0644) != 3 || dup(3) != 4 || dup(3) != 5) exit(!!puts("a number was taken"));
            usleep(20);
            if (fstat(3, &status) || close(4) || close(5) || status.st_size) exit(!!puts("a file was touched"));
        }
    }
}

static void pool(void) {
    pthread_t threads[3];
    for (int at = 0; at < 3; at++) pthread_create(&threads[at], NULL, every_call, NULL);
    for (int at = 0; at < 3; at++) pthread_join(threads[at], NULL);
}
static void grandchild(void) { every_call(NULL); }
static void child(void) { every_call(NULL), in_a_child(grandchild); }
static void family(void) { pool(), pool(), in_a_child(child), exit(3); }

// Without root, a folder that it cannot enter is the same to it.
static void drop_privileges(void) {
    if (geteuid() ? chmod("trace.db.journal", 0) : setgid(65534) || setuid(65534)) abort();
}
static void call_unprivileged(void) { drop_privileges(), every_call(NULL), chmod("trace.db.journal", 0700); }
static void privileges_first(void) { in_a_child(call_unprivileged); }
static void privileges_later(void) { roctxMark("first"), call_unprivileged(); }

int main(int argc, char **argv) {
#define CHECK(name) if (!strcmp(argv[1], #name)) name();
#if !defined __SANITIZE_THREAD__ && !defined __SANITIZE_ADDRESS__
    CHECK(heap)
#endif
    CHECK(stack) CHECK(descriptors) CHECK(family) CHECK(privileges_first) CHECK(privileges_later)
}
