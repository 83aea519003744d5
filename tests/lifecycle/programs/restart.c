// Starts and stops the HSA runtime twice, and each time runs one kernel inside a range. simgpu
// executes no code, so the kernel can be an empty descriptor.
#include <hsa/hsa.h>
#include <roctx.h>
#include <stdlib.h>

static void check(hsa_status_t status) {
    if (status != HSA_STATUS_SUCCESS && status != HSA_STATUS_INFO_BREAK) abort();
}

static hsa_status_t stop_at_gpu(hsa_agent_t agent, void *found) {
    hsa_device_type_t type;
    check(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    *(hsa_agent_t *)found = agent;
    return type == HSA_DEVICE_TYPE_GPU ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

static void run_kernel(hsa_queue_t *queue, uint32_t grid) {
    static _Alignas(64) char descriptor[64];
    hsa_signal_t done;
    check(hsa_signal_create(1, 0, NULL, &done));
    uint64_t index = hsa_queue_add_write_index_screlease(queue, 1);
    hsa_kernel_dispatch_packet_t *packet = (hsa_kernel_dispatch_packet_t *)queue->base_address + index;
    *packet = (hsa_kernel_dispatch_packet_t){
        .header = HSA_PACKET_TYPE_INVALID,
        .setup = 1,
        .workgroup_size_x = 1, .workgroup_size_y = 1, .workgroup_size_z = 1,
        .grid_size_x = grid, .grid_size_y = 1, .grid_size_z = 1,
        .kernel_object = (uintptr_t)descriptor,
        .completion_signal = done,
    };
    __atomic_store_n(&packet->header, HSA_PACKET_TYPE_KERNEL_DISPATCH, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue->doorbell_signal, index);
    while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED)) {}
    check(hsa_signal_destroy(done));
}

static void live(const char *name, uint32_t grid) {
    hsa_agent_t gpu;
    hsa_queue_t *queue;
    roctxRangePush(name);
    check(hsa_init());
    check(hsa_iterate_agents(stop_at_gpu, &gpu));
    check(hsa_queue_create(gpu, 256, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
    run_kernel(queue, grid);
    check(hsa_queue_destroy(queue));
    check(hsa_shut_down());
    roctxRangePop();
}

int main(void) {
    live("first", 11);
    live("second", 22);
}
