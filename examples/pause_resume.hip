// Nothing is recorded between a pause and a resume.
//
//   rtl trace -- ./pause_resume               Z A C D
//   rtl trace -r Region1 -- ./pause_resume    nothing, and a warning: there is no such range
#include "letters.h"

int main(int argc, char **argv) {
    choose_range_style(argc, argv);
    launch(Z);
    launch(A);
    roctxProfilerPause(all_threads);
    launch(B);
    roctxProfilerResume(all_threads);
    launch(C);
    launch(D);
    check(hipDeviceSynchronize());
}
