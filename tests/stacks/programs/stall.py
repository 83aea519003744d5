"""Computes in one function, and waits in another."""

import ctypes
import time

roctx = ctypes.CDLL(None)


def tokenize():
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        sum(range(1000))


def next_batch():
    time.sleep(0.3)


roctx.roctxRangePushA(b"step")
tokenize()
next_batch()
roctx.roctxRangePop()
