"""A range for each launch of a Triton kernel."""

from __future__ import annotations

import threading
from typing import Any

import triton

from .. import _library
from .._messages import say


class _Thread(threading.local):
    launch: int | None = None


_thread = _Thread()


def install() -> None:
    runtime: Any = getattr(getattr(triton, "knobs", None), "runtime", None)
    if not hasattr(getattr(runtime, "launch_enter_hook", None), "add"):
        version = getattr(triton, "__version__", "unknown")
        say(f"--frameworks triton needs Triton 3.5 or later, but this is version {version}")
        return
    runtime.launch_enter_hook.add(_before_launch)
    runtime.launch_exit_hook.add(_after_launch)


def _before_launch(metadata: Any) -> None:
    # A launch that fails does not report its end.
    _after_launch(metadata)
    # Not `get()`, which would run the kernel's own `launch_metadata` function.
    name = getattr(metadata, "data", {}).get("name", "kernel")
    _thread.launch = _library.start(f"triton::{name}")


def _after_launch(_metadata: object) -> None:
    if _thread.launch is not None:
        _library.stop(_thread.launch)
        _thread.launch = None
