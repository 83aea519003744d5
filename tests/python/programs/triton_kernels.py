"""Launches Triton kernels on PyTorch's GPU in each way that there is, and checks their results."""

import torch
import triton
import triton.language as tl


@triton.jit
def add_one(values, size: tl.constexpr):
    at = values + tl.arange(0, size)
    tl.store(at, tl.load(at) + 1)


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 2)], key=[])
@triton.jit
def fill(values):
    tl.store(values + tl.arange(0, 64), 7.0)


class Layer(torch.nn.Module):
    def forward(self, x):
        add_one[(1,)](x, 64)
        return x


x = torch.zeros(64, device="cuda")
torch.nn.Sequential(Layer(), Layer())(x)
with torch.profiler.record_function("tuning"):
    assert x.sum() == 128
    fill[(1,)](x)
compiled = torch.compile(lambda x: (x * 2).relu() + 1)
compiled(x)
with torch.profiler.record_function("compiled"):
    assert compiled(x).sum() == 15 * 64
