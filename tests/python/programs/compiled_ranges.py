"""Compiles functions that have ranges, and checks their results and how many graphs they make."""

import functools

import torch

import roctx
from roctx import RoctxProfiler, RoctxRange

x = torch.ones(2)
graphs = []
shared = RoctxRange("inside")


def counting(graph, inputs):
    graphs.append(graph)
    return graph.forward


def compiled(function, fullgraph=True):
    return torch.compile(function, backend=counting, fullgraph=fullgraph)


def doubled(function):
    return functools.wraps(function)(lambda x: 2 * function(x))


@doubled
@RoctxRange("inside")
def decorated(x):
    return x + 1


@RoctxRange("inside")
def generator(x):
    yield x + 1


def whole(x):
    @RoctxRange()
    def local(x):
        return x + 1

    with RoctxRange("inside"), RoctxRange(), shared:
        x = decorated(x)
    return local(sum(generator(x)))


def broken(x):
    with RoctxRange("broken"):
        torch._dynamo.graph_break()
        return x + 1


@RoctxProfiler()
def window(x):
    roctx.mark("window")
    return x + 1


def windows(x):
    with RoctxProfiler():
        roctx.mark("window")
    return window(x)


# More than the compiler allows one piece of code.
for number in range(12):
    function = RoctxRange("inside")(eval(f"lambda x: x + {number}"))
    assert compiled(function)(x)[0] == 1 + number
assert len(graphs) == 12

around = RoctxRange("around")(compiled(whole))
assert [around(x)[0], around(x)[0], len(graphs)] == [6, 6, 13]

assert compiled(broken, fullgraph=False)(x)[0] == 2
roctx.profilerPause()
assert compiled(windows, fullgraph=False)(x)[0] == 2
