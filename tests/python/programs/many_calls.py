"""Runs a backward pass over more calls of modules than are remembered."""

import torch
from torch import nn


class Loop(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.cell, self.last = nn.Tanh(), nn.Tanh(), nn.Tanh()

    def forward(self, x):
        early = self.first(x)
        for _ in range(70_000):
            self.cell(x).neg()
        return self.last(self.last(early))


Loop()(torch.ones(1, requires_grad=True)).backward()
