// An unmarked program whose kernels say where they were launched: each grid has as many workgroups as
// its line's number. `lines stall` also plants two stalls of the host, and `lines kill` kills itself.
#include <hip/hip_runtime.h>
#include <time.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

__global__ void gemm() {}
__global__ void softmax() {}

#define LAUNCH(kernel) hipLaunchKernelGGL(kernel, __LINE__, 1, 0, 0)

static volatile int calls;

namespace model {

static inline __attribute__((always_inline)) void projection() {
    LAUNCH(gemm);
}

__attribute__((noinline)) void attention() {
    projection();
    LAUNCH(softmax);
    projection();
    calls++;
}

__attribute__((noinline)) void descend(int depth) {
    if (depth > 0) {
        descend(depth - 1);
    } else {
        LAUNCH(softmax);
    }
    calls++;
}

}  // namespace model

__attribute__((noinline)) void tokenize() {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) {
        for (int i = 0; i < 100000; i++) calls++;
    }
}

__attribute__((noinline)) void read_batch() {
    usleep(300000);
    calls++;
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    for (int step = 0; step < 3; step++) {
        model::attention();
        LAUNCH(gemm);
    }
    std::thread([] { model::descend(60); }).join();
    model::descend(600);

    const size_t bytes = 8 << 20;
    void *host, *device;
    if (hipHostMalloc(&host, bytes) != hipSuccess || hipMalloc(&device, bytes) != hipSuccess) return 1;
    if (hipMemcpyAsync(device, host, bytes, hipMemcpyHostToDevice, 0) != hipSuccess) return 1;
    if (hipDeviceSynchronize() != hipSuccess) return 1;
    if (!strcmp(mode, "stall")) {
        tokenize();
        read_batch();
    }
    if (!strcmp(mode, "kill")) raise(SIGKILL);
    return 0;
}
