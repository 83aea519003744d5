/* Aborts soon after a long kernel that it never waits for. So as not to depend on the machine's load,
 * "soon" is two of the harvester's sleeps later, and it prints the longest of them in microseconds. */
#define _GNU_SOURCE
#include "raw.h"

#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static atomic_long sleeps, longest_us, has_ended;
static pthread_key_t of_harvester;

static void note_end(void *unused) { has_ended = 1; }

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left)
{
    char name[16];
    pthread_getname_np(pthread_self(), name, sizeof name);
    if (!strcmp(name, "rtl-harvester")) {
        long us = time->tv_sec * 1000000 + time->tv_nsec / 1000;
        longest_us = us > longest_us ? us : longest_us;
        sleeps++;
        pthread_setspecific(of_harvester, &sleeps);
    }
    syscall(SYS_clock_nanosleep, clock, flags, time, left);
    return 0;
}

int nanosleep(const struct timespec *time, struct timespec *left)
{
    return clock_nanosleep(CLOCK_MONOTONIC, 0, time, left);
}

int main(void)
{
    pthread_key_create(&of_harvester, note_end);
    start();
    hsa_queue_t *queue = new_queue(64, HSA_QUEUE_TYPE_MULTI);
    hsa_signal_t done = new_signal(1);
    launch(queue, 1000, no_signal);
    barrier(queue, no_signal, done);
    while (hsa_signal_load_scacquire(done))
        usleep(100);
    for (long until = sleeps + 2; sleeps < until && !has_ended;)
        usleep(100);
    dprintf(STDOUT_FILENO, "%ld\n", (long)longest_us);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    abort();
}
