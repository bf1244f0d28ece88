"""However a weight is updated, inference uses its new values."""

import ctypes

import lull.torch as lt
import pytest
import torch
from torch import nn

X = torch.linspace(-1, 1, 24 * 32).view(24, 32)


def infer(weight):
    """The first call packs the weight, and the second finds the copy."""
    with torch.no_grad():
        results = [lt.linear(X, weight, act=lt.Swish()) for _ in range(2)]
    assert all(torch.equal(results[0], other) for other in results)
    return results[0]


def optimize(layer, **options):
    layer.weight.grad = torch.ones_like(layer.weight)
    torch.optim.Adam([layer.weight], lr=0.1, **options).step()


def swap_away_and_back(layer):
    own = layer.weight.data
    layer.weight.data = torch.zeros_like(own)
    other = nn.Parameter(own.mul_(2))
    del own
    infer(other)
    layer.weight.data = other.data


UPDATES = {
    "optimizer": optimize,
    "fused optimizer": lambda layer: optimize(layer, fused=True),
    "load_state_dict": lambda layer: layer.load_state_dict(nn.Linear(32, 32).state_dict()),
    "init": lambda layer: nn.init.normal_(layer.weight),
    "data in place": lambda layer: layer.weight.data.mul_(2),
    "one element": lambda layer: layer.weight.data[7].__setitem__(5, 9.0),
    "new data": lambda layer: setattr(layer.weight, "data", torch.randn(32, 32)),
    "transposed data": lambda layer: setattr(layer.weight, "data", layer.weight.data.t()),
    "numpy": lambda layer: layer.weight.detach().numpy().fill(0.1),
    "storage": lambda layer: layer.weight.untyped_storage().fill_(0),
    "swap_tensors": lambda layer: torch.utils.swap_tensors(layer.weight, nn.Linear(32, 32).weight),
    "away and back": swap_away_and_back,
}


@pytest.mark.parametrize("update", UPDATES)
def test_after_an_update(update):
    layer = nn.Linear(32, 32)
    before = infer(layer.weight)
    UPDATES[update](layer)
    after = infer(layer.weight)
    assert not torch.equal(after, before)
    assert torch.equal(after, infer(layer.weight.detach().clone()))


@pytest.mark.parametrize(
    "alias_of",
    [
        torch.Tensor.numpy,
        torch.from_dlpack,
        lambda w: torch.from_numpy(w.numpy()),
        lambda w: w.view(-1),
    ],
)
@pytest.mark.parametrize("is_parameter", [False, True])
def test_after_a_write_through_an_older_alias(alias_of, is_parameter):
    weight = nn.Parameter(torch.randn(32, 32)) if is_parameter else torch.randn(32, 32)
    alias = alias_of(weight.detach() if is_parameter else weight)
    infer(weight)
    alias[:] = 0
    assert not infer(weight).any()


def test_a_copy_is_kept_unless_that_is_turned_off():
    """Only a write behind PyTorch's back can tell."""
    for enabled in False, True:
        lt.set_caching(enabled)
        weight = nn.Parameter(torch.randn(32, 32))
        address = weight.data_ptr()
        infer(weight)
        ctypes.memset(address, 0, weight.nbytes)
        assert bool(infer(weight).any()) == enabled
