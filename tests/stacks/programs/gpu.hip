// A library that launches for programs in C and Python. A launch is known by its number of workgroups.
#include <hip/hip_runtime.h>

__global__ void work() {}

extern "C" int launch(int number) {
    hipLaunchKernelGGL(work, number, 1, 0, 0);
    return hipDeviceSynchronize();
}

// Puts a native frame between two of Python's.
extern "C" int call_back(int (*function)()) { return function() + 1; }
