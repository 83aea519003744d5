// Twenty quick steps, of which one also computes for long and one waits for long.
#include <roctx.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone)) static

static volatile long work;

#define COMPUTE(ms)                                                          \
    for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;) \
        for (int i = 0; i < 100000; i++) work++

APART void load_model(void) { COMPUTE(50); }
APART void collect_garbage(void) { COMPUTE(300); }

APART void read_batch(void) {
    volatile char buffer[3000];
    usleep(600000);
    buffer[0] = work;
}

int main(void) {
    load_model();
    for (int step = 1; step <= 20; step++) {
        roctxRangePushA("step");
        if (step == 7) collect_garbage();
        if (step == 13) read_batch();
        roctxRangePop();
    }
    return 0;
}
