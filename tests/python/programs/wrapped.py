"""Calls a model in each of PyTorch's wrappers, after a mark that says which."""

import gc
import os

import torch
from torch import distributed, nn
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

from roctx import RoctxRange, mark

x = torch.ones(2, 2)


class Net(nn.Module):
    def __init__(self, wrap=lambda part: part):
        super().__init__()
        self.layers = wrap(nn.Sequential(nn.Linear(2, 2)))

    def forward(self, x):
        return self.layers(x)


def exported(model):
    torch.export.export(model, (x,))
    return model


def compiled(model):
    return torch.compile(model, backend="eager")


def sharded(model):
    return fully_shard(model, mesh=distributed.device_mesh.init_device_mesh("cpu", (1,)))


# What `export` wraps a model in lives until a collection.
gc.disable()
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
for name, model in {
    "exported": exported(Net()),
    "compiled": compiled(Net()),
    "compiled, of PyTorch's own": compiled(nn.Sequential(nn.ReLU())),
    "a part compiled": Net(compiled),
    "DDP": DistributedDataParallel(Net()),
    "a part in DDP": Net(DistributedDataParallel),
    "sharded": sharded(Net(sharded)),
}.items():
    model(x)
    with RoctxRange("checked"):
        mark(name)
        model(x)
distributed.destroy_process_group()
