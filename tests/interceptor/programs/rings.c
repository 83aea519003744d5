/* Fills queues as newer releases of HIP and some other clients do: rings NAME. */
#include "raw.h"

#include <dlfcn.h>

static void write_nothing(hsa_queue_t *queue, uint64_t index, hsa_signal_t signal)
{
    publish(queue, index, &(hsa_barrier_and_packet_t){.completion_signal = signal}, HSA_PACKET_TYPE_BARRIER_AND);
}

/* Reserves slots one by one, writes them, and rings once. That spans the end of the ring 150 times. */
static void one_doorbell(void)
{
    hsa_queue_t *queue = new_queue(512, HSA_QUEUE_TYPE_MULTI);
    hsa_signal_t done = new_signal(0);
    for (uint64_t first = 0; first < 260 * 300; first += 300) {
        hsa_signal_store_relaxed(done, 1);
        for (int i = 0; i < 300; i++)
            hsa_queue_add_write_index_relaxed(queue, 1);
        for (int i = 0; i < 299; i++)
            write_nothing(queue, first + i, no_signal);
        write_kernel(queue, first + 299, 1000, done);
        ring(queue);
        await(done);
    }
    finish(queue);
}

static void *launch_unselected(void *queue)
{
    for (int i = 0; i < 500; i++)
        launch(queue, 1001, no_signal);
    return NULL;
}

/* Reserves a graph of five rings in one step, and writes it in chunks, while another thread queues up. */
static void huge_graph(void)
{
    hsa_queue_t *queue = new_queue(1024, HSA_QUEUE_TYPE_MULTI);
    for (int i = 0; i < 3; i++)
        launch(queue, 1001, no_signal);
    for (int replay = 0; replay < 2; replay++) {
        pthread_t other;
        roctxRangePushA("on");
        uint64_t first = hsa_queue_add_write_index_screlease(queue, 5 * 1024);
        roctxRangePop();
        pthread_create(&other, NULL, launch_unselected, queue);
        for (uint64_t index = first; index < first + 5 * 1024; index++) {
            write_kernel(queue, index, 1000, no_signal);
            if ((index - first) % 256 == 255)
                hsa_signal_store_screlease(queue->doorbell_signal, index);
        }
        pthread_join(other, NULL);
    }
    finish(queue);
}

/* Launches behind a closed gate until the queue looks full, reserves more, and only then opens the gate. */
static void until_full(void)
{
    hsa_queue_t *queue = new_queue(64, HSA_QUEUE_TYPE_MULTI);
    hsa_signal_t gate = new_signal(1), done = new_signal(1);
    int launched = 0;
    barrier(queue, gate, no_signal);
    for (; hsa_queue_load_write_index_relaxed(queue) - hsa_queue_load_read_index_relaxed(queue) < 64; launched++)
        launch(queue, 1000, no_signal);
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    hsa_signal_store_screlease(gate, 0);
    write_nothing(queue, index, done);
    ring(queue);
    await(done);
    printf("%d\n", launched);
    finish(queue);
}

/* As HIP with DEBUG_CLR_DIRECT_DOORBELL=1: writes to the hardware's doorbell, if it is told the address. */
static void direct_doorbell(void)
{
    enum { DOORBELL_ID = 1 };
    hsa_status_t (*get_info)(hsa_queue_t *, int, void *) = dlsym(RTLD_DEFAULT, "hsa_amd_queue_get_info");
    hsa_queue_t *queue = new_queue(64, HSA_QUEUE_TYPE_MULTI);
    hsa_signal_t done = new_signal(1);
    volatile uint64_t *doorbell = NULL;
    if (get_info && get_info(queue, DOORBELL_ID, &doorbell) != HSA_STATUS_SUCCESS)
        doorbell = NULL;
    write_kernel(queue, hsa_queue_add_write_index_relaxed(queue, 1), 1000, done);
    if (doorbell)
        *doorbell = 0;
    else
        ring(queue);
    await(done);
    finish(queue);
}

int main(int argc, char **argv)
{
    start();
    if (!strcmp(argv[1], "one-doorbell"))
        one_doorbell();
    else if (!strcmp(argv[1], "huge-graph"))
        huge_graph();
    else if (!strcmp(argv[1], "until-full"))
        until_full();
    else if (!strcmp(argv[1], "direct-doorbell"))
        direct_doorbell();
    else
        return 2;
    return hsa_shut_down();
}
