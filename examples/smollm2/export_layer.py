"""Records one SwiGLU block of SmolLM2 at work: its weights, inputs, results and PyTorch's times.

Each tensor becomes a file of raw f32 values. layer.txt holds the sizes and the times.
"""

import argparse
import statistics
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

PROMPT = (
    "I am planning a week of walking in the mountains in early spring, when there may still be "
    "snow on the passes. Tell me what to pack, how far I can expect to walk in a day, how to read "
    "the weather, and what to do if fog comes down on a high ridge with no path in sight."
)


def record(model_name: str, layer: int, prompt: str) -> tuple[Any, torch.Tensor, torch.Tensor]:
    """The block, the hidden states that enter it, and the loss's gradient at its output."""
    tokenizer = AutoTokenizer.from_pretrained(model_name)
    model = AutoModelForCausalLM.from_pretrained(model_name, dtype=torch.float32)
    block = model.model.layers[layer].mlp
    seen = []
    hook = block.register_forward_hook(lambda _, inputs, output: seen.append((inputs[0], output)))
    chat = [{"role": "user", "content": prompt}]
    tokens = tokenizer.apply_chat_template(chat, return_dict=True, return_tensors="pt")["input_ids"]
    loss = model(tokens, labels=tokens).loss
    hook.remove()
    x, y = seen[0]
    return block, x[0].detach().requires_grad_(), torch.autograd.grad(loss, y)[0][0]


def median_seconds(work: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=201))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--layer", type=int, default=15)
    parser.add_argument("--prompt", default=PROMPT)
    options = parser.parse_args()

    block, x, dy = record(options.model, options.layer, options.prompt)
    inputs = {
        "x": x,
        **{name: getattr(block, f"{name}_proj").weight for name in ("gate", "up", "down")},
    }

    def train() -> tuple[torch.Tensor, ...]:
        return tuple(torch.autograd.grad(block(x), list(inputs.values()), dy))

    gradients = {f"d{name}": gradient for name, gradient in zip(inputs, train(), strict=True)}
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, tensor in {**inputs, **gradients, "y": block(x), "dy": dy}.items():
        tensor.detach().contiguous().numpy().tofile(options.folder / name)

    training = median_seconds(train)
    with torch.inference_mode():
        inference = median_seconds(lambda: block(x))
    facts = [*x.shape, len(inputs["gate"]), torch.get_num_threads(), inference, training]
    (options.folder / "layer.txt").write_text(" ".join(map(str, facts)))


if __name__ == "__main__":
    main()
