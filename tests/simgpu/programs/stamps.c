// Sends 12 kernels of grid 7 to a queue, one by one. For each it prints the timestamps in its signal,
// in ticks, and the queue's read index after its end.
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <inttypes.h>
#include <stdio.h>

static hsa_status_t keep_gpu(hsa_agent_t agent, void *gpu) {
    hsa_device_type_t type;
    hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
    if (type == HSA_DEVICE_TYPE_GPU) *(hsa_agent_t *)gpu = agent;
    return HSA_STATUS_SUCCESS;
}

int main(void) {
    hsa_agent_t gpu;
    hsa_queue_t *queue;
    hsa_signal_t done;
    if (hsa_init() || hsa_iterate_agents(keep_gpu, &gpu) || hsa_signal_create(0, 0, NULL, &done) ||
        hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue) ||
        hsa_amd_profiling_set_profiler_enabled(queue, 1))
        return 1;
    for (int kernel = 0; kernel < 12; kernel++) {
        uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
        hsa_kernel_dispatch_packet_t *packet = (hsa_kernel_dispatch_packet_t *)queue->base_address + index;
        hsa_signal_store_relaxed(done, 1);
        packet->grid_size_x = 7;
        packet->completion_signal = done;
        __atomic_store_n(&packet->header, HSA_PACKET_TYPE_KERNEL_DISPATCH, __ATOMIC_RELEASE);
        hsa_signal_store_screlease(queue->doorbell_signal, index);
        while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED)) {}
        const amd_signal_t *signal = (const amd_signal_t *)done.handle;
        printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", signal->start_ts, signal->end_ts,
               hsa_queue_load_read_index_scacquire(queue));
    }
}
