// Kernels that do nothing but have a name: `launch(A)` runs `kernel_A`.
#pragma once

#include "common.h"

struct Letter {
    void (*kernel)();
    unsigned blocks;
};

// The grid size is the letter's ASCII code, so that a log without names can tell them apart too.
#define DEFINE_LETTER(name)            \
    __global__ void kernel_##name() {} \
    const Letter name = {kernel_##name, #name[0]};

DEFINE_LETTER(A)
DEFINE_LETTER(B)
DEFINE_LETTER(C)
DEFINE_LETTER(D)
DEFINE_LETTER(E)
DEFINE_LETTER(F)
DEFINE_LETTER(G)
DEFINE_LETTER(Z)

inline void launch(Letter letter, hipStream_t stream = nullptr) {
    check(hipLaunchKernel((const void *)letter.kernel, dim3(letter.blocks), dim3(1), nullptr, 0, stream));
}
