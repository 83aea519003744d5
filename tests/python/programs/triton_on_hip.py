"""Launches Triton kernels through its AMD backend. HIP gives the memory, since this PyTorch cannot."""

import ctypes
import os

import triton
import triton.language as tl
from triton.backends.amd.driver import HIPDriver

hip = ctypes.CDLL(os.environ["TRITON_LIBHIP_PATH"])


class Buffer:
    dtype = tl.float32

    def __init__(self):
        self.address = ctypes.c_void_p()
        assert hip.hipMalloc(ctypes.byref(self.address), ctypes.c_size_t(256)) == 0

    def data_ptr(self):
        return self.address.value


@triton.jit
def first(values):
    tl.store(values, 1.0)


@triton.jit
def second(values):
    tl.store(values, 2.0)


driver = HIPDriver()
driver.get_current_device = lambda: 0
driver.get_current_stream = lambda device: 0
triton.runtime.driver.set_active(driver)

values = Buffer()
for kernel in (first, second, first):
    kernel[(1,)](values)
assert hip.hipDeviceSynchronize() == 0
