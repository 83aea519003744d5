// On every GPU: a round trip of data, then three kernels with grid 7 between two events.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

static void check(hipError_t status) {
    if (status != hipSuccess) {
        fprintf(stderr, "%s\n", hipGetErrorName(status));
        exit(1);
    }
}

__global__ void idle() {}

static bool data_survives_a_round_trip() {
    std::vector<char> sent(4 << 20, 'x'), received(sent.size());
    void *on_gpu;
    check(hipMalloc(&on_gpu, sent.size()));
    check(hipMemcpy(on_gpu, sent.data(), sent.size(), hipMemcpyHostToDevice));
    check(hipMemcpy(received.data(), on_gpu, sent.size(), hipMemcpyDeviceToHost));
    check(hipFree(on_gpu));
    return sent == received;
}

static float milliseconds_for_three_kernels() {
    hipEvent_t before, after;
    check(hipEventCreate(&before));
    check(hipEventCreate(&after));
    check(hipEventRecord(before, nullptr));
    for (int kernel = 0; kernel < 3; kernel++) idle<<<7, 1>>>();
    check(hipEventRecord(after, nullptr));
    check(hipEventSynchronize(after));
    float milliseconds;
    check(hipEventElapsedTime(&milliseconds, before, after));
    return milliseconds;
}

int main() {
    int gpus;
    check(hipGetDeviceCount(&gpus));
    for (int gpu = 0; gpu < gpus; gpu++) {
        check(hipSetDevice(gpu));
        const char *data = data_survives_a_round_trip() ? "intact" : "garbled";
        printf("%s %f\n", data, milliseconds_for_three_kernels());
    }
}
