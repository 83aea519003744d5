"""Launches kernels A, B and C, with B in a range. With `late`, the GPU starts before the import."""

import ctypes
import sys

if sys.argv[2:] == ["late"]:
    ctypes.CDLL(sys.argv[1]).launch_letter(ord("A"))

import roctx

gpu = ctypes.CDLL(sys.argv[1])
gpu.launch_letter(ord("A"))
with roctx.RoctxRange("chosen"):
    gpu.launch_letter(ord("B"))
    gpu.mark_if_possible(b"from C")
gpu.launch_letter(ord("C"))
