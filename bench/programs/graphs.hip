// graphs NODES   prints wall ns a node: to capture, to capture and instantiate, and to replay and synchronise
#include <hip/hip_runtime.h>

#include <algorithm>
#include <dlfcn.h>
#include <string>
#include <unistd.h>
#include <vector>

#include "turns.h"

template <int>
__global__ void work(int *) {}

static void check(hipError_t error)
{
    if (error != hipSuccess) {
        fprintf(stderr, "%s\n", hipGetErrorString(error));
        exit(1);
    }
}

// Whichever tracer is preloaded provides the roctx functions.
template <class Work>
static void in_range(const std::string &name, Work inside)
{
    static auto push = (int (*)(const char *))dlsym(RTLD_DEFAULT, "roctxRangePushA");
    static auto pop = (int (*)())dlsym(RTLD_DEFAULT, "roctxRangePop");
    if (push)
        push(name.c_str());
    inside();
    if (pop)
        pop();
}

template <int Variant>
static void launch_ten(hipStream_t stream)
{
    for (int kernel = 0; kernel < 10; kernel++)
        hipLaunchKernelGGL(work<Variant>, dim3(Variant + 1), dim3(64), 0, stream, nullptr);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    const long nodes = atol(argv[1]);
    hipStream_t stream;
    check(hipStreamCreate(&stream));
    launch_ten<0>(stream), launch_ten<1>(stream);
    check(hipStreamSynchronize(stream));
    keep_apart_from_the_gpu();

    hipGraph_t graph;
    hipGraphExec_t executable;
    await_turn();
    const double capturing = wall_ns([&] {
        check(hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal));
        for (long layer = 0; layer < nodes / 20; layer++)
            in_range("layer " + std::to_string(layer), [&] {
                in_range("attention", [&] { launch_ten<0>(stream); });
                in_range("mlp", [&] { launch_ten<1>(stream); });
            });
        check(hipStreamEndCapture(stream, &graph));
    });
    await_turn();
    const double instantiating =
        wall_ns([&] { check(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0)); });

    std::vector<double> replays;
    for (long round = 0; round < 100000 / nodes; round++) {
        if (round % 10 == 0)
            await_turn();
        replays.push_back(wall_ns([&] {
            in_range("decode", [&] { check(hipGraphLaunch(executable, stream)); });
            check(hipStreamSynchronize(stream));
        }));
    }
    await_turn();
    std::sort(replays.begin(), replays.end());
    printf("%f %f %f\n", capturing / nodes, (capturing + instantiating) / nodes, replays[replays.size() / 2] / nodes);
    fflush(stdout);
    _exit(0); // What a tracer does at exit is measured apart.
}
