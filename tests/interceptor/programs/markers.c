/* Makes each kind of roctx call once, and prints the results. */
#include <roctx.h>
#include <stdio.h>

int main(void)
{
    int outer = roctxRangePushA("outer"), inner = roctxRangePushA("inner");
    roctx_range_id_t id = roctxRangeStartA("started");
    roctxMarkA("here");
    roctxRangeStop(id);
    int first = roctxRangePop(), second = roctxRangePop();
    int paused = roctxProfilerPause(0), resumed = roctxProfilerResume(0), named = roctxNameOsThread("main");
    printf("%d %d %d %d %d %d\n", outer, inner, (int)id, first, second, paused | resumed | named);
}
