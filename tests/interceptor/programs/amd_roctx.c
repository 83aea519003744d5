/* A stand-in for AMD's roctx library, which rocprofv3 preloads: each call goes through a table that it has
 * offered to rocprofiler-register. */
#include <pthread.h>
#include <stdint.h>

int rocprofiler_register_library_api_table(const char *, void *, uint32_t, void **, uint64_t, uint64_t *);

typedef uint64_t function(uint64_t);

static uint64_t nothing(uint64_t argument)
{
    return 0;
}

static struct table {
    uint64_t size;
    function *slots[6];
} core = {56, {[0 ... 5] = nothing}}, control = {24, {nothing, nothing}}, names = {40, {[0 ... 3] = nothing}};

static void offer(void)
{
    uint64_t id;
    rocprofiler_register_library_api_table("roctx", nothing, 1, (void *[]){&core, &control, &names}, 3, &id);
}

static pthread_once_t offered = PTHREAD_ONCE_INIT;

#define FORWARD(name, table, slot)          \
    uint64_t name(uint64_t argument)        \
    {                                       \
        pthread_once(&offered, offer);      \
        return table.slots[slot](argument); \
    }

FORWARD(roctxMarkA, core, 0)
FORWARD(roctxRangePushA, core, 1)
FORWARD(roctxRangePop, core, 2)
FORWARD(roctxRangeStartA, core, 3)
FORWARD(roctxRangeStop, core, 4)
FORWARD(roctxProfilerPause, control, 0)
FORWARD(roctxProfilerResume, control, 1)
FORWARD(roctxNameOsThread, names, 0)
