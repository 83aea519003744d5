// A pause outside the selected region does not reach into it.
//
//   rtl trace -- ./pause_before_region               C D
//   rtl trace -r Region1 -- ./pause_before_region    A B C
#include "letters.h"

int main(int argc, char **argv) {
    choose_range_style(argc, argv);
    roctxProfilerPause(all_threads);
    launch(Z);
    {
        Range region("Region1");
        launch(A);
        launch(B);
        roctxProfilerResume(all_threads);
        launch(C);
    }
    launch(D);
    check(hipDeviceSynchronize());
}
