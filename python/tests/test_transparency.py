"""A fused model does all that it did before."""

import contextlib
import copy
import functools
import io
import random

import lull.torch as lt
import pytest
import torch
import torch.nn.functional as F
from models import Block, Llama, Unit, assert_same_training, fused_copy, lull_calls, unit_sequence
from torch import nn
from torch.nn.utils import parametrize
from torch.overrides import TorchFunctionMode

ONE = torch.ones(1, 1)
SILU_OF_1, SILU_OF_2 = 0.7311, 1.7616


def gives(model, value):
    return model(ONE).item() == pytest.approx(value, abs=1e-4)


def plus_one(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs) + 1)


@pytest.mark.parametrize("make", [Unit, unit_sequence])
@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (F, "linear", SILU_OF_2),
        (F, "silu", SILU_OF_1 + 1),
        (torch._C._nn, "silu", SILU_OF_1 + 1),
        (nn.Linear, "forward", SILU_OF_2),
        (nn.Linear, "__call__", SILU_OF_2),
        (nn.SiLU, "forward", SILU_OF_1 + 1),
        (None, "forward", SILU_OF_1 + 1),
    ],
)
def test_a_patch_is_followed(make, is_warm, owner, name, value):
    model = fused_copy(make())
    owner = owner or type(model)
    if is_warm:
        assert lull_calls(model, ONE) == ["linear"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, plus_one(getattr(owner, name)))
        assert gives(model, value) and gives(fused_copy(make()), value)
    assert gives(model, SILU_OF_1)
    assert lull_calls(model, ONE) == ["linear"]


class CallsPlusOne(nn.Linear):
    def __call__(self, x):
        return super().__call__(x) + 1


