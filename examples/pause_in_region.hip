// A pause cuts a hole in a selected region.
//
//   rtl trace -- ./pause_in_region               Z A C D
//   rtl trace -r Region1 -- ./pause_in_region    A C
#include "letters.h"

int main(int argc, char **argv) {
    choose_range_style(argc, argv);
    launch(Z);
    {
        Range region("Region1");
        launch(A);
        roctxProfilerPause(all_threads);
        launch(B);
        roctxProfilerResume(all_threads);
        launch(C);
    }
    launch(D);
    check(hipDeviceSynchronize());
}
