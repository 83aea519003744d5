// Every kind of roctx call, once.
//
//   rtl trace -- ./api_tour
#include <hsa/hsa.h>

#include <thread>

#include "letters.h"

static hsa_agent_t first_gpu_agent() {
    hsa_agent_t gpu = {};
    auto stop_at_gpu = [](hsa_agent_t agent, void *found) {
        hsa_device_type_t type;
        hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
        if (type != HSA_DEVICE_TYPE_GPU) return HSA_STATUS_SUCCESS;
        *static_cast<hsa_agent_t *>(found) = agent;
        return HSA_STATUS_INFO_BREAK;
    };
    hsa_iterate_agents(stop_at_gpu, &gpu);
    return gpu;
}

// Names label the tracks of the timeline. A GPU can be named as a HIP device or as an HSA agent.
static void give_names(hipStream_t stream) {
    hsa_agent_t agent = first_gpu_agent();
    roctxNameOsThread("tour guide");
    roctxNameHsaAgent("first GPU", &agent);
    roctxNameHipDevice("first GPU", 0);
    roctxNameHipStream("tour stream", stream);
}

// Pushed ranges nest, and belong to their thread.
static void push_and_pop(hipStream_t stream) {
    roctxRangePush("outer");
    launch(A, stream);
    roctxRangePush("inner");
    launch(B, stream);
    check(hipStreamSynchronize(stream));
    roctxRangePop();
    roctxRangePop();
}

// Started ranges may overlap, and any thread may stop them.
static void start_and_stop(hipStream_t stream) {
    roctx_range_id_t first = roctxRangeStart("first request");
    launch(C, stream);
    roctx_range_id_t second = roctxRangeStart("second request");
    roctxRangeStop(first);
    launch(D, stream);
    std::thread([=] { roctxRangeStop(second); }).join();
}

// A pause can cover one thread: E is left out, while the other thread's F is recorded.
static void pause_this_thread(hipStream_t stream) {
    roctx_thread_id_t me;
    roctxGetThreadId(&me);
    roctxProfilerPause(me);
    launch(E, stream);
    std::thread([=] { launch(F, stream); }).join();
    roctxProfilerResume(me);
}

int main() {
    printf("roctx %u.%u\n", roctx_version_major(), roctx_version_minor());
    hipStream_t stream;
    check(hipStreamCreate(&stream));
    give_names(stream);

    roctxMark("the tour begins");
    push_and_pop(stream);
    start_and_stop(stream);
    pause_this_thread(stream);
    check(hipStreamSynchronize(stream));
    roctxMark("the tour ends");
}
