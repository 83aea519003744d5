/* Times roctx calls in the library at a path.
 *   markers LIBRARY repeated|unique THREADS PAIRS   thread CPU ns a pair, then the process's
 *   markers LIBRARY tail 1 PAIRS                    wall ns of one call: 99.99th percentile, then worst
 *   markers - clock|counter 1 PAIRS                 thread CPU ns of two readings */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { NAMES = 256, NAME_BYTES = 80, MAX_THREADS = 8 };

static int (*push)(const char *), (*pop)(void);
static const char *work;
static long pairs;

static uint64_t read_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static uint64_t read_counter(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return read_ns(CLOCK_BOOTTIME);
#endif
}

static void unique_names(void)
{
    char names[NAMES][NAME_BYTES + 1] = {0};
    for (int i = 0; i < NAMES; i++)
        memset(names[i], 'n', NAME_BYTES);
    for (long i = 0; i < pairs; i++) {
        /* A name is changed long before its use, so that the library does not wait for the store. */
        uint64_t letters = 0x4040404040404040;
        for (int byte = 0; byte < 5; byte++)
            letters |= (uint64_t)(i >> 6 * byte & 63) << 8 * byte;
        memcpy(names[(i + NAMES / 2) % NAMES] + NAME_BYTES - 8, &letters, 8);
        push(names[i % NAMES]);
        pop();
    }
}

static void *run(void *result)
{
    volatile uint64_t sink;
    uint64_t start = read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (!strcmp(work, "clock"))
        for (long i = 0; i < pairs; i++)
            sink = read_ns(CLOCK_BOOTTIME) + read_ns(CLOCK_BOOTTIME);
    else if (!strcmp(work, "counter"))
        for (long i = 0; i < pairs; i++)
            sink = read_counter() + read_counter();
    else if (!strcmp(work, "unique"))
        unique_names();
    else
        for (long i = 0; i < pairs; i++)
            push("attention_layer0"), pop();
    (void)sink;
    *(double *)result = (double)(read_ns(CLOCK_THREAD_CPUTIME_ID) - start) / pairs;
    return NULL;
}

static int by_value(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

static void tail(void)
{
    long calls = 2 * pairs;
    uint32_t *times = malloc(calls * sizeof *times);
    memset(times, 1, calls * sizeof *times);
    for (long i = 0; i < calls; i++) {
        uint64_t start = read_ns(CLOCK_BOOTTIME);
        i % 2 ? pop() : push("attention_layer0");
        times[i] = read_ns(CLOCK_BOOTTIME) - start;
    }
    qsort(times, calls, sizeof *times, by_value);
    printf("%u %u\n", times[calls - calls / 10000 - 1], times[calls - 1]);
}

static void average(int threads)
{
    pthread_t others[MAX_THREADS];
    double results[MAX_THREADS], sum = 0;
    uint64_t start = read_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 1; i < threads; i++)
        pthread_create(&others[i], NULL, run, &results[i]);
    run(&results[0]);
    for (int i = 1; i < threads; i++)
        pthread_join(others[i], NULL);
    for (int i = 0; i < threads; i++)
        sum += results[i];
    printf("%f %f\n", sum / threads, (double)(read_ns(CLOCK_PROCESS_CPUTIME_ID) - start) / pairs / threads);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    work = argv[2];
    pairs = atol(argv[4]);
    if (strcmp(argv[1], "-")) {
        void *library = dlopen(argv[1], RTLD_NOW);
        if (!library)
            return fprintf(stderr, "%s\n", dlerror()), 1;
        push = dlsym(library, "roctxRangePushA");
        pop = dlsym(library, "roctxRangePop");
        push("start-up is measured apart"), pop();
    }
    !strcmp(work, "tail") ? tail() : average(atoi(argv[3]));
    fflush(stdout);
    if (!getenv("BENCH_EXIT_NORMALLY"))
        _exit(0); /* What a tracer does at exit is measured apart, too. */
}
