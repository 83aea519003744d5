"""Trains a small transformer, and prints all that tracing must leave unchanged."""

import copy
import gc
import pickle
import sys
import weakref

import torch
from torch import nn


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(16, 8)
        layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, batch_first=True)
        self.layers = nn.ModuleList(copy.deepcopy(layer) for _ in range(5))
        self.head = nn.Linear(8, 16)

    def forward(self, tokens):
        hidden = self.embed(tokens)
        for layer in self.layers:
            hidden = layer(hidden)
        return self.head(hidden)


torch.manual_seed(0)
model = Transformer()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
tokens = torch.randint(16, (2, 4))
for _ in range(2):
    with torch.profiler.record_function("train"):
        loss = model(tokens).square().mean()
        loss.backward()
        optimizer.step()
    print(loss.item().hex())

try:
    model(tokens + 16)
except IndexError as error:
    print(repr(error))

with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], acc_events=True) as profile:
    model.head(torch.ones(8))
print([event.name for event in profile.events()])
print(sys.argv, len(pickle.dumps(model)), type(torch.__loader__), type(torch.__spec__.loader))

layer = weakref.ref(model.layers[0])
del model
gc.collect()
print(layer())
