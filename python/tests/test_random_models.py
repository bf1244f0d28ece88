"""Random models go through random sequences of what users do, with Lull and without it.

LULL_MODELS sets how many. A failure's number repeats it alone, as in -k 'models[17]'.
"""

import copy
import os
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import lull.torch as lt
import pytest
import torch
import torch.nn.functional as F
from lull.torch.packed_weight import is_packed
from models import lull_calls
from reference import restrided
from torch import nn
from torch.nn.utils import parametrize

WIDTH = 8
LAYERS = {
    "linear": lambda: nn.Linear(WIDTH, WIDTH),
    "layer_norm": lambda: nn.LayerNorm(WIDTH),
    "rms_norm": lambda: nn.RMSNorm(WIDTH),
    "group_norm": lambda: nn.GroupNorm(2, WIDTH),
    "batch_norm": lambda: nn.BatchNorm1d(WIDTH),
}


class Residual(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer, self.act, self.drop = layer, nn.SiLU(), nn.Dropout(0.2)

    def forward(self, x):
        return x + self.drop(self.act(self.layer(x)))


class Gated(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer, self.up = layer, nn.Linear(WIDTH, WIDTH, bias=False)

    def forward(self, x):
        return x + self.up(x) * F.silu(self.layer(x))


class Pair(nn.Sequential):
    def __init__(self, layer):
        super().__init__()
        self.layer, self.act = layer, nn.SiLU(inplace=True)


class Halved(nn.Module):
    def forward(self, weight):
        return weight / 2


def shift(module, inputs, y):
    return y + 0.5


class Trial:
    """Two models, and what is known of the one that has Lull in it."""

    def __init__(self, dice):
        self.dice = dice
        blocks = []
        for _ in range(dice.randint(1, 3)):
            kind = dice.choice([Residual, Gated, Pair])
            op = "linear" if kind is Gated else dice.choice([*LAYERS])
            blocks.append(kind(LAYERS[op]()))
            blocks[-1].op = "gated_linear" if kind is Gated else op
        self.models = [nn.Sequential(*blocks)]
        self.models.append(copy.deepcopy(self.models[0]))
        self.is_fused = False

    def any_layer(self):
        index = self.dice.randrange(len(self.models[0]))
        return [model[index].layer for model in self.models]

    def fuse(self):
        lt.fuse(self.models[1], verbose=False)
        self.is_fused = True

    def unfuse(self):
        lt.unfuse(self.models[1])
        self.is_fused = False

    def pack(self):
        lt.pack(self.models[1], verbose=False)

    def hook(self):
        for layer in self.any_layer():
            layer.register_forward_hook(shift)

    def unhook(self):
        for layer in self.any_layer():
            layer._forward_hooks.clear()

    def patch(self):
        owner, name = self.dice.choice([(F, "silu"), (F, "linear"), (Residual, "forward")])
        original = getattr(owner, name)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(owner, name, lambda *args, **kwargs: original(*args, **kwargs) * 0.9)
            self.compare()

    def parametrize(self):
        for layer in self.any_layer():
            if parametrize.is_parametrized(layer):
                parametrize.remove_parametrizations(layer, "weight", leave_parametrized=False)
            else:
                parametrize.register_parametrization(layer, "weight", Halved())

    def freeze(self):
        learns = self.dice.random() < 0.3
        for layer in self.any_layer():
            layer.requires_grad_(learns)

    def switch_mode(self):
        for model in self.models:
            model.train(not model.training)

    def copy(self):
        if not self.is_parametrized():  # a copy shares the class, which a removal then changes
            self.models = [copy.deepcopy(model) for model in self.models]

    def pickle(self):
        if not self.is_parametrized():  # PyTorch refuses those
            self.models = pickle.loads(pickle.dumps(self.models))

    def is_parametrized(self):
        return any(map(parametrize.is_parametrized, self.models[0].modules()))

    def export(self):
        self.compare(lambda model, x: torch.export.export(model, (x,)).module()(x))

    def compile(self):
        torch.compiler.reset()
        self.compare(lambda model, x: torch.compile(model, backend="aot_eager")(x))

    def optimize(self):
        self.compare()
        for model in self.models:
            torch.optim.SGD(model.parameters(), lr=0.1).step()

    def threads(self):
        inputs, modes = [self.new_input() for _ in range(4)], self.models[0].training
        with ThreadPoolExecutor(4) as pool:
            results = [list(pool.map(torch.no_grad()(m.eval()), inputs)) for m in self.models]
        torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)
        for model in self.models:
            model.train(modes)

    def new_input(self):
        shape = [self.dice.randint(3, 6), WIDTH] + [WIDTH] * self.dice.randint(0, 1)
        x = restrided(torch.randn(shape), self.dice)
        return x.contiguous() if 0 in x.stride() else x  # equal rows have no variance

    def compare(self, run=lambda model, x: model(x)):
        x, seed, results = self.new_input(), self.dice.getrandbits(32), []
        for model in self.models:
            model.zero_grad()
            torch.manual_seed(seed)
            own = x.detach().requires_grad_()
            y = run(model, own)
            (y * x.cos()).mean().backward()
            gradients = {name: p.grad for name, p in model.named_parameters()}
            results.append([y, own.grad, gradients, model.state_dict(), torch.rand(1)])
        torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4, check_stride=True)

    def check_kernels(self):
        """Each block runs one fused kernel, unless it has a hook. A packed Linear runs another."""
        expected = []
        for block in self.models[1]:
            weights = [m.weight for m in block.children() if isinstance(m, nn.Linear)]
            if not self.is_fused or block.layer._forward_hooks:
                expected += ["linear" for w in weights if type(w).__name__ == "PackedWeight"]
            elif len(set(map(is_packed, weights))) > 1:  # a gated product takes one layout
                expected += ["linear"] * (1 + (type(weights[1]).__name__ == "PackedWeight"))
            else:
                expected.append(block.op)
        x = self.new_input()
        for model, calls in zip(self.models, ([], expected), strict=True):
            torch.manual_seed(0)  # both move their running statistics alike
            assert lull_calls(model, x) == calls, lt.explain(model, x)


STEPS = (
    *["fuse"] * 3,
    *("unfuse", "pack", "pack", "hook", "unhook", "patch", "parametrize", "freeze", "switch_mode"),
    *("copy", "pickle", "export", "compile", "optimize", "threads"),
)


@pytest.mark.parametrize("seed", range(int(os.environ.get("LULL_MODELS", "24"))))
def test_random_models(seed):
    dice = random.Random(seed)
    torch.manual_seed(seed)
    trial = Trial(dice)
    for step in ["fuse", *dice.choices(STEPS, k=8)]:
        print(step)
        getattr(trial, step)()
        trial.compare()
        trial.check_kernels()
