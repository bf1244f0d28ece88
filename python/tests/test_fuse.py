"""What `fuse` finds, and what it says."""

import copy
import inspect
import io
import os
import pickle
import random
import subprocess
import sys

import lull.torch as lt
import pytest
import torch
import torch.nn.functional as F
from models import Block, Llama, assert_same_training, fused_copy, lull_calls
from reference import learnable
from torch import nn


class LlamaInSteps(Block):
    def forward(self, x):
        g = self.gate(x)
        u = self.up(x)
        return x + u * F.silu(g)


class SharedActivation(Block):
    def forward(self, x, time=None):
        h = self.norm(x)
        h = self.act(h)
        if time is not None:
            h = self.gate(h) + self.act(time)
        elif self.training:
            h = self.up(h)
        h = self.act(h)
        return x + h


class Residual(Block):
    def forward(self, x):
        h = self.norm(x)
        y = self.act(h)
        return y + h


class ReadInOneBranch(Block):
    def forward(self, x):
        h = self.norm(x)
        y = self.act(h)
        if x.sum() > 0:
            return y
        return h


class ReadInTheNextRound(Block):
    def forward(self, x):
        h = x
        for _ in range(3):
            h = self.gate(h)
            x = self.act(h)
        return x


class ReadByAClosure(Block):
    def forward(self, x):
        def later():
            return h

        h = self.norm(x)
        y = self.act(h)
        return y + later()


class PartlyWithoutGradients(Block):
    def forward(self, x):
        with torch.no_grad():
            target = self.act(self.gate(x))
        return self.act(self.up(x)) - target


class WithAGraphBreak(Block):
    def forward(self, x):
        h = self.act(self.norm(x))
        if h.sum() > 0:
            h = -h
        return self.act(self.gate(h))


class OverwrittenInBetween(Block):
    def forward(self, x):
        with torch.no_grad():
            x = x.clone()
            h = self.norm(x)
            x.mul_(2)
            h = self.act(h)
        return self.gate(h)


class InAHelper(Block):
    @torch.enable_grad()
    def forward(self, x):
        return self.helper(x)

    def helper(self, x):
        return F.silu(F.linear(x, self.gate.weight), inplace=True)


@pytest.mark.parametrize(
    ("kind", "calls"),
    [
        (Llama, ["gated_linear"]),
        (LlamaInSteps, ["gated_linear"]),
        (SharedActivation, ["layer_norm", "linear"]),
        (PartlyWithoutGradients, ["linear", "linear"]),
        (WithAGraphBreak, ["layer_norm", "linear"]),
        (InAHelper, ["linear"]),
        (ReadInTheNextRound, ["linear"]),
        (Residual, []),
        (ReadInOneBranch, []),
        (ReadByAClosure, []),
        (OverwrittenInBetween, []),
    ],
)
def test_only_what_the_data_flow_allows(kind, calls):
    model, x = kind(), torch.randn(5, 8)
    fused = fused_copy(model)
    assert lull_calls(fused, x) == calls
    assert lt.explain(fused, x).startswith(f"Lull fused {len(calls)} place")
    for training in True, False:
        for sign in 1, -1:
            assert_same_training(model.train(training), fused.train(training), sign * x)
    if kind is SharedActivation:
        assert_same_training(model, fused, x, x.flip(0))


def random_block(dice, depth, in_loop=False):
    lines = []
    for _ in range(dice.randint(1, 4)):
        a, b, c = dice.choices("xhg", k=3)
        layer, other = dice.choices(["self.norm", "self.gate", "self.up"], k=2)
        options = [
            [f"{a} = {layer}({b})"],
            [f"{a} = self.act({b})"],
            [f"{a} = {layer}({b})", f"{c} = self.act({a})"],
            [f"{a} = {layer}({b})", f"{c} = {other}({b})", f"{b} = self.act({a}) * {c}"],
            [f"{a} = self.act({b}) * {c}"],
            [f"{a} = {b} + self.act({c})"],
        ]
        if depth > 0:
            head = dice.choice(["if next(coins):", "if next(coins):", "for _ in range(2):"])
            body = random_block(dice, depth - 1, in_loop or head.startswith("for"))
            options += [[head, *("    " + line for line in body)]] * 2
            options.append(
                [
                    "if next(coins):",
                    f"    {a} = {layer}({b})",
                    "else:",
                    f"    {a} = {c}",
                    f"{b} = self.act({a})",
                ]
            )
        if in_loop:
            options.append(["if next(coins):", "    " + dice.choice(["break", "continue"])])
        lines += dice.choice(options)
    return lines


