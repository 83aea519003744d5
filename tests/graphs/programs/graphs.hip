// `graphs FILE` captures, builds and replays graphs as the file says. Steps end with `;` or a new line.
//
// All kernels have one name. A kernel's *tag* is its dynamic shared memory, which the trace shows as
// `group_bytes` and the tracer does not use to tell nodes apart.
#include <dlfcn.h>
#include <hip/hip_ext.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <sstream>
#include <thread>
#include <vector>

#include "../../../examples/common.h"

__global__ void tagged() {}

using Launch = hipError_t (*)(const void *, dim3, dim3, void **, size_t, hipStream_t);
using std::string;

static std::map<int, hipStream_t> streams;
static hipStream_t stream;
static std::map<string, roctx_range_id_t> started;
static std::map<string, hipGraph_t> graphs;
static std::map<string, hipGraphExec_t> executables;
static std::map<int, hipGraphNode_t> nodes;  // by tag
static Launch early_launch;
static decltype(&hipGraphExecKernelNodeSetParams) early_resize;
static char *memory;
static void *no_arguments[1];

template <class... Arguments> static hipError_t call_by_name(const char *name, Arguments... arguments) {
    return ((hipError_t(*)(Arguments...))dlsym(RTLD_DEFAULT, name))(arguments...);
}

static hipStream_t stream_number(int number) {
    if (!streams.count(number)) check(hipStreamCreateWithFlags(&streams[number], hipStreamNonBlocking));
    return streams[number];
}

static void launch(Launch how, int tag, int grid) {
    check(how((const void *)tagged, dim3(grid ? grid : 1), dim3(1), no_arguments, tag, stream));
    hipStreamCaptureStatus status;
    unsigned long long id;
    hipGraph_t graph;
    const hipGraphNode_t *last = nullptr;
    size_t count = 0;
    check(hipStreamGetCaptureInfo_v2(stream, &status, &id, &graph, &last, &count));
    if (status == hipStreamCaptureStatusActive) nodes[tag] = *last;
}

static hipKernelNodeParams parameters(int tag, int grid) {
    hipKernelNodeParams kernel = {};
    kernel.func = (void *)tagged, kernel.kernelParams = no_arguments;
    kernel.gridDim = dim3(grid), kernel.blockDim = dim3(1), kernel.sharedMemBytes = tag;
    return kernel;
}

// Each replay is followed by a plain launch. The threads share hardware queues, if there are too few.
static void replay_on_two_threads(int times, string first, string second) {
    auto replay = [&](string name, hipStream_t own) {
        for (int round = 0; round < times; round++) {
            Range range(name);
            check(hipGraphLaunch(executables.at(name), own));
            check(hipLaunchKernel((const void *)tagged, dim3(1), dim3(1), no_arguments, 0, own));
        }
    };
    std::thread one(replay, first, stream_number(1)), other(replay, second, stream_number(2));
    one.join(), other.join();
}

