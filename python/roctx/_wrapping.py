"""Wraps any kind of function so that something holds exactly while its code runs.

A generator or coroutine leaves at each suspension and enters again when resumed. What runs in between
is somebody else's work.
"""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Generator
from typing import Any, Callable

Function = Callable[..., Any]
Action = Callable[[], object]


def wrap(function: Function, begin: Function, argument: object, leave: Action, is_off: Action) -> Function:
    """Return a function of the same kind, since frameworks look at that to know how to call it."""
    enter = functools.partial(begin, argument)

    def plain(*args: Any, **kwargs: Any) -> Any:
        if is_off():
            return function(*args, **kwargs)
        # Quicker than `enter`, as is a call without an empty `**`.
        begin(argument)
        try:
            return function(*args, **kwargs) if kwargs else function(*args)
        finally:
            leave()

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        if is_off():
            return (yield from function(*args, **kwargs))
        return (yield from _drive(function(*args, **kwargs), enter, leave))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await _drive(function(*args, **kwargs).__await__(), enter, leave)

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner = function(*args, **kwargs)
        step = _first_step(inner)
        while True:
            try:
                item = [await _drive(step, enter, leave)]
            except StopAsyncIteration:
                return
            try:
                step = inner.asend((yield item.pop()))
            except GeneratorExit:
                await _drive(inner.aclose(), enter, leave)
                raise
            except BaseException as error:
                step = inner.athrow(error)

    wrapper: Function = plain
    if inspect.isgeneratorfunction(function):
        wrapper = generator
    elif inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isasyncgenfunction(function):
        wrapper = async_generator
    # `torch.compile` gives up on code that it has compiled eight times, and tracks shapes by the code's name.
    wrapper.__code__ = wrapper.__code__.replace(co_name=str(getattr(function, "__qualname__", "wrapper")))
    return functools.wraps(function)(wrapper)


def _first_step(inner: AsyncGenerator[Any, Any]) -> Any:
    """Keep `inner` from the event loop, which would close it at the same time as its wrapper does."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


@types.coroutine
def _drive(inner: Generator[Any, Any, Any], enter: Action, leave: Action) -> Any:
    """Do as `yield from inner` or `await inner` does, entering before each of its steps and leaving after."""
    resume: Function = inner.send
    argument: object = None
    while True:
        enter()
        try:
            # In a list, so that this frame does not keep a yielded tensor alive.
            item = [resume(argument)]
        except StopIteration as end:
            return end.value
        finally:
            argument = None
            leave()
        try:
            resume, argument = inner.send, (yield item.pop())
        except BaseException as error:
            resume, argument = inner.throw, error
