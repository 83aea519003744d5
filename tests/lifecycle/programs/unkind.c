// `unkind SEED` does a random mix of what is lawful but hard on a tracer. All that it prints and writes, and
// its status, depend on the seed alone.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <roctx.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static uint64_t state;
static int generation, files_made;

// Only the main thread draws numbers.
static unsigned below(unsigned limit) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % limit;
}

static void say(const char *what, long number) {
    char line[80];
    if (write(1, line, snprintf(line, sizeof line, "%d %s %ld\n", generation, what, number)) < 0) abort();
}

// Not a cancellation point, inside which a signal handler could be cancelled at any instruction.
static void nap(void) { syscall(SYS_nanosleep, &(struct timespec){0, 200000}, NULL); }

// Markers

static const char long_name[4000] = {[0 ... 3998] = 'x'};

// Returns what the calls returned, which includes whether they kept errno.
static long every_call(void) {
    errno = EDOM;
    long results = roctxRangePush("step");
    roctx_range_id_t id = roctxRangeStart("request");
    roctxMark("mark"), roctxNameOsThread("worker");
    results += 10 * roctxRangePush(long_name);
    roctxProfilerPause(0), roctxRangePop(), roctxRangePush("held"), roctxProfilerResume(0);
    roctxRangeStop(id), roctxRangePop();
    return results + 100 * roctxRangePop() + 1000 * (errno != EDOM);
}

// A hundred rounds fill six blocks of the journal.
static void flood(unsigned rounds) {
    while (rounds--) roctxRangePush("step"), roctxMark(long_name), roctxRangePop();
}

static void marks(void) { say("calls", every_call()); }
static void floods(void) { flood(below(4) ? below(100) : 700); }
static void leaves_a_range_open(void) { say("depth", roctxRangePush("step")); }
static void misuses(void) { roctxMark(NULL), roctxRangeStop(0), say("pop", roctxRangePop()); }

// Threads

static pthread_t start(void *(*work)(void *), size_t stack_bytes) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    if (pthread_create(&thread, &attributes, work, NULL)) abort();
    return thread;
}

static void mask(int how, int signal) {
    sigset_t only;
    sigemptyset(&only), sigaddset(&only, signal), pthread_sigmask(how, &only, NULL);
}

static void *call_and_flood(void *unused) { return flood(20), (void *)every_call(); }

// The kernel's frame for a signal could by itself be too much for this stack.
static void uses_a_small_stack(void) {
    void *results;
    mask(SIG_BLOCK, SIGALRM);
    pthread_join(start(call_and_flood, PTHREAD_STACK_MIN), &results);
    mask(SIG_UNBLOCK, SIGALRM), say("small", (long)results);
}

// It stops marking after a while, so that a loaded machine does not fill the disk.
static void *work_until_cancelled(void *unused) {
    for (int round = 0;; round++) {
        if (round < 150) every_call(), flood(1);
        else nap();
        pthread_testcancel();
    }
}

static pthread_t background;
static void starts_or_cancels_a_thread(void) {
    void *result;
    if (!background) return (void)(background = start(work_until_cancelled, 256 << 10));
    pthread_cancel(background), pthread_join(background, &result), background = 0;
    say("cancelled", result == PTHREAD_CANCELED);
}

// Signals

static void handle(int signal, void (*handler)(int)) {
    sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART | SA_ONSTACK}, NULL);
}

static void set_timer(int microseconds) {
    struct timeval time = {0, microseconds};
    setitimer(ITIMER_REAL, &(struct itimerval){time, time}, NULL);
}

static atomic_int ticks;
static void mark_in_handler(int signal) {
    int saved = errno;
    if (++ticks % 64 == 0) set_timer(0);
    every_call(), errno = saved;
}

static void marks_in_a_handler_during_malloc(void) {
    static char own_stack[64 << 10];
    sigaltstack(&(stack_t){own_stack, below(2) ? SS_DISABLE : 0, sizeof own_stack}, NULL);
    handle(SIGALRM, mark_in_handler), ticks = 0, set_timer(200);
    for (int round = 0; ticks < 10; round++) {
        void *volatile block = malloc(2000 + round % 5000);
        free(block);
    }
}

// As a garbage collector stops the world.
static sem_t stopped;
static atomic_bool may_go_on;
static void stop_here(int signal) {
    for (sem_post(&stopped); !may_go_on;) nap();
}
static void marks_while_a_thread_is_stopped(void) {
    if (!background) starts_or_cancels_a_thread();
    handle(SIGUSR1, stop_here), may_go_on = 0, flood(below(20));
    pthread_kill(background, SIGUSR1);
    while (sem_wait(&stopped)) {}
    every_call(), flood(40), may_go_on = 1;
    starts_or_cancels_a_thread();
}

