/* Launches kernels and copies, each with a signal that it then destroys. SIGUSR1 makes it exit, and its
 * exit handler tidies up as HIP's does. */
#include "raw.h"

static hsa_queue_t *spare_queue;
static hsa_signal_t spare_signal;

static void leave(int signal)
{
    exit(3);
}

static void tidy_up(void)
{
    hsa_signal_store_screlease(spare_signal, 0);
    await(spare_signal);
    CHECK(hsa_signal_destroy(spare_signal));
    if (spare_queue)
        CHECK(hsa_queue_destroy(spare_queue));
    CHECK(hsa_shut_down());
    puts("tidy");
}

static void spin_and_destroy(hsa_signal_t signal)
{
    while (hsa_signal_load_scacquire(signal))
        sched_yield();
    CHECK(hsa_signal_destroy(signal));
}

int main(void)
{
    static char from[64], to[64];
    start();
    spare_signal = new_signal(1);
    atexit(tidy_up);
    signal(SIGUSR1, leave);
    spare_queue = new_queue(64, HSA_QUEUE_TYPE_MULTI);
    hsa_queue_t *queue = new_queue(64, HSA_QUEUE_TYPE_MULTI);
    for (int i = 0; i < 50; i++) {
        hsa_signal_t ran = new_signal(1), copied = new_signal(1);
        launch(queue, 1000 + i / 25, ran);
        spin_and_destroy(ran);
        CHECK(hsa_amd_memory_async_copy(to, cpu, from, cpu, sizeof to, 0, NULL, copied));
        await(copied);
        CHECK(hsa_signal_destroy(copied));
    }
    finish(queue);
}
