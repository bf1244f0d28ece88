import copy
import io
import pickle
import random
import runpy

import lull.torch as lt
import pytest
import torch
import torch.nn.functional as F
from reference import learnable
from torch import nn


def fused_copy(model, capsys):
    fused = lt.fuse(copy.deepcopy(model))
    return fused, capsys.readouterr().out


def lull_calls(model, *inputs):
    with torch.profiler.profile() as profile, torch.no_grad():
        model(*inputs)
    return [event.name[6:] for event in profile.events() if event.name.startswith("lull::")]


def assert_same_training(model, fused, *inputs):
    results = []
    for each in model, fused:
        each.zero_grad()
        y = each(*inputs)
        y.square().sum().backward()
        results.append([y, [p.grad for p in each.parameters()], each.state_dict()])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.gate, self.up = (
            nn.LayerNorm(8),
            nn.Linear(8, 8),
            nn.Linear(8, 8, bias=False),
        )
        self.act = nn.SiLU()


class Llama(Block):
    def forward(self, x):
        return self.norm(self.act(self.gate(x)) * self.up(x))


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


@pytest.mark.parametrize(
    ("kind", "calls"),
    [
        (Llama, ["gated_linear"]),
        (LlamaInSteps, ["gated_linear"]),
        (SharedActivation, ["layer_norm", "linear"]),
        (PartlyWithoutGradients, ["linear", "linear"]),
        (Residual, []),
        (ReadInOneBranch, []),
        (ReadInTheNextRound, []),
        (ReadByAClosure, []),
    ],
)
def test_only_what_the_data_flow_allows(kind, calls, capsys):
    model, x = kind(), torch.randn(5, 8)
    fused, report = fused_copy(model, capsys)
    assert lull_calls(fused, x) == calls
    assert report.startswith(f"Lull fused {len(calls)} place")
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


def test_random_programs_keep_their_results(tmp_path):
    dice, fused_count = random.Random(0), 0
    for index in range(300):
        lines = ["h, g = x + 1, x - 1", *random_block(dice, 2), f"return {dice.choice('xhg')}"]
        text = "def forward(self, x, coins):\n" + "".join(f"    {line}\n" for line in lines)
        file = tmp_path / f"model{index}.py"
        file.write_text(text)
        model = type("Model", (Block,), {"forward": runpy.run_path(file)["forward"]})()
        fused = lt.fuse(copy.deepcopy(model), verbose=False)
        fused_count += type(fused) is not type(model)
        for _ in range(4):
            x, coins = torch.randn(3, 8), dice.choices([False, True], k=200)
            expected = model(x, iter(coins))
            torch.testing.assert_close(
                fused(x, iter(coins)), expected, rtol=1e-3, atol=1e-4, msg=text
            )
    assert fused_count > 100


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


def test_it_says_what_it_fused(capsys):
    fused, report = fused_copy(stack(), capsys)
    assert report.splitlines()[:2] == [
        "Lull fused 5 places.",
        "  model (Sequential): SiLU after 0 (Linear)",
    ]
    assert "  8 (Llama): act after gate, times up" in report
    assert "FusedLlama" in repr(fused)
    assert fused_copy(fused, capsys)[1] == report
    assert lull_calls(fused, torch.randn(4, 8, 8)) == [
        "linear",
        "rms_norm",
        "batch_norm",
        "group_norm",
        "gated_linear",
    ]


def test_state_dicts_copies_and_pickles(capsys):
    model, x = stack(), torch.randn(4, 8, 8)
    fused, _ = fused_copy(stack(), capsys)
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
def test_batch_norm_keeps_its_books(options, capsys):
    model = nn.Sequential(nn.Conv2d(3, 4, 1, bias=False), nn.BatchNorm2d(4, **options), nn.SiLU())
    fused, _ = fused_copy(model, capsys)
    for training in True, True, False:
        assert_same_training(
            model.train(training), fused.train(training), torch.randn(2, 3, 5, 5) + 1
        )


def test_a_parameter_on_another_axis_is_not_taken_for_the_channels(capsys):
    model = nn.Sequential(
        nn.GroupNorm(2, 8), lt.Swish(learnable(8)), nn.LayerNorm((8, 8)), lt.Swish(learnable(8))
    )
    assert_same_training(model, fused_copy(model, capsys)[0], torch.randn(2, 8, 8))


def test_later_changes_to_the_model_are_followed(capsys):
    x, seen = torch.randn(5, 8), []
    changes = [
        lambda model: model.gate.register_forward_hook(
            lambda *given: seen.append(1) or 2 * given[2]
        ),
        lambda model: setattr(model, "act", nn.Tanh()),
        lambda model: setattr(model, "up", nn.Identity()),
        lambda model: nn.utils.parametrizations.weight_norm(model.gate),
    ]
    for change in changes:
        model = Llama()
        fused, _ = fused_copy(model, capsys)
        change(model), change(fused)
        assert_same_training(model, fused, x)
    assert len(seen) == 2
    assert_same_training(model.double(), fused.double(), x.double())


def test_a_forward_without_its_true_source_is_left(tmp_path, capsys):
    text = "def forward(self, x):\n    return self.act(self.norm(x)) + 1\n"
    file, scope = tmp_path / "model.py", {}
    file.write_text(text.replace("+", "-"))
    for name, reason in (file, "is not what Python loaded"), ("<stdin>", "no source"):
        exec(compile(text, name, "exec"), scope)
        model = type("Model", (Block,), {"forward": scope["forward"]})()
        fused, report = fused_copy(model, capsys)
        assert type(fused) is type(model) and reason in report
