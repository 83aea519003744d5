// stacks launch COUNT   prints the thread's CPU ns for a launch from 60 frames deep
// stacks compute COUNT  prints the wall and the CPU ms of that many million steps, as deep
#include <hip/hip_runtime.h>

#include <ctime>
#include <string>
#include <unistd.h>

__global__ void work() {}

static volatile unsigned long state;

static double now_ns(clockid_t clock)
{
    timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static void launch(long count)
{
    hipLaunchKernelGGL(work, 1, 64, 0, 0);
    double start = now_ns(CLOCK_THREAD_CPUTIME_ID);
    for (long i = 0; i < count; i++)
        hipLaunchKernelGGL(work, 1, 64, 0, 0);
    printf("%f\n", (now_ns(CLOCK_THREAD_CPUTIME_ID) - start) / count);
}

static void compute(long millions)
{
    double wall = now_ns(CLOCK_MONOTONIC), cpu = now_ns(CLOCK_THREAD_CPUTIME_ID);
    unsigned long value = state;
    for (long i = 0; i < millions * 1000000; i++)
        value = (value ^ value >> 7) * 6364136223846793005 + 1;
    state = value;
    printf("%f %f\n", (now_ns(CLOCK_MONOTONIC) - wall) / 1e6, (now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu) / 1e6);
}

// Each depth is another function, with another size of frame.
template <int Depth>
__attribute__((noinline)) static void descend(void (*bottom)(long), long count)
{
    volatile char frame[8 * Depth + 1];
    frame[0] = 0;
    if constexpr (Depth == 0)
        bottom(count);
    else
        descend<Depth - 1>(bottom, count);
    state += frame[0];
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    descend<60>(argv[1] == std::string("launch") ? launch : compute, atol(argv[2]));
    fflush(stdout);
    _exit(0);
}
