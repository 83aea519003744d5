"""Ranges and recording windows, each both a decorator and a context manager."""

from __future__ import annotations

import sys
from types import FrameType
from typing import TYPE_CHECKING, Any, Callable, TypeVar, cast

from . import _frameworks, _library

__all__ = ["RoctxProfiler", "RoctxRange"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _when_compiled(stand_in: Callable[..., object]) -> Callable[[_Function], _Function]:
    """Have `torch.compile` trace `stand_in` in a function's place. Its public ways need it imported."""

    def mark(function: _Function) -> _Function:
        vars(function)["_torchdynamo_inline"] = stand_in
        return function

    return mark


# A decorator's wrapper asks this. A mark on it would spread, by `functools.wraps`, to the decorators
# around it, and they would be skipped too.
@_when_compiled(lambda: True)
def _is_compiled() -> bool:
    return False


def _start_block(block: RoctxRange, msg: str | bytes, frame: FrameType) -> int:
    """Open a block that can be suspended. Others open and close meanwhile, so it stays off the stack."""
    started = _library.start(msg)
    vars(block).setdefault("_started", {}).setdefault(id(frame), []).append(started)
    return started


def _stop_block(block: RoctxRange, frame: FrameType | None, is_pushed: int) -> RoctxRange | None:
    """Close what `_start_block` opened, and return the block. Return `None` if that is not what ends here."""
    started, key = block._started, id(frame)
    if not started or (key not in started and is_pushed):
        return None
    if key not in started:
        # It was entered by hand in another function, such as an `__aenter__`.
        key = list(started)[-1]
    _library.stop(started[key].pop())
    if not started[key]:
        del started[key]
    return block


class _PythonBlock:
    """The methods of crates/python/src/block.rs, for `torch.compile`, which can read only Python."""

    _enter_from: Callable[[FrameType], int | RoctxRange]
    _exit_from: Callable[[FrameType | None], None]
    _started: dict[int, list[int]] | None

    def __init__(self, msg: str | bytes | None = None) -> None:
        if not isinstance(msg, str) and msg is not None:
            _library.encode(msg)
        self.msg = msg

    @_when_compiled(lambda self: self if self.msg is None else 0)
    def __enter__(self) -> int | RoctxRange:
        return self._enter_from(sys._getframe(1))

    @_when_compiled(lambda self, *exception: None)
    def __exit__(self, *exception: object) -> None:
        # `atexit` may be the caller, which has no frame.
        self._exit_from(sys._getframe().f_back if self._started else None)


if TYPE_CHECKING:
    _Block = _PythonBlock
else:

    class _Block(_library.block_type(_start_block, _stop_block)):
        # For `inspect.signature`. Python 3.9 would drop it from the native class.
        __doc__ = "_Block(msg=None)\n--\n\n"


def _use_python_methods() -> None:
    # Both kinds keep their state in the same place, so blocks may be open.
    for name in ("__init__", "__enter__", "__exit__"):
        setattr(_Block, name, vars(_PythonBlock)[name])


_frameworks.before_compiling(_use_python_methods)


class RoctxRange(_Block):
    """A range around a `with` block, or around each call of a function.

    Without a name, a decorated function gives its own and a block opens no range. Nor does code that
    `torch.compile` puts into a graph.
    """

    # The ids of the started ranges, by the frame whose `with` is open.
    _started: dict[int, list[int]] | None = None

    @_when_compiled(lambda self, func: func)
    def __call__(self, func: _Function) -> _Function:
        name = getattr(func, "__qualname__", type(func).__name__) if self.msg is None else self.msg
        return _wrap(func, _library.push, name, _library.pop, _is_compiled)


class RoctxProfiler:
    """Resumes recording of thread `tid`, or of all for 0, on entry, and pauses it on exit."""

    def __init__(self, tid: int = 0) -> None:
        self.tid = tid

    def __call__(self, func: _Function) -> _Function:
        # Never off: what is recorded depends on it, so it is worth a break in a compiled graph.
        return _wrap(func, type(self).__enter__, self, self.__exit__, bool)

    def __enter__(self) -> int:
        return _library.resume(self.tid)

    def __exit__(self, *exception: object) -> None:
        _library.pause(self.tid)


def _wrap(
    function: _Function,
    begin: Callable[[Any], object],
    argument: object,
    leave: Callable[[], object],
    is_off: Callable[[], object],
) -> _Function:
    # It needs `inspect`, which takes longer to import than all the rest.
    from ._wrapping import wrap

    return cast("_Function", wrap(function, begin, argument, leave, is_off))
