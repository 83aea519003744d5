// Stands for a framework: a library that launches kernels and has roctx calls of its own.
#include "../../../examples/letters.h"

extern "C" void launch_letter(char name) {
    launch(name == 'A' ? A : name == 'B' ? B : C);
    check(hipDeviceSynchronize());
}

extern "C" __attribute__((weak)) void roctxMarkA(const char *);

extern "C" void mark_if_possible(const char *name) {
    if (roctxMarkA) roctxMarkA(name);
}
