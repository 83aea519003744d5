// The least that an HSA tool which sees dispatches can cost: it wraps each queue and changes nothing.
#include <hsa/hsa_api_trace.h>

static AmdExtTable *extensions;

static void pass_on(const void *packets, uint64_t count, uint64_t, void *, hsa_amd_queue_intercept_packet_writer write)
{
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
