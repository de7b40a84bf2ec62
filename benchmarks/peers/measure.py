"""Everything that is measured on one model."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import nnshim

from peers import engines
from peers.agreement import Judge
from peers.memory import peak_megabytes
from peers.timing import first_result, race, turn
from peers.workload import Workload

TWO_THREADS_FROM_MS = 1  # of LiteRT's time; on a quicker model a second thread gains little
FAR_BEHIND = 3  # a mode drops out if its first turn takes this many times the best one's
FINALISTS = 2


class Pair(NamedTuple):
    litert: float
    nnshim: float

    @property
    def ratio(self) -> float:
        return self.litert / self.nnshim


@dataclass
class Result:
    path: Path
    failure: str | None = None  # if set, the figures may be missing
    latency_ms: dict[int, Pair] = field(default_factory=dict)  # by the number of threads
    first_result_ms: Pair | None = None
    first_result_imported_ms: float | None = None
    peak_megabytes: Pair | None = None
    macs: int = 0


def measure(path: Path, seconds: float, decodes: bool = False) -> Result:
    """`seconds` is the least time for each comparison of latency."""
    result = Result(path)
    try:
        workload = Workload(path, decodes)
        judge = Judge(workload)
        if mismatch := judge.mismatch(workload.nnshim()):
            return Result(path, mismatch)
        modes = _finalists(workload, _contenders(workload, judge), 1, seconds)
        result.latency_ms[1] = _latency(workload, modes[0], 1, seconds)
        if result.latency_ms[1].litert >= TWO_THREADS_FROM_MS:
            result.latency_ms[2] = _latency(workload, _finalists(workload, modes, 2, seconds)[0], 2, seconds)
        if not decodes:
            _add_costs(result, workload, modes, seconds)
    except (nnshim.Error, RuntimeError, ValueError) as error:
        result.failure = str(error)
    return result


def _contenders(workload: Workload, judge: Judge) -> list[str]:
    """Those of LiteRT's modes that give right outputs and are not far behind."""
    times = {}
    for mode in workload.litert_modes:
        with suppress(RuntimeError, ValueError):  # not every mode runs every model
            times[mode] = turn(workload.litert(mode)(), workload.samples)
    modes: list[str] = []
    for mode in sorted(times, key=times.__getitem__):
        if modes and times[mode] > FAR_BEHIND * times[modes[0]]:
            break
        if mode == "xnnpack" or not judge.mismatch(workload.litert(mode)):
            modes.append(mode)
    return modes


def _finalists(workload: Workload, modes: list[str], threads: int, seconds: float) -> list[str]:
    """The quickest first."""
    if len(modes) == 1:
        return modes
    times = _race(workload, {mode: workload.litert(mode, threads) for mode in modes}, 2, seconds / 2)
    return sorted(modes, key=times.__getitem__)[:FINALISTS]


def _latency(workload: Workload, mode: str, threads: int, seconds: float) -> Pair:
    loaders = {"litert": workload.litert(mode, threads), "nnshim": workload.nnshim(threads)}
    return Pair(**_race(workload, loaders, 4, seconds))


def _race(workload: Workload, loaders: dict[str, engines.Loader], rounds: int, seconds: float) -> dict[str, float]:
    return race({name: partial(turn, load(), workload.samples) for name, load in loaders.items()}, rounds, seconds)


def _add_costs(result: Result, workload: Workload, modes: list[str], seconds: float) -> None:
    model, sample = nnshim.load(workload.path), workload.samples[0]
    loaders = {mode: workload.litert(mode) for mode in modes}
    loaders |= {"nnshim": workload.nnshim(), "imported": partial(engines.load_nnshim, model, 1)}
    first = race({name: partial(first_result, load, sample) for name, load in loaders.items()}, 2, seconds)
    result.first_result_ms = Pair(min(first[mode] for mode in modes), first["nnshim"])
    result.first_result_imported_ms = first["imported"]
    result.peak_megabytes = Pair(
        *(peak_megabytes(load, sample) for load in (workload.litert("xnnpack"), workload.nnshim()))
    )
    result.macs = nnshim.check(model).macs
