/* Uses HSA's queues directly, in ways that HIP does not: raw NAME. The kernels have no code, which
 * simgpu never runs; their grid sizes are tags. */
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

static hsa_agent_t gpu;
static const hsa_signal_t no_signal;

static hsa_status_t keep_last(hsa_agent_t agent, void *unused)
{
    gpu = agent; /* GPUs come after CPUs */
    return HSA_STATUS_SUCCESS;
}

static void start(void)
{
    CHECK(hsa_init());
    CHECK(hsa_iterate_agents(keep_last, NULL));
}

static hsa_queue_t *new_queue(uint32_t size, hsa_queue_type32_t type)
{
    hsa_queue_t *queue;
    CHECK(hsa_queue_create(gpu, size, type, NULL, NULL, 0, 0, &queue));
    return queue;
}

static hsa_signal_t new_signal(int value)
{
    hsa_signal_t signal;
    CHECK(hsa_signal_create(value, 0, NULL, &signal));
    return signal;
}

static void await(hsa_signal_t signal)
{
    while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED))
        ;
}

static void publish(hsa_queue_t *queue, uint64_t index, const void *packet, hsa_packet_type_t type)
{
    while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size)
        sched_yield();
    char *slot = (char *)queue->base_address + index % queue->size * 64;
    memcpy(slot + 2, (const char *)packet + 2, 62);
    __atomic_store_n((uint16_t *)slot, type | 1 << HSA_PACKET_HEADER_BARRIER, __ATOMIC_RELEASE);
}

static void write_kernel(hsa_queue_t *queue, uint64_t index, unsigned tag, hsa_signal_t signal)
{
    hsa_kernel_dispatch_packet_t packet = {
        .grid_size_x = tag, .grid_size_y = 1, .grid_size_z = 1, .completion_signal = signal};
    publish(queue, index, &packet, HSA_PACKET_TYPE_KERNEL_DISPATCH);
}

static void ring(hsa_queue_t *queue)
{
    hsa_signal_store_screlease(queue->doorbell_signal, hsa_queue_load_write_index_relaxed(queue) - 1);
}

static void launch(hsa_queue_t *queue, unsigned tag, hsa_signal_t signal)
{
    write_kernel(queue, hsa_queue_add_write_index_relaxed(queue, 1), tag, signal);
    ring(queue);
}

static void barrier(hsa_queue_t *queue, hsa_signal_t wait_for, hsa_signal_t signal)
{
    hsa_barrier_and_packet_t packet = {.dep_signal = {wait_for}, .completion_signal = signal};
    publish(queue, hsa_queue_add_write_index_relaxed(queue, 1), &packet, HSA_PACKET_TYPE_BARRIER_AND);
    ring(queue);
}

static void finish(hsa_queue_t *queue)
{
    hsa_signal_t done = new_signal(1);
    barrier(queue, no_signal, done);
    await(done);
    CHECK(hsa_signal_destroy(done));
    CHECK(hsa_queue_destroy(queue));
}

static void take_index(hsa_queue_t *queue, int way, uint64_t index)
{
    uint64_t (*const add[])(const hsa_queue_t *, uint64_t) = {
        hsa_queue_add_write_index_scacq_screl, hsa_queue_add_write_index_scacquire,
        hsa_queue_add_write_index_relaxed, hsa_queue_add_write_index_screlease};
    uint64_t (*const cas[])(const hsa_queue_t *, uint64_t, uint64_t) = {
        hsa_queue_cas_write_index_scacq_screl, hsa_queue_cas_write_index_scacquire,
        hsa_queue_cas_write_index_relaxed, hsa_queue_cas_write_index_screlease};
    if (way < 4)
        add[way](queue, 1);
    else if (way < 8)
        cas[way - 4](queue, index, index + 1);
    else if (way == 8)
        hsa_queue_store_write_index_relaxed(queue, index + 1);
    else
        hsa_queue_store_write_index_screlease(queue, index + 1);
}

/* The doorbell is rung outside the range, so only the taking of the index can select a kernel. */
static void indices(void)
{
    hsa_queue_t *queue = new_queue(64, HSA_QUEUE_TYPE_MULTI);
    CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 0));
    for (int way = 0; way < 10; way++) {
        roctxRangePushA("on");
        take_index(queue, way, way);
        roctxRangePop();
        hsa_queue_cas_write_index_relaxed(queue, way, way + 1); /* fails */
        write_kernel(queue, way, 1000 + way, no_signal);
        ring(queue);
    }
    roctxRangePushA("on");
    write_kernel(queue, ((amd_queue_t *)queue)->write_dispatch_id++, 1010, no_signal);
    ring(queue);
    roctxRangePop();
    finish(queue);
}

/* Fills every slot behind a barrier that opens only afterwards, and then rings once for a full ring. */
static void brim(void)
{
    hsa_queue_t *queue = new_queue(64, HSA_QUEUE_TYPE_MULTI);
    hsa_signal_t gate = new_signal(1);
    barrier(queue, gate, no_signal);
    for (int i = 0; i < 63; i++)
        launch(queue, 1000, no_signal);
    hsa_signal_store_screlease(gate, 0);
    for (int i = 0; i < 64; i++)
        write_kernel(queue, hsa_queue_add_write_index_relaxed(queue, 1), 1001, no_signal);
    ring(queue);
    finish(queue);
}

