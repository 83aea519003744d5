// Launches kernels that use chosen registers and LDS, and prints how many workgroups HIP says fit a CU.
#include "../../../examples/common.h"

#define KERNEL(name, ...) \
    __global__ __attribute__((amdgpu_flat_work_group_size(1, 256))) void name() { asm volatile("" ::: __VA_ARGS__); }

KERNEL(few, "v3")
KERNEL(many_vgprs, "v99")
KERNEL(many_agprs, "v127", "a127")
KERNEL(many_sgprs, "s101")

static void launch(const char *name, void (*kernel)(), int workgroups, int size, int lds) {
    int fitting = 0;
// HIP 5.2 divides by zero for one of these kernels.
#if HIP_VERSION_MAJOR >= 7
    check(hipOccupancyMaxActiveBlocksPerMultiprocessor(&fitting, (const void *)kernel, size, lds));
#endif
    printf("%s %d %d %d\n", name, size, lds, fitting);
    check(hipLaunchKernel((const void *)kernel, dim3(workgroups), dim3(size), nullptr, lds, nullptr));
}

#define LAUNCH(kernel, ...) launch(#kernel, kernel, __VA_ARGS__)

int main() {
    LAUNCH(few, 2, 256, 0);
    LAUNCH(few, 500, 256, 20000);
    LAUNCH(few, 500, 128, 32768);
    LAUNCH(many_vgprs, 500, 256, 0);
    LAUNCH(many_agprs, 500, 256, 0);
    LAUNCH(many_sgprs, 500, 256, 0);
    check(hipDeviceSynchronize());
}
