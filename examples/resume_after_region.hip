// A region may end while paused. The late resume brings nothing back.
//
//   rtl trace -- ./resume_after_region               A
//   rtl trace -r Region1 -- ./resume_after_region    A
#include "letters.h"

int main(int argc, char **argv) {
    choose_range_style(argc, argv);
    {
        Range region("Region1");
        launch(A);
        roctxProfilerPause(all_threads);
        launch(C);
    }
    launch(D);
    roctxProfilerResume(all_threads);
    check(hipDeviceSynchronize());
}
