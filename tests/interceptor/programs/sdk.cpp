// A stand-in for rocprofiler-sdk with a tool that traces kernels, copies and markers into sdk.log.
// With SDK_IS_IDLE its queues pass every packet on, as beside a PyTorch that is not profiling.
#define AMD_INTERNAL_BUILD
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_api_trace.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <unistd.h>
#include <vector>

static CoreApiTable core;
static AmdExtTable amd;
static hsa_agent_t gpu;
static std::atomic<int> in_flight;
static bool has_ended;
static const int log_file = open("sdk.log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);

[[noreturn]] static void fail(const char *what)
{
    fprintf(stderr, "%s\n", what);
    _exit(1);
}

struct Work {
    hsa_signal_t own, programs;
    size_t size;
};

static hsa_signal_t watch(hsa_amd_signal_handler on_end, hsa_signal_t programs, size_t size)
{
    Work *work = new Work{{}, programs, size};
    in_flight++;
    core.hsa_signal_create_fn(1, 0, nullptr, &work->own);
    amd.hsa_amd_signal_async_handler_fn(work->own, HSA_SIGNAL_CONDITION_LT, 1, on_end, work);
    return work->own;
}

static bool end(const char *kind, Work *work, uint64_t start, uint64_t end)
{
    dprintf(log_file, "%s %zu %lu %lu\n", kind, work->size, start, end);
    core.hsa_signal_destroy_fn(work->own);
    delete work;
    in_flight--;
    return false;
}

static bool on_kernel_end(hsa_signal_value_t, void *data)
{
    hsa_amd_profiling_dispatch_time_t time;
    amd.hsa_amd_profiling_get_dispatch_time_fn(gpu, static_cast<Work *>(data)->own, &time);
    return end("kernel", static_cast<Work *>(data), time.start, time.end);
}

// Each kernel gets a signal of the SDK's, and the one that it had goes on a barrier behind it.
static void on_packets(const void *first, uint64_t count, uint64_t, void *, hsa_amd_queue_intercept_packet_writer write)
{
    auto *packets = static_cast<const hsa_kernel_dispatch_packet_t *>(first);
    std::vector<hsa_kernel_dispatch_packet_t> changed;
    for (auto *packet = packets; packet < packets + count; packet++) {
        changed.push_back(*packet);
        if (uint8_t(packet->header) != HSA_PACKET_TYPE_KERNEL_DISPATCH || getenv("SDK_IS_IDLE"))
            continue;
        changed.back().completion_signal = watch(on_kernel_end, {}, packet->grid_size_x);
        if (packet->completion_signal.handle) {
            changed.push_back({HSA_PACKET_TYPE_BARRIER_AND | 1 << HSA_PACKET_HEADER_BARRIER});
            changed.back().completion_signal = packet->completion_signal;
        }
    }
    write(changed.data(), changed.size());
}

static hsa_status_t create_queue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                 void (*on_error)(hsa_status_t, hsa_queue_t *, void *), void *data,
                                 uint32_t private_bytes, uint32_t group_bytes, hsa_queue_t **queue)
{
    if (has_ended)
        fail("a queue was made after the SDK's end");
    gpu = agent;
    dprintf(log_file, "queue\n");
    const char *interposes = getenv("ROCPROFILER_QUEUE_INTERPOSITION");
    if (getenv("SDK_INTERPOSES") || !interposes || strcmp(interposes, "0"))
        return core.hsa_queue_create_fn(agent, size, type, on_error, data, private_bytes, group_bytes, queue);
    amd.hsa_amd_queue_intercept_create_fn(agent, size, type, on_error, data, private_bytes, group_bytes, queue);
    amd.hsa_amd_profiling_set_profiler_enabled_fn(*queue, true);
    return amd.hsa_amd_queue_intercept_register_fn(*queue, on_packets, nullptr);
}

// A newer SDK that interposes publishes a queue's write index only when a hardware doorbell is rung.
static uint64_t add_write_index(const hsa_queue_t *queue, uint64_t count)
{
    if (reinterpret_cast<amd_signal_t *>(queue->doorbell_signal.handle)->kind != AMD_SIGNAL_KIND_DOORBELL)
        fail("the program would hang");
    return core.hsa_queue_add_write_index_relaxed_fn(queue, count);
}

