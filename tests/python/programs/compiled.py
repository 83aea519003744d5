"""Compiles models in several ways, and prints each graph and result. Takes a device and a backend."""

import sys
import warnings

import torch
from torch import nn

device, backend = sys.argv[1:]


def printing(graph, inputs):
    print(graph.code)
    return torch._dynamo.lookup_backend(backend)(graph, inputs)


class Breaking(nn.Module):
    def forward(self, x):
        x = x.sin()
        torch._dynamo.graph_break()
        return x.cos()


class Own(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = block()

    def forward(self, x):
        return self.body(x) + x


def block(middle=nn.ReLU):
    return nn.Sequential(nn.Linear(4, 4), middle(), nn.Linear(4, 4)).to(device)


def train(x):
    with torch.profiler.record_function("inside"):
        loss = nn.Sequential(nn.Softmax(0))(trained(x)).square().sum()
    loss.backward()
    optimizer.step()
    return loss


torch.manual_seed(0)
trained, in_place, partly, hooked = block(), block(), block(), block()
optimizer = torch.optim.SGD(trained.parameters(), lr=0.1)
in_place.compile(backend=printing, fullgraph=True)
partly[2] = torch.compile(partly[2], backend=printing)
hooked[0].register_forward_hook(lambda module, inputs, output: output + 1)
ways = {
    "whole": torch.compile(block(), backend=printing, fullgraph=True),
    "in place": in_place,
    "partly": partly,
    "hooked": torch.compile(hooked, backend=printing, fullgraph=True),
    "broken": torch.compile(block(Breaking), backend=printing),
    "own": torch.compile(Own(), backend=printing, fullgraph=True),
    "training": torch.compile(train, backend=printing),
}
x = torch.ones(2, 4, device=device)
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for name, run in ways.items():
        print(name, run(x).tolist())
        with torch.profiler.record_function(name):
            print(run(x).tolist())
    for strict in (False, True):
        print(torch.export.export(Own(), (x,), strict=strict).graph_module.code)
    print(torch.fx.symbolic_trace(block()).code)
print([str(warning.message) for warning in caught])
counters = torch._dynamo.utils.counters
print(dict(counters["stats"]), dict(counters["frames"]), sum(counters["graph_break"].values()))
