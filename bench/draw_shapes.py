"""Prints a workload of random shapes, each with one random way to call it."""

import argparse
import csv
import math
import random
import sys

OPS = (
    *("activate", "gate", "linear", "gated_linear", "linear", "gated_linear"),
    *("layer_norm", "rms_norm", "group_norm", "batch_norm", "softmax"),
)
# The range of the largest operand's elements, by kind of shape.
ELEMENTS = {"tiny": (16, 4e3), "odd": (3e4, 2e6), "strided": (3e4, 2e6), "large": (1e7, 2e7)}
COLUMNS = (
    *("name", "op", "shape", "groups", "layout", "activation", "dtype", "weight_dtype", "pass"),
    *("weights", "parameters", "learns", "row_padding", "threads"),
)
Row = dict[str, str | int]


class Dice(random.Random):
    def size(self, low: float, high: float) -> int:
        """Every order of magnitude is as likely."""
        return round(math.exp(self.uniform(math.log(low), math.log(max(low, high)))))

    def matrix(self, elements: int) -> list[int]:
        root = math.sqrt(elements)
        width = self.size(max(root / 8, 4), min(root * 16, elements))
        return [max(elements // width, 1), width]


def product(dice: Dice, elements: int, row: Row) -> list[int]:
    outputs, depth = dice.matrix(elements)
    is_inference = row["pass"] == "forward"
    row["weights"] = dice.choice(["out_in", "in_out"] + ["packed"] * (2 * is_inference))
    if is_inference and row["dtype"] == "f32":
        row["weight_dtype"] = dice.choice(["f32", "f32", "bf16", "f16"])
    return [dice.size(1, min(600, elements / 4, 1e9 / elements)), depth, outputs]


def images(dice: Dice, elements: int, row: Row) -> list[int]:
    groups = dice.size(1, min(32, elements / 16))
    channels = groups * dice.size(1, min(40, elements / groups / 16))
    batch = dice.size(1, min(16, elements / channels / 16))
    height = max(round(math.sqrt(elements / channels / batch) * dice.uniform(0.7, 1.4)), 2)
    row["layout"] = dice.choice(["channels_first", "channels_last"])
    if row["op"] == "group_norm":
        row["groups"] = groups
    return [batch, channels, height, max(elements // (batch * channels * height), 2)]


def draw(dice: Dice, threads: int) -> Row:
    op = dice.choice(OPS)
    kind = dice.choice(["tiny", "odd", "odd", "odd", "strided", "strided", "large"])
    has_images = op in ("group_norm", "batch_norm")
    trains = op.endswith("linear") or op == "batch_norm"
    row: Row = {
        "name": kind,
        "op": op,
        "activation": dice.choice(["swish", "hesitation"] + ["snake"] * (op == "activate")),
        "dtype": dice.choice(["f32", "bf16", "f16"]),
        "pass": dice.choice(["forward", "backward"] + ["training"] * trains),
        "parameters": dice.choice(["constant", "scalar", "per_channel"]),
        "row_padding": dice.randint(1, 40) if kind == "strided" else 0,
        "threads": dice.choice([1, threads]),
    }
    row["learns"] = "no" if row["parameters"] == "constant" else dice.choice(["yes", "no"])
    elements = dice.size(*ELEMENTS[kind])
    if op.endswith("linear"):
        shape = product(dice, elements, row)
    elif has_images or (op in ("activate", "gate") and dice.random() < 0.3):
        shape = images(dice, elements, row)
    else:
        shape = dice.matrix(elements)
    return row | {"shape": "x".join(map(str, shape))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--threads", type=int, default=2, help="half of the rows use this many")
    options = parser.parse_args()
    dice = Dice(options.seed)
    writer = csv.DictWriter(sys.stdout, COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(draw(dice, options.threads) for _ in range(options.rows))


main()
