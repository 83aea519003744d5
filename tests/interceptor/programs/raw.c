/* Uses queues in ways that HIP does not: raw NAME. */
#include "raw.h"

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

static void one_cooperative(void)
{
    launch_many(new_queue(64, HSA_QUEUE_TYPE_COOPERATIVE));
}

/* One doorbell for kernels with signals of their own, of which every other one is in a range. */
static void signalled_batch(void)
{
    hsa_queue_t *queue = new_queue(64, HSA_QUEUE_TYPE_MULTI);
    for (int i = 0; i < 6; i++) {
        roctxRangePushA(i % 2 ? "on" : "off");
        write_kernel(queue, hsa_queue_add_write_index_relaxed(queue, 1), 1000 + i, new_signal(1));
        roctxRangePop();
    }
    ring(queue);
    finish(queue);
}

static void waited_for(void)
{
    hsa_queue_t *queue = new_queue(64, HSA_QUEUE_TYPE_MULTI);
    usleep(600000); /* the runtime cannot convert a time from before its own start */
    for (int i = 0; i < 10; i++) {
        hsa_signal_t done = new_signal(1);
        roctxRangePushA("on");
        launch(queue, 1000, i % 2 ? done : no_signal);
        if (i % 2 == 0)
            barrier(queue, no_signal, done);
        await(done);
        roctxRangePop();
    }
    finish(queue);
}

static hsa_signal_t awaited;

static void *store_soon(void *value)
{
    usleep(3000);
    hsa_signal_store_screlease(awaited, (long)value);
    return NULL;
}

/* For each condition, with a kernel in flight: what a spinning wait that times out returns, whether it took
   its time, and what one without a timeout returns. The signal is 5 at first. */
static void spinning_waits(void)
{
    const struct {
        hsa_signal_condition_t condition;
        long compared, stored;
    } waits[] = {{HSA_SIGNAL_CONDITION_EQ, 7, 7},
                 {HSA_SIGNAL_CONDITION_NE, 5, 4},
                 {HSA_SIGNAL_CONDITION_LT, 5, -1},
                 {HSA_SIGNAL_CONDITION_GTE, 6, 6}};
    hsa_queue_t *queue = new_queue(64, HSA_QUEUE_TYPE_MULTI);
    hsa_signal_t gate = new_signal(1);
    barrier(queue, gate, no_signal);
    launch(queue, 1000, no_signal);
    for (int i = 0; i < 4; i++) {
        uint64_t before, after;
        pthread_t thread;
        awaited = new_signal(5);
        CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &before));
        long early = hsa_signal_wait_relaxed(awaited, waits[i].condition, waits[i].compared, 20000000,
                                             HSA_WAIT_STATE_ACTIVE);
        CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &after));
        pthread_create(&thread, NULL, store_soon, (void *)waits[i].stored);
        long met = hsa_signal_wait_scacquire(awaited, waits[i].condition, waits[i].compared, UINT64_MAX,
                                             HSA_WAIT_STATE_ACTIVE);
        pthread_join(thread, NULL);
        printf("%ld %s %ld\n", early, after - before > 15000000 ? "waited" : "hasty", met);
    }
    hsa_signal_store_screlease(gate, 0);
    finish(queue);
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
                 {"one-cooperative", one_cooperative},
                 {"signalled-batch", signalled_batch},
                 {"waited-for", waited_for},
                 {"spinning-waits", spinning_waits},
                 {"twice", twice}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (!strcmp(argv[1], cases[i].name)) {
            start();
            cases[i].run();
            return hsa_shut_down();
        }
    return 2;
}
