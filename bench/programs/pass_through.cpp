// The least that an HSA tool which sees dispatches can cost: it wraps each queue and changes nothing.
// With TIMED, the least that one which times them can: it gives each a signal, and never reads that.
#include <hsa/hsa_api_trace.h>

#include <vector>

static AmdExtTable *extensions;

static void pass_on(const void *packets, uint64_t count, uint64_t, void *, hsa_amd_queue_intercept_packet_writer write)
{
#ifdef TIMED
    using Packet = hsa_kernel_dispatch_packet_t;
    static hsa_signal_t signal;
    static std::vector<Packet> copies;
    if (!signal.handle)
        extensions->hsa_amd_signal_create_fn(1, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &signal);
    copies.assign(static_cast<const Packet *>(packets), static_cast<const Packet *>(packets) + count);
    for (Packet &packet : copies)
        if (uint8_t(packet.header) == HSA_PACKET_TYPE_KERNEL_DISPATCH && !packet.completion_signal.handle)
            packet.completion_signal = signal;
    packets = copies.data();
#endif
    write(packets, count);
}

template <typename... Arguments>
static hsa_status_t create(Arguments... arguments, hsa_queue_t **queue)
{
    hsa_status_t status = extensions->hsa_amd_queue_intercept_create_fn(arguments..., queue);
    return status ? status : extensions->hsa_amd_queue_intercept_register_fn(*queue, pass_on, nullptr);
}

extern "C" bool OnLoad(HsaApiTable *table, uint64_t, uint64_t, const char *const *)
{
    using OnError = void (*)(hsa_status_t, hsa_queue_t *, void *);
    extensions = table->amd_ext_;
    table->core_->hsa_queue_create_fn = create<hsa_agent_t, uint32_t, hsa_queue_type32_t, OnError, void *, uint32_t, uint32_t>;
    return true;
}