static void step(std::istream &words) {
    auto word = [&] {
        string next;
        words >> next;
        return next;
    };
    auto number = [&] { return atoi(word().c_str()); };
    auto rest = [&] {
        string text;
        getline(words >> std::ws, text);
        return text;
    };
    auto tagged_nodes = [&] {
        std::vector<hipGraphNode_t> listed;
        while (int tag = number()) listed.push_back(nodes.at(tag));
        return listed;
    };
    const string verb = word();

    if (verb == "push") roctxRangePush(rest().c_str());
    else if (verb == "pop") roctxRangePop();
    else if (verb == "start") {
        string name = rest();
        started[name] = roctxRangeStart(name.c_str());
    } else if (verb == "stop") roctxRangeStop(started.at(rest()));
    else if (verb == "flood")  // many empty ranges
        for (int left = number(); left; left--) Range range("flood");
    else if (verb == "pause") roctxProfilerPause(all_threads);
    else if (verb == "resume") roctxProfilerResume(all_threads);

    else if (verb == "k" || verb == "looked-up" || verb == "early") {  // TAG [GRID]
        Launch how = verb == "k" ? hipLaunchKernel : early_launch;
        if (verb == "looked-up") how = (Launch)dlsym(RTLD_DEFAULT, "hipLaunchKernel");
        int tag = number();
        launch(how, tag, number());
    } else if (verb == "bare")  // TAG, with no other call of HIP's
        check(hipLaunchKernel((const void *)tagged, dim3(1), dim3(1), no_arguments, number(), stream));
    else if (verb == "ext")  // TAG
        check(hipExtLaunchKernel((const void *)tagged, dim3(1), dim3(1), no_arguments, number(), stream, 0, 0, 0));
    else if (verb == "set") check(hipMemsetAsync(memory, 1, 1024, stream));
    else if (verb == "copy") check(hipMemcpyAsync(memory, memory + 2048, 1024, hipMemcpyDeviceToDevice, stream));
    else if (verb == "stream") stream = stream_number(number());
    else if (verb == "per-thread") stream = hipStreamPerThread;
    else if (verb == "wait") {  // for the stream with this number
        hipEvent_t event;
        check(hipEventCreate(&event));
        check(hipEventRecord(event, stream_number(number())));
        check(hipStreamWaitEvent(stream, event, 0));
    } else if (verb == "after") {  // TAG...: what the next captured node follows
        auto listed = tagged_nodes();
        check(hipStreamUpdateCaptureDependencies(stream, listed.data(), listed.size(),
                                                 hipStreamSetCaptureDependencies));
    }

    else if (verb == "capture") check(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
    else if (verb == "end") check(hipStreamEndCapture(stream, &graphs[word()]));
    else if (verb == "new") check(hipGraphCreate(&graphs[word()], 0));
    else if (verb == "node") {  // GRAPH TAG PREDECESSOR...
        hipGraph_t graph = graphs.at(word());
        int tag = number();
        auto kernel = parameters(tag, 1);
        auto listed = tagged_nodes();
        check(hipGraphAddKernelNode(&nodes[tag], graph, listed.data(), listed.size(), &kernel));
    } else if (verb == "child") {  // GRAPH TAG CHILD PREDECESSOR...
        hipGraph_t graph = graphs.at(word());
        int tag = number();
        hipGraph_t child = graphs.at(word());
        auto listed = tagged_nodes();
        check(hipGraphAddChildGraphNode(&nodes[tag], graph, listed.data(), listed.size(), child));
    } else if (verb == "edit") {  // TAG GRID
        int tag = number();
        auto kernel = parameters(tag, number());
        check(hipGraphKernelNodeSetParams(nodes.at(tag), &kernel));
    } else if (verb == "link" || verb == "unlink") {  // GRAPH TAG TAG
        hipGraph_t graph = graphs.at(word());
        auto ends = tagged_nodes();
        check((verb == "link" ? hipGraphAddDependencies : hipGraphRemoveDependencies)(graph, &ends[0], &ends[1], 1));
    } else if (verb == "clone") {  // COPY ORIGINAL
        hipGraph_t &copy = graphs[word()];
        check(hipGraphClone(&copy, graphs.at(word())));
    } else if (verb == "destroy") check(hipGraphDestroy(graphs.at(word())));

    else if (verb == "instantiate") {  // an executable has the name of its graph
        string name = word();
        check(hipGraphInstantiate(&executables[name], graphs.at(name), nullptr, nullptr, 0));
    } else if (verb == "update") {  // EXECUTABLE GRAPH
        hipGraphExec_t executable = executables.at(word());
        hipGraphNode_t culprit;
        hipGraphExecUpdateResult result;
        check(hipGraphExecUpdate(executable, graphs.at(word()), &culprit, &result));
    } else if (verb == "resize" || verb == "enable" || verb == "replace") {  // EXECUTABLE TAG GRID|0|1|CHILD
        hipGraphExec_t executable = executables.at(word());
        int tag = number();
        string value = word();
        auto kernel = parameters(tag, atoi(value.c_str()));
        if (verb == "resize") check(hipGraphExecKernelNodeSetParams(executable, nodes.at(tag), &kernel));
        if (verb == "enable") check(call_by_name("hipGraphNodeSetEnabled", executable, nodes.at(tag), value == "1"));
        if (verb == "replace") check(hipGraphExecChildGraphNodeSetParams(executable, nodes.at(tag), graphs.at(value)));
    } else if (verb == "early-resize") {  // EXECUTABLE TAG GRID, which the tracer cannot see
        hipGraphExec_t executable = executables.at(word());
        int tag = number();
        auto kernel = parameters(tag, number());
        check(early_resize(executable, nodes.at(tag), &kernel));
    } else if (verb == "replay") check(hipGraphLaunch(executables.at(word()), stream));
    else if (verb == "race") {  // TIMES EXECUTABLE EXECUTABLE
        int times = number();
        string first = word();
        replay_on_two_threads(times, first, word());
    } else if (verb == "free") check(hipGraphExecDestroy(executables.at(word())));

    else if (verb == "sleep") usleep(number() * 1000);
    else if (verb == "sync") check(hipDeviceSynchronize());
    else if (verb == "aside") std::thread([&] { step(words); }).join();
    else if (verb == "fail") (void)hipSetDevice(1000);
    else if (verb == "last-error") printf("%d\n", hipGetLastError());
    else if (verb == "say") puts(rest().c_str());
    else if (verb == "await-line") getchar();
    else if (!verb.empty()) fprintf(stderr, "unknown step %s\n", verb.c_str()), exit(2);
}

int main(int, char **argv) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    early_launch = (Launch)dlsym(RTLD_DEFAULT, "hipLaunchKernel");
    early_resize = (decltype(early_resize))dlsym(RTLD_DEFAULT, "hipGraphExecKernelNodeSetParams");
    Range::push_pop = true;
    stream = stream_number(0);
    check(hipMalloc(&memory, 4096));
    std::ifstream script(argv[1]);
    for (string line; getline(script, line);) {
        std::istringstream steps(line);
        for (string text; getline(steps, text, ';');) {
            std::istringstream words(text);
            step(words);
        }
    }
    check(hipDeviceSynchronize());
}