static void *overtake(void *queue)
{
    for (int i = 0; i < 3000; i++)
        launch(queue, 1002, no_signal);
    return NULL;
}

/* One thread is slow to write its packet, while another goes on past the end of the ring. */
static void laggard(void)
{
    hsa_queue_t *queue = new_queue(4096, HSA_QUEUE_TYPE_MULTI);
    for (int i = 0; i < 3500; i++)
        launch(queue, 1000, no_signal);
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    pthread_t other;
    pthread_create(&other, NULL, overtake, queue);
    while (hsa_queue_load_write_index_relaxed(queue) <= 4096)
        usleep(100);
    usleep(20000);
    if (getenv("STOP_MIDWAY"))
        raise(SIGSTOP), usleep(20000);
    write_kernel(queue, index, 1001, no_signal);
    ring(queue);
    pthread_join(other, NULL);
    finish(queue);
}

/* Spins instead of waiting, and then at once reuses or destroys the signal. */
static void reused_signals(void)
{
    void (*const store[])(hsa_signal_t, hsa_signal_value_t) = {
        hsa_signal_store_relaxed, hsa_signal_store_screlease, hsa_signal_silent_store_relaxed,
        hsa_signal_silent_store_screlease};
    hsa_queue_t *queue = new_queue(64, HSA_QUEUE_TYPE_MULTI);
    for (int i = 0; i < 100; i++) {
        hsa_signal_t signal = new_signal(1);
        launch(queue, 1000, signal);
        while (hsa_signal_load_scacquire(signal))
            sched_yield();
        if (i % 5 < 4) {
            store[i % 5](signal, 1);
            barrier(queue, no_signal, signal);
            await(signal);
        }
        CHECK(hsa_signal_destroy(signal));
    }
    finish(queue);
}

static void shared_signal(void)
{
    hsa_queue_t *queue = new_queue(64, HSA_QUEUE_TYPE_MULTI);
    hsa_signal_t gate = new_signal(1), all = new_signal(3);
    barrier(queue, gate, no_signal);
    for (int i = 0; i < 3; i++)
        launch(queue, 1000, all);
    hsa_signal_store_screlease(gate, 0);
    await(all);
    hsa_signal_store_screlease(all, 1);
    launch(queue, 1001, all);
    finish(queue);
}

static void abandoned_queue(void)
{
    hsa_queue_t *queue = new_queue(64, HSA_QUEUE_TYPE_MULTI);
    hsa_signal_t done = new_signal(1);
    launch(queue, 1000, done);
    await(done);
    barrier(queue, new_signal(1), no_signal);
    launch(queue, 1001, no_signal);
    launch(queue, 1001, new_signal(1));
    CHECK(hsa_queue_destroy(queue));
}

/* Spins until its kernels have ended, and shuts down with the queue still there. */
static void sudden_shutdown(void)
{
    hsa_queue_t *queue = new_queue(64, HSA_QUEUE_TYPE_MULTI);
    hsa_signal_t done = new_signal(1);
    for (int i = 0; i < 50; i++)
        launch(queue, 1000, i == 49 ? done : no_signal);
    while (hsa_signal_load_scacquire(done))
        sched_yield();
}

/* A library starts and shuts down HSA now and then, while the program goes on. */
static void cooperative(void)
{
    for (int round = 0; round < 2; round++) {
        hsa_queue_t *both[] = {new_queue(64, HSA_QUEUE_TYPE_COOPERATIVE),
                               new_queue(64, HSA_QUEUE_TYPE_COOPERATIVE)};
        for (int i = 0; i < 2; i++) {
            launch(both[i], 1000, no_signal);
            CHECK(hsa_init() || hsa_shut_down());
            finish(both[i]);
        }
        CHECK(hsa_init() || hsa_shut_down());
    }
}

static void *launch_many(void *queue)
{
    for (int i = 0; i < 200; i++)
        launch(queue, 1000, no_signal);
    finish(queue);
    return NULL;
}

static void plain(void)
{
    launch_many(new_queue(64, HSA_QUEUE_TYPE_MULTI));
}

/* More queues than the journal has counters, made and destroyed while others launch. */
static void many_queues(void)
{
    pthread_t threads[40];
    for (int i = 0; i < 40; i++)
        pthread_create(&threads[i], NULL, launch_many, new_queue(64, HSA_QUEUE_TYPE_MULTI));
    for (int i = 0; i < 40; i++)
        pthread_join(threads[i], NULL);
}

static void twice(void)
{
    plain();
    CHECK(hsa_shut_down());
    start();
    plain();
}

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"indices", indices},
                 {"brim", brim},
                 {"laggard", laggard},
                 {"reused-signals", reused_signals},
                 {"shared-signal", shared_signal},
                 {"abandoned-queue", abandoned_queue},
                 {"sudden-shutdown", sudden_shutdown},
                 {"cooperative", cooperative},
                 {"plain", plain},
                 {"many-queues", many_queues},
                 {"twice", twice}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (!strcmp(argv[1], cases[i].name)) {
            start();
            cases[i].run();
            return hsa_shut_down();
        }
    return 2;
}
