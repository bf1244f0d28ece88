"""Does Hesitation help a small classifier? Prints a table, and draws the docs' two plots."""

import argparse
import itertools
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from lull.torch import Chain, Hesitation, Swish, fuse
from scipy import stats
from sklearn.datasets import load_digits
from torch import nn

WIDTH, EPOCHS, BATCH = 128, 60, 50
TRAINING, VALIDATION = 300, 300  # few examples leave a regulariser something to do
BASELINE = "No regulariser"


def before_swish(hesitation: Hesitation) -> nn.Module:
    return Chain(hesitation, Swish())


def learnable() -> Hesitation:
    return Hesitation(nn.Parameter(torch.full([WIDTH], 0.5)), nn.Parameter(torch.ones(WIDTH)))


# What follows each hidden layer.
VARIANTS: dict[str, Callable[[], list[nn.Module]]] = {
    BASELINE: lambda: [Swish()],
    "Dropout 0.2": lambda: [Swish(), nn.Dropout(0.2)],
    "Hesitation, α = 0.5": lambda: [before_swish(Hesitation(0.5))],
    "Hesitation, α = 1": lambda: [before_swish(Hesitation(1.0))],
    "Hesitation, α = 1.5": lambda: [before_swish(Hesitation(1.5))],
    # At β = 0 there is no ripple. What is left is the slope at 0 of the row above.
    "Control: a gain of 2.5": lambda: [before_swish(Hesitation(1.5, beta=0.0))],
    "Random sleep": lambda: [before_swish(Hesitation(phase="random"))],
    "Learnable α and β": lambda: [before_swish(learnable())],
}
RATES = {"SGD": (0.01, 0.03, 0.1, 0.3), "Adam": (0.0003, 0.001, 0.003, 0.01, 0.03)}


def train(variant: str, optimizer_name: str, rate: float, seed: int) -> tuple[float, float]:
    """The accuracy in percent on the validation and test sets, which the seed draws too."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    pixels, digits = load_digits(return_X_y=True)
    x, labels = torch.tensor(pixels, dtype=torch.float32) / 16, torch.tensor(digits)
    training, *held_out = torch.randperm(len(x)).tensor_split([TRAINING, TRAINING + VALIDATION])
    after = VARIANTS[variant]
    layers = nn.Linear(64, WIDTH), *after(), nn.Linear(WIDTH, WIDTH), *after(), nn.Linear(WIDTH, 10)
    model = fuse(nn.Sequential(*layers), verbose=False)
    optimizer = (
        torch.optim.SGD(model.parameters(), rate, momentum=0.9, fused=True)
        if optimizer_name == "SGD"
        else torch.optim.Adam(model.parameters(), rate, fused=True)
    )

    shuffler = torch.Generator().manual_seed(seed)  # every variant sees the same batches
    for _ in range(EPOCHS):
        for batch in training[torch.randperm(TRAINING, generator=shuffler)].split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x[batch]), labels[batch]).backward()
            optimizer.step()

    with torch.no_grad():
        is_right = (model.eval()(x).argmax(1) == labels).float()
    validation, test = (100 * float(is_right[part].mean()) for part in held_out)
    return validation, test


def interval(values: np.ndarray) -> tuple[float, float]:
    """The mean, and half the width of its 95% interval."""
    return float(values.mean()), float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))


def best_runs(seeds: int) -> dict[tuple[str, str], tuple[float, np.ndarray]]:
    """For each optimizer and variant, the rate that validates best, and its test accuracies."""
    best = {}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for optimizer, variant in itertools.product(RATES, VARIANTS):
            jobs = itertools.product([variant], [optimizer], RATES[optimizer], range(seeds))
            scores = np.array([*pool.map(train, *zip(*jobs, strict=True))]).reshape(-1, seeds, 2)
            index = scores[:, :, 0].mean(1).argmax()
            best[optimizer, variant] = RATES[optimizer][index], scores[index, :, 1]
    return best


def report(seeds: int, picture: Path) -> None:
    runs = best_runs(seeds)
    figure, panels = plt.subplots(
        1, 2, figsize=(9, 3), sharex=True, sharey=True, layout="constrained"
    )
    print(
        "| Optimizer | Variant | Rate | Test accuracy, % | Over no regulariser |\n"
        + "|---" * 5
        + "|"
    )
    for panel, optimizer in zip(panels, RATES, strict=True):
        for variant in VARIANTS:
            rate, accuracy = runs[optimizer, variant]
            gain, margin = interval(accuracy - runs[optimizer, BASELINE][1])
            cells = [optimizer, variant, str(rate), "{:.2f} ± {:.2f}".format(*interval(accuracy))]
            print(
                "|",
                " | ".join([*cells, f"{gain:+.2f} ± {margin:.2f}" * (variant != BASELINE)]),
                "|",
            )
            if variant != BASELINE:
                panel.errorbar([gain], [variant], xerr=margin, fmt="o", color="C0", capsize=3)
        panel.axvline(0, color="grey", linewidth=1)
        panel.set(title=optimizer, xlabel="Test accuracy over no regulariser, in points")
    panels[0].invert_yaxis()
    figure.savefig(picture, dpi=100)


def draw_activations(picture: Path) -> None:
    figure, panels = plt.subplots(2, 2, figsize=(9, 5), sharex="col", layout="constrained")
    columns = [
        ("Swish", 5, {f"β = {beta}": Swish(beta) for beta in (0.5, 1, 4)}),
        ("Hesitation", 1.5, {f"α = {alpha}": Hesitation(alpha) for alpha in (0.5, 1, 1.5)}),
    ]
    for (values, slopes), (name, reach, activations) in zip(panels.T, columns, strict=True):
        x = torch.linspace(-reach, reach, 400, requires_grad=True)
        for label, act in activations.items():
            y = act(x)
            values.plot(x.detach(), y.detach(), label=label)
            slopes.plot(x.detach(), torch.autograd.grad(y.sum(), x)[0])
        values.set(title=name, ylabel="y")
        values.legend()
        slopes.set(xlabel="x", ylabel="dy/dx")
        values.grid(alpha=0.3), slopes.grid(alpha=0.3)
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--out", type=Path, default=Path(), help="the folder for the plots")
    options = parser.parse_args()
    if options.seeds < 2:
        parser.error("--seeds: an interval needs at least 2")
    options.out.mkdir(parents=True, exist_ok=True)
    draw_activations(options.out / "activations.png")
    report(options.seeds, options.out / "hesitation.png")
