/* A stand-in for an HSA runtime newer than any that can be run here: the API tables of the HSA
 * extension 1.31, and behind them one GPU that ends each kernel at once. */
#include <roctx.h>

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

bool OnLoad(void *table, uint64_t version, uint64_t failures, const char *const *failed);
void OnUnload(void);

enum { GPU = 7, CORE_SLOTS = 125, AMD_SLOTS = 91, TOOLS_SLOTS = 6, INVALID_ARGUMENT = 0x1001 };

struct table {
    uint32_t major, bytes, step, reserved;
    void *slots[CORE_SLOTS];
};

struct signal {
    int64_t kind, value, event[2];
    uint64_t start, end;
};

struct packet {
    _Alignas(8) uint8_t bytes[56];
    struct signal *completion;
};

typedef void writer(const struct packet *, uint64_t);
typedef void handler(const struct packet *, uint64_t count, uint64_t index, void *, writer *);

struct queue {
    uint32_t type, features;
    void *ring, *doorbell;
    uint32_t size, before_write[7];
    uint64_t write_index, before_read[8], read_index;
    /* The stand-in's own. */
    handler *intercept;
    void *data;
    uint32_t priority, mask;
};

static struct table root, core, amd, tools;

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static int succeed(void)
{
    return 0;
}

static int iterate_agents(int (*visit)(uint64_t, void *), void *data)
{
    return visit(GPU, data);
}

static int agent_info(uint64_t agent, int attribute, uint32_t *value)
{
    enum { DEVICE_TYPE = 17 };
    return attribute == DEVICE_TYPE ? (*value = 1, 0) : INVALID_ARGUMENT;
}

static int create_signal(int64_t value, uint32_t consumers, void *list, uint64_t flags, struct signal **signal)
{
    *signal = calloc(1, sizeof **signal);
    (*signal)->value = value;
    return 0;
}

static int convert_tick(uint64_t agent, uint64_t tick, uint64_t *time)
{
    *time = tick;
    return 0;
}

static int create_queue(uint64_t agent, uint32_t size, uint32_t type, void *on_error, void *data,
                        uint32_t private_bytes, uint32_t group_bytes, struct queue **queue)
{
    *queue = calloc(1, sizeof **queue);
    **queue = (struct queue){.type = type, .size = size, .priority = 1};
    (*queue)->doorbell = calloc(1, 128);
    return 0;
}

static int register_handler(struct queue *queue, handler *intercept, void *data)
{
    queue->intercept = intercept, queue->data = data;
    return 0;
}

static void begin_table(struct table *table, uint32_t major, int slots)
{
    table->major = major, table->bytes = 16 + 8 * slots;
}

static void build_tables(void)
{
    begin_table(&root, 3, 6);
    begin_table(&core, 2, CORE_SLOTS);
    begin_table(&amd, 2, AMD_SLOTS);
    begin_table(&tools, 1, TOOLS_SLOTS);
    root.slots[0] = &core, root.slots[1] = &amd, root.slots[4] = &tools;
    for (int i = 0; i < CORE_SLOTS; i++)
        core.slots[i] = amd.slots[i] = succeed;
    core.slots[5] = iterate_agents, core.slots[6] = agent_info, core.slots[7] = create_queue;
    amd.slots[6] = convert_tick, amd.slots[33] = create_signal;
    amd.slots[37] = create_queue, amd.slots[38] = register_handler;
}

static inline void run_packets(const struct packet *packets, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        struct signal *signal = packets[i].completion;
        if (signal) {
            signal->start = now();
            __atomic_store_n(&signal->end, signal->start + 1000, __ATOMIC_RELEASE);
            __atomic_fetch_sub(&signal->value, 1, __ATOMIC_RELEASE);
        }
    }
}
