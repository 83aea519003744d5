// One way of launching kernels per run: cases NAME [COUNT].
// Workgroups have one thread, so a kernel's grid size is a tag that both the trace and simgpu's log show.
#include <hip/hip_runtime.h>
#include <hip/hip_ext.h>
#include <roctx.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <iostream>
#include <iterator>
#include <map>
#include <sched.h>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

#define CHECK(call)                                                        \
    do {                                                                   \
        if (hipError_t error = (call)) {                                   \
            fprintf(stderr, "%s: %s\n", #call, hipGetErrorName(error));    \
            exit(1);                                                       \
        }                                                                  \
    } while (0)

__global__ void touch(int *) {}
template <typename T> __global__ void scale(T *) {}
extern "C" __global__ void module_kernel_A() {}

struct Range {
    explicit Range(const std::string &name) { roctxRangePushA(name.c_str()); }
    ~Range() { roctxRangePop(); }
};

static int count;

static void launch(unsigned tag, hipStream_t stream = nullptr)
{
    hipLaunchKernelGGL(touch, dim3(tag), dim3(1), 0, stream, nullptr);
}

// The range is named after the tag, so that a test can tell where each kernel belongs.
static void launch_in_range(const char *kind, unsigned tag, hipStream_t stream, int times = 1)
{
    Range range(std::string(kind) + " " + std::to_string(tag));
    for (int i = 0; i < times; i++)
        launch(tag, stream);
}

static hipStream_t new_stream()
{
    hipStream_t stream;
    CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    return stream;
}

static hipEvent_t new_event()
{
    hipEvent_t event;
    CHECK(hipEventCreate(&event));
    return event;
}

static void on_threads(int threads, const std::function<void(int)> &work)
{
    std::vector<std::thread> all;
    for (int i = 0; i < threads; i++)
        all.emplace_back(work, i);
    for (auto &thread : all)
        thread.join();
}

static void stretches()
{
    hipStream_t stream = new_stream();
    launch_in_range("off", 1000, stream, count);
    launch_in_range("on", 1001, stream, count);
    launch_in_range("off", 1002, stream, count);
}

// HIP has four queues for these eight streams.
static void threads()
{
    on_threads(8, [](int thread) {
        hipStream_t stream = new_stream();
        for (int i = 0; i < count; i += 10) {
            launch_in_range("on", 1000 + thread, stream, 5);
            launch_in_range("off", 2000 + thread, stream, 5);
        }
    });
}

static void flips()
{
    on_threads(17, [](int thread) {
        if (thread == 16) {
            for (int i = 0; i < 10000; i++) {
                (i % 2 ? roctxProfilerResume : roctxProfilerPause)(0);
                std::this_thread::yield();
            }
            return;
        }
        hipStream_t stream = new_stream();
        for (int i = 0; i < count; i++)
            launch(1000 + thread, stream);
    });
}

static void graph()
{
    hipStream_t stream = new_stream();
    hipGraph_t graph;
    hipGraphExec_t chain;
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal));
    for (int i = 0; i < count; i++)
        launch(1000, stream);
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&chain, graph, nullptr, nullptr, 0));
    for (const char *name : {"on first", "off", "on last"}) {
        Range range(name);
        CHECK(hipGraphLaunch(chain, stream));
    }
}

// Two threads, each with single launches, copies and two replays of a graph.
static void mixed()
{
    hipStream_t streams[] = {new_stream(), new_stream()};
    hipGraphExec_t chains[2];
    char *host, *device;
    CHECK(hipHostMalloc(&host, 2 << 20));
    CHECK(hipMalloc(&device, 2 << 20));
    for (int i = 0; i < 2; i++) {
        hipGraph_t graph;
        CHECK(hipStreamBeginCapture(streams[i], hipStreamCaptureModeThreadLocal));
        for (int node = 0; node < count; node++)
            launch(1000 + i, streams[i]);
        CHECK(hipStreamEndCapture(streams[i], &graph));
        CHECK(hipGraphInstantiate(&chains[i], graph, nullptr, nullptr, 0));
    }
    on_threads(2, [&](int thread) {
        launch_in_range("on", 1000 + thread, streams[thread], count);
        Range range("on " + std::to_string(1000 + thread));
        for (int i = 0; i < 2; i++) {
            CHECK(hipMemcpyAsync(device, host, (1 << 20) + thread, hipMemcpyHostToDevice, streams[thread]));
            CHECK(hipGraphLaunch(chains[thread], streams[thread]));
            CHECK(hipStreamSynchronize(streams[thread]));
        }
    });
}

