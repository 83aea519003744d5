// The shape of an LLM server, without the arithmetic. Every 100th step, from the first, takes in a
// prompt (prefill); the others each produce a token (decode).
//
//   step 7 > schedule
//          > prefill or decode > attention, mlp    for each layer
//                              > sample
//
// As in a real server, decode's layers are captured in a graph at the start, and each step replays that.
#include <chrono>
#include <set>
#include <sstream>
#include <thread>

#include "common.h"

const char *usage =
    "usage: prefill_decode [OPTION]...\n"
    "  --steps N         run N steps (200)\n"
    "  --stall-in N,...  stall the host, inside `schedule`, in these steps\n"
    "  --stall-ms N      for this long (20)\n"
    "  --eager           launch decode's kernels one by one, without a graph\n"
    "  --extra-kernel    launch `copy_kv_cache` in every step, as a regression would\n";

struct Options {
    long steps = 200;
    std::set<long> stalled_steps;
    long stall_ms = 20;
    bool eager = false;
    bool extra_kernel = false;
};

constexpr int layers = 4;
constexpr int steps_per_request = 100;
constexpr int chunks_per_prompt = 8;
constexpr int tokens_per_chunk = 256;

__device__ void take_time(int units) {
    for (int unit = 0; unit < units; unit++) __builtin_amdgcn_s_sleep(8);
}

__global__ void rms_norm() { take_time(2); }
__global__ void flash_attention() { take_time(60); }
__global__ void paged_attention() { take_time(20); }
__global__ void gemm() { take_time(40); }
__global__ void top_k_sample() { take_time(5); }
__global__ void copy_kv_cache() { take_time(30); }

static hipStream_t stream;
static hipGraphExec_t decode_layers;

static void launch(void (*kernel)(), int tokens) {
    void *no_arguments[1] = {};
    check(hipLaunchKernel((const void *)kernel, dim3(tokens), dim3(256), no_arguments, 0, stream));
}

static void run_layers(void (*attention)(), int tokens) {
    for (int layer = 0; layer < layers; layer++) {
        {
            Range range("attention");
            launch(rms_norm, tokens);
            launch(attention, tokens);
        }
        Range range("mlp");
        launch(gemm, tokens);
    }
}

static void sample(const Options &options) {
    Range range("sample");
    if (options.extra_kernel) launch(copy_kv_cache, 1);
    launch(top_k_sample, 1);
    check(hipStreamSynchronize(stream));
}

static void prefill(const Options &options) {
    Range range("prefill");
    for (int chunk = 0; chunk < chunks_per_prompt; chunk++) run_layers(flash_attention, tokens_per_chunk);
    sample(options);
}

static void decode(const Options &options) {
    Range range("decode");
    if (options.eager)
        run_layers(paged_attention, 1);
    else
        check(hipGraphLaunch(decode_layers, stream));
    sample(options);
}

static void schedule(long step, const Options &options) {
    Range range("schedule");
    if (options.stalled_steps.count(step))
        std::this_thread::sleep_for(std::chrono::milliseconds(options.stall_ms));
}

static void capture_decode() {
    hipGraph_t graph;
    check(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    run_layers(paged_attention, 1);
    check(hipStreamEndCapture(stream, &graph));
    check(hipGraphInstantiate(&decode_layers, graph, nullptr, nullptr, 0));
    check(hipGraphDestroy(graph));
}

// The first launch starts the runtime and loads the code, which would make step 1 look slow.
static void warm_up(const Options &options) {
    Range range("warmup");
    check(hipStreamCreate(&stream));
    launch(rms_norm, 1);
    check(hipStreamSynchronize(stream));
    if (!options.eager) capture_decode();
}

[[noreturn]] static void reject(const std::string &argument) {
    fprintf(stderr, "prefill_decode: cannot use '%s'\n%s", argument.c_str(), usage);
    exit(2);
}

static long number(const std::string &text) {
    if (text.empty() || text.find_first_not_of("0123456789") != std::string::npos) reject(text);
    return atol(text.c_str());
}

static Options parse(char **args) {
    Options options;
    while (*args) {
        std::string flag = *args++;
        if (flag == "--extra-kernel") {
            options.extra_kernel = true;
        } else if (flag == "--eager") {
            options.eager = true;
        } else if (flag == "--steps" && *args) {
            options.steps = number(*args++);
        } else if (flag == "--stall-ms" && *args) {
            options.stall_ms = number(*args++);
        } else if (flag == "--stall-in" && *args) {
            std::istringstream list(*args++);
            for (std::string step; getline(list, step, ',');) options.stalled_steps.insert(number(step));
        } else {
            reject(flag);
        }
    }
    return options;
}

int main(int, char **argv) {
    const Options options = parse(argv + 1);
    Range::push_pop = true;
    warm_up(options);
    for (long step = 1; step <= options.steps; step++) {
        Range range("step " + std::to_string(step));
        schedule(step, options);
        if (step % steps_per_request == 1)
            prefill(options);
        else
            decode(options);
    }
    printf("%ld steps done\n", options.steps);
}
