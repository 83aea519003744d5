"""Compiles for the first time long after the imports, with blocks open. Takes modules to import first."""

import importlib
import sys

for name in sys.argv[1:]:
    importlib.import_module(name)

import torch  # noqa: E402

from roctx import RoctxRange  # noqa: E402


class Step(RoctxRange):
    pass


def function(x):
    with RoctxRange("inside"), Step("inside"), early:
        return x + 1


def suspended():
    with RoctxRange("suspended"):
        yield


early, by_hand, held = RoctxRange("early"), RoctxRange("by hand"), suspended()
torch.optim.SGD([torch.ones(1)])
torch.compiler.reset()
init = vars(torch._guards.TracingContext)["__init__"]

next(held)
with early:
    by_hand.__enter__()
    assert torch.compile(function, backend="eager", fullgraph=True)(torch.ones(1)) == 2
    by_hand.__exit__(None, None, None)
held.close()
with early as depth:
    assert depth == 0
# The hook was still waiting, and is now gone.
assert vars(torch._guards.TracingContext)["__init__"] is not init
assert torch._guards.TracingContext.__init__.__module__ == "torch._guards"
