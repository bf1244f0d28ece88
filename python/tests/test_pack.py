"""A packed weight reads as the plain one did, and a write takes effect or raises."""

import copy
import ctypes
import io
import pickle
import threading

import lull.torch as lt
import pytest
import torch
from lull.torch.packed_weight import is_packed
from models import Llama, assert_same_training, fused_copy, lull_calls
from torch import nn
from torch.utils.dlpack import to_dlpack

X = torch.linspace(-1, 1, 24 * 32).view(24, 32)


def layer():
    return nn.Sequential(nn.Linear(32, 32), nn.SiLU())


def packed_copy(model):
    return lt.pack(fused_copy(model), verbose=False)


def has_packed(model):
    return "It multiplies by" in lt.explain(
        model, torch.zeros(2, next(model.parameters()).shape[-1])
    )


def optimize(model, **options):
    model[0].weight.grad = torch.ones(32, 32)
    torch.optim.Adam([model[0].weight], lr=0.1, **options).step()


def in_inference_mode(model):
    with torch.inference_mode():
        model[0].weight.data[3].zero_()


UPDATES = {
    "optimizer": optimize,
    "fused optimizer": lambda model: optimize(model, fused=True),
    "foreach optimizer": lambda model: optimize(model, foreach=True),
    "load_state_dict": lambda model: model.load_state_dict(layer().state_dict()),
    "assign": lambda model: model.load_state_dict(layer().state_dict(), assign=True),
    "state_dict": lambda model: model.state_dict()["0.weight"].mul_(2),
    "init": lambda model: nn.init.normal_(model[0].weight),
    "data in place": lambda model: model[0].weight.data.mul_(2),
    "one element": lambda model: model[0].weight.data[7].__setitem__(5, 9.0),
    "mask": lambda model: model[0].weight.data.__setitem__(torch.eye(32) > 0, 9.0),
    "a view's view": lambda model: model[0].weight.detach().t().split(4)[1].zero_(),
    "out": lambda model: torch.ones(32, 32, out=model[0].weight.data),
    "new data": lambda model: setattr(model[0].weight, "data", torch.randn(32, 32)),
    "from a vector": lambda model: nn.utils.vector_to_parameters(
        2 * nn.utils.parameters_to_vector(model.parameters()), model.parameters()
    ),
    "numpy": lambda model: model[0].weight.detach().numpy().fill(0.1),
    "dlpack": lambda model: torch.from_dlpack(model[0].weight.detach()).zero_(),
    "storage": lambda model: model[0].weight.untyped_storage().fill_(0),
    "pointer": lambda model: ctypes.memset(model[0].weight.data_ptr(), 0, 400),
    "swap_tensors": lambda model: torch.utils.swap_tensors(model[0].weight, layer()[0].weight),
    "inference mode": in_inference_mode,
    "to": lambda model: model.bfloat16().float(),
}


@pytest.mark.parametrize("make", [fused_copy, packed_copy])
@pytest.mark.parametrize("update", UPDATES)
def test_a_write_takes_effect(update, make):
    plain = layer()
    model = make(plain)
    with torch.no_grad():
        before = model(X)
    for each in plain, model:
        torch.manual_seed(1)
        UPDATES[update](each)
    with torch.no_grad():
        assert not torch.equal(model(X), before)
        torch.testing.assert_close(model(X), plain(X))
    assert_same_training(plain, model, X)
    assert has_packed(lt.pack(model))
    assert_same_training(plain, model, X)


def test_a_write_through_a_capsule_takes_effect_or_raises():
    model = fused_copy(layer())
    with torch.no_grad():
        model(X)
        torch.from_dlpack(to_dlpack(model[0].weight)).zero_()
        torch.testing.assert_close(model(X), model(0 * X))
    with pytest.raises(RuntimeError, match="call unfuse"):
        to_dlpack(packed_copy(layer())[0].weight)


def test_another_tensor_takes_its_data_or_raises():
    plain, other = layer(), torch.zeros(32, 32)
    other.data = packed_copy(plain)[0].weight.data
    assert torch.equal(other, plain[0].weight)
    with pytest.raises(RuntimeError, match="call unfuse"):
        other.data = packed_copy(plain)[0].weight
        other.sum()


