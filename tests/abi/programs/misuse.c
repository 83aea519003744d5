// Calls everything wrongly, three times over, between two correct ranges.
#include <roctx.h>

int main(void) {
    roctx_range_id_t stopped = roctxRangeStart("before");
    roctxRangeStop(stopped);
    for (int round = 0; round < 3; round++) {
        if (roctxRangePop() != -1) return 1;
        roctxRangeStop(stopped);
        roctxRangeStop(0);
        roctxRangeStop(UINT64_MAX);

        roctxMark(NULL);
        // A caller pops whatever the push returned, and that must not close the range around it.
        roctxRangePush("around");
        roctxRangePush(NULL);
        roctxRangePop();
        if (roctxRangePop() != 0) return 2;
        roctxRangeStop(roctxRangeStart(NULL));

        if (roctxGetThreadId(NULL) != -1) return 3;
        roctxNameOsThread(NULL);
        roctxNameHsaAgent(NULL, NULL);
        roctxNameHsaAgent("no agent", NULL);
        roctxNameHipDevice(NULL, 0);
        roctxNameHipDevice("no device", -1);
        roctxNameHipStream(NULL, NULL);
        roctxProfilerPause(UINT64_MAX);
    }
    roctxRangePush("after");
    return roctxRangePop();
}
