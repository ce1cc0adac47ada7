"""Timing rivals by turns, so that a noisy machine treats them alike."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import Any

ROUNDS = 7
ROUND_S = 0.15

Rival = tuple[Callable[[Any], object], Sequence[Any]]
"""A function, and the batches to call it on."""


def seconds_per_call(rivals: Mapping[str, Rival]) -> dict[str, float]:
    rounds: dict[str, list[float]] = {name: [] for name in rivals}
    inputs = {name: cycle(batches) for name, (_, batches) in rivals.items()}
    for _ in range(1 + ROUNDS):
        for name, (function, _) in rivals.items():
            calls, started = 0, time.perf_counter()
            while (spent := time.perf_counter() - started) < ROUND_S:
                function(next(inputs[name]))
                calls += 1
            rounds[name].append(spent / calls)
    return {name: statistics.median(times[1:]) for name, times in rounds.items()}
