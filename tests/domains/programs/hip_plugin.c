// Uses HIP from a library.
#include <stddef.h>

int hipMalloc(void **, size_t), hipMallocHost(void **, size_t), hipDeviceSynchronize(void);
int hipMemcpy_spt(void *, const void *, size_t, int);

int run(void) {
    static void *device, *host;
    if (hipMalloc(&device, 64) || hipMallocHost(&host, 64) || hipMemcpy_spt(host, device, 64, 2)) return 1;
    return hipDeviceSynchronize();
}
