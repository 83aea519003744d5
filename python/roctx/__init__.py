"""Marks and ranges for roctx-rtl, with the API of AMD's module.

Nothing is recorded unless the program runs under `rtl trace`, or with a variable such as
`RTL_SELECTED_REGIONS`. Import this before the program first uses the GPU.
"""

from __future__ import annotations

import ctypes as _ctypes
import typing as _typing

from . import _frameworks, _library, context_decorators
from ._library import pop as _pop
from ._library import push as _push
from .context_decorators import RoctxProfiler, RoctxRange

if _typing.TYPE_CHECKING:
    from os import PathLike

    from ._dataframes import Trace

__all__ = [
    "RoctxProfiler",
    "RoctxRange",
    "context_decorators",
    "getThreadId",
    "mark",
    "nameHipDevice",
    "nameOsThread",
    "profilerPause",
    "profilerResume",
    "rangePop",
    "rangePush",
    "rangeStart",
    "rangeStop",
]


def mark(msg: str | bytes | None) -> None:
    """Mark this moment. `None` does nothing."""
    if msg is not None:
        _library.mark(msg)


def rangePush(msg: str | bytes) -> int:
    """Open a range on this thread's stack, and return how many were open there before."""
    return _push(msg)


def rangePop() -> int:
    """Close this thread's newest pushed range. Return what its push returned, or -1 if there is none."""
    return _pop()


def rangeStart(msg: str | bytes | None) -> int | None:
    """Open a range that any thread may stop, in any order, and return its id. `None` gives `None`."""
    return None if msg is None else _library.start(msg)


def rangeStop(id: int | None = 0) -> None:
    """Close a started range. `None` does nothing."""
    if id is not None:
        _library.stop(id)


def profilerPause(tid: int = 0) -> int:
    """Stop recording thread `tid`, or all threads for 0. Return 0."""
    return _library.pause(tid)


def profilerResume(tid: int = 0) -> int:
    """Record thread `tid` again, or all threads for 0. Return 0."""
    return _library.resume(tid)


def getThreadId() -> int:
    """Return the operating system's id of this thread."""
    tid = _ctypes.c_uint64()
    _library.tracer.roctxGetThreadId(_ctypes.byref(tid))
    return tid.value


def nameOsThread(name: str | bytes) -> int:
    """Name this thread in the trace. Return 0."""
    return int(_library.tracer.roctxNameOsThread(_library.encode(name)))


def nameHipDevice(name: str | bytes, device_id: int = 0) -> int:
    """Name the GPU that HIP calls `device_id`. Return 0."""
    return int(_library.tracer.roctxNameHipDevice(_library.encode(name), _ctypes.c_int(device_id)))


def load(*files: str | PathLike[str], regions: str | None = None, kernels: str | None = None) -> Trace:
    """Read any traces that `rtl` reads, as a pandas DataFrame for each view: `load("trace.db").kernels`.

    `regions` and `kernels` are the selectors of `-r` and `-k`. Events get a `duration_ns`, and the name
    (`range`) and `path` of the range that they ran in.
    """
    from . import _dataframes

    return _dataframes.load(files, {"regions": regions, "kernels": kernels})


if _library.is_tracing:
    _frameworks.watch()
