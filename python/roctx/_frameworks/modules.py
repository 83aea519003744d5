"""A range for each call of an `nn.Module`."""

from __future__ import annotations

import threading
from types import FrameType
from typing import Callable, NamedTuple

from torch.nn import Module

from .. import _library
from .._messages import say
from .paths import Paths


class _Call(NamedTuple):
    module: Module
    frame_id: int
    # A started range, so that a push that the module leaves open cannot be mistaken for it.
    range_id: int | None


class _Thread(threading.local):
    def __init__(self) -> None:
        self.calls: list[_Call] = []


class ModuleRanges:
    def __init__(self) -> None:
        self._paths = Paths()
        self._thread = _Thread()
        self._has_failed = False

    def hide(self, disable: Callable[[Callable[..., None]], Callable[..., None]]) -> None:
        """Keep the compiler out of the methods that the hooks call."""
        for name in ("register", "enter", "leave"):
            setattr(self, name, disable(getattr(self, name)))

    def register(self, parent: Module, key: str, child: Module | None) -> None:
        try:
            self._paths.register(parent, key, child)
        except Exception as error:
            self._report(parent, error)

    def enter(self, module: Module, frame: FrameType) -> None:
        calls = self._thread.calls
        # After a `KeyboardInterrupt`, PyTorch does not say that the calls have ended.
        while calls and not _is_inside(frame, calls[-1].frame_id):
            self._close_newest()
        try:
            name = self._paths.name(module, calls[-1].module if calls else None)
        except Exception as error:
            self._report(module, error)
            name = type(module).__name__
        calls.append(_Call(module, id(frame), None if name is None else _library.start(name)))

    def leave(self, module: Module) -> None:
        calls = self._thread.calls
        for depth in reversed(range(len(calls))):
            if calls[depth].module is module:
                while len(calls) > depth:
                    self._close_newest()
                return

    def _close_newest(self) -> None:
        range_id = self._thread.calls.pop().range_id
        if range_id is not None:
            _library.stop(range_id)

    def _report(self, module: Module, error: Exception) -> None:
        if not self._has_failed:
            self._has_failed = True
            say(f"found no path for a {type(module).__name__}; such modules go by their class: {error!r}")


def _is_inside(frame: FrameType, outer_id: int) -> bool:
    outer = frame.f_back
    while outer is not None and id(outer) != outer_id:
        outer = outer.f_back
    return outer is not None
