// `extremes deep|wide|paused|long N` goes N ranges deep, holds N ranges open, does so while paused, or uses a
// name of N bytes. It fails if a call returns anything but what AMD's library would.
#include <roctx.h>
#include <stdlib.h>
#include <string.h>

static void expect(int holds) {
    if (!holds) abort();
}

int main(int argc, char **argv) {
    long n = atol(argv[2]);
    if (!strcmp(argv[1], "deep")) {
        for (long depth = 0; depth < n; depth++) expect(roctxRangePush("r") == depth);
        for (long depth = n - 1; depth >= -1; depth--) expect(roctxRangePop() == depth);
    } else if (!strcmp(argv[1], "wide")) {
        for (long id = 1; id <= n; id++) expect(roctxRangeStart("r") == id);
        for (long id = 1; id <= n; id++) roctxRangeStop(id);
    } else if (!strcmp(argv[1], "paused")) {
        roctx_range_id_t *open = calloc(n, sizeof *open);
        roctxRangePush("r outermost"), roctxProfilerPause(0);
        for (long request = 0; request < 2 * n; request++) {
            if (request >= n) roctxRangeStop(open[request % n]);
            roctxRangePush("r accept"), open[request % n] = roctxRangeStart("r request"), roctxRangePop();
        }
        for (long at = 1; at < n; at++) roctxRangeStop(open[at]);
        roctxProfilerResume(0), roctxRangePush("r resumed"), roctxRangePop(), roctxRangeStop(*open), roctxRangePop();
    } else {
        char *name = memset(calloc(n + 1, 1), 'r', n);
        expect(roctxRangePush(name) == 0 && roctxRangePop() == 0);
    }
    roctxMark("outside");
    roctxRangePush("r"), roctxMark("inside"), roctxRangePop();
}
