"""Results and gradients against float64 PyTorch."""

import itertools
import random

import lull.torch as lt
import pytest
import torch
import torch.nn.functional as F
from reference import (
    CHANNELS,
    DTYPES,
    OPERATIONS,
    apply,
    assert_matches,
    assert_right,
    call,
    learnable,
    restrided,
    sample,
)
from torch.testing._internal.common_methods_invocations import op_db

ACTIVATIONS = {
    "silu": lambda: lt.Swish(),
    "swish": lambda: lt.Swish(learnable()),
    "hesitation": lambda: lt.Hesitation(learnable(CHANNELS), learnable(CHANNELS)),
    "phased": lambda: lt.Hesitation(0.5, learnable(1), phase=torch.rand(CHANNELS)),
    "snake": lambda: lt.Snake(learnable(CHANNELS), 2.0),
    "sigmoid": lambda: lt.Sigmoid(),
    "built chain": lambda: lt.Chain(lt.Hesitation(learnable(CHANNELS), 0.5), lt.Swish(learnable())),
    "other chain": lambda: lt.Chain(
        lt.Chain(lt.Swish(), lt.Sigmoid()), lt.Snake(learnable(CHANNELS))
    ),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("op", OPERATIONS)
def test_every_fusion(op, activation, dtype, device):
    act = ACTIVATIONS[activation]().to(device)
    assert_right(op, sample(op, dtype, device), act, scale=2)


OPINFOS = {
    "nn.functional.silu": lambda x, *, act: lt.Chain(lt.Swish(), act or lt.Identity())(x),
    "nn.functional.linear": lt.linear,
    "nn.functional.layer_norm": lt.layer_norm,
    "nn.functional.rms_norm": lt.rms_norm,
    "nn.functional.group_norm": lt.group_norm,
    "nn.functional.batch_norm": lt.batch_norm,
    "softmax": lt.softmax,
}


@pytest.mark.parametrize("act", [None, lt.Swish(), lt.Hesitation(0.5)], ids=str)
@pytest.mark.parametrize("name", OPINFOS)
def test_pytorchs_own_samples(name, act, device):
    (info,) = [op for op in op_db if op.name == name and not op.variant_test_name]
    samples = list(info.sample_inputs(device, torch.float32, requires_grad=True))
    assert samples

    def theirs(x, *args, **kwargs):
        if name.endswith("rms_norm") and len(args) < 3:  # the default depends on the type
            kwargs.setdefault("eps", torch.finfo(torch.float32).eps)
        return apply(act, info.op(x, *args, **kwargs))

    def ours(*args, **kwargs):
        return OPINFOS[name](*args, **kwargs, act=act)

    for given in samples:
        args = given.input, *given.args
        if given.kwargs.get("eps", 0) < 0:
            with pytest.raises(ValueError, match="eps: expected 0 or more"):
                ours(*args, **given.kwargs)
        else:
            # Values reach several hundred, and Hesitation's slope turns with each of them.
            scale = 30 if isinstance(act, lt.Hesitation) else 1
            assert_matches(ours, theirs, args, given.kwargs, scale=scale)


@pytest.mark.parametrize("op", OPERATIONS)
def test_any_strides_and_any_subset_of_gradients(op, device):
    dice = random.Random(op)
    for _ in range(60):
        args = sample(op, device=device, batch=dice.choice([1, 2, 4]))
        dy = restrided(torch.randn_like(args[0]), dice)
        args = [restrided(value, dice) if torch.is_tensor(value) else value for value in args]
        beta = learnable(CHANNELS).requires_grad_(dice.random() < 0.5)
        act = lt.Swish(dice.choice([1.0, beta]), dim=dice.choice([1, -1])).to(device)
        assert_right(op, args, act, dy=dy, scale=20)  # an expanded input has no variance


@pytest.mark.parametrize("op", ["activate", "gate", "group_norm", "batch_norm"])
def test_channels_last_stays_channels_last(op):
    x, *rest = sample(op)
    x = x.detach().contiguous(memory_format=torch.channels_last).requires_grad_()
    y = assert_right(op, [x, *rest], lt.Swish(learnable(CHANNELS), dim=1))
    assert y.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize(
    "shape", [(), (1,), (6, 1, 1), (1, 6, 1, 1), (3, 1, 1, 1), (5, 6), (3, 6, 5, 6)]
)
def test_parameters_broadcast(shape):
    x = sample("activate")[0].detach().contiguous(memory_format=torch.channels_last)
    assert_right("activate", [x.requires_grad_()], lt.Hesitation(learnable(*shape), learnable(6)))
    assert_right("activate", [x], lt.Swish(learnable(*shape)))


def test_parameters_broadcast_in_any_way():
    dice = random.Random(0)

    def some_of(shape):
        return [dice.choice([1, size]) for size in shape[dice.randint(0, len(shape) - 2) :]]

    for _ in range(200):
        shape = [dice.randint(2, 4) for _ in range(dice.randint(2, 7))]
        x = torch.randn(dice.choice([shape, some_of(shape)]), requires_grad=True)
        act = lt.Snake(learnable(*some_of(shape)), learnable(*some_of(shape)))
        assert_right("activate", [x], act)
        assert_right("gate", [x, torch.randn_like(x)], act)
    assert_right("activate", [torch.randn(4, 5, 8)], lt.Swish(torch.ones(4, 1, 8)))


def test_parameters_go_by_their_names():
    x = torch.randn(9)
    assert torch.equal(lt.Activation("snake", b=2.0, a=1.0)(x), lt.Snake(1.0, 2.0)(x))
    assert torch.equal(lt.Activation("snake", b=2.0)(x), lt.Snake(1.0, 2.0)(x))
    chain = lt.Activation("hesitation_then_swish", second_beta=3.0, alpha=0.5)
    assert torch.equal(chain(x), lt.Chain(lt.Hesitation(0.5), lt.Swish(3.0))(x))


def test_gradients_flow_through_a_computed_parameter():
    log_beta = torch.zeros(CHANNELS, requires_grad=True)
    x = torch.randn(4, CHANNELS)
    (got,) = torch.autograd.grad(lt.Swish(log_beta.exp())(x).sum(), log_beta)
    (expected,) = torch.autograd.grad((x * (x * log_beta.exp()).sigmoid()).sum(), log_beta)
    torch.testing.assert_close(got, expected)


@pytest.mark.parametrize("op", OPERATIONS)
def test_an_empty_batch_gives_zero_gradients(op):
    args, act = sample(op, batch=0), lt.Swish(learnable(CHANNELS))
    y = call(op, args, act)
    y.sum().backward()
    assert y.shape == args[0].shape
    for value in [*args, act.beta]:
        assert not torch.is_tensor(value) or not value.grad.any()


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (1,), (2, 1, 1, 2, 1, 2, 3, 2)])
def test_any_rank(shape):
    x = torch.randn(shape, requires_grad=True)
    assert_right("activate", [x], lt.Swish())
    assert_matches(lt.softmax, F.softmax, [x, -1])


