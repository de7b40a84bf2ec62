"""Times engines in turns in one process, so that a change in the machine's speed reaches all of them alike."""

import gc
import statistics
import time
from collections.abc import Callable, Mapping, Sequence

from peers.engines import Arrays, Loader, Run

TURN_SECONDS = 0.02


def settle() -> None:
    """Waits until no thread of this process is spinning."""
    quiet, deadline = 0, time.perf_counter() + 2
    while quiet < 2:
        if time.perf_counter() > deadline:
            raise RuntimeError("an engine's threads keep spinning while it is idle")
        before = time.process_time()
        time.sleep(0.005)  # longer than a scheduler tick, at which other threads' time is booked
        quiet = quiet + 1 if time.process_time() - before < 0.0005 else 0


def timed(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def turn(run: Run, samples: Sequence[Arrays]) -> float:
    """The median seconds for a call in a short burst. The first wakes the engine, and counts only if it is long."""
    settle()
    if (waking := timed(run, *samples[-1])) > 5 * TURN_SECONDS:
        return waking
    times: list[float] = []
    while sum(times) < TURN_SECONDS:
        times.append(timed(run, *samples[len(times) % len(samples)]))
    return statistics.median(times)


def first_result(load: Loader, sample: Arrays) -> float:
    gc.collect()
    settle()
    start = time.perf_counter()
    run = load()  # named, so that freeing it is not timed
    run(*sample)
    return time.perf_counter() - start


def race(trials: Mapping[str, Callable[[], float]], rounds: int, seconds: float = 0) -> dict[str, float]:
    """Each trial's best time in milliseconds, over rounds in alternating order that last for `seconds` at least."""
    best, order = dict.fromkeys(trials, float("inf")), list(trials)
    end = time.perf_counter() + seconds
    while rounds > 0 or time.perf_counter() < end:
        for name in order:
            best[name] = min(best[name], trials[name]() * 1e3)
        order.reverse()
        rounds -= 1
    return best
