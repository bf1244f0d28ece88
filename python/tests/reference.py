"""The same operations in plain float64 PyTorch, and a sample call of each."""

import copy
import math
from contextvars import ContextVar

import lull.torch as lt
import torch
import torch.nn.functional as F

DTYPES = torch.float32, torch.float16, torch.bfloat16
F32_SHARE = 2e-5  # of the largest value, since sums cancel

_rounding = ContextVar("rounding", default=0.0)


def stored(x):
    """A value that Lull keeps in the input's type between two kernels, as rounding may move it."""
    if _rounding.get() == 0:
        return x
    return x * (1 + _rounding.get() * torch.randn_like(x).sign())


def product(finish, *pre_activations):
    """Forward has them in f32, and backward reads them as they were stored."""
    if _rounding.get() == 0:
        return finish(*pre_activations)
    rounded = finish(*map(stored, pre_activations))
    return finish(*pre_activations).detach() + (rounded - rounded.detach())


def apply(act, x, dim=None):
    """The activation's formula. `dim` overrides its own, as a fused operation does."""
    if act is None:
        return x
    if isinstance(act, lt.Chain):
        return apply(act.second, stored(apply(act.first, x, dim)), dim)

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
        return product(lambda z: apply(act, z, -1), F.linear(*args))

    def gated_linear(x, gate, up, gate_bias, up_bias, act):
        sides = F.linear(x, gate, gate_bias), F.linear(x, up, up_bias)
        return product(lambda g, u: apply(act, g, -1) * u, *sides)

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


def restrided(tensor, dice):
    """The same values, with the dimensions in any order in memory, and with gaps."""
    order = dice.sample(range(tensor.ndim), tensor.ndim)
    steps = [dice.choice([1, 1, 1, 2]) for _ in order]
    room = [
        size * step + dice.choice([0, 0, 3]) for size, step in zip(tensor.shape, steps, strict=True)
    ]
    memory = torch.empty_permuted(room, order, dtype=tensor.dtype, device=tensor.device).fill_(
        torch.nan
    )
    view = memory[
        tuple(slice(0, n * step, step) for n, step in zip(tensor.shape, steps, strict=True))
    ]
    view.copy_(tensor.detach())
    if dice.random() < 0.15:
        view = view.narrow(dice.randrange(view.ndim), 0, 1).expand(tensor.shape)
    return view.requires_grad_(tensor.requires_grad and dice.random() < 0.8)


def to_double(value):
    if not torch.is_tensor(value):
        return value
    return value.detach().double().requires_grad_(value.requires_grad)


def assert_close(got, expected, scale=1, slack=0):
    """Each value within an ULP of its type, and f32's share, and its own `slack`."""
    assert got.shape == expected.shape
    expected = expected.detach().double()
    largest = max(float(expected.abs().max()), 1) if expected.numel() else 1
    bound = torch.finfo(got.dtype).eps * expected.abs() + F32_SHARE * largest * scale + slack
    excess = (got.detach().double() - expected).abs() - bound
    assert (excess <= 0).all(), f"{excess.max()} beyond the bound"


def assert_matches(ours, theirs, args, kwargs=None, parameters=(), dy=None, scale=1):
    """Compares the results and every gradient. `theirs` gets float64 copies of the arguments."""
    kwargs = kwargs or {}
    given = [value for value in [*args, *kwargs.values()] if torch.is_tensor(value)]
    before = [to_double(value) for value in args], {k: to_double(v) for k, v in kwargs.items()}
    y = ours(*args, **kwargs)
    assert y.dtype == args[0].dtype
    dy = torch.randn_like(y) if dy is None else dy

    def outcome(y, tensors):
        """The tensors are among it, since running statistics change."""
        inputs = [tensor for tensor in tensors if tensor.requires_grad] + list(parameters)
        return [y, *tensors, *(torch.autograd.grad(y, inputs, dy.to(y.dtype)) if inputs else [])]

    def reference(rounding):
        wide_args, wide_kwargs = copy.deepcopy(before)
        token = _rounding.set(rounding)
        wide_y = theirs(*wide_args, **wide_kwargs)
        _rounding.reset(token)
        return outcome(wide_y, list(filter(torch.is_tensor, [*wide_args, *wide_kwargs.values()])))

    # What 16 bits between two kernels do to each value shows in some runs with such errors put in.
    runs = 0 if y.dtype == torch.float32 else 12
    rounded = [reference(torch.finfo(y.dtype).eps / 2) for _ in range(runs)]
    for got, exact, *others in zip(outcome(y, given), reference(0), *rounded, strict=True):
        moved = [(other - exact).detach().abs() for other in others]
        assert_close(got, exact, scale, 3 * torch.stack(moved).amax(0) if moved else 0)
    return y


def assert_right(op, args, act, **options):
    return assert_matches(
        lambda *given: call(op, given, act),
        lambda *given: getattr(Plain, op)(*given, act=act),
        args,
        parameters=[p for p in act.parameters() if p.requires_grad],
        **options,
    )
