"""What the plain definitions serve: higher derivatives, torch.func, float64 and ONNX."""

import lull.torch as lt
import pytest
import torch
from models import Llama, fused_copy
from reference import CHANNELS, OPERATIONS, Plain, call, learnable, sample
from torch import func, nn
from torch.autograd import forward_ad
from torch.autograd.functional import hessian, jacobian


def penalty(f, x):
    (slope,) = torch.autograd.grad(f(x).square().sum(), x, create_graph=True)
    return torch.autograd.grad(slope.square().sum(), x)


def dual(f, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(x, x.detach().cos()))).tangent


def batched_backward(f, x):
    y = f(x)
    dys = torch.stack([y.detach().cos(), y.detach().sin()])
    return func.vmap(lambda dy: torch.autograd.grad(y, x, dy, retain_graph=True))(dys)


TRANSFORMS = {
    "penalty": penalty,
    "hessian": lambda f, x: hessian(lambda x: f(x).square().sum(), x, vectorize=True),
    "jacobian": lambda f, x: jacobian(f, x, vectorize=True),
    "dual": dual,
    "batched backward": batched_backward,
    "grad": lambda f, x: func.grad(lambda x: f(x).square().sum())(x),
    "jvp": lambda f, x: func.jvp(f, (x,), (x.cos(),)),
    "vmap": lambda f, x: func.vmap(f)(torch.stack([x, 2 * x])),
    "compiled grad": lambda f, x: torch.compile(
        func.grad(lambda x: f(x).square().sum()), backend="aot_eager"
    )(x.detach()),
}


def assert_near(got, expected):
    flat = [
        torch.cat([t.flatten() for t in torch.utils._pytree.tree_leaves(r)])
        for r in (got, expected)
    ]
    assert (flat[0] - flat[1]).norm() <= 1e-4 * flat[1].norm()


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("op", OPERATIONS)
def test_lulls_own_functions(op, transform):
    x, *rest = sample(op, batch=1)
    act = lt.Chain(lt.Hesitation(learnable(CHANNELS), 0.5), lt.Swish())
    got = TRANSFORMS[transform](lambda x: call(op, [x, *rest], act), x)
    expected = TRANSFORMS[transform](lambda x: getattr(Plain, op)(x, *rest, act=act).float(), x)
    assert_near(got, expected)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("is_packed", [False, True])
def test_a_fused_model(transform, is_packed):
    model = nn.Sequential(Llama(), nn.Linear(8, 8), nn.SiLU(), nn.BatchNorm1d(8), nn.SiLU()).eval()
    model[3].running_var.fill_(3)
    fused, x = fused_copy(model), torch.randn(2, 8, requires_grad=True)
    if is_packed:
        lt.pack(fused, verbose=False)
    assert_near(TRANSFORMS[transform](fused, x), TRANSFORMS[transform](model, x))


@pytest.mark.parametrize("frozen", [None, 0, 1, 2])
@pytest.mark.parametrize("op", OPERATIONS)
def test_second_derivatives_by_every_operand(op, frozen):
    args, act = sample(op), lt.Snake(learnable(CHANNELS), learnable())
    tensors = [value for value in args if torch.is_tensor(value)] + list(act.parameters())
    if frozen is not None:
        tensors.pop(frozen).requires_grad_(False)
    results = []
    for y in call(op, args, act), getattr(Plain, op)(*args, act=act):
        slopes = torch.autograd.grad(y.square().sum(), tensors, create_graph=True)
        results.append(torch.autograd.grad(sum(slope.square().sum() for slope in slopes), tensors))
    assert_near(*results)


def test_one_tensor_as_two_operands():
    x = torch.randn(5, requires_grad=True)
    assert_near(
        penalty(lambda x: lt.gate(x, x, act=lt.Swish()), x),
        penalty(lambda x: x * x * x.sigmoid(), x),
    )


@pytest.mark.parametrize("op", OPERATIONS)
def test_float64(op):
    args = sample(op, torch.float64)
    act = lt.Hesitation(learnable(CHANNELS), learnable(), phase=0.25).double()
    expected = getattr(Plain, op)(*args, act=act)
    torch.testing.assert_close(call(op, args, act), expected, rtol=1e-12, atol=1e-12)


def test_hesitation_has_every_derivative_at_a_frequency_of_zero():
    x = torch.tensor([0.0, 2.0], dtype=torch.float64, requires_grad=True)
    beta = torch.zeros((), dtype=torch.float64, requires_grad=True)
    assert lt.Hesitation(0.5, beta)(x).tolist() == [0, 3]
    assert torch.autograd.gradgradcheck(lambda x, beta: lt.Hesitation(0.5, beta)(x), (x, beta))


@pytest.mark.parametrize("op", OPERATIONS)
def test_random_sleep_draws_the_kernels_phases(op):
    args, act, results = sample(op), lt.Hesitation(phase="random"), []
    for dtype in torch.float32, torch.float64:
        torch.manual_seed(1)
        typed = [value.to(dtype) if torch.is_tensor(value) else value for value in args]
        results.append(call(op, typed, act))
    assert_near(*results)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("dynamo", "is_packed"), [(False, False), (True, False), (True, True)])
def test_onnx_export_has_standard_operators(dynamo, is_packed, tmp_path):
    import onnx
    from onnx.reference import ReferenceEvaluator

    activations = lt.Snake(learnable(8), 2.0), lt.Swish(learnable()), lt.Hesitation(0.5)
    model = fused_copy(nn.Sequential(Llama(), nn.Linear(8, 8), *activations).eval())
    if is_packed:
        lt.pack(model, verbose=False)
    x, file = torch.randn(3, 8), tmp_path / "model.onnx"
    torch.onnx.export(model, (x,), file, dynamo=dynamo, input_names=["x"], verbose=False)
    exported = onnx.load(file)
    assert {node.domain for node in exported.graph.node} == {""}
    (y,) = ReferenceEvaluator(exported).run(None, {"x": 2 * x.numpy()})
    assert_near(torch.from_numpy(y), model(2 * x))
