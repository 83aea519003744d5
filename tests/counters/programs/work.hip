// `work CASE [COUNT]`: launches whose grids tell them apart. A workgroup of 256 is four waves.
#include <signal.h>

#include <map>

#include "../../../examples/common.h"

__global__ void flash() {}
__global__ void gemm() {}
__global__ void other() {}
__global__ void ping() {}
__global__ void pong() {}
__global__ void ncclDevKernel_Generic() {}

static void launch(void (*kernel)(), int workgroups, hipStream_t stream = nullptr) {
    check(hipLaunchKernel((const void *)kernel, dim3(workgroups), dim3(256), nullptr, 0, stream));
}

static hipStream_t new_stream() {
    hipStream_t stream;
    check(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    return stream;
}

// `gemm` has one shape in three regions, so a rotation that ignored regions would give each one pass.
static void step(hipStream_t stream) {
    {
        Range range("attention");
        launch(gemm, 100, stream);
        launch(flash, 37, stream);
    }
    for (const char *name : {"mlp", "head"}) {
        Range range(name);
        launch(gemm, 100, stream);
    }
}

static void singles(int steps) {
    for (int number = 1; number <= steps; number++) {
        launch(other, 5);
        Range range("step " + std::to_string(number));
        step(nullptr);
    }
}

static void pushed(int steps) {
    Range::push_pop = true;
    singles(steps);
}

static void graph_of(int steps, int replays) {
    hipStream_t stream = new_stream();
    hipGraph_t captured;
    hipGraphExec_t graph;
    check(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    while (steps--) step(stream);
    check(hipStreamEndCapture(stream, &captured));
    check(hipGraphInstantiate(&graph, captured, nullptr, nullptr, 0));
    for (int number = 1; number <= replays; number++) {
        Range range("step " + std::to_string(number));
        check(hipGraphLaunch(graph, stream));
    }
}

static void graph(int replays) { graph_of(1, replays); }
static void long_graph(int steps) { graph_of(steps, 1); }

// Each stream now and then awaits its neighbour.
static void streams(int rounds) {
    hipStream_t streams[4];
    for (auto &stream : streams) stream = new_stream();
    hipEvent_t event;
    check(hipEventCreateWithFlags(&event, hipEventDisableTiming));
    for (int round = 0; round < rounds; round++) {
        for (int at = 0; at < 4; at++) launch(at < 3 ? gemm : other, 11 + at + 4 * (round % 5), streams[at]);
        if (round % 3) continue;
        check(hipEventRecord(event, streams[round % 4]));
        check(hipStreamWaitEvent(streams[(round + 1) % 4], event, 0));
    }
}

// With SIMGPU_PAIRED_GRID=1792, the first of each pair ends only when the second starts.
static void pairs_of(void (*first)(), void (*second)(), int rounds) {
    // More streams would share hardware queues, in which a pair deadlocks even untraced.
    static hipStream_t one = new_stream(), another = new_stream();
    for (int round = 0; round < rounds; round++) {
        launch(first, 7, one);
        launch(second, 7, another);
        check(hipDeviceSynchronize());
    }
    launch(gemm, 100, one);
}

static void pairs(int rounds) { pairs_of(ping, pong, rounds); }
static void collectives(int rounds) { pairs_of(ncclDevKernel_Generic, ncclDevKernel_Generic, rounds); }

static void pairs_around_a_region(int) {
    pairs_of(ping, pong, 3);
    {
        Range range("step 1");
        launch(flash, 37);
    }
    pairs_of(ping, pong, 3);
}

static void killed(int steps) {
    singles(steps);
    check(hipDeviceSynchronize());
    singles(steps);
    raise(SIGKILL);
}

static void unsynchronised(int steps) {
    singles(steps);
    exit(0);
}

static void huge(int) { launch(flash, 400000); }

int main(int argc, char **argv) {
    const std::map<std::string, void (*)(int)> cases = {
        {"singles", singles}, {"pushed", pushed}, {"graph", graph}, {"streams", streams},
        {"pairs", pairs}, {"collectives", collectives}, {"pairs-around-a-region", pairs_around_a_region},
        {"killed", killed}, {"unsynchronised", unsynchronised}, {"huge", huge}, {"long-graph", long_graph},
    };
    cases.at(argv[1])(argc > 2 ? atoi(argv[2]) : 1);
    check(hipDeviceSynchronize());
    puts("done");
}
