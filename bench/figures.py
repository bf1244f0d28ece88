"""Lays out the JSON files of lull-bench as Markdown tables, and plots them."""

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from matplotlib import pyplot, ticker

Row = dict[str, Any]
TYPES = {"f32": "#1f77b4", "bf16": "#d95f02", "f16": "#1b9e77"}
PASSES = ("forward", "training", "backward")


def grouped(rows: Iterable[Row], key: Callable[[Row], Any]) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


def table(header: list[str], lines: Iterable[list[str]]) -> str:
    return "\n".join(
        f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *lines]
    )


def type_of(row: Row) -> str:
    """Rows with f32 activations and 16-bit weights count with the weights' type."""
    return str(row["dtype"].split("/")[-1])


def verdict(rows: list[Row]) -> str:
    """The mean of all rows, that of those below their limit, and how many lose."""
    if not rows:
        return ""
    rest = [row["ratio"] for row in rows if not row["is_at_limit"]]
    slower = sum(row["is_slower"] for row in rows)
    text = f"{geometric_mean(row['ratio'] for row in rows):.2f}"
    if len(rest) < len(rows):
        text += f" ({geometric_mean(rest):.2f})" if rest else " (–)"
    if slower:
        return f"{text}, {slower} slower"
    return text + " ✓" * (not rest or geometric_mean(rest) >= rows[0]["target"])


def summary(rows: list[Row], is_sparse: bool) -> str:
    counted = [row for row in rows if row["counts"]]
    if is_sparse:
        families = sorted(grouped(counted, lambda row: (row["family"], row["target"])).items())
        lines = [[name, f"{goal:g}", str(len(own)), verdict(own)] for (name, goal), own in families]
        return table(["Family", "Target", "Rows", "Ratio"], lines)
    groups = grouped(
        counted, lambda row: (row["family"], PASSES.index(row["pass"]), row["threads"])
    )
    types = [dtype for dtype in TYPES if dtype in map(type_of, counted)]
    return table(
        ["Family", "Target", "Pass", "Threads", *types],
        (
            [name, f"{own[0]['target']:g}", PASSES[step], str(threads)]
            + [verdict([row for row in own if type_of(row) == dtype]) for dtype in types]
            for (name, step, threads), own in sorted(groups.items())
        ),
    )


def title(row: Row) -> str:
    shape = "x".join(map(str, row["shape"])) + " cold" * row["name"].endswith("/cold")
    is_last = row["op"] in ("group_norm", "batch_norm") and row["layout"] == "channels_last"
    return f"{row['op']} {shape}{' last' * is_last}, {row['activation']}"


def ratios(rows: list[Row]) -> str:
    return " ".join(
        f"{'**' * row['is_slower']}{row['ratio']:.2f}{'**' * row['is_slower']}" for row in rows
    )


def every_row(rows: list[Row]) -> str:
    passes = [step for step in PASSES if any(row["pass"] == step for row in rows)]

    def cell(own: list[Row]) -> str:
        return " / ".join(map(ratios, grouped(own, lambda row: row["dtype"]).values()))

    def line(name: str, own: list[Row]) -> list[str]:
        cells = [cell([row for row in own if row["pass"] == step]) for step in passes]
        return [name, f"{own[0]['seconds'] * 1e6:,.1f}", *cells]

    groups = grouped(rows, lambda row: title(row) + ", 16-bit weights" * ("/" in row["dtype"]))
    return table(["Row", "µs", *map(str.title, passes)], (line(*group) for group in groups.items()))


def losses(rows: list[Row]) -> str:
    return table(
        ["Row", "Kind", "Pass", "Type", "Threads", "µs", "Ratio"],
        (
            [title(row), f"{row['name']} {row['weights']}".strip(), row["pass"], row["dtype"]]
            + [str(row["threads"]), f"{row['seconds'] * 1e6:,.1f}", f"{row['ratio']:.2f}"]
            for row in sorted(rows, key=lambda row: row["ratio"])
            if row["is_slower"]
        ),
    )


def plot(rows: list[Row], file: Path) -> None:
    families = grouped((row for row in rows if row["counts"]), lambda row: row["family"])
    jitter = random.Random(1)
    figure, axes = pyplot.subplots(figsize=(9, 5.5), layout="constrained")
    for line, own in enumerate(families.values()):
        for offset, (dtype, colour) in enumerate(TYPES.items(), start=-1):
            values = [row["ratio"] for row in own if type_of(row) == dtype]
            heights = [line + 0.25 * offset + jitter.uniform(-0.07, 0.07) for _ in values]
            label = dtype if line == 0 and values else None
            axes.scatter(values, heights, s=12, color=colour, alpha=0.6, linewidths=0, label=label)
        label = "target" if line == 0 else None
        axes.vlines(own[0]["target"], line - 0.42, line + 0.42, color="black", label=label)
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}×"))
    axes.set_xlabel("Speed over the fastest peer; a dot for each row, pass and thread count")
    axes.set_yticks(range(len(families)), list(families))
    axes.invert_yaxis()
    axes.legend()
    figure.savefig(file, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--plot", type=Path, help="an image to write")
    parser.add_argument("--sparse", action="store_true", help="each shape ran in only one way")
    options = parser.parse_args()
    rows = [row for file in options.files for row in json.loads(file.read_text())["rows"]]
    rows = [row for row in rows if row["peers"]]
    print(
        summary(rows, options.sparse), (losses if options.sparse else every_row)(rows), sep="\n\n"
    )
    if options.plot:
        plot(rows, options.plot)


main()