class LinearPlusOne(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        return func(*args, **(kwargs or {})) + (func is F.linear)


@pytest.mark.parametrize("make", [Unit, unit_sequence])
def test_subclasses_modes_and_hooks_are_followed(make):
    assert gives(fused_copy(make(CallsPlusOne)), SILU_OF_2)
    model = fused_copy(make())
    layer = next(model.children())
    for change in (
        LinearPlusOne,
        lambda: layer.register_forward_hook(lambda _, x, y: y + 1),
        lambda: layer.register_forward_pre_hook(lambda _, x: x[0] + 1),
        lambda: nn.modules.module.register_module_forward_hook(lambda m, x, y: y + (m is layer)),
    ):
        assert lull_calls(model, ONE) == ["linear"]
        with change():
            assert gives(model, SILU_OF_2)
    layer.forward = lambda x: x + 1
    assert gives(model, SILU_OF_2)


def test_a_hook_elsewhere_or_a_default_device_stops_no_fusion():
    model = fused_copy(nn.Sequential(*unit_sequence(), nn.Tanh()))
    for module in model, model[2]:
        module.register_forward_hook(lambda *_: None)
    with torch.device("cpu"):
        assert lull_calls(model, ONE) == ["linear"]


@pytest.mark.parametrize("first", [lt.Sigmoid, nn.SiLU])
def test_the_halves_of_a_chain_are_called_as_modules(first):
    seen, half = [], first()
    chain = lt.Chain(half, lt.Hesitation())
    half.register_forward_hook(lambda *_: seen.append(1))
    model = fused_copy(nn.Sequential(nn.Linear(1, 1), chain))
    for run in chain, model, lambda x: lt.linear(x, ONE, act=chain):
        run(ONE)
    assert len(seen) == 3


def test_an_activation_with_code_of_its_own_runs_it():
    class Twice(lt.Swish):
        def forward(self, x):
            return 2 * super().forward(x)

    assert gives(lambda x: lt.linear(x, ONE, act=Twice()), 2 * SILU_OF_1)
    assert gives(lt.Chain(lt.Identity(), Twice()), 2 * SILU_OF_1)


def test_later_changes_to_the_model_are_followed():
    x = torch.randn(5, 8)
    for change in (
        lambda model: setattr(model, "act", nn.Tanh()),
        lambda model: setattr(model, "up", nn.Identity()),
        lambda model: setattr(model.norm, "eps", 1.0),
        lambda model: setattr(model.gate, "bias", None),
        lambda model: setattr(model.gate.weight, "data", torch.ones(8, 8)),
        lambda model: model.gate.requires_grad_(False),
        lambda model: nn.utils.parametrizations.weight_norm(model.gate),
    ):
        model = Llama()
        fused = fused_copy(model)
        fused(x)
        change(model), change(fused)
        assert_same_training(model, fused, x)


def test_other_changes_of_the_class_are_kept():
    class Registered(Unit):
        def __init_subclass__(cls, *, key):
            pass

    assert lull_calls(fused_copy(Registered()), ONE) == ["linear"]

    model = Unit()
    model.scale = nn.Parameter(torch.ones(()))
    parametrize.register_parametrization(model, "scale", nn.Identity())
    parametrize.remove_parametrizations(lt.fuse(model, verbose=False), "scale")
    assert type(model) is Unit and lull_calls(model, ONE) == ["linear"]


def test_a_forward_that_is_compiled_or_no_method_is_left():
    graphs = []

    class Compiled(Unit):
        forward = torch.compile(Unit.forward, backend=lambda graph, _: graphs.append(1) or graph)

    class Static(Unit):
        forward = staticmethod(F.silu)

    assert gives(lt.fuse(Compiled()), SILU_OF_1) and graphs == [1]
    assert gives(lt.fuse(Static()), SILU_OF_1)


def test_fully_shard(tmp_path, monkeypatch):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import FSDPModule, fully_shard

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        model, x = Llama(), torch.randn(4, 8)
        sharded = fully_shard(fused_copy(model), mesh=init_device_mesh("cpu", (1,)))
        assert isinstance(lt.fuse(sharded, verbose=False), FSDPModule)
        for each in model, sharded:
            each(x).square().sum().backward()
        gradients = [p.grad.full_tensor() for p in sharded.parameters()]
        torch.testing.assert_close(
            gradients, [p.grad for p in model.parameters()], rtol=1e-3, atol=1e-4
        )
    finally:
        torch.distributed.destroy_process_group()


def check(y):
    raise KeyError


class Suppresses(Block):
    def forward(self, x):
        with contextlib.suppress(KeyError):
            h = self.gate(x)
            y = self.act(h)
            check(y)
            h = y
        return h


class CatchesAnOperatorsError(Block):
    def forward(self, x):
        y = self.act(self.gate(x))
        try:
            return y @ torch.linalg.cholesky(-torch.eye(8))
        except RuntimeError:
            return y


class Dropping(nn.Linear):
    def forward(self, x):
        return super().forward(F.dropout(x))


class DrawsInBothLayers(Block):
    def __init__(self):
        super().__init__()
        self.gate, self.up = Dropping(8, 8), Dropping(8, 8)

    def forward(self, x):
        return self.up(x) * F.silu(self.gate(x))


class Counts(Block):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return self.act(self.gate(x)) * self.calls


class AsksForTheCompiler(Block):
    def forward(self, x):
        return self.act(self.gate(x)) + torch.compiler.is_compiling()


class Reverses(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x.clone()

    @staticmethod
    def backward(_, dy):
        return -dy * random.random()


class HasAFunction(Block):
    def forward(self, x):
        return Reverses.apply(self.act(self.gate(x)))


class HooksAGradient(Block):
    def forward(self, x):
        h = self.gate(x)
        h.register_hook(lambda dh: 2 * dh)
        return self.act(h)


@pytest.mark.parametrize(
    "kind",
    [
        Suppresses,
        CatchesAnOperatorsError,
        DrawsInBothLayers,
        Counts,
        AsksForTheCompiler,
        HasAFunction,
        HooksAGradient,
    ],
)
def test_the_code_means_what_it_meant(kind):
    model = kind()
    fused = fused_copy(model)
    for _ in range(3):
        assert_same_training(model, fused, torch.randn(5, 8))


def test_a_module_that_is_refused_costs_the_others_of_its_class_nothing():
    plain, catching = fused_copy(Llama()), Llama()
    catching.norm = CatchesAnOperatorsError()
    x = torch.randn(2, 8)
    plain(x)
    assert "catches exceptions" in lt.explain(fused_copy(catching), x)
    assert lull_calls(plain, x) == ["gated_linear"]


def test_an_error_leaves_the_models_own_exception_and_the_grad_mode():
    class Fails(Block):
        def forward(self, x, index):
            y = self.act(self.gate(x))
            assert (y > -1).all(), "too low"
            with torch.no_grad():
                return y[index]

    model = fused_copy(Fails())
    with pytest.raises(AssertionError, match="too low"):
        model(torch.full((2, 8), torch.nan), torch.tensor([0]))
    with pytest.raises(IndexError):
        model(torch.ones(2, 8), torch.tensor([5]))
    assert torch.is_grad_enabled()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("make", [Llama, lambda: nn.Sequential(nn.Linear(8, 8), nn.SiLU())])
@pytest.mark.parametrize(
    "convert",
    [
        lambda model, x: torch.fx.symbolic_trace(nn.Sequential(model)),
        lambda model, x: torch.export.export(model, (x,)).module(),
        lambda model, x: torch.export.export(model, (x,), strict=True).module(),
        lambda model, x: torch.compile(model, backend="aot_eager", fullgraph=True),
        lambda model, x: torch.load(saved(model), weights_only=False),
    ],
    ids=["fx", "export", "strict", "compile", "pickle"],
)
@pytest.mark.parametrize("verbose", [False, True])
def test_it_converts_as_before(make, convert, verbose):
    model, x = make(), torch.randn(3, 8)
    converted = convert(lt.fuse(copy.deepcopy(model), verbose=verbose), x)
    torch.testing.assert_close(converted(2 * x), model(2 * x))


def saved(model):
    file = io.BytesIO()
    torch.save(model, file)
    return io.BytesIO(file.getvalue())


def test_running_statistics_beyond_the_range_of_their_type():
    model = fused_copy(nn.Sequential(nn.BatchNorm1d(1), nn.SiLU()).half())
    x = torch.tensor([[-200], [200]], dtype=torch.half)
    model(x)
    assert model[0].running_var.item() == 8000
    assert lull_calls(model, x) == ["batch_norm"]
    model[0].running_var.fill_(torch.inf)
    model(x)
    assert model[0].running_var.item() == torch.inf
    assert model.eval()(x).tolist() == [[0], [0]]


class FunctionalBatchNorm(nn.BatchNorm1d):
    def forward(self, x):
        return lt.batch_norm(x, self.running_mean, self.running_var, training=True, act=lt.Swish())


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("is_fused", [False, True])
def test_an_exported_batch_norm_moves_its_statistics(strict, is_fused):
    model = fused_copy(nn.Sequential(nn.BatchNorm1d(1), nn.SiLU()))
    x = torch.tensor([[9.0], [11.0]])
    exported = torch.export.export(
        model if is_fused else FunctionalBatchNorm(1), (x,), strict=strict
    )
    for program in exported, exported.run_decompositions():
        module = copy.deepcopy(program.module())
        module(x)
        found = {name.split(".")[-1]: value.item() for name, value in module.named_buffers()}
        assert (found["running_mean"], found["running_var"]) == pytest.approx((1.0, 1.1))
