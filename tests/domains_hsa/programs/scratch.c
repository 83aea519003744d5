/* Raises the scratch events that simgpu never causes. With an argument, it plays ROCm 6.0, which has none. */
#include "../../interceptor/programs/stand_in.h"

enum { ALLOC, FREE, RECLAIM };

struct event {
    uint32_t kind;
    struct queue *queue;
    uint32_t flags;
    uint64_t dispatch_id, bytes, slots;
};

static int earlier_tool(const struct event *event)
{
    printf("the earlier tool saw %lu bytes\n", event->bytes);
    return 0;
}

static void raise_event(int kind, bool is_end, struct event event)
{
    ((typeof(&earlier_tool))tools.slots[2 * kind + is_end])(&event);
}

int main(int argc, char **argv)
{
    const char *ranges[] = {"off", "on"};
    struct queue *queue;
    build_tables();
    if (argc > 1)
        begin_table(&root, 2, 4);
    tools.slots[2 * ALLOC + 1] = earlier_tool;
    OnLoad(&root, root.major, 0, NULL);
    for (int i = 0; i < 2; i++)
        ((typeof(&create_queue))core.slots[7])(GPU, 64, 0, NULL, NULL, 0, 0, &queue);
    for (int i = 0; i < 2 && argc == 1; i++) {
        roctxRangePushA(ranges[i]);
        raise_event(ALLOC, false, (struct event){.queue = queue});
        raise_event(FREE, false, (struct event){.queue = queue, .flags = 2});
        raise_event(FREE, true, (struct event){.queue = queue, .flags = 2});
        raise_event(ALLOC, true, (struct event){.queue = queue, .flags = 1, .bytes = 65536});
        raise_event(RECLAIM, false, (struct event){.queue = queue});
        raise_event(RECLAIM, true, (struct event){.queue = queue});
        roctxRangePop();
    }
    OnUnload();
}
