"""Marks called `in` must fall inside the range `work`, and those called `out` outside it."""

import asyncio
import contextlib
import inspect
import sys
import weakref

from roctx import RoctxRange, mark


def exceptions():
    @RoctxRange("work")
    def fail(error):
        """Fails."""
        mark("in")
        raise error

    assert (fail.__name__, fail.__doc__) == ("fail", "Fails.")
    for error in [ValueError(), KeyboardInterrupt()]:
        try:
            with RoctxRange("work"):
                fail(error)
        except BaseException as caught:
            assert caught is error
            mark("out")


def generators():
    @RoctxRange("work")
    def echo():
        try:
            mark("in")
            assert (yield 1) == "sent"
            try:
                yield 2
            except KeyError:
                mark("in")
                yield set()
            return "returned"
        finally:
            mark("in")

    assert inspect.isgeneratorfunction(echo)
    whole, abandoned = echo(), echo()
    assert [next(whole), next(abandoned), whole.send("sent")] == [1, 1, 2]
    mark("out")
    assert weakref.ref(whole.throw(KeyError()))() is None
    try:
        next(whole)
    except StopIteration as end:
        assert end.value == "returned"
    del abandoned
    mark("out")


def coroutines():
    @RoctxRange("work")
    async def double(number):
        try:
            await asyncio.sleep(0 if number else 1000)
        finally:
            mark("in")
        return 2 * number

    @RoctxRange("work")
    async def stream():
        try:
            yield await double(1)
            with contextlib.suppress(KeyError):
                yield 3
            yield 4
        finally:
            await asyncio.sleep(0)
            mark("in")

    async def bystander():
        mark("out")

    async def main():
        cancelled = asyncio.ensure_future(double(0))
        assert await asyncio.gather(double(4), bystander()) == [8, None]
        cancelled.cancel()
        await asyncio.wait([cancelled])
        assert cancelled.cancelled()
        assert [item async for item in stream()] == [2, 3, 4]
        early = stream()
        assert [await early.asend(None), await early.asend(None), await early.athrow(KeyError())] == [2, 3, 4]
        await early.aclose()
        # This one is left for the event loop to close.
        left.append(stream())
        await left[0].asend(None)
        mark("out")

    left = []
    assert inspect.iscoroutinefunction(double) and inspect.isasyncgenfunction(stream)
    asyncio.run(main())


def suspended_blocks():
    shared = RoctxRange("work")

    def hold():
        with shared:
            yield

    first, second = hold(), hold()
    with RoctxRange("opener"):
        next(first)
    next(second)
    first.close()
    mark("in")
    second.close()
    mark("out")

    async def enter_by_hand():
        shared.__enter__()

    asyncio.run(enter_by_hand())
    mark("in")
    shared.__exit__(None, None, None)
    mark("out")


globals()[sys.argv[1]]()
