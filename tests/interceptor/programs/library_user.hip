// Launches no kernel of its own: all are rocRAND's.
#include <hip/hip_runtime.h>
#include <rocrand/rocrand.h>

int main()
{
    float *numbers;
    rocrand_generator generator;
    bool failed = hipMalloc(&numbers, 1 << 20) || rocrand_create_generator(&generator, ROCRAND_RNG_PSEUDO_XORWOW);
    for (int i = 0; i < 10 && !failed; i++)
        failed = rocrand_generate_uniform(generator, numbers, 1 << 18) ||
                 rocrand_generate_normal(generator, numbers, 1 << 18, 0, 1);
    return failed || hipDeviceSynchronize();
}