static _Thread_local sigjmp_buf way_out;
static void jump_out(int signal) { siglongjmp(way_out, 1); }
static void *mark_until_signalled(void *unused) {
    mask(SIG_BLOCK, SIGALRM);
    if (sigsetjmp(way_out, 1)) return NULL;
    sem_post(&stopped);
    for (int round = 0;; round++) round < 100 ? roctxMark(long_name) : nap();
}
static void jumps_out_of_a_call(void) {
    handle(SIGUSR2, jump_out);
    pthread_t thread = start(mark_until_signalled, 256 << 10);
    while (sem_wait(&stopped)) {}
    flood(below(10)), pthread_kill(thread, SIGUSR2), pthread_join(thread, NULL);
}

static void looks_at_its_signals(void) {
    sigset_t blocked, pending;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked), sigpending(&pending), sigdelset(&pending, SIGALRM);
    say("blocked", *(long *)&blocked), say("pending", *(long *)&pending);
}

// Descriptors and limits

static void closes_all_and_writes_files(void) {
    closefrom(3);
    for (int count = 1 + below(3); count; count--) {
        char name[32];
        snprintf(name, sizeof name, "own-%d-%d-%u", generation, files_made++, below(1 << 30));
        int file = open(name, O_RDWR | O_CREAT, 0644);
        flood(below(20)), say("descriptor", file), say("written", write(file, name, strlen(name)));
    }
}

static void floods_under(int resource, rlim_t limit) {
    struct rlimit before;
    getrlimit(resource, &before), setrlimit(resource, &(struct rlimit){limit, before.rlim_max});
    say("limited", every_call()), flood(60);
    setrlimit(resource, &before);
}
static void limits_its_files(void) { floods_under(RLIMIT_FSIZE, 20000 + below(300000)); }
static void limits_its_descriptors(void) { floods_under(RLIMIT_NOFILE, below(6)); }
static void limits_its_memory(void) { floods_under(RLIMIT_AS, 0); }
static void limits_its_threads(void) { floods_under(RLIMIT_NPROC, 0); }
static void clears_its_environment(void) { clearenv(); }

// Processes

static void live(unsigned steps);

static void forks(void) {
    if (generation == 2) return;
    int status;
    unsigned steps = below(5);
    pid_t child = fork();
    if (child == 0) generation++, background = 0, live(steps);
    say("child", waitpid(child, &status, 0) == child ? status : -1), say("other child", wait(NULL));
    below(2);
}

static void starts_a_command(void) {
    int status;
    pid_t child = vfork();
    if (child == 0) execl("/bin/true", "true", NULL), _exit(1);
    waitpid(child, &status, 0), say("command", status);
}

static void exit_in_handler(int signal) { exit(7); }
static void *flood_and_exit(void *unused) { flood(20), exit(5); }

static void end(void) {
    set_timer(0);
    switch (below(7)) {
    case 0: _exit(3);
    case 1: abort();
    case 2: mask(SIG_BLOCK, SIGALRM), pthread_join(start(flood_and_exit, PTHREAD_STACK_MIN), NULL);
    case 3: execl("/bin/true", "true", NULL);
    case 4:
        if (background) starts_or_cancels_a_thread();
        handle(SIGALRM, exit_in_handler), setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 300}}, NULL);
        for (int round = 0;; round++) round < 200 ? (void)every_call() : nap();
    default: exit(below(3));
    }
}

static void live(unsigned steps) {
    static void (*const habits[])(void) = {
        marks, floods, leaves_a_range_open, misuses,
        uses_a_small_stack, starts_or_cancels_a_thread,
        marks_in_a_handler_during_malloc, marks_while_a_thread_is_stopped, jumps_out_of_a_call, looks_at_its_signals,
        closes_all_and_writes_files, closes_all_and_writes_files, clears_its_environment,
        limits_its_files, limits_its_descriptors, limits_its_memory, limits_its_threads,
        forks, forks, starts_a_command,
    };
    while (steps--) habits[below(sizeof habits / sizeof *habits)]();
    end();
}

// The stack cannot grow while memory is limited, so it grows now.
__attribute__((noinline)) static void touch_the_stack(void) {
    volatile char pages[256 << 10];
    for (size_t at = 0; at < sizeof pages; at += 4096) pages[at] = 0;
}

int main(int argc, char **argv) {
    state = strtoull(argv[1], NULL, 10) * 0x9e3779b97f4a7c15u;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}), sem_init(&stopped, 0, 0), closefrom(3), touch_the_stack();
    live(4 + below(10));
}
