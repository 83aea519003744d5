"""Ranges and recording windows, each both a decorator and a context manager."""

from __future__ import annotations

import sys
from typing import Any, Callable, TypeVar, cast

from . import _library

__all__ = ["RoctxProfiler", "RoctxRange"]

_Function = TypeVar("_Function", bound=Callable[..., Any])

# The code flags of a generator, a coroutine and an asynchronous generator.
_CAN_SUSPEND = 0x20 | 0x80 | 0x200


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


class RoctxRange:
    """A range around a `with` block, or around each call of a function.

    Without a name, a decorated function gives its own and a block opens no range. Nor does code that
    `torch.compile` puts into a graph.
    """

    def __init__(self, msg: str | bytes | None = None) -> None:
        if not isinstance(msg, str) and msg is not None:
            _library.encode(msg)
        self.msg = msg
        self._pushed: list[int] = []
        # The ids of the started ranges, by the frame whose `with` is open.
        self._started: dict[int, list[int]] = {}

    @_when_compiled(lambda self, func: func)
    def __call__(self, func: _Function) -> _Function:
        name = getattr(func, "__qualname__", type(func).__name__) if self.msg is None else self.msg
        return _wrap(func, _library.push, name, _library.pop, _is_compiled)

    @_when_compiled(lambda self: self if self.msg is None else 0)
    def __enter__(self) -> int | RoctxRange:
        if self.msg is None:
            return self
        frame = sys._getframe(1)
        if not frame.f_code.co_flags & _CAN_SUSPEND:
            depth = _library.push(self.msg)
            self._pushed.append(depth)
            return depth
        # Other ranges open and close while this block is suspended, so it stays off the stack.
        started = _library.start(self.msg)
        self._started.setdefault(id(frame), []).append(started)
        return started

    @_when_compiled(lambda self, *exception: None)
    def __exit__(self, *exception: object) -> None:
        if self._started:
            frame = id(sys._getframe(1))
            if frame not in self._started and not self._pushed:
                # It was entered by hand in another function, such as an `__aenter__`.
                frame = list(self._started)[-1]
            if frame in self._started:
                _library.stop(self._started[frame].pop())
                if not self._started[frame]:
                    del self._started[frame]
                return
        if self._pushed:
            self._pushed.pop()
            _library.pop()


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
