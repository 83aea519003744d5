// Forty steps that launch a kernel each. Only step 30 waits for the GPU inside its range, as it logs.
#include <hip/hip_runtime.h>
#include <roctx.h>

#include <string>

__global__ void work() {}

static void launch() {
    if (hipLaunchKernel((const void *)work, dim3(7), dim3(64), nullptr, 0, nullptr) != hipSuccess) exit(1);
}

static void synchronise() {
    if (hipDeviceSynchronize() != hipSuccess) exit(1);
}

int main() {
    launch();
    synchronise();
    for (int step = 1; step <= 40; step++) {
        roctxRangePushA(("step " + std::to_string(step)).c_str());
        launch();
        if (step == 30) {
            roctxRangePushA("log");
            synchronise();
            roctxRangePop();
        }
        roctxRangePop();
        // Every step finds the GPU idle, however loaded the machine is.
        synchronise();
    }
}
