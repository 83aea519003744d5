// One kernel before hipProfilerStart, two up to hipProfilerStop, and one after.
#include <hip/hip_runtime.h>

__global__ void work() {}

int main() {
    work<<<1, 1>>>();
    if (hipProfilerStart() != hipSuccess) return 1;
    work<<<2, 1>>>();
    work<<<3, 1>>>();
    if (hipProfilerStop() != hipSuccess) return 1;
    work<<<4, 1>>>();
    return hipDeviceSynchronize();
}