// Prints the CPU time of the quietest of three idle seconds in milliseconds, after work on streams that came and went.
static void idle()
{
    for (hipStream_t stream : {hipStream_t(), new_stream(), new_stream()}) {
        launch_in_range("on", 1000, stream, count);
        CHECK(hipStreamSynchronize(stream));
        if (stream)
            CHECK(hipStreamDestroy(stream));
    }
    // What a wake-up costs varies with the machine's load. A thread that spins shows in every second.
    clock_t least = 1000 * CLOCKS_PER_SEC;
    for (int second = 0; second < 3; second++) {
        clock_t before = clock();
        sleep(1);
        least = std::min(least, clock() - before);
    }
    printf("%ld\n", least * 1000 / CLOCKS_PER_SEC);
}

static void gpus()
{
    int devices;
    CHECK(hipGetDeviceCount(&devices));
    for (int device = 0; device < devices; device++) {
        char address[32];
        CHECK(hipSetDevice(device));
        CHECK(hipDeviceGetPCIBusId(address, sizeof address, device));
        puts(address);
        roctxNameHipDevice(("device " + std::to_string(device)).c_str(), device);
        launch_in_range("on", 1000 + device, new_stream(), count);
    }
    for (int device = 0; device < devices; device++) {
        CHECK(hipSetDevice(device));
        CHECK(hipDeviceSynchronize());
    }
}

static void special_queues()
{
    int lowest, highest;
    const uint32_t mask = 0x3;
    hipStream_t streams[3];
    CHECK(hipDeviceGetStreamPriorityRange(&lowest, &highest));
    CHECK(hipStreamCreateWithPriority(&streams[0], 0, lowest));
    CHECK(hipStreamCreateWithPriority(&streams[1], 0, highest));
    CHECK(hipExtStreamCreateWithCUMask(&streams[2], 1, &mask));
    for (int i = 0; i < 3; i++) {
        launch_in_range("on", 1000 + i, streams[i], count);
        CHECK(hipStreamSynchronize(streams[i]));
        // HIP 7.2 may destroy the masked queue on the thread that it must wait for, and hang, also untraced.
        if (HIP_VERSION_MAJOR < 7 || i < 2)
            CHECK(hipStreamDestroy(streams[i]));
    }
    Range range("on 3");
    int *nothing = nullptr;
    void *arguments[] = {&nothing};
    for (int i = 0; i < count; i++)
        CHECK(hipLaunchCooperativeKernel((const void *)touch, dim3(3), dim3(1), arguments, 0, nullptr));
}

// Of HIP's launches only these carry a signal, and HIP reads the elapsed time from it.
static void own_signals()
{
    hipStream_t stream = new_stream();
    hipEvent_t start = new_event(), stop = new_event();
    for (int i = 0; i < count; i++) {
        launch(1000, stream);
        hipExtLaunchKernelGGL(touch, dim3(1001), dim3(1), 0, stream, start, stop, 0, (int *)nullptr);
    }
    float milliseconds;
    CHECK(hipEventSynchronize(stop));
    CHECK(hipEventElapsedTime(&milliseconds, start, stop));
    printf("%.0f\n", milliseconds * 1e6);
}

// The first stream stands still until the second, which starts later, has finished.
static void host_callback()
{
    static std::atomic<bool> second_is_done;
    hipStream_t first = new_stream(), second = new_stream();
    hipEvent_t start = new_event(), stop = new_event();
    launch(1000, second);
    CHECK(hipStreamSynchronize(second));
    auto hold = [](hipStream_t, hipError_t, void *) {
        while (!second_is_done)
            usleep(100);
    };
    CHECK(hipStreamAddCallback(first, hold, nullptr, 0));
    hipExtLaunchKernelGGL(touch, dim3(1001), dim3(1), 0, first, new_event(), new_event(), 0, (int *)nullptr);
    hipExtLaunchKernelGGL(touch, dim3(1002), dim3(1), 0, second, start, stop, 0, (int *)nullptr);
    CHECK(hipEventSynchronize(stop));
    second_is_done = true;
}

