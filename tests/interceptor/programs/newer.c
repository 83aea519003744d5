/* Plays runtimes that cannot be run here, and prints what became of each request: newer NAME. */
#include "stand_in.h"

enum { SET_MASK = 10, SET_PRIORITY = 39, ACQUIRE_COUNTED = 76, CREATE_DESCRIBED = 86 };

struct descriptor {
    uint16_t version, flags;
    uint8_t engine, reserved_header[3];
    uint32_t ring_bytes, priority;
    void *on_error, *error_data;
    struct queue *queue;
    const uint32_t *mask;
    uint32_t type, private_bytes, mask_bits, reserved[3], traffic_class;
    uint8_t reserved_end[20];
};

static int set_priority(struct queue *queue, uint32_t priority)
{
    return priority > 2 ? INVALID_ARGUMENT : (queue->priority = priority, 0);
}

static int set_mask(struct queue *queue, uint32_t bits, const uint32_t *mask)
{
    queue->mask = *mask;
    return 0;
}

static int create_described(uint64_t agent, struct descriptor *wanted, uint32_t count)
{
    wanted->queue = NULL;
    if (wanted->priority > 2)
        return INVALID_ARGUMENT;
    return create_queue(agent, wanted->ring_bytes, wanted->type, NULL, NULL, 0, 0, &wanted->queue);
}

static void descriptors(void)
{
    const uint32_t mask = 0xf0;
    struct descriptor all[] = {
        {.version = 1, .ring_bytes = 64 * 128, .priority = 2, .mask = &mask, .mask_bits = 32},
        {.version = 1, .ring_bytes = 4096, .priority = 9},
        {.version = 1, .ring_bytes = 4096, .priority = 1, .engine = 1},
        {.version = 1, .ring_bytes = 64 * 256, .priority = 1, .flags = 1},
    };
    OnLoad(&root, 3, 0, NULL);
    printf("status %#x\n", ((typeof(&create_described))amd.slots[CREATE_DESCRIBED])(GPU, all, 4));
    for (int i = 0; i < 4; i++) {
        struct queue *queue = all[i].queue;
        if (queue)
            printf("%s size=%u priority=%u mask=%#x\n", queue->intercept ? "traced" : "plain", queue->size,
                   queue->priority, queue->mask);
        else
            puts("none");
    }
}

static void untraceable_queues(void)
{
    struct descriptor later = {.version = 2, .ring_bytes = 4096};
    struct queue *queue;
    OnLoad(&root, 3, 0, NULL);
    for (int i = 0; i < 2; i++) {
        ((typeof(&create_described))amd.slots[CREATE_DESCRIBED])(GPU, &later, 1);
        ((int (*)(uint64_t, int, int, void *, void *, uint64_t, struct queue **))amd.slots[ACQUIRE_COUNTED])(
            GPU, 0, 1, NULL, NULL, 0, &queue);
    }
}

static void show_and_run(const struct packet *packets, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        printf("format %d %s\n", packets[i].bytes[2], packets[i].completion ? "signalled" : "unchanged");
    run_packets(packets, count);
}

static void packets(void)
{
    /* Workgroups of 8x4x2 in 5x6x7 clusters of 2x3x1, and then a format that nobody knows. */
    const struct packet batch[] = {
        {{[2] = 3, [4] = 8, [6] = 4, [8] = 2, [12] = 5, [16] = 6, [18] = 7, [20] = 2, 3, 1, [33] = 0x20}},
        {{[2] = 77}},
    };
    struct queue *queue;
    OnLoad(&root, 3, 0, NULL);
    ((typeof(&create_queue))core.slots[7])(GPU, 64, 0, NULL, NULL, 0, 0, &queue);
    queue->intercept(batch, 2, 0, queue->data, show_and_run);
}

/* As when another tool times the kernel with its own signal, and only lowers the one that it replaced. */
static void end_without_times(const struct packet *packets, uint64_t count)
{
    __atomic_store_n(&packets[count - 1].completion->value, 0, __ATOMIC_RELEASE);
}

static void no_times(void)
{
    const struct packet kernel = {{2}};
    struct queue *queue;
    OnLoad(&root, 3, 0, NULL);
    ((typeof(&create_queue))core.slots[7])(GPU, 64, 0, NULL, NULL, 0, 0, &queue);
    queue->intercept(&kernel, 1, 0, queue->data, end_without_times);
}

/* Loads the tool, and says how many slots from `first` on it changed. */
static void count_changes(struct table *table, int first)
{
    struct table before = *table;
    int changed = 0;
    OnLoad(&root, root.major, 0, NULL);
    for (int i = first; i < CORE_SLOTS; i++)
        changed += before.slots[i] != table->slots[i];
    printf("%d changed\n", changed);
}

int main(int argc, char **argv)
{
    const char *name = argv[1];
    build_tables();
    amd.slots[SET_MASK] = set_mask, amd.slots[SET_PRIORITY] = set_priority;
    amd.slots[CREATE_DESCRIBED] = create_described;
    if (!strcmp(name, "descriptors"))
        descriptors();
    else if (!strcmp(name, "untraceable-queues"))
        untraceable_queues();
    else if (!strcmp(name, "packets"))
        packets();
    else if (!strcmp(name, "no-times"))
        no_times();
    else if (!strcmp(name, "table-of"))
        begin_table(&amd, 2, atoi(argv[2])), count_changes(&amd, atoi(argv[2]));
    else if (!strcmp(name, "unknown-rocm-7"))
        begin_table(&amd, 2, 76), packets();
    else if (!strcmp(name, "future-version"))
        root.major = 4, count_changes(&core, 0);
    else if (!strcmp(name, "no-intercepts"))
        begin_table(&amd, 2, 36), count_changes(&core, 0);
    else if (!strcmp(name, "loaded-again"))
        OnLoad(&root, 3, 0, NULL), count_changes(&core, 0);
    else if (!strcmp(name, "no-table"))
        OnLoad(NULL, 0, 0, NULL);
    else
        return 2;
    OnUnload();
}
