// Replays a captured graph, and one that is built node by node. Captured grids are their line's number.
#include <hip/hip_runtime.h>

#include <cassert>

__global__ void work() {}

#define CHECK(call) assert((call) == hipSuccess)

int main() {
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t captured, built;
    CHECK(hipStreamCreate(&stream));
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    hipLaunchKernelGGL(work, __LINE__, 1, 0, stream);
    hipLaunchKernelGGL(work, __LINE__, 1, 0, stream);
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&captured, graph, nullptr, nullptr, 0));
    for (int replay = 0; replay < 2; replay++) CHECK(hipGraphLaunch(captured, stream));

    hipGraphNode_t first, second;
    void *no_arguments[1] = {};
    hipKernelNodeParams parameters{};
    parameters.func = (void *)work;
    parameters.kernelParams = no_arguments;
    parameters.blockDim = 1;
    parameters.gridDim = __LINE__ + 5;  // The line of the graph's launch.
    CHECK(hipGraphCreate(&graph, 0));
    CHECK(hipGraphAddKernelNode(&first, graph, nullptr, 0, &parameters));
    CHECK(hipGraphAddKernelNode(&second, graph, &first, 1, &parameters));
    CHECK(hipGraphInstantiate(&built, graph, nullptr, nullptr, 0));
    CHECK(hipGraphLaunch(built, stream));
    CHECK(hipStreamSynchronize(stream));
}
