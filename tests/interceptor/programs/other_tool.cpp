// Another HSA tool, of the usual kind: it makes its own intercepted queues, and counts the kernels.
#define AMD_INTERNAL_BUILD
#include <hsa/hsa_api_trace.h>

#include <cstdio>

static AmdExtTable next;
static int kernels;

static void on_packets(const void *packets, uint64_t count, uint64_t, void *,
                       hsa_amd_queue_intercept_packet_writer write)
{
    for (uint64_t i = 0; i < count; i++) {
        uint8_t type = static_cast<const hsa_kernel_dispatch_packet_t *>(packets)[i].header;
        kernels += type == HSA_PACKET_TYPE_KERNEL_DISPATCH;
    }
    write(packets, count);
}

static hsa_status_t create_queue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                 void (*on_error)(hsa_status_t, hsa_queue_t *, void *), void *data,
                                 uint32_t private_bytes, uint32_t group_bytes, hsa_queue_t **queue)
{
    hsa_status_t status =
        next.hsa_amd_queue_intercept_create_fn(agent, size, type, on_error, data, private_bytes, group_bytes, queue);
    return status ? status : next.hsa_amd_queue_intercept_register_fn(*queue, on_packets, nullptr);
}

extern "C" bool OnLoad(HsaApiTable *table, uint64_t, uint64_t, const char *const *)
{
    next = *table->amd_ext_;
    table->core_->hsa_queue_create_fn = create_queue;
    return true;
}

extern "C" void OnUnload()
{
    printf("the other tool saw %d kernels\n", kernels);
}
