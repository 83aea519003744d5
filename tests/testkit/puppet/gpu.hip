// The puppet's hands on the GPU.
#include <hip/hip_ext.h>

#include <future>

#include "../../../examples/letters.h"

static hipStream_t new_stream() {
    hipStream_t stream;
    check(hipStreamCreate(&stream));
    return stream;
}

static hipStream_t own_stream() {
    static thread_local hipStream_t stream = new_stream();
    return stream;
}

// With events, the dispatch carries a signal of HIP's own.
static void launch_with_events(Letter letter, hipStream_t stream) {
    hipEvent_t start, stop;
    check(hipEventCreate(&start));
    check(hipEventCreate(&stop));
    check(hipExtLaunchKernel((const void *)letter.kernel, dim3(letter.blocks), dim3(1), nullptr, 0, stream,
                             start, stop, 0));
}

extern "C" void gpu_launch(char name) {
    for (Letter letter : {A, B, C, D, E, F, G, Z})
        if (letter.blocks == unsigned(name)) return launch(letter, own_stream());
    abort();
}

extern "C" void gpu_sync() { check(hipStreamSynchronize(own_stream())); }

// A, on one stream, waits behind a host callback until B has finished on another.
extern "C" void gpu_wait_across_streams() {
    hipStream_t waiting = new_stream(), awaited = new_stream();
    std::promise<void> finished;
    auto hold = [](hipStream_t, hipError_t, void *promise) {
        static_cast<std::promise<void> *>(promise)->get_future().wait();
    };
    check(hipStreamAddCallback(waiting, hold, &finished, 0));
    launch_with_events(A, waiting);
    launch_with_events(B, awaited);
    check(hipStreamSynchronize(awaited));
    finished.set_value();
    check(hipStreamSynchronize(waiting));
}
