// Launches from places where an unwinder can crash, hang or go wrong. `hazards PLUGIN PLUGIN`
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone)) static

int launch(int);

APART void from_plugin(const char *path, const char *name, int number) {
    void *plugin = dlopen(path, RTLD_NOW);
    int (*function)(int) = dlsym(plugin, name);
    assert(function(number) == 0);
    printf("%p\n", function);
    assert(dlclose(plugin) == 0);
}

APART void in_coroutine(void) { assert(launch(3) == 0); }

APART void from_coroutine(void) {
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = malloc(1 << 20), .ss_size = 1 << 20};
    there.uc_link = &here;
    makecontext(&there, in_coroutine, 0);
    assert(swapcontext(&here, &there) == 0);
}

APART void in_handler(int signal) { assert(launch(4) == 0); }

APART void from_handler(void) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 20), .ss_size = 1 << 20}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler, .sa_flags = SA_ONSTACK}, NULL);
    assert(raise(SIGUSR1) == 0);
}

APART void from_aligned_frame(int bytes) {
    volatile _Alignas(256) char aligned[256], sized[bytes];
    aligned[0] = sized[0] = 0;
    assert(launch(5) == aligned[0]);
}

// Code in no file, with no tables, whose frame pointer leads to a page that cannot be read.
APART void from_generated_code(void) {
    // push rbp; mov rbp, rdx; call rsi; pop rbp; ret
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xd5, 0xff, 0xd6, 0x5d, 0xc3};
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(pages, code, sizeof code);
    assert(mprotect(pages, 4096, PROT_READ | PROT_EXEC) == 0 && mprotect(pages + 4096, 4096, PROT_NONE) == 0);
    assert(((int (*)(int, int (*)(int), void *))pages)(6, launch, pages + 4096) == 0);
}

static sem_t is_held, may_go;

static int hold_loader(struct dl_phdr_info *info, size_t size, void *data) {
    sem_post(&is_held);
    sem_wait(&may_go);
    return 1;
}

static void *holder(void *unused) { return dl_iterate_phdr(hold_loader, NULL), NULL; }

APART void beside_loader_lock(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, holder, NULL);
    sem_wait(&is_held);
    assert(launch(7) == 0);
    sem_post(&may_go);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv) {
    // The runtime cannot be used across a fork, so this comes before it starts.
    if (fork() == 0) return launch(8) != 0;
    int status;
    assert(wait(&status) > 0 && status == 0 && launch(9) == 0);
    from_plugin(argv[1], "first", 1);
    from_plugin(argv[2], "other", 2);
    from_coroutine();
    from_handler();
    from_aligned_frame(argc);
    from_generated_code();
    beside_loader_lock();
    return 0;
}
