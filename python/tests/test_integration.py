"""The operators among the rest of PyTorch."""

import copy
from pathlib import Path

import lull.torch as lt
import pytest
import torch
import torch.nn.functional as F
from reference import CHANNELS, OPERATIONS, call, learnable, sample
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = {}

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.namespace == "lull":
            self.seen[func] = args
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize("op", OPERATIONS)
def test_opcheck(op, device):
    x, *rest = sample(op, device=device)
    x = x.detach().contiguous(memory_format=torch.channels_last).requires_grad_()
    act = lt.Hesitation(learnable(CHANNELS), 0.5).to(device)
    with Calls() as calls:
        with torch.no_grad():
            call(op, [x, *rest], act)
        call(op, [x, *rest], act).sum().backward()
    names = [func.name().removeprefix("lull::") for func in calls.seen]
    assert names == [op, f"{op}_training", f"{op}_backward"]

    for name, (func, args) in zip(names, calls.seen.items(), strict=True):
        args = torch.utils._pytree.tree_map_only(
            torch.Tensor, lambda t, grad=name == op: t.detach().requires_grad_(grad), args
        )
        torch.library.opcheck(func, args)


class Everything(nn.Module):
    def __init__(self, phase=0.0):
        super().__init__()
        c = CHANNELS
        self.act = lt.Hesitation(learnable(c), 0.5, phase)
        self.weights = nn.ParameterList(learnable(c, c) for _ in range(2))
        self.front, self.norm = nn.BatchNorm2d(c), nn.LayerNorm(c)

    def forward(self, x):
        front, norm = self.front, self.norm
        operands = front.running_mean, front.running_var, front.weight, front.bias
        x = lt.batch_norm(x, *operands, self.training, act=lt.Swish())
        x = lt.group_norm(x, 2, act=lt.Snake())
        x = lt.layer_norm(x, (CHANNELS,), norm.weight, norm.bias, act=self.act)
        x = lt.gated_linear(self.act(x), *self.weights, act=lt.Swish())
        x = lt.gate(x, lt.softmax(x, 1), act=self.act)
        x = lt.linear(x, self.weights[0], act=lt.Chain(self.act, lt.Swish()))
        return lt.rms_norm(x, (CHANNELS,), act=self.act)


def everything(phase=0.0):
    """Lull's own functions, and then two sites of `fuse`."""
    tail = nn.Linear(CHANNELS, CHANNELS), lt.Hesitation(phase=phase), nn.BatchNorm2d(CHANNELS)
    return lt.fuse(nn.Sequential(Everything(phase), *tail, nn.SiLU()), verbose=False)


def step(run, model, x):
    model.zero_grad()
    y = run(x)
    (y * x).sum().backward()
    return [y, *(p.grad for p in model.parameters()), *(b.clone() for b in model.buffers())]


def test_compile_with_any_batch():
    model = Everything()
    twin = copy.deepcopy(model)
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for batch in 3, 5:
        x = torch.randn(batch, CHANNELS, 4, CHANNELS)
        with torch._dynamo.config.patch(error_on_recompile=batch == 5):
            torch.testing.assert_close(
                step(compiled, model, x), step(twin, twin, x), rtol=1e-4, atol=1e-4
            )
    with torch.inference_mode():
        torch.testing.assert_close(compiled.eval()(x), twin.eval()(x), rtol=1e-4, atol=1e-4)


def test_compiled_random_sleep_follows_the_seed():
    act = torch.compile(lt.Hesitation(phase="random"), fullgraph=True)

    def run(seed, shift=0.0):
        torch.manual_seed(seed)
        x = torch.linspace(-2, 2, 64).add(shift).requires_grad_()
        y = act(x)
        return y, *torch.autograd.grad(y.sum(), x)

    (y, slope), (again, _), (other, _) = run(1), run(1), run(2)
    assert torch.equal(y, again) and not torch.equal(y, other)
    torch.testing.assert_close(
        slope, (run(1, 5e-3)[0] - run(1, -5e-3)[0]) / 1e-2, rtol=0, atol=2e-3
    )


def test_the_compiler_sees_each_operation_whole():
    for op in OPERATIONS:
        graphs = []
        torch.compiler.reset()
        compiled = torch.compile(
            call, fullgraph=True, backend=lambda g, _, kept=graphs: kept.append(g) or g
        )
        compiled(op, sample(op), lt.Swish())
        assert f"lull.{op}.default" in graphs[0].code


