// launches burst|null-burst|synchronised|steps|calls COUNT   prints wall ns a launch, or a call
// launches idle SECONDS                                     prints how often a second the tracer's threads woke
// Then each prints the time of day, in seconds.
#include <hip/hip_runtime.h>

#include <chrono>
#include <dlfcn.h>
#include <filesystem>
#include <fstream>
#include <string>
#include <unistd.h>

#include "turns.h"

template <int>
__global__ void work(int *) {}

template <int Variant>
static void launch(hipStream_t stream)
{
    hipLaunchKernelGGL(work<Variant>, dim3(Variant + 1), dim3(64), 0, stream, nullptr);
}

static void check(hipError_t error)
{
    if (error != hipSuccess) {
        fprintf(stderr, "%s\n", hipGetErrorString(error));
        exit(1);
    }
}

// Twenty kernels in three ranges. Whichever tracer is preloaded provides the roctx functions.
static void step(hipStream_t stream, long number)
{
    static auto push = (int (*)(const char *))dlsym(RTLD_DEFAULT, "roctxRangePushA");
    static auto pop = (int (*)())dlsym(RTLD_DEFAULT, "roctxRangePop");
    push(("step " + std::to_string(number)).c_str());
    push("attention");
    for (int layer = 0; layer < 5; layer++)
        launch<0>(stream), launch<1>(stream);
    pop();
    push("mlp");
    for (int layer = 0; layer < 5; layer++)
        launch<2>(stream), launch<3>(stream);
    pop();
    if (number % 10 == 0)
        check(hipStreamSynchronize(stream));
    pop();
}

static long tracer_wakeups()
{
    long wakeups = 0;
    for (const auto &thread : std::filesystem::directory_iterator("/proc/self/task")) {
        std::ifstream status(thread.path() / "status");
        std::string word, name;
        long count;
        status >> word >> name;
        while (name.rfind("rtl-", 0) == 0 && status >> word)
            if (word == "voluntary_ctxt_switches:" && status >> count)
                wakeups += count;
    }
    return wakeups;
}

static double idle(long seconds)
{
    usleep(100000);
    long before = tracer_wakeups();
    sleep(seconds);
    return std::max(0.0, double(tracer_wakeups() - before) / seconds);
}

static void repeat(const std::string &pattern, long count, hipStream_t stream, hipEvent_t event)
{
    if (pattern == "burst" || pattern == "null-burst")
        for (long i = 0; i < count; i++)
            launch<0>(stream);
    else if (pattern == "synchronised")
        for (long i = 0; i < count; i++)
            launch<0>(stream), check(hipStreamSynchronize(stream));
    else if (pattern == "steps")
        for (long i = 0; i < count / 20; i++)
            step(stream, i);
    else
        for (long i = 0; i < count; i++)
            check(hipEventQuery(event));
}

static double timed(const std::string &pattern, long count, hipStream_t stream)
{
    hipEvent_t event;
    check(hipEventCreate(&event));
    const long turns = pattern == "steps" || pattern == "calls" ? 1 : 20;
    if (turns > 1)
        keep_apart_from_the_gpu();
    double ns = 0;
    for (long turn = 0; turn < turns; turn++) {
        await_turn();
        if (pattern == "synchronised")
            repeat(pattern, 1, stream, event); // The simulated GPU has dozed off.
        ns += wall_ns([&] { repeat(pattern, count / turns, stream, event); });
    }
    ns += wall_ns([&] { check(hipStreamSynchronize(stream)); });
    await_turn();
    return ns / count;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    std::string pattern = argv[1];
    hipStream_t stream = nullptr;
    if (pattern != "null-burst")
        check(hipStreamCreate(&stream));
    launch<0>(stream);
    check(hipStreamSynchronize(stream));
    printf("%f\n", pattern == "idle" ? idle(atol(argv[2])) : timed(pattern, atol(argv[2]), stream));
    printf("%f\n", std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count());
    fflush(stdout);
    if (!getenv("BENCH_EXIT_NORMALLY"))
        _exit(0); // What a tracer does at exit is measured apart.
}
