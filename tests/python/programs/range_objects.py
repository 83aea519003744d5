"""Uses `RoctxRange` as any class written in Python may be used."""

import abc
import atexit
import contextlib
import copy
import gc
import inspect
import pickle
import sys
import threading
import weakref
from unittest import mock

import roctx
from roctx import RoctxRange


def depth():
    roctx.rangePush("probe")
    return roctx.rangePop()


def raises(kind, call, *args, **kwargs):
    try:
        call(*args, **kwargs)
    except kind:
        return True
    return False


class Slotted:
    __slots__ = ("slot",)


class Numbered(RoctxRange, Slotted, abc.ABC):
    def __init__(self, number):
        super().__init__(msg=f"step {number}")
        self.slot = number

    def __enter__(self):
        return "depth", super().__enter__()

    def __exit__(self, *exception):
        super().__exit__(*exception)
        return True


class Computed(RoctxRange, dict):
    msg = property(lambda self: self["name"], lambda self, name: None)


# Arguments.
assert list(inspect.signature(RoctxRange).parameters) == ["msg"]
assert [RoctxRange().msg, RoctxRange(None).msg, RoctxRange(msg=b"a").msg] == [None, None, b"a"]
assert raises(TypeError, RoctxRange, "a", "b") and raises(TypeError, RoctxRange, name="a")
assert raises(TypeError, RoctxRange, msg=3) and raises(TypeError, RoctxRange, "a", msg="b")
for name in [b"bytes", bytearray(b"array"), "half \ud800"]:
    with RoctxRange(name) as entered:
        assert entered == 0
nameless = RoctxRange()
with nameless as entered:
    assert entered is nameless and depth() == 0

# Attributes.
block = RoctxRange("old")
block.msg, block.note = "new", "kept"
assert vars(block)["msg"] == "new"
with block:
    block.msg = None
block.msg = 3
assert raises(TypeError, block.__enter__)
del block.msg
assert raises(AttributeError, block.__enter__) and depth() == 0

# Copies, also of one that is open.
block.msg = "copied"
with block:
    copies = [
        copy.copy(block),
        copy.deepcopy(block),
        *(pickle.loads(pickle.dumps(block, it)) for it in (0, 5)),
    ]
for each in copies:
    with each:
        assert (type(each), each.note, depth()) == (RoctxRange, "kept", 1)

# Subclasses.
with Numbered(7) as entered:
    assert entered == ("depth", 0)
    raise KeyError
computed = Computed()
assert raises(KeyError, computed.__enter__)
computed["name"] = "computed"
with computed:
    pass
with mock.patch.object(RoctxRange, "__enter__", return_value="patched"), RoctxRange("absent") as entered:
    assert entered == "patched"

# An exit closes only what its object opened.
block = RoctxRange("again")
with block as outer, block as inner:
    RoctxRange("absent").__exit__(None, None, None)
    assert (outer, inner, depth()) == (0, 1, 2)
with contextlib.ExitStack() as stack:
    stack.enter_context(RoctxRange("stacked"))
    block.__exit__()
    assert depth() == 1
RoctxRange("abandoned").__enter__()
with RoctxRange():
    pass
assert roctx.rangePop() == 0


def share(barrier):
    with block as entered:
        barrier.wait()
    results.append((entered, depth()))


block, results, barrier = RoctxRange("shared"), [], threading.Barrier(3)
threads = [threading.Thread(target=share, args=[barrier]) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert results == [(0, 0)] * 3


def suspended(block):
    with block:
        yield


def use(name):
    block = RoctxRange(name)
    held = suspended(block)
    next(held)
    # It is pushed and started at once, and each exit finds its own.
    with block:
        next(held, None)
        assert depth() == 1
    block.itself = block
    return weakref.ref(block)


# Nothing is kept alive.
name = "".join(["bo", "th"])
references = sys.getrefcount(name)
used = use(name)
gc.collect()
assert used() is None and sys.getrefcount(name) == references

# No Python code calls this exit.
last = RoctxRange("last")
last.__enter__()
atexit.register(last.__exit__, None, None, None)
