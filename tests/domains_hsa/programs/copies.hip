// The same transfers inside the range "on" and outside it, each large enough for a copy engine.
#include <hip/hip_runtime.h>
#include <roctx.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                     \
    do {                                                                \
        if (hipError_t error = (call)) {                                \
            fprintf(stderr, "%s: %s\n", #call, hipGetErrorName(error)); \
            exit(1);                                                    \
        }                                                               \
    } while (0)

constexpr size_t MIB = 1 << 20;

int main()
{
    char *host, *device;
    hipStream_t stream;
    CHECK(hipSetDevice(1));
    CHECK(hipStreamCreate(&stream));
    CHECK(hipHostMalloc(&host, 4 * MIB));
    CHECK(hipMalloc(&device, 4 * MIB));
    for (const char *name : {"off", "on", "off"}) {
        roctxRangePushA(name);
        // More than HIP has signals, so that it reuses them.
        for (int i = 0; i < 100; i++)
            CHECK(hipMemcpyAsync(device, host, MIB + i, hipMemcpyHostToDevice, stream));
        CHECK(hipMemcpyAsync(host, device, 3 * MIB, hipMemcpyDeviceToHost, stream));
        CHECK(hipStreamSynchronize(stream));
        roctxRangePop();
    }
}
