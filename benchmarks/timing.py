"""Fair timing of rivals: they take turns, so that drift and neighbours affect all alike."""

import statistics
import time
from collections.abc import Callable, Mapping


def interleaved(
    rivals: Mapping[str, Callable[[], object]], rounds: int = 7, turn_seconds: float = 0.01
) -> dict[str, float]:
    """The median seconds per call. Quick calls repeat to fill a turn."""
    repeats = {name: int(turn_seconds / _mean_seconds(call, 1)) for name, call in rivals.items()}
    samples: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, call in rivals.items():
            if repeats[name]:
                # A large cache takes many passes to forget the rival before, so one turn goes uncounted.
                repeats[name] = max(int(turn_seconds / _mean_seconds(call, repeats[name])), 1)
            samples[name].append(_mean_seconds(call, max(repeats[name], 1)))
    return {name: statistics.median(each) for name, each in samples.items()}


def _mean_seconds(call: Callable[[], object], repeats: int) -> float:
    begin = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - begin) / repeats