static bool on_copy_end(hsa_signal_value_t, void *data)
{
    Work *work = static_cast<Work *>(data);
    hsa_amd_profiling_async_copy_time_t time;
    amd.hsa_amd_profiling_get_async_copy_time_fn(work->own, &time);
    core.hsa_signal_subtract_screlease_fn(work->programs, 1);
    return end("copy", work, time.start, time.end);
}

template <auto slot, typename... More>
static hsa_status_t copy(void *to, hsa_agent_t to_agent, const void *from, hsa_agent_t from_agent, size_t bytes,
                         uint32_t waits, const hsa_signal_t *wait_for, hsa_signal_t signal, More... more)
{
    amd.hsa_amd_profiling_async_copy_enable_fn(true);
    return (amd.*slot)(to, to_agent, from, from_agent, bytes, waits, wait_for, watch(on_copy_end, signal, bytes), more...);
}

static void take_hsa(HsaApiTable *table)
{
    setenv("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "0", 0);
    core = *table->core_, amd = *table->amd_ext_;
    table->core_->hsa_queue_create_fn = create_queue;
    table->core_->hsa_queue_destroy_fn = [](hsa_queue_t *) { return HSA_STATUS_SUCCESS; };
    const char *interposes = getenv("ROCPROFILER_QUEUE_INTERPOSITION");
    if (getenv("SDK_INTERPOSES") || !interposes || strcmp(interposes, "0"))
        table->core_->hsa_queue_add_write_index_relaxed_fn = add_write_index;
    table->amd_ext_->hsa_amd_memory_async_copy_fn = copy<&AmdExtTable::hsa_amd_memory_async_copy_fn>;
#ifdef HSA_AMD_EXT_API_TABLE_MAJOR_VERSION
#if HSA_AMD_EXT_API_TABLE_MAJOR_VERSION > 1
    table->amd_ext_->hsa_amd_memory_async_copy_on_engine_fn =
        copy<&AmdExtTable::hsa_amd_memory_async_copy_on_engine_fn, hsa_amd_sdma_engine_id_t, bool>;
#endif
#endif
    table->core_->hsa_shut_down_fn = [] {
        while (in_flight)
            usleep(100);
        has_ended = true;
        return core.hsa_shut_down_fn();
    };
    atexit([] {
        while (in_flight)
            usleep(100);
        has_ended = true;
    });
}

static struct Markers {
    uint64_t size;
    void (*mark)(const char *);
    int (*push)(const char *), (*pop)();
    uint64_t (*start)(const char *);
    void (*stop)(uint64_t);
} markers;

struct Control {
    uint64_t size;
    int (*pause)(uint64_t), (*resume)(uint64_t);
};

struct Names {
    uint64_t size;
    int (*thread)(const char *);
};

template <typename T> static T logged(const char *call, const char *name, T result)
{
    dprintf(log_file, "%s %s = %d\n", call, name, int(result));
    return result;
}

static void take_roctx(Markers *table, Control *control, Names *names)
{
    if (table->size != 56 || control->size != 24 || names->size != 40)
        fail("a table of roctx has the wrong size");
    markers = *table;
    table->mark = [](const char *name) { dprintf(log_file, "mark %s\n", name); };
    table->push = [](const char *name) { return logged("push", name, markers.push(name)); };
    table->pop = [] { return logged("pop", "it", markers.pop()); };
    table->start = [](const char *name) { return logged("start", name, markers.start(name)); };
    table->stop = [](uint64_t id) { dprintf(log_file, "stop %lu\n", id); };
    control->pause = [](uint64_t) { return logged("pause", "all", 0); };
    control->resume = [](uint64_t) { return logged("resume", "all", 0); };
    names->thread = [](const char *name) { return logged("thread", name, 0); };
}

extern "C" void take_tables(const char *library, void **tables)
{
    if (!strcmp(library, "hsa"))
        take_hsa(static_cast<HsaApiTable *>(tables[0]));
    else
        take_roctx(static_cast<Markers *>(tables[0]), static_cast<Control *>(tables[1]), static_cast<Names *>(tables[2]));
}
