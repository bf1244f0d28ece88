"""Strides, types and saved tensors are those of PyTorch's own operators."""

import copy
import itertools
import random

import lull.torch as lt
import pytest
import torch
import torch.nn.functional as F
from models import Llama, fused_copy, lull_calls
from reference import restrided
from torch import nn
from torch._subclasses import FakeTensorMode

CALLS = {
    "linear": lambda x: [torch.ones(3, x.shape[-1])],
    "layer_norm": lambda x: [x.shape[-1:], torch.ones(x.shape[-1])],
    "rms_norm": lambda x: [x.shape[-1:], torch.ones(x.shape[-1])],
    "group_norm": lambda x: [1, torch.ones(x.shape[1])],
    "batch_norm": lambda x: [torch.zeros(x.shape[1]), torch.ones(x.shape[1])],
    "softmax": lambda x: [-1],
}


def layout(tensor):
    """The stride of a size of 1 is never used."""
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]


@pytest.mark.parametrize("op", [*CALLS, "activate", "random_sleep"])
def test_any_input_gives_eagers_strides(op):
    dice = random.Random(op)
    for _ in range(1500):
        shape = [dice.choice([1, 2, 3, 4]) for _ in range(dice.randint(2, 5))]
        x = restrided(torch.randn(shape), dice)
        if op == "group_norm" and x[0].numel() == 1:
            continue
        if op in CALLS:
            args = x, *CALLS[op](x)
            ours, theirs = getattr(lt, op)(*args, act=lt.Swish()), F.silu(getattr(F, op)(*args))
            torch.testing.assert_close(ours, theirs, rtol=1e-2, atol=1e-2)
        else:
            ours, theirs = lt.Hesitation(phase=0.0 if op == "activate" else "random")(x), F.silu(x)
        assert layout(ours) == layout(theirs), (x.shape, x.stride())


def test_a_fused_result_can_be_viewed_as_before():
    model = fused_copy(nn.Sequential(nn.BatchNorm1d(2), nn.SiLU()))
    x = torch.randn(2, 3, 2).transpose(1, 2)
    assert model(x).stride() == (6, 3, 1) and lull_calls(model, x) == ["batch_norm"]
    model = fused_copy(nn.Sequential(nn.RMSNorm(5), nn.SiLU()))
    x = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    assert model(x).stride() == x.stride() and lull_calls(model, x) == ["rms_norm"]


class Gated(Llama):
    def forward(self, x):
        return self.act(self.gate(x)) * self.up(x)


MODELS = {
    "linear": lambda: nn.Sequential(nn.Linear(8, 8), nn.SiLU()),
    "gated_linear": Gated,
    "layer_norm": lambda: nn.Sequential(nn.LayerNorm(8), nn.SiLU()),
    "rms_norm": lambda: nn.Sequential(nn.RMSNorm(8), nn.SiLU()),
    "group_norm": lambda: nn.Sequential(nn.GroupNorm(2, 8), nn.SiLU()),
    "batch_norm": lambda: nn.Sequential(nn.BatchNorm1d(8), nn.SiLU()),
}


def saved_for_backward(model, x):
    """The result, the bytes that are saved, and the names of the visible tensors among them."""
    storages = {}

    def note(tensor):
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        y = model(x)
    named = {"x": x, "y": y, **model.state_dict()}
    kept = {name for name, t in named.items() if t.untyped_storage().data_ptr() in storages}
    return y, sum(storages.values()), kept


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("op", MODELS)
def test_nothing_is_saved_that_eager_does_not_save(op, dtype):
    model = MODELS[op]().to(dtype)
    names = [name for name, _ in model.named_parameters() if not name.startswith("norm")]
    for is_dense, *learns in itertools.product([False, True], repeat=len(names) + 2):
        if not any(learns):
            continue
        x = torch.randn(8, 16, 8, dtype=dtype).transpose(0, 1)
        x = (x.contiguous() if is_dense else x).requires_grad_(learns[-1])
        for name, is_learning in zip(names, learns, strict=False):
            model.get_parameter(name).requires_grad_(is_learning)
        fused, results = fused_copy(model), []
        for each in fused, model:
            y, *saved = saved_for_backward(each, x)
            inputs = [t for t in (x, *map(each.get_parameter, names)) if t.requires_grad]
            results.append((*saved, torch.autograd.grad(y.sum(), inputs)))
        (our_bytes, ours, got), (their_bytes, theirs, expected) = results
        assert ours <= theirs and our_bytes <= their_bytes, learns
        tolerance = 1e-4 if dtype == torch.float32 else 3e-2
        for one, other in zip(got, expected, strict=True):
            assert (one - other).norm() <= tolerance * (other.norm() + 1)
        assert lull_calls(fused, x) == [op]


def test_the_input_of_a_frozen_linear_may_be_overwritten():
    model = nn.Sequential(nn.Linear(8, 8), nn.SiLU()).requires_grad_(False)
    x, gradients = torch.randn(4, 8, requires_grad=True), []
    for each in model, fused_copy(model):
        h = x * 1
        h += each(h)
        gradients.append(torch.autograd.grad(h.sum(), x))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("op", MODELS)
def test_autocast_gives_eagers_type(op):
    model = MODELS[op]()
    for dtype in torch.float32, torch.bfloat16:
        x, fused = torch.randn(4, 8, dtype=dtype), fused_copy(model)
        with torch.autocast("cpu", torch.bfloat16):
            torch.testing.assert_close(fused(x), copy.deepcopy(model)(x), rtol=2e-2, atol=2e-2)


@pytest.mark.parametrize("op", CALLS)
def test_a_gpus_autocast_gives_eagers_type(op, monkeypatch):
    """Fake tensors take the dispatcher's real way, and need no GPU."""
    monkeypatch.setattr("lull.torch.library.DEVICES", {"cuda"})
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    torch.set_autocast_enabled("cuda", True)
    try:
        with FakeTensorMode(), torch.device("cuda"):
            x = torch.ones(4, 8, dtype=torch.half)
            args = x, *CALLS[op](x)
            ours, theirs = getattr(lt, op)(*args, act=lt.Swish()), getattr(F, op)(*args)
    finally:
        torch.set_autocast_enabled("cuda", False)
    assert ours.dtype == theirs.dtype
    assert theirs.dtype == (torch.half if op in ("linear", "batch_norm") else torch.float32)
