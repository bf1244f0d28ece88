"""The same operations in plain float64 PyTorch, and a sample call of each."""

import math

import lull.torch as lt
import torch
import torch.nn.functional as F

TOLERANCE = {torch.float32: 2e-5, torch.float16: 3e-3, torch.bfloat16: 2e-2}


def apply(act, x, dim=None):
    """The activation's formula. `dim` overrides its own, as a fused operation does."""
    if act is None:
        return x
    if isinstance(act, lt.Chain):
        return apply(act.second, apply(act.first, x, dim), dim)

    def get(name):
        value = getattr(act, name)
        if not torch.is_tensor(value):
            return torch.tensor(value, dtype=x.dtype)
        if value.ndim == 1:
            value = value.view(
                [-1] + [1] * (x.ndim - 1 - (act.dim if dim is None else dim) % x.ndim)
            )
        return value.double()

    if isinstance(act, lt.Sigmoid):
        return x.sigmoid()
    if isinstance(act, lt.Swish):
        return x * (get("beta") * x).sigmoid()
    if isinstance(act, lt.Snake):
        return x + (get("a") * x).sin() ** 2 / get("b")
    omega, start = 2 * math.pi * get("beta"), 2 * math.pi * get("phase")
    return x + get("alpha") * ((omega * x + start).sin() - start.sin()) / omega


class Plain:
    """lull.torch's functions, written with torch.nn.functional."""

    def activate(x, act):
        return apply(act, x)

    def gate(a, b, act):
        return apply(act, a) * b

    def linear(*args, act):
        return apply(act, F.linear(*args), -1)

    def gated_linear(x, gate, up, gate_bias, up_bias, act):
        return apply(act, F.linear(x, gate, gate_bias), -1) * F.linear(x, up, up_bias)

    def layer_norm(*args, act):
        return apply(act, F.layer_norm(*args), -1)

    def rms_norm(*args, act):
        return apply(act, F.rms_norm(*args), -1)

    def group_norm(*args, act):
        return apply(act, F.group_norm(*args), 1)

    def batch_norm(*args, act):
        return apply(act, F.batch_norm(*args), 1)

    def softmax(x, dim, act):
        return apply(act, F.softmax(x, dim), dim)


OPERATIONS = [name for name in vars(Plain) if not name.startswith("_")]
CHANNELS = 6


def call(op, args, act):
    return act(*args) if op == "activate" else getattr(lt, op)(*args, act=act)


def sample(op, dtype=torch.float32, device="cpu", batch=3):
    """Arguments whose activation has CHANNELS channels, both at dimension 1 and last."""

    def new(*shape):
        return (torch.randn(shape, device=device) / 2).to(dtype).requires_grad_()

    c = CHANNELS
    x = new(batch, c, 5, c)
    return {
        "activate": (x,),
        "gate": (x, new(*x.shape)),
        "linear": (x, new(c, c), new(c)),
        "gated_linear": (x, new(c, c), new(c, c), new(c), None),
        "layer_norm": (x, (c,), new(c), new(c)),
        "rms_norm": (x, (c,), new(c), 1e-4),
        "group_norm": (x, 2, new(c), new(c)),
        "batch_norm": (x, None, None, new(c), new(c), True),
        "softmax": (x, -1),
    }[op]


def learnable(*shape):
    return torch.nn.Parameter(torch.rand(shape) / 2 + 0.25)


def to_double(value):
    if not torch.is_tensor(value):
        return value
    return value.detach().double().requires_grad_(value.requires_grad)


def assert_close(got, expected, dtype, scale=1):
    """Within a share of the largest value, since sums cancel."""
    assert got.shape == expected.shape
    largest = max(float(expected.detach().abs().max()), 1) if expected.numel() else 1
    bound = TOLERANCE[dtype] * largest * scale
    torch.testing.assert_close(got.double(), expected.double(), rtol=0, atol=bound)


def assert_matches(ours, theirs, args, kwargs=None, parameters=(), dy=None, scale=1):
    """Compares the results and every gradient. `theirs` gets float64 copies of the arguments."""
    kwargs = kwargs or {}
    wide_args = [to_double(value) for value in args]
    wide_kwargs = {key: to_double(value) for key, value in kwargs.items()}
    y, wide_y = ours(*args, **kwargs), theirs(*wide_args, **wide_kwargs)
    assert y.dtype == args[0].dtype
    assert_close(y, wide_y, y.dtype, scale)

    pairs = zip([*args, *kwargs.values()], [*wide_args, *wide_kwargs.values()], strict=True)
    pairs = [pair for pair in pairs if torch.is_tensor(pair[0])]
    for mine, wide in pairs:  # only running statistics change
        assert_close(mine, wide, y.dtype, scale)
    pairs = [pair for pair in pairs if pair[0].requires_grad] + [(p, p) for p in parameters]
    if not pairs:
        return y
    dy = torch.randn_like(y) if dy is None else dy
    got = torch.autograd.grad(y, [mine for mine, _ in pairs], dy)
    expected = torch.autograd.grad(wide_y, [wide for _, wide in pairs], dy.double())
    for (mine, _), gradient, wide in zip(pairs, got, expected, strict=True):
        assert gradient.dtype == mine.dtype
        assert_close(gradient, wide, y.dtype, scale)
    return y


def assert_right(op, args, act, **options):
    return assert_matches(
        lambda *given: call(op, given, act),
        lambda *given: getattr(Plain, op)(*given, act=act),
        args,
        parameters=[p for p in act.parameters() if p.requires_grad],
        **options,
    )
