"""Runs backward passes of several kinds, each in a range, and prints the gradients."""

import threading

import torch
from torch import nn
from torch.profiler import record_function
from torch.utils.checkpoint import checkpoint


class Witness(torch.autograd.Function):
    """Leaves a range where its backward runs."""

    @staticmethod
    def forward(context, tensor, name):
        context.name = name
        return tensor.clone()

    @staticmethod
    def backward(context, gradient):
        with record_function(f"grad:{context.name}"):
            return gradient, None


class Block(nn.Module):
    def __init__(self, name):
        super().__init__()
        self.name = name
        self.linear = nn.Linear(4, 4)

    def forward(self, hidden):
        # An output that the call does not return, as an auxiliary loss.
        self.extra = Witness.apply(hidden, f"{self.name}-extra").sum()
        return Witness.apply(self.linear(hidden).relu_(), self.name)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = Block("first"), Block("second")

    def forward(self, hidden, reentrant=None):
        hidden = Witness.apply(self.first(hidden), "between")
        if reentrant is None:
            return self.second(hidden)
        return checkpoint(self.second, hidden, use_reentrant=reentrant)


def step(name, forward):
    net.zero_grad()
    with record_function(name):
        Witness.apply(forward(), "loss").square().sum().backward()
    print(name, [parameter.grad.tolist() for parameter in net.parameters()])


def on_another_thread():
    outputs = []
    thread = threading.Thread(target=lambda: outputs.append(net(inputs)))
    thread.start()
    thread.join()
    return outputs[0]


torch.manual_seed(0)
net = Net()
inputs = torch.randn(2, 4, requires_grad=True)
step("plain", lambda: net(inputs) + net.first.extra)
step("checkpoint", lambda: net(inputs, reentrant=False))
step("reentrant", lambda: net(inputs, reentrant=True))
step("threads", on_another_thread)
