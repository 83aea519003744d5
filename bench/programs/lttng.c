/* Push and pop as LTTng-UST events. It refuses to run unless a session records them. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_events.h"

#include <stdlib.h>

int roctxRangePushA(const char *message)
{
    if (!lttng_ust_tracepoint_enabled(rtl_bench, push))
        abort();
    lttng_ust_do_tracepoint(rtl_bench, push, message);
    return 0;
}

int roctxRangePop(void)
{
    lttng_ust_tracepoint(rtl_bench, pop);
    return 0;
}
