"""Checks whole fused models against eager PyTorch, and times them beside it and torch.compile."""

import argparse
import copy
import multiprocessing
import re
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import lull.torch as lt
import torch
from torch import Tensor, nn

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = Path(__file__).parents[1] / "LICENSE"

Step = Callable[[], Tensor]


@dataclass
class Case:
    model: nn.Module
    stepper: Callable[[nn.Module], Step]  # each step gives what has to match: tokens, or a loss
    checked_steps: int
    packs: bool = False


def smollm2() -> tuple[Any, Any]:
    import transformers

    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    return model, transformers.AutoTokenizer.from_pretrained(SMOLLM2)


def training(loss_of: Callable[[nn.Module, int], Tensor], rate: float, model: nn.Module) -> Step:
    optimizer = torch.optim.SGD(model.train().parameters(), lr=rate, momentum=0.9)

    def steps() -> Iterator[Tensor]:
        for index in range(10**9):
            torch.manual_seed(index)  # for dropout
            optimizer.zero_grad()
            loss = loss_of(model, index)
            loss.backward()
            optimizer.step()
            yield loss.detach()

    return steps().__next__


def generation(packs: bool) -> Case:
    model, tokenizer = smollm2()
    chat = [{"role": "user", "content": "Explain why the sky is blue, and why sunsets are red."}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    options = {"do_sample": False, "min_new_tokens": 64, "max_new_tokens": 64}
    return Case(model, lambda model: lambda: model.generate(**prompt, **options), 1, packs)


def fine_tuning() -> Case:
    model, tokenizer = smollm2()
    tokens = tokenizer(" ".join(TEXT.read_text().split()), return_tensors="pt").input_ids[0]
    batches = tokens[: len(tokens) // 256 * 256].view(-1, 2, 128)

    def loss_of(model: nn.Module, index: int) -> Tensor:
        batch = batches[index % len(batches)]
        return model(batch, labels=batch, use_cache=False).loss

    return Case(model, partial(training, loss_of, 1e-3), 20)


def efficientnet() -> Case:
    import torchvision

    images, labels = torch.randn(8, 3, 224, 224), torch.randint(1000, (8,))

    def loss_of(model: nn.Module, _: int) -> Tensor:
        return nn.functional.cross_entropy(model(images), labels)

    return Case(torchvision.models.efficientnet_b0(), partial(training, loss_of, 1e-3), 5)


def resnet_block() -> Case:
    from diffusers.models.resnet import ResnetBlock2D

    x, noise, times = torch.randn(2, 320, 32, 32), torch.randn(2, 320, 32, 32), torch.randn(2, 1280)

    def loss_of(model: nn.Module, _: int) -> Tensor:
        # Within a network, the block's input needs a gradient too.
        return nn.functional.mse_loss(model(x.detach().requires_grad_(), times), noise)

    block = ResnetBlock2D(in_channels=320, temb_channels=1280)
    return Case(block, partial(training, loss_of, 1e-2), 5)


CASES: dict[str, Callable[[], Case]] = {
    "SmolLM2-135M, 64 tokens": partial(generation, packs=False),
    "SmolLM2-135M, 64 tokens, packed": partial(generation, packs=True),
    "SmolLM2-135M, fine-tuning": fine_tuning,
    "EfficientNet-B0, training": efficientnet,
    "Diffusion ResNet block, training": resnet_block,
}


def load(name: str) -> Case:
    torch.manual_seed(0)
    return CASES[name]()


def variant(model: nn.Module, kind: str, packs: bool) -> nn.Module:
    if kind == "Lull":
        lt.fuse(model, verbose=False)
        if packs:
            lt.pack(model, verbose=False)
    elif kind == "compile":
        model.forward = torch.compile(model.forward)
    return model


def largest_difference(ours: Step, theirs: Step, steps: int) -> float:
    """Tokens must be equal, and losses within a thousandth."""
    pairs = [(ours(), theirs()) for _ in range(steps)]
    torch.testing.assert_close(*zip(*pairs, strict=True), rtol=1e-3, atol=0)
    return max(float((a - b).abs().max() / b.abs().max()) for a, b in pairs)


def peak_megabytes(name: str, kind: str) -> float:
    """What fusing, packing and two steps add to the process's resident memory, at the most."""

    def status(field: str) -> float:
        return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3

    case = load(name)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status("VmRSS")
    step = case.stepper(variant(case.model, kind, case.packs))
    step(), step()
    return status("VmHWM") - before


def measure(name: str, kinds: list[str], rounds: int) -> str:
    case = load(name)
    steps = {
        kind: case.stepper(variant(copy.deepcopy(case.model), kind, case.packs)) for kind in kinds
    }
    difference = largest_difference(steps["Lull"], steps["eager"], case.checked_steps)
    for step in steps.values():
        step(), step()

    seconds: dict[str, list[float]] = {kind: [] for kind in kinds}
    for index in range(rounds):
        for kind in kinds[::-1] if index % 2 else kinds:
            start = time.perf_counter()
            steps[kind]()
            seconds[kind].append(time.perf_counter() - start)

    cells = [name, f"{difference:.0e}", f"{statistics.median(seconds['Lull']) * 1e3:.0f}"]
    for kind in "eager", "compile":
        ratios = [
            theirs / ours
            for theirs, ours in zip(seconds.get(kind, []), seconds["Lull"], strict=False)
        ]
        cells.append(
            "{1:.2f}× ({0:.2f} to {2:.2f})".format(*statistics.quantiles(ratios)) if ratios else ""
        )
    for kind in "Lull", "eager":
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            cells.append(f"{fresh.submit(peak_megabytes, name, kind).result():.0f}")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", help="a regular expression over the models' names")
    parser.add_argument("--rounds", type=int, default=15, help="timed steps of each contender")
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out")
    options = parser.parse_args()
    kinds = ["Lull", "eager"] + ["compile"] * (not options.no_compile)
    print("| Model | Difference | Lull, ms | Over eager | Over compiled | Lull, MB | Eager, MB |")
    print("|---" * 7 + "|")
    for name in filter(re.compile(options.filter).search, CASES):
        print(measure(name, kinds, options.rounds), flush=True)


if __name__ == "__main__":
    main()