def test_random_programs_keep_their_results():
    dice, fused_count = random.Random(0), 0
    for _ in range(40):
        lines = ["h, g = x + 1, x - 1", *random_block(dice, 2), f"return {dice.choice('xhg')}"]
        text = "def forward(self, x, coins):\n" + "".join(f"    {line}\n" for line in lines)
        scope = {}
        exec(text, scope)  # so Python has no source for it
        model = type("Model", (Block,), {"forward": scope["forward"]})()
        fused = fused_copy(model)
        for _ in range(2):
            x, coins = torch.randn(3, 8), dice.choices([False, True], k=50)
            expected = model(x, iter(coins))
            got = fused(x, iter(coins))
            torch.testing.assert_close(got, expected, rtol=1e-3, atol=1e-4, msg=text)
        fused_count += not lt.explain(fused, x, iter(coins)).startswith("Lull fused 0")
    assert fused_count >= 10


def stack():
    return nn.Sequential(
        *(nn.Linear(8, 8), nn.SiLU(inplace=True), nn.RMSNorm(8), lt.Hesitation(learnable(8))),
        *(
            nn.BatchNorm1d(8),
            lt.Swish(learnable(8), dim=1),
            nn.GroupNorm(2, 8),
            lt.Snake(),
            Llama(),
        ),
    )


def test_the_first_call_says_what_ran(capsys):
    model, x = lt.fuse(stack()), torch.randn(4, 8, 8)
    assert capsys.readouterr().out == ""
    model(x), model(x)
    report = capsys.readouterr().out
    assert report.splitlines() == [
        "Lull fused 5 places.",
        "  model (Sequential): SiLU after 0 (Linear)",
        "  model (Sequential): Hesitation after 2 (RMSNorm)",
        "  model (Sequential): Swish after 4 (BatchNorm1d)",
        "  model (Sequential): Snake after 6 (GroupNorm)",
        "  8 (Llama): act after gate, times up",
    ]
    assert lt.explain(lt.fuse(model), x) + "\n" == report
    assert lull_calls(model, x) == [
        "linear",
        "rms_norm",
        "batch_norm",
        "group_norm",
        "gated_linear",
    ]


def test_a_model_that_only_holds_sites_is_left_as_it_was_after_the_report(capsys):
    model = nn.Sequential(Llama(), nn.Tanh())
    before = set(vars(model))
    lt.fuse(model)(torch.randn(2, 8))
    assert "0 (Llama): act after gate" in capsys.readouterr().out
    assert set(vars(model)) == before


class Int8Tensor(torch.Tensor):
    """Like torchao's, it takes F.linear into its own hands."""

    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunctionSubclass():
            result = func(*args, **(kwargs or {}))
        if func is torch.Tensor.detach:
            return result.as_subclass(cls)
        return result.round() if func is F.linear else result


def quantize(model):
    for layer in model.gate, model.up:
        layer.weight = nn.Parameter(layer.weight.detach().as_subclass(Int8Tensor), False)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (quantize, "Int8Tensor"),
        (lambda model: model.double(), "act after gate runs as written, since its input is torch"),
        (lambda model: model.up.register_forward_hook(lambda *_: None), "up has hooks"),
        (lt.unfuse, "fuse has not seen it"),
    ],
)
def test_explain_says_why_not(change, reason):
    model = Llama()
    fused = fused_copy(model)
    change(model), change(fused)
    x = torch.randn(5, 8, dtype=fused.norm.weight.dtype)
    report = lt.explain(fused, x)
    assert report.startswith("Lull fused 0 places.") and reason in report
    assert lull_calls(fused, x) == []
    assert torch.equal(fused(x), model(x))


def test_explain_changes_nothing():
    model = fused_copy(nn.Sequential(nn.Dropout(), nn.BatchNorm1d(8), nn.SiLU()))
    x = torch.randn(4, 8)
    state, before = torch.get_rng_state(), copy.deepcopy(model.state_dict())
    assert "SiLU after 1" in lt.explain(model, x)
    assert torch.equal(state, torch.get_rng_state())
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_a_large_module_is_not_captured_for_one_layer():
    model = Llama()
    model.rest = nn.ModuleList(nn.Identity() for _ in range(300))
    assert "too large to capture" in lt.explain(fused_copy(model), torch.randn(2, 8))