static void names()
{
    roctxProfilerPause(0);
    hipStream_t stream = new_stream();
    launch(1000, stream);
    CHECK(hipStreamSynchronize(stream));
    roctxProfilerResume(0);
    roctxMarkA("owns nothing");
    launch(1001, stream);
    hipLaunchKernelGGL(scale<float>, dim3(501, 2, 3), dim3(2, 4, 8), 96, stream, nullptr);
    hipLaunchKernelGGL(scale<int>, dim3(1003), dim3(1), 0, stream, nullptr);
}

// Each launch differs from the first in one number. Two threads take turns at making them all.
static void shapes()
{
    hipStream_t stream = new_stream();
    auto each_shape = [&] {
        for (unsigned odd = 0; odd < 8; odd++) {
            auto size = [&](unsigned which) { return odd == which ? 2u : 1u; };
            dim3 workgroup(size(1), size(2), size(3));
            dim3 workgroups(1000 * size(4) / workgroup.x, 2 * size(5) / workgroup.y, 2 * size(6) / workgroup.z);
            hipLaunchKernelGGL(touch, workgroups, workgroup, 32 * size(7), stream, nullptr);
        }
    };
    for (int round = 0; round < count; round++) {
        each_shape();
        each_shape();
        std::thread(each_shape).join();
    }
}

// Loads this program's own device code again and again, each time with another name for one kernel.
static void reload()
{
    std::ifstream self("/proc/self/exe");
    std::string image{std::istreambuf_iterator<char>(self), {}};
    std::string name = "module_kernel_", magic = "__CLANG_OFFLOAD";
    image.erase(0, image.find(magic + "_BUNDLE__"));
    for (int i = 0; i < count; i++) {
        hipModule_t module;
        hipFunction_t function;
        char letter = 'B' + i;
        for (size_t at = 0; (at = image.find(name, at)) != std::string::npos;)
            image[at += name.size()] = letter;
        CHECK(hipModuleLoadData(&module, image.data()));
        CHECK(hipModuleGetFunction(&function, module, (name + letter).c_str()));
        CHECK(hipModuleLaunchKernel(function, 1000 + i, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
        CHECK(hipDeviceSynchronize());
        CHECK(hipModuleUnload(module));
    }
}

static void launch_all()
{
    launch_in_range("on", 1000, new_stream(), count);
}

static void wait_for_input()
{
    std::cout << "waiting" << std::endl;
    std::cin.get();
}

// Binds this thread to one core, once the runtime has started.
static void bound()
{
    hipStream_t stream = new_stream();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one))
        exit(1);
    launch_in_range("on", 1000, stream, count);
    wait_for_input();
}

int main(int argc, char **argv)
{
    const std::map<std::string, std::function<void()>> cases = {
        {"stretches", stretches},
        {"threads", threads},
        {"flips", flips},
        {"graph", graph},
        {"mixed", mixed},
        {"idle", idle},
        {"gpus", gpus},
        {"special-queues", special_queues},
        {"own-signals", own_signals},
        {"host-callback", host_callback},
        {"names", names},
        {"shapes", shapes},
        {"reload", reload},
        {"bound", bound},
        {"plain", launch_all},
        {"exit-early", [] { launch_all(), exit(0); }},
        {"die-after-wait", [] { launch_all(), (void)hipDeviceSynchronize(), _exit(0); }},
        {"rest-and-resume", [] { launch_all(), wait_for_input(), launch_all(), wait_for_input(); }},
    };
    count = argc > 2 ? atoi(argv[2]) : 1;
    cases.at(argv[1])();
    CHECK(hipDeviceSynchronize());
    CHECK(hipGetLastError());
}
