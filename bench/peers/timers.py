"""Timers give the seconds for a number of calls, taken from a list in rotation."""

import itertools
import math
import time
from collections.abc import Callable

import torch

from .pytorch import Call

Timer = Callable[[int], float]
GRAPH_SECONDS = 200e-6  # so that the gap between graphs does not count


def cpu_timer(calls: list[Call]) -> Timer:
    rotation = itertools.cycle(calls)

    def timer(count: int) -> float:
        start = time.perf_counter()
        for call in itertools.islice(rotation, count):
            call()
        return time.perf_counter() - start

    return timer


def graph_timer(calls: list[Call]) -> Timer:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for call in calls:
            call()

    def timer(count: int) -> float:
        replays = math.ceil(count / len(calls))
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        graph.replay()  # keeps the GPU busy while the rest is queued
        start.record()
        for _ in range(replays):
            graph.replay()
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop)) / 1e3 * count / (replays * len(calls))

    return timer


def gpu_timer(calls: list[Call]) -> Timer:
    """Replays a graph, as Lull's timer does, so that Python and launches cost nothing."""
    return graph_timer(calls * int(1 + GRAPH_SECONDS / graph_timer(calls)(len(calls))))
