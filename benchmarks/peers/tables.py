"""Results as Markdown."""

import statistics
from collections.abc import Iterable, Sequence

from peers.measure import Pair, Result
from peers.memory import read_bandwidth

SLOW_MS = 10


def summary(results: Sequence[Result], threads: int = 1, from_ms: float = 0) -> str:
    """Of the models that take LiteRT `from_ms` or more on one thread."""
    timed = [result for result in results if not result.failure and threads in result.latency_ms]
    ratios = {r.path.stem: r.latency_ms[threads].ratio for r in timed if r.latency_ms[1].litert >= from_ms}
    failed = sum(result.failure is not None for result in results)
    note = f"; {failed} more failed" if failed else ""
    if not ratios:
        return f"no model was timed{note}"
    worst = min(ratios, key=ratios.__getitem__)
    mean, median = statistics.geometric_mean(ratios.values()), statistics.median(ratios.values())
    count = f"{len(ratios)} model{'s' * (len(ratios) > 1)}"
    return f"geometric mean {mean:.2f}, median {median:.2f}, worst {ratios[worst]:.2f} ({worst}), over {count}{note}"


def whole_models(results: Sequence[Result]) -> str:
    lines = [f"- One thread: {summary(results)}."]
    timed = [result for result in results if not result.failure]
    if any(2 in result.latency_ms for result in timed):
        lines.append(f"- Two threads: {summary(results, 2)}.")
    if sum(result.latency_ms[1].litert >= SLOW_MS for result in timed) > 2:
        lines.append(f"- Two threads, where LiteRT takes {SLOW_MS} ms or more on one: {summary(results, 2, SLOW_MS)}.")
    latency = _table(
        "Model | LiteRT ms | nnshim ms | Ratio | GMAC/s | Two threads: LiteRT ms | nnshim ms | Ratio",
        ([r.path.stem, *_compared(r.latency_ms[1]), _rate(r), *_compared(r.latency_ms.get(2))] for r in timed),
    )
    costs = _table(
        "Model | First result, ms: LiteRT | nnshim | without the import | Peak MB: LiteRT | nnshim",
        (
            [
                r.path.stem,
                *(f"{ms:.1f}" for ms in (*r.first_result_ms, r.first_result_imported_ms)),
                *(f"{size:.0f}" for size in r.peak_megabytes),
            ]
            for r in timed
        ),
    )
    return "\n\n".join(["\n".join(lines + _failures(results)), latency, costs])


def decoding(results: Sequence[Result]) -> str:
    rows = []
    for result in (result for result in results if not result.failure):
        for threads, latency in result.latency_ms.items():
            speed, bandwidth = result.path.stat().st_size / latency.nnshim * 1e3, read_bandwidth(threads)
            share = [
                f"{1e3 / latency.nnshim:.0f}",
                f"{speed / 1e9:.1f}",
                f"{bandwidth / 1e9:.1f}",
                f"{speed / bandwidth:.0%}",
            ]
            rows.append([result.path.stem, str(threads), *_compared(latency), *share])
    header = "Model | Threads | LiteRT ms | nnshim ms | Ratio | Tokens/s | Weights, GB/s | Machine, GB/s | Share"
    return "\n".join([_table(header, rows), "", *_failures(results)]).strip()


def _failures(results: Sequence[Result]) -> list[str]:
    return [
        f"- {result.path.stem} failed: {' '.join(result.failure.split())[:200]}" for result in results if result.failure
    ]


def _rate(result: Result) -> str:
    """Blank where the work is in loops, whose MACs are not known before a run."""
    rate = round(result.macs / result.latency_ms[1].nnshim / 1e6)
    return str(rate or "")


def _compared(ms: Pair | None) -> list[str]:
    if ms is None:
        return [""] * 3
    return [*(f"{time:.3g}" if time < 100 else f"{time:.0f}" for time in ms), f"**{ms.ratio:.2f}**"]


def _table(header: str, rows: Iterable[Sequence[str]]) -> str:
    rule = "| --- |" + " ---: |" * header.count("|")
    return "\n".join([f"| {header} |", rule, *(f"| {' | '.join(row)} |" for row in rows)])
