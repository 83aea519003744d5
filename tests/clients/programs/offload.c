// Two target regions, over an array that is copied both ways and one that is only read.
#include <roctx.h>

enum { LARGE = 1 << 20, SMALL = 100 };

static float large[LARGE], small[SMALL];

static void scale(void) {
#pragma omp target teams distribute parallel for map(tofrom : large) map(to : small)
    for (int i = 0; i < LARGE; i++) large[i] *= small[i % SMALL];
}

static void clear(void) {
#pragma omp target teams distribute parallel for map(from : small)
    for (int i = 0; i < SMALL; i++) small[i] = 0;
}

int main(void) {
    clear();
    for (int step = 0; step < 3; step++) {
        roctxRangePushA("step");
        scale();
        clear();
        roctxRangePop();
    }
}
