// `habits NAME` has one unusual but lawful habit. It marks "first" and "last", and prints "done".
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <roctx.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static void last(void) { roctxMark("last"), puts("done"); }

// Enough to make the tracer grow its journal several times.
static void flood(void) {
    static char name[1000] = {[0 ... 998] = 'x'};
    for (int round = 0; round < 5000; round++) roctxRangePush(name), roctxRangePop();
}

static pthread_t start(void *(*work)(void *), size_t stack_bytes) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    if (pthread_create(&thread, &attributes, work, NULL)) abort();
    return thread;
}

static void *flood_and_end(void *unused) { return flood(), last(), NULL; }
static void *flood_and_exit(void *unused) { flood(), last(), exit(0); }

static void main_thread_ends_first(void) { start(flood_and_end, 1 << 20), pthread_exit(NULL); }
static void exits_on_a_small_stack(void) { pthread_join(start(flood_and_exit, 32 << 10), NULL); }

static int has_destructor_duty;
__attribute__((destructor)) static void destructor(void) {
    if (has_destructor_duty) last();
}
static void marks_in_a_destructor(void) { has_destructor_duty = 1; }
static void marks_in_atexit(void) { atexit(last); }

static void key_destructor(void *unused) { roctxRangePush("late"), last(); }
static void *set_key(void *unused) {
    pthread_key_t key;
    roctxMark("thread");
    pthread_key_create(&key, key_destructor);
    pthread_setspecific(key, "");
    return NULL;
}
static void marks_as_a_thread_ends(void) { pthread_join(start(set_key, 1 << 20), NULL); }

static void *flood_until_cancelled(void *unused) {
    for (;;) flood(), pthread_testcancel();
}
static void cancels_a_thread(void) {
    pthread_t thread = start(flood_until_cancelled, 1 << 20);
    pthread_cancel(thread), pthread_join(thread, NULL), last();
}

static void mark_in_handler(int signal) { roctxRangePush("handler"), roctxMark("tick"), roctxRangePop(); }
static void marks_in_a_signal_handler(void) {
    signal(SIGALRM, mark_in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    flood();
    signal(SIGALRM, SIG_IGN), last();
}

static void exit_in_handler(int signal) { exit(0); }
static void exits_in_a_signal_handler(void) {
    last(), signal(SIGALRM, exit_in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 3000}}, NULL);
    for (;;) roctxRangePush("busy"), roctxRangePop();
}

// A thread of the tracer's that did not block the signal would die of it.
static void waits_for_a_signal(void) {
    sigset_t term;
    int received;
    flood();
    sigemptyset(&term), sigaddset(&term, SIGTERM), pthread_sigmask(SIG_BLOCK, &term, NULL);
    kill(getpid(), SIGTERM), sigwait(&term, &received), last();
}

static void starts_commands(void) {
    pid_t child = vfork();
    if (child == 0) execlp("true", "true", NULL), _exit(1);
    if (wait(NULL) != child || system("true") || wait(NULL) != -1) abort();
    last();
}

static void clears_its_environment(void) { clearenv(), flood(), last(); }

static void uses_every_descriptor(void) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
    while (dup(0) >= 0) {}
    flood(), last();
}

// The plugin's constructor calls `exit`, under the loader's lock.
static void exits_in_a_plugin(void) { last(), dlopen(getenv("PLUGIN"), RTLD_NOW), abort(); }

static void gives_descriptor_2_to_a_file(void) {
    close(2);
    if (open("data", O_WRONLY | O_CREAT, 0644) != 2) abort();
    roctxRangePop(), last();
}

#define HABIT(name) {#name, name}
static const struct {
    const char *name;
    void (*act)(void);
} habits[] = {
    HABIT(main_thread_ends_first),    HABIT(exits_on_a_small_stack),    HABIT(marks_in_a_destructor),
    HABIT(marks_in_atexit),           HABIT(marks_as_a_thread_ends),    HABIT(cancels_a_thread),
    HABIT(marks_in_a_signal_handler), HABIT(exits_in_a_signal_handler), HABIT(waits_for_a_signal),
    HABIT(starts_commands),           HABIT(clears_its_environment),    HABIT(uses_every_descriptor),
    HABIT(exits_in_a_plugin),         HABIT(gives_descriptor_2_to_a_file),
};

int main(int argc, char **argv) {
    roctxMark("first");
    for (size_t at = 0; at < sizeof habits / sizeof *habits; at++)
        if (!strcmp(argv[1], habits[at].name)) habits[at].act();
}