def test_unfuse_leaves_no_trace():
    model, x = stack(), torch.randn(4, 8, 8)
    fused = lt.pack(fused_copy(model), verbose=False)
    fused(x)
    lt.unfuse(fused)
    for plain, restored in zip(model.modules(), fused.modules(), strict=True):
        assert type(plain) is type(restored) and vars(plain).keys() == vars(restored).keys()
    assert {type(parameter) for parameter in fused.parameters()} == {nn.Parameter}
    assert lull_calls(fused, x) == ["activate"] * 3


def test_its_forward_looks_like_the_classs():
    model = SharedActivation()
    assert inspect.signature(fused_copy(model).forward) == inspect.signature(model.forward)
    assert lull_calls(fused_copy(Llama()).forward, torch.randn(2, 8)) == ["gated_linear"]


def test_it_needs_no_compiler_and_leaves_pytorchs_settings_alone():
    script = """
import torch, lull.torch as lt
model = lt.fuse(torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.SiLU()))
model(torch.ones(2, 4))
assert torch.distributions.Distribution._validate_args
assert not torch._dynamo.config.suppress_errors
"""
    environment = {**os.environ, "PATH": "", "CXX": "none"}
    done = subprocess.run(
        [sys.executable], input=script, text=True, env=environment, capture_output=True
    )
    assert done.returncode == 0 and "SiLU after 0" in done.stdout, done.stderr


def test_it_neither_uses_up_nor_resets_the_users_compiled_graphs():
    graphs, model = [], WithAGraphBreak()
    compiled = torch.compile(model, backend=lambda graph, _: graphs.append(graph) or graph)
    x = torch.randn(3, 8)
    compiled(x)
    count = len(graphs)
    fused = fused_copy(model)
    for rank in range(12):
        fused(torch.randn([2] * (rank % 6) + [8]).requires_grad_(rank < 6))
    compiled(x)
    assert len(graphs) == count
    compiled(torch.randn(2, 3, 8))
    assert len(graphs) > count
    assert not any("lull" in graph.code for graph in graphs)


def test_many_models_do_not_run_out_of_graphs():
    for width in range(2, 140):
        model = fused_copy(nn.Sequential(nn.LayerNorm(width), nn.SiLU()))
        assert lt.explain(model, torch.randn(2, width)).startswith("Lull fused 1")


def test_a_bad_input_raises_pytorchs_own_error_and_fusing_goes_on(capfd):
    for model in Llama(), nn.Sequential(nn.Linear(8, 8), nn.SiLU()):
        fused = fused_copy(model)
        with pytest.raises(
            RuntimeError, match="^(addmm: )?mat1 and mat2 shapes cannot be multiplied"
        ):
            fused(torch.randn(2, 7))
        assert capfd.readouterr().err == ""
        assert lt.explain(fused, torch.randn(2, 8)).startswith("Lull fused 1 place")


def test_state_dicts_copies_and_pickles():
    model, x = stack(), torch.randn(4, 8, 8)
    fused = fused_copy(stack())
    fused.load_state_dict(model.state_dict())
    assert_same_training(model, fused, x)
    other = stack()
    other.load_state_dict(fused.state_dict())
    file = io.BytesIO()
    torch.save(fused, file)
    for clone in (
        copy.deepcopy(fused),
        pickle.loads(pickle.dumps(fused)),
        torch.load(io.BytesIO(file.getvalue()), weights_only=False),
    ):
        assert_same_training(copy.deepcopy(other), clone, x)
        assert len(lull_calls(clone, x)) == 5


@pytest.mark.parametrize(
    "options", [{}, {"momentum": None}, {"track_running_stats": False}, {"affine": False}]
)
def test_batch_norm_keeps_its_books(options):
    model = nn.Sequential(nn.Conv2d(3, 4, 1, bias=False), nn.BatchNorm2d(4, **options), nn.SiLU())
    fused = fused_copy(model)
    for training in True, True, False:
        assert_same_training(
            model.train(training), fused.train(training), torch.randn(2, 3, 5, 5) + 1
        )


def test_a_parameter_on_another_axis_is_not_taken_for_the_channels():
    model = nn.Sequential(
        nn.GroupNorm(2, 8), lt.Swish(learnable(8)), nn.LayerNorm((8, 8)), lt.Swish(learnable(8))
    )
    assert_same_training(model, fused_copy(model), torch.randn(2, 8, 8))


@pytest.mark.parametrize("clone", [copy.copy, lambda model: model._replicate_for_data_parallel()])
def test_a_shallow_copy_runs_as_itself(clone):
    model, x = fused_copy(SharedActivation()), torch.randn(4, 8)
    twin = clone(model)
    twin.training = False
    assert lull_calls(twin, x) == ["layer_norm"]
    assert lull_calls(model, x) == ["layer_norm", "linear"]
