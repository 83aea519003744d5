// The run that the fixtures hold: a copy, a kernel and a replayed graph, and then a kill during a stall.
#include <hip/hip_runtime.h>
#include <roctx.h>
#include <signal.h>
#include <unistd.h>

#include <vector>

#include "../../../examples/common.h"

template <typename T> __global__ void scale(T *) {}
__global__ void stalled() {}

int main() {
    hipStream_t stream;
    check(hipStreamCreate(&stream));
    std::vector<float> host(1 << 20);
    float *device;
    check(hipMalloc(&device, host.size() * sizeof(float)));
    roctxNameOsThread("main");
    roctxRangePush("region");
    roctxMark("bad \xFF byte");
    check(hipMemcpyAsync(device, host.data(), host.size() * sizeof(float), hipMemcpyHostToDevice, stream));
    scale<float><<<3, 64, 0, stream>>>(device);

    hipGraph_t graph;
    hipGraphExec_t replay;
    check(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    roctxRangePush("layer");
    scale<int><<<1, 32, 0, stream>>>(nullptr);
    roctxRangePush("attention");
    scale<int><<<2, 32, 0, stream>>>(nullptr);
    roctxRangePop();
    roctxRangePop();
    check(hipStreamEndCapture(stream, &graph));
    check(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
    for (int step = 0; step < 2; step++) {
        roctxRangePush("decode");
        check(hipGraphLaunch(replay, stream));
        roctxRangePop();
    }
    check(hipStreamSynchronize(stream));

    stalled<<<77, 1, 0, stream>>>();
    sleep(1);  // For the harvester.
    raise(SIGKILL);
}