@pytest.mark.parametrize("op", OPERATIONS)
def test_autocast(op, device):
    args = sample(op, device=device)
    expected = call(op, args, lt.Swish())
    with torch.autocast(device, torch.bfloat16):
        y = call(op, args, lt.Swish())
    assert y.dtype == (torch.bfloat16 if "linear" in op else torch.float32)
    inputs = [value for value in args if torch.is_tensor(value)]
    gradients = [torch.autograd.grad(result.sum(), inputs) for result in (y, expected)]
    for got, wanted in zip([y, *gradients[0]], [expected, *gradients[1]], strict=True):
        # All operands were rounded, so this is a check of the whole and not of each value.
        assert (got - wanted).norm() <= 2e-2 * wanted.norm() + 1e-5
    assert all(gradient.dtype == torch.float32 for gradient in gradients[0])


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_gradients_nothing_is_saved(mode):
    model, x = Everything().eval(), torch.randn(3, CHANNELS, 4, CHANNELS)
    with mode(), Calls() as calls:
        y = model(x)
    assert not any("training" in func.name() for func in calls.seen)
    assert not y.requires_grad
    torch.testing.assert_close(y, model(x))


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_draws_the_same_phases(reentrant):
    model, x = everything("random"), torch.randn(3, CHANNELS, 4, CHANNELS, requires_grad=True)
    count = 1 + len(list(model.parameters()))
    torch.manual_seed(1)
    plain = step(model, model, x)
    torch.manual_seed(1)
    again = step(lambda x: checkpoint(model, x, use_reentrant=reentrant), model, x)
    torch.testing.assert_close(again[:count], plain[:count], rtol=0, atol=0)


def train_on_rank(rank, store, batches):
    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    torch.manual_seed(0)
    model = everything()
    twin = copy.deepcopy(model)
    parallel = nn.parallel.DistributedDataParallel(model)
    for _ in range(2):
        step(parallel, model, batches[rank])
    alone = [step(twin, twin, batch)[1:] for batch in batches]
    for parameter, one, other in zip(model.parameters(), *alone, strict=False):
        torch.testing.assert_close(parameter.grad, (one + other) / 2)
    torch.distributed.destroy_process_group()


def test_distributed_data_parallel(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    batches = torch.randn(2, 3, CHANNELS, 4, CHANNELS)
    torch.multiprocessing.spawn(train_on_rank, (tmp_path / "store", batches), nprocs=2)


@pytest.mark.filterwarnings("ignore")
def test_a_forked_data_loader():
    images, weight = torch.randn(4, 512, 256), torch.randn(256, 256)

    def prepare(batch):
        return lt.linear(lt.layer_norm(batch[0], (256,)), weight, act=lt.Swish())

    expected = [prepare([image]) for image in images]  # starts this process's threads
    loader = torch.utils.data.DataLoader(
        images, num_workers=2, collate_fn=prepare, multiprocessing_context="fork", timeout=60
    )
    torch.testing.assert_close(list(loader), expected, rtol=0, atol=0)


def saved_bytes(run):
    storages = {}

    def note(tensor):
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        run()
    return sum(storages.values())


@pytest.mark.parametrize("op", ["layer_norm", "rms_norm", "group_norm", "batch_norm"])
def test_a_norm_saves_about_half_of_what_eager_does(op):
    x, weight = torch.randn(8, 64, 16, 64, requires_grad=True), learnable(64)
    args = {"group_norm": [8], "batch_norm": [None, None]}.get(op, [(64,)])
    options = {"training": True} if op == "batch_norm" else {}
    ours = saved_bytes(lambda: getattr(lt, op)(x, *args, weight, **options, act=lt.Swish()))
    eager = saved_bytes(lambda: F.silu(getattr(F, op)(x, *args, weight, **options)))
    assert x.nbytes <= ours <= 0.55 * eager


def test_a_large_result_reuses_freed_memory_and_no_other():
    x, act = torch.randn(300, 1000), lt.Swish()
    kept, freed = act(x), act(-x)
    address = freed.data_ptr()
    del freed
    again = act(2 * x)
    assert again.data_ptr() == address
    again.resize_(600, 1000)
    torch.testing.assert_close([kept, again[:300]], [F.silu(x), F.silu(2 * x)])


def test_the_manuals_example(capsys):
    page = (Path(__file__).parents[2] / "docs" / "pytorch.md").read_text()
    exec(page.split("```python")[1].split("```")[0], {})
    assert capsys.readouterr().out.startswith("Lull fused 2 places.")
