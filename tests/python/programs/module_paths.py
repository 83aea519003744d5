"""Calls models of awkward shapes, each after a mark that says how."""

import contextlib
import copy
import dataclasses
import multiprocessing
import pickle
import sys

import torch
from torch import nn

from roctx import mark

x = torch.ones(2)


class Wrapper(nn.Module):
    def __init__(self, **children):
        super().__init__()
        for name, child in children.items():
            self.add_module(name, child)

    def forward(self, x):
        for child in self.children():
            x = child(x)
        return x


class Sliced(Wrapper):
    def forward(self, x):
        return self.body[1:](x)


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.ReLU()])

    @torch.no_grad()
    def encode(self, x):
        return self.layers[0](x)


class Interrupted(nn.Module):
    def forward(self, x):
        raise KeyboardInterrupt


@dataclasses.dataclass
class Unhashable(nn.Module):
    def __post_init__(self):
        super().__init__()

    def forward(self, x):
        return x


def chain(length):
    return nn.Sequential(*(nn.ReLU() for _ in range(length)))


def child():
    mark("child")
    chain(1)(x)


if __name__ == "__main__":
    mark("has a part called model")
    Wrapper(model=Wrapper(layers=chain(1)), head=nn.ReLU())(x)

    mark("only a part is called")
    model = Wrapper(encoder=chain(1))
    model.encoder(x)

    mark("copied and sliced")
    copy.deepcopy(Sliced(body=chain(2)))(x)

    mark("edited")
    model = chain(2)
    model(x)
    del model[0]
    model(x)

    mark("borrowed")
    donor = chain(2)
    model = Wrapper(part=donor[1])
    model(x)
    model.forward(x)

    mark("held after it ran")
    model = chain(1)
    model(x)
    holder = Wrapper(net=model)
    model(x)
    holder(x)
    model(x)

    mark("held by a container")
    holder = nn.ModuleDict({"net": chain(1)})
    holder.net(x)

    mark("shared")
    model = Wrapper(layers=chain(1))
    features = nn.Sequential(*model.layers)
    for run in [features, model, features, model.forward]:
        run(x)

    mark("twice in one model")
    model = Wrapper(first=Wrapper(), second=nn.ReLU())
    model.first.again = model.second
    model(x)

    mark("entered through a method")
    Encoder().encode(x)
    copy.deepcopy(Encoder()).encode(x)
    pickle.loads(pickle.dumps(Wrapper(body=chain(1)))).forward(x)

    mark("refers back")
    model = chain(1)
    model[0].owner = model
    model(x)

    mark("inserted")
    model = chain(1)
    model(x)
    model.insert(0, nn.ReLU())
    model(x)

    mark("parallel")
    nn.DataParallel(chain(1))(x)

    mark("interrupted")
    with contextlib.suppress(KeyboardInterrupt):
        Wrapper(inner=Interrupted())(x)
    Unhashable()(x)

    process = multiprocessing.get_context("spawn").Process(target=child)
    process.start()
    process.join()
    assert "triton" not in sys.modules and "torch._dynamo" not in sys.modules
    sys.exit(process.exitcode)
