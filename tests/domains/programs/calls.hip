// calls known|slow: HIP calls whose trace is known in advance.
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>
#include <roctx.hpp>

#include <cstdio>
#include <cstdlib>
#include <string>

#define CHECK(call) \
    if ((call) != hipSuccess) fprintf(stderr, "failed: %s\n", #call), exit(1)

__global__ void outside() {}
__global__ void plain() {}
__global__ void with_events() {}
__global__ void captured() {}

constexpr size_t BYTES = 4 << 20;  // Large enough for a copy engine.

static void known() {
    hipStream_t stream;
    hipEvent_t start, stop;
    hipGraph_t graph;
    hipGraphExec_t executable;
    void *host, *device, *extra;
    CHECK(hipStreamCreate(&stream));
    roctxNameHipStream("compute", stream);
    CHECK(hipEventCreate(&start));
    CHECK(hipEventCreate(&stop));
    CHECK(hipHostMalloc(&host, BYTES, 0));
    CHECK(hipMalloc(&device, BYTES));
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    captured<<<1, 1, 0, stream>>>();
    captured<<<1, 1, 0, stream>>>();
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    outside<<<1, 1, 0, stream>>>();
    CHECK(hipMemcpy(device, host, BYTES, hipMemcpyHostToDevice));
    {
        roctx::ScopedRange range("selected");
        CHECK(hipMalloc(&extra, 4096));
        CHECK(hipMemcpyAsync(device, host, BYTES, hipMemcpyHostToDevice, stream));
        plain<<<dim3(2, 3, 4), dim3(5, 6, 7), 128, stream>>>();
        CHECK(hipExtLaunchKernel((void *)with_events, dim3(8), dim3(9), &extra, 0, nullptr, start, stop, 0));
        CHECK(hipGraphLaunch(executable, stream));
        CHECK(hipStreamSynchronize(stream));
        {
            roctx::ScopedPause pause;
            CHECK(hipEventSynchronize(stop));
        }
        CHECK(hipMemcpy(host, device, BYTES / 2, hipMemcpyDeviceToHost));
        CHECK(hipFree(extra));
    }
    outside<<<1, 1, 0, stream>>>();
    CHECK(hipDeviceSynchronize());
    printf("STREAM %p\nHOST %p\nDEVICE %p\nEXTRA %p\n", stream, host, device, extra);
    printf("PLAIN %p\nWITH_EVENTS %p\n", (void *)plain, (void *)with_events);
    printf("START %p\nSTOP %p\nGRAPH %p\n", start, stop, executable);
}

// Only step 17 waits inside its range, and for a kernel that was launched before it began.
static void slow() {
    plain<<<1, 1>>>();
    CHECK(hipDeviceSynchronize());
    for (int step = 1; step <= 30; step++) {
        // Steps are compared only if they find the GPU equally far behind, however loaded the machine is.
        CHECK(hipDeviceSynchronize());
        if (step == 17) outside<<<77, 1>>>();
        roctx::ScopedRange range("step " + std::to_string(step));
        plain<<<1, 1>>>();
        if (step == 17) CHECK(hipDeviceSynchronize());
    }
    CHECK(hipDeviceSynchronize());
}

int main(int, char **argv) { std::string(argv[1]) == "known" ? known() : slow(); }
