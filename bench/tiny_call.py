"""Times calls on 16 elements beside F.silu, which shows what lull.torch adds to each call."""

import copy
import statistics
import timeit

import lull.torch as lt
import torch
import torch.nn.functional as F

ROUNDS, CALLS = 41, 2000


def main() -> None:
    torch.set_num_threads(1)
    x, swish, hesitation = torch.randn(16), lt.Swish(), lt.Hesitation()
    pair = torch.nn.Sequential(torch.nn.LayerNorm(16, elementwise_affine=False), torch.nn.SiLU())
    fused = lt.fuse(copy.deepcopy(pair), verbose=False)
    calls = {
        "F.silu(x)": lambda: F.silu(x),
        "Swish()(x)": lambda: swish(x),
        "Hesitation()(x)": lambda: hesitation(x),
        "gate(x, x)": lambda: lt.gate(x, x, act=swish),
        "layer_norm(x)": lambda: lt.layer_norm(x, (16,), act=swish),
        "LayerNorm, SiLU": lambda: pair(x),
        "the same, fused": lambda: fused(x),
    }
    for needs_gradient in False, True:
        x.requires_grad_(needs_gradient)
        rounds = [
            [timeit.timeit(call, number=CALLS) for call in calls.values()] for _ in range(ROUNDS)
        ]
        for name, seconds in zip(calls, zip(*rounds, strict=True), strict=True):
            microseconds = statistics.median(seconds) / CALLS * 1e6
            print(f"{name:16} requires_grad={needs_gradient!s:6}{microseconds:5.1f} µs")


if __name__ == "__main__":
    main()