def test_loading_while_another_thread_infers():
    for turn in range(20):
        plain = nn.Sequential(nn.Linear(1024, 1024), nn.SiLU())
        model, x = (packed_copy if turn % 2 else fused_copy)(plain), torch.randn(1, 1024)
        plain[0].reset_parameters()

        @torch.no_grad()
        def infer(model=model, x=x):
            return [model(x) for _ in range(5)][-1]

        thread = threading.Thread(target=infer)
        thread.start()
        model.load_state_dict(plain.state_dict())
        thread.join()
        torch.testing.assert_close(infer(), plain(x))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_reading_gives_its_values_and_leaves_it_packed(dtype):
    plain = nn.Linear(33, 21).to(dtype)
    weight = lt.pack(copy.deepcopy(plain)).weight
    assert isinstance(weight, nn.Parameter) and weight.requires_grad
    assert (weight.shape, weight.stride(), weight.dtype) == ((21, 33), (33, 1), dtype)
    for read in torch.clone, torch.sum, torch.Tensor.double, lambda w: torch.cat([w.detach(), w]):
        assert torch.equal(read(weight), read(plain.weight))
    assert weight.tolist() == plain.weight.tolist()
    assert repr(weight.detach()) == repr(plain.weight.detach())
    assert is_packed(weight)


def test_copies_and_pickles_stay_packed_and_a_state_dict_is_plain():
    plain, x = Llama(), torch.randn(4, 8)
    model = packed_copy(plain)
    for clone in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert has_packed(clone) and lull_calls(clone, x) == ["gated_linear"]
        assert_same_training(plain, clone, x)
        clone.gate.weight.data.zero_()
    file = io.BytesIO()
    torch.save(model.state_dict(), file)
    state = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    torch.testing.assert_close(state, plain.state_dict(), rtol=0, atol=0)
    assert {type(value) for value in state.values()} == {torch.Tensor} and has_packed(model)


def test_every_linear_runs_in_lull_and_unpacks_nothing():
    model = lt.pack(nn.Sequential(nn.Linear(8, 8), nn.Tanh(), Llama()).requires_grad_(False))
    x = torch.randn(4, 8, requires_grad=True)
    assert lull_calls(model, x) == ["linear"] * 3
    assert lull_calls(lt.fuse(model, verbose=False), x) == ["linear", "gated_linear"]
    with torch.no_grad():
        model(x)
    with torch.profiler.profile() as profile:
        model(x).sum().backward()
        with torch.no_grad():
            model(x)
    assert "lull::unpack_weight" not in {event.name for event in profile.events()}


def test_it_takes_the_plain_weights_place():
    model = nn.Linear(64, 64)
    weight, memory = (
        model.weight,
        torch.multiprocessing.reductions.StorageWeakRef(model.weight.untyped_storage()),
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    assert lt.pack(model).weight is weight and memory.expired()
    model(torch.ones(64)).sum().backward()
    before = weight.clone()
    optimizer.step()
    assert torch.equal(model.weight, before - 1)


def test_it_says_what_it_leaves(capsys):
    model = nn.ModuleDict({name: nn.Linear(8, 8) for name in ("fine", "head", "wide", "viewed")})
    model["embedding"] = nn.Embedding(8, 8, _weight=torch.zeros(8, 8))
    model.head.weight = model.embedding.weight
    model.wide.double()
    view = model.viewed.weight[0]
    lt.pack(model)
    assert capsys.readouterr().out.splitlines() == [
        "Lull packed 1 weight.",
        "  head.weight: left as it is, since embedding.weight shares it",
        "  wide.weight: left as it is, since it is torch.float64 on cpu",
        "  viewed.weight: left as it is, since a view or a recorded graph still holds it",
    ]
    assert view._base is model.viewed.weight


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_it_compiles(backend):
    plain, x = Llama(), torch.randn(4, 8)
    compiled = torch.compile(packed_copy(plain), backend=backend, fullgraph=True)
    with torch.no_grad():
        torch.testing.assert_close(compiled(x), plain(x), rtol=1e-4, atol=1e-4)
        assert lull_calls(compiled, x) == ["linear"] * 2
    assert_same_training(plain, compiled._orig_mod, x)


def test_autocast():
    plain = layer()
    with torch.autocast("cpu", torch.bfloat16), torch.no_grad():
        torch.testing.assert_close(packed_copy(plain)(X), plain(X), rtol=2e-2, atol=2e-2)