def test_gate_broadcasts_and_promotes():
    a, b = torch.randn(4, 1), torch.randn(4, 3)
    for first, second in (a, b), (b, a), (b.bfloat16(), b):
        torch.testing.assert_close(
            lt.gate(first, second, act=lt.Swish()), F.silu(first.float()) * second
        )


@pytest.mark.parametrize("dtype", DTYPES)
def test_rms_norm_has_pytorchs_default_eps(dtype):
    x = torch.full((2, 8), 3e-4, dtype=dtype)
    torch.testing.assert_close(lt.rms_norm(x, (8,)), F.rms_norm(x, (8,)))


@pytest.mark.parametrize("op", OPERATIONS)
def test_threads_change_no_bit(op):
    args = sample(op, batch=2000)
    inputs = [value for value in args if torch.is_tensor(value)]
    results, before = [], torch.get_num_threads()
    for threads in 1, 3, before:
        torch.set_num_threads(threads)
        y = call(op, args, lt.Swish())
        results.append([y, *torch.autograd.grad(y, inputs, args[0].detach())])
    for one, other in itertools.pairwise(results):
        assert all(map(torch.equal, one, other))


@pytest.mark.parametrize("op", OPERATIONS)
def test_random_sleep_follows_the_seed(op):
    args, act = sample(op), lt.Hesitation(0.5, phase="random")

    def run(seed):
        torch.manual_seed(seed)
        return call(op, args, act), call(op, args, act)

    (first, second), (again, _), (other, _) = run(1), run(1), run(2)
    assert torch.equal(first, again)
    assert not torch.equal(first, second) and not torch.equal(first, other)
    state = torch.get_rng_state()
    assert torch.equal(call(op, args, act.eval()), call(op, args, lt.Identity()))
    assert torch.equal(state, torch.get_rng_state())


def test_random_sleep_keeps_its_phases_for_backward_and_for_any_layout():
    x, act = torch.randn(2, 8, 5, 5, requires_grad=True), lt.Hesitation(phase="random")

    def run(values):
        torch.manual_seed(3)
        return act(values)

    (slope,) = torch.autograd.grad(run(x).sum(), x)
    torch.testing.assert_close(slope, (run(x + 5e-3) - run(x - 5e-3)) / 1e-2, rtol=0, atol=2e-3)
    assert torch.equal(run(x), run(x.contiguous(memory_format=torch.channels_last)))
