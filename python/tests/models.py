"""Small models, and ways to compare one with its twin that has no Lull in it."""

import copy
import random

import lull.torch as lt
import torch
from torch import nn


def fused_copy(model):
    return lt.fuse(copy.deepcopy(model), verbose=False)


def lull_calls(run, *inputs):
    """The forward operators of Lull that a call runs, by a profile."""
    run(*inputs)  # capturing it shows in a profile too
    with torch.profiler.profile() as profile:
        run(*inputs)
    outermost = [
        event.name[6:]
        for event in profile.events()
        if event.name.startswith("lull::") and not _is_within_lull(event.cpu_parent)
    ]
    return [name for name in outermost if not name.endswith("pack_weight")]


def _is_within_lull(event):
    return event is not None and (
        event.name.startswith("lull::") or _is_within_lull(event.cpu_parent)
    )


def assert_same_training(model, fused, *inputs):
    results = []
    for each in model, fused:
        each.zero_grad()
        torch.manual_seed(1), random.seed(1)
        y = each(*inputs)
        y.square().sum().backward()
        results.append([y, [p.grad for p in each.parameters()], each.state_dict()])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(8)
        self.gate, self.up = nn.Linear(8, 8), nn.Linear(8, 8, bias=False)
        self.act = nn.SiLU()


class Llama(Block):
    def forward(self, x):
        return self.norm(self.act(self.gate(x)) * self.up(x))


class Unit(nn.Module):
    """SiLU after a Linear that changes nothing. It makes 0.7311 of 1."""

    def __init__(self, linear=nn.Linear):
        super().__init__()
        self.fc, self.act = linear(1, 1, bias=False), nn.SiLU()
        nn.init.ones_(self.fc.weight)

    def forward(self, x):
        return self.act(self.fc(x))


def unit_sequence(linear=nn.Linear):
    return nn.Sequential(*Unit(linear).children())
