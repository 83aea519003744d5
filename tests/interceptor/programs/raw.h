/* HSA's queues, used directly. The kernels have no code, which simgpu never runs; their grid sizes are tags. */
#include <hsa/amd_hsa_queue.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <roctx.h>

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(call)                                 \
    do {                                            \
        if ((call) != HSA_STATUS_SUCCESS) {         \
            fprintf(stderr, "failed: %s\n", #call); \
            exit(1);                                \
        }                                           \
    } while (0)

static hsa_agent_t cpu, gpu;
static const hsa_signal_t no_signal;

static hsa_status_t keep_last(hsa_agent_t agent, void *unused)
{
    cpu = cpu.handle ? cpu : agent;
    gpu = agent; /* GPUs come after CPUs */
    return HSA_STATUS_SUCCESS;
}

static inline void start(void)
{
    CHECK(hsa_init());
    CHECK(hsa_iterate_agents(keep_last, NULL));
}

static inline hsa_queue_t *new_queue(uint32_t size, hsa_queue_type32_t type)
{
    hsa_queue_t *queue;
    CHECK(hsa_queue_create(gpu, size, type, NULL, NULL, 0, 0, &queue));
    return queue;
}

static inline hsa_signal_t new_signal(int value)
{
    hsa_signal_t signal;
    CHECK(hsa_signal_create(value, 0, NULL, &signal));
    return signal;
}

static inline void await(hsa_signal_t signal)
{
    while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED))
        ;
}

static inline void publish(hsa_queue_t *queue, uint64_t index, const void *packet, hsa_packet_type_t type)
{
    while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size)
        sched_yield();
    char *slot = (char *)queue->base_address + index % queue->size * 64;
    memcpy(slot + 2, (const char *)packet + 2, 62);
    __atomic_store_n((uint16_t *)slot, type | 1 << HSA_PACKET_HEADER_BARRIER, __ATOMIC_RELEASE);
}

static inline void write_kernel(hsa_queue_t *queue, uint64_t index, unsigned tag, hsa_signal_t signal)
{
    hsa_kernel_dispatch_packet_t packet = {
        .grid_size_x = tag, .grid_size_y = 1, .grid_size_z = 1, .completion_signal = signal};
    publish(queue, index, &packet, HSA_PACKET_TYPE_KERNEL_DISPATCH);
}

static inline void ring(hsa_queue_t *queue)
{
    hsa_signal_store_screlease(queue->doorbell_signal, hsa_queue_load_write_index_relaxed(queue) - 1);
}

static inline void launch(hsa_queue_t *queue, unsigned tag, hsa_signal_t signal)
{
    write_kernel(queue, hsa_queue_add_write_index_relaxed(queue, 1), tag, signal);
    ring(queue);
}

static inline void barrier(hsa_queue_t *queue, hsa_signal_t wait_for, hsa_signal_t signal)
{
    hsa_barrier_and_packet_t packet = {.dep_signal = {wait_for}, .completion_signal = signal};
    publish(queue, hsa_queue_add_write_index_relaxed(queue, 1), &packet, HSA_PACKET_TYPE_BARRIER_AND);
    ring(queue);
}

static inline void finish(hsa_queue_t *queue)
{
    hsa_signal_t done = new_signal(1);
    barrier(queue, no_signal, done);
    await(done);
    CHECK(hsa_signal_destroy(done));
    CHECK(hsa_queue_destroy(queue));
}
