"""Loads the tracer, or finds the one that the process has, and offers its functions."""

from __future__ import annotations

import ctypes
import os
import sys
from typing import Any, Callable

from ._messages import say

_SONAME = "libroctx_rtl.so"


def loaded(name: str, mode: int = os.RTLD_LOCAL) -> ctypes.CDLL | None:
    """Return the library with this soname or path, if the process has it already."""
    try:
        return ctypes.CDLL(name, os.RTLD_NOLOAD | mode)
    except OSError:
        return None


def encode(name: object) -> bytes:
    """Return a name as the library takes it."""
    if isinstance(name, str):
        return name.encode(errors="backslashreplace")
    if isinstance(name, (bytes, bytearray)):
        return bytes(name)
    raise TypeError(f"a name must be str or bytes, not {type(name).__name__}")


def pause(tid: int) -> int:
    return int(tracer.roctxProfilerPause(ctypes.c_uint64(tid)))


def resume(tid: int) -> int:
    return int(tracer.roctxProfilerResume(ctypes.c_uint64(tid)))


def block_type(start: Callable[..., object], stop: Callable[..., object]) -> Any:
    """Return a new base class for `RoctxRange`, which leaves blocks that can be suspended to these two."""
    make = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.py_object, ctypes.py_object)
    return make(("rtl_python_block_type", native))(sys.modules[__name__], start, stop)


def _beside(name: str) -> str:
    return os.path.join(os.path.dirname(__file__), name)


def _load(name: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(name)
    except OSError as error:
        # The one error that a program with an optional `import roctx` expects.
        raise ImportError(f"roctx cannot load its library: {error}") from None


def _load_tracer() -> ctypes.CDLL:
    # The copy of this package that `rtl` carries has no tracer, and a script may replace `LD_PRELOAD`.
    paths = [_beside(_SONAME), os.environ.get("RTL_TRACER", "")]
    return _load(next(filter(os.path.exists, paths), _SONAME))


def _adopt_variables() -> None:
    """Show `os.environ` what the tracer has set, so that a child given a copy of it joins the run."""
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    for name in (b"RTL_RUN", b"RTL_TRACER", b"HSA_TOOLS_LIB", b"HSA_TOOLS_ROCPROFILER_V1_TOOLS"):
        if (value := getenv(name)) is not None:
            os.environb[name] = value


def _has_runtime_started() -> bool:
    """Ask each HSA runtime in the process for its version, which it tells only once it runs."""
    try:
        with open("/proc/self/maps", "rb") as maps:
            paths = {line.split(None, 5)[-1].rstrip() for line in maps if b"/libhsa-runtime64" in line}
    except OSError:
        return False
    runtimes = filter(None, (loaded(os.fsdecode(path)) for path in paths))
    return any(it.hsa_system_get_info(0, ctypes.byref(ctypes.c_uint16())) == 0 for it in runtimes)


def builtin(name: str) -> Any:
    """Return a function of crates/python/src/builtins.rs."""
    make = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.py_object, ctypes.py_object)
    return make(("rtl_python_builtin", native))(name.encode(), sys.modules[__name__], __name__)


_found = loaded(_SONAME)
tracer = _found or _load_tracer()
_adopt_variables()
is_tracing = "RTL_RUN" in os.environ
if is_tracing and not _found:
    # Libraries that load later, such as PyTorch's, then call this roctx and not AMD's.
    loaded(_SONAME, os.RTLD_GLOBAL)
    if _has_runtime_started():
        say(
            "roctx was imported after the GPU runtime had started, so this process records markers "
            "but no kernels. Import it first, or run the program under `rtl trace`"
        )

native = _load(_beside("librtl_python.so"))
native.rtl_python_attach.restype = ctypes.c_bool
if not native.rtl_python_attach(ctypes.c_void_p(tracer._handle)):
    raise ImportError(f"the {_SONAME} in this process lacks roctx's functions")

mark: Callable[[str | bytes], None] = builtin("mark")
push: Callable[[str | bytes], int] = builtin("push")
pop: Callable[[], int] = builtin("pop")
start: Callable[[str | bytes], int] = builtin("start")
stop: Callable[[int], None] = builtin("stop")
