from __future__ import annotations

import math
import re
import statistics
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import TypeVar

from nnshim.cli.arrays import read_inputs
from nnshim.cli.console import print_json, print_table, working
from nnshim.cli.run import compile_file
from nnshim.compiled import Step
from nnshim.errors import InvalidError
from nnshim.formats import FORMATS
from nnshim.text import count, duration, percent, printable, scaled

T = TypeVar("T")

_STEPS_SHOWN = 25
_PROFILED_RUNS = 25


def main(arguments: Namespace) -> int:
    if not 0 <= arguments.seconds < math.inf:
        raise InvalidError(f"--seconds is {arguments.seconds}, expected a number from 0")
    with working(f"Timing {arguments.file.name}"):
        for known in FORMATS:
            if known.suffix == arguments.file.suffix:
                import_module(known.package)  # so that this is not timed
        idle = _memory("VmRSS")
        compiled, compiling = _timed(partial(compile_file, arguments))
        inputs, named = read_inputs(arguments.inputs, compiled.inputs)
        if not arguments.inputs:
            inputs = compiled.sample_inputs()
        run = partial(compiled.run, *inputs, **named)
        first = compiling + _timed(run)[1]
        memory = _memory("VmHWM") - idle
        times = sorted(_repeat(lambda: _timed(run)[1], arguments.seconds))
        steps = []
        if arguments.profile:
            profile = partial(compiled.profile, *inputs, **named)
            steps = _typical(_repeat(profile, arguments.seconds, _PROFILED_RUNS))

    median, slow = statistics.median(times), times[len(times) * 9 // 10]
    if arguments.json:
        latency = {"median": median, "best": times[0], "p90": slow}
        result = {"model": arguments.file.name, "threads": arguments.threads, "runs": len(times)}
        result |= {"latency_seconds": latency, "first_result_seconds": first, "memory_bytes": memory}
        print_json(result | {"profile": [asdict(step) for step in steps]})
        return 0
    heading = f"{printable(arguments.file.name)}: {count(len(times), 'run')} on {count(arguments.threads, 'thread')}"
    if any(port.is_flexible for port in compiled.inputs):
        heading += f", at {', '.join(str(list(array.shape)) for array in (*inputs, *named.values()))}"
    print(heading)
    rows = [
        ["latency", duration(median), f"median; best {duration(times[0])}, 90% within {duration(slow)}"],
        ["first result", duration(first), f"from opening the file; {duration(compiling)} to load and compile"],
        ["memory", scaled(memory, "B"), "at its peak, the file's pages included"],
    ]
    print_table(rows, "<><")
    if steps:
        _print_profile(steps)
    return 0


def _memory(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 if found else 0


def _timed(work: Callable[[], T]) -> tuple[T, float]:
    start = perf_counter()
    return work(), perf_counter() - start


def _repeat(work: Callable[[], T], seconds: float, most: int = 1_000_000) -> list[T]:
    end = perf_counter() + seconds
    results = [work()]
    while perf_counter() < end and len(results) < most:
        results.append(work())
    return results


def _typical(profiles: list[list[Step]]) -> list[Step]:
    """Each step with its median time. Only runs that took the same path through any loops can be compared."""
    alike = [profile for profile in profiles if len(profile) == len(profiles[0])]
    return [
        replace(turns[0], seconds=statistics.median(step.seconds for step in turns))
        for turns in zip(*alike, strict=True)
    ]


def _print_profile(steps: list[Step]) -> None:
    total = sum(step.seconds for step in steps)
    slowest = sorted(steps, key=lambda step: step.seconds, reverse=True)
    rows = [["time", "share", "MACs/s", "backend", "operators", "layer"]]
    for step in slowest[:_STEPS_SHOWN]:
        rate = scaled(step.macs / step.seconds, "") if step.macs and step.seconds else ""
        operators = printable(" ".join(f"#{index}" for index in step.operators), 24)
        share = percent(step.seconds, total)
        rows.append([duration(step.seconds), share, rate, step.backend, operators, printable(step.label, 120)])
    if rest := slowest[_STEPS_SHOWN:]:
        seconds = sum(step.seconds for step in rest)
        rows.append([duration(seconds), percent(seconds, total), "", "", "", f"{len(rest):,} more; --json has them"])
    print()
    print_table(rows, ">>><<<")
