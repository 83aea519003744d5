"""Edits models that have run, and whose names are therefore remembered. A mark says how."""

import gc
import weakref

import torch
from torch import nn
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper

from roctx import RoctxRange, mark

x = torch.ones(2)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.ReLU(), nn.Sequential(nn.Linear(2, 2)))
        self.run = lambda net, x: net.body(x)

    def forward(self, x):
        return self.run(self, x)


def unchanged(net):
    pass


def deleted(net):
    del net.body[0]


def swapped_unseen(net):
    parts = net.body._modules
    parts["0"], parts["1"] = parts["1"], parts["0"]


def renamed(net):
    net.trunk = net._modules.pop("body")
    net.run = lambda net, x: net.trunk(x)


def given_a_model(net):
    net.model = nn.ReLU()


def wrapped(net):
    net.body[1] = checkpoint_wrapper(net.body[1])


def wrapped_aside(net):
    wrapper = checkpoint_wrapper(net.body[1])
    net.run = lambda net, x: wrapper(x)


def taken_out(net):
    part = net.body.pop(1)
    net.run = lambda net, x: part(x)


for edit in [unchanged, deleted, swapped_unseen, renamed, given_a_model, wrapped, wrapped_aside, taken_out]:
    net = Net()
    for _ in range(3):
        net(x)
    edit(net)
    with RoctxRange("checked"):
        for _ in range(3):
            mark(edit.__name__)
            net(x)

net = Net()
for _ in range(3):
    net(x).sum().backward()
weights = weakref.ref(net.body[1][0].weight)
del net.body[1]
gc.collect()
assert weights() is None
