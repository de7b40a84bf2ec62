"""Measures the figures of docs/performance.md, and prints them. `make bench` runs this; use an idle machine.

With --write, each figure replaces the text between its markers in that page and in the README. A section that is not
measured keeps what it has. The exit status is 1 if a model fails or gives wrong outputs.
"""

import argparse
import faulthandler
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path

import nnshim
import outside_data
from peers import chart, tables
from peers.measure import Result, measure
from peers.workload import can_decode

ROOT = Path(__file__).resolve().parents[1]
PAGES = (ROOT / "README.md", ROOT / "docs/performance.md")
SUITES = ("modern", "trained", "generated")
# Each prints its section.
PROGRAMS = {
    "client-forms": [sys.executable, ROOT / "benchmarks/client_forms.py"],
    "execution-overhead": [ROOT / "build/release/benchmarks/nnshim_execution_overhead"],
    "scaling": [sys.executable, ROOT / "benchmarks/scaling.py"],
}


def replace_figures(page: str, figures: Mapping[str, str]) -> str:
    def replace(marked: re.Match[str]) -> str:
        start, name, old, end = marked.groups()
        space = "\n" if old.startswith("\n") else ""
        return f"{start}{space}{figures[name]}{space}{end}" if name in figures else marked[0]

    return re.sub(r"(<!-- bench: ([\w-]+) -->)(.*?)(<!-- end -->)", replace, page, flags=re.DOTALL)


def machine() -> str:
    """A virtual machine hides the processor's model, so the family and the widest instruction set are given too."""
    fields = dict(re.findall(r"^(model name|cpu family)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    family = f" of family {fields['cpu family']}" if "cpu family" in fields else ""
    widest = next(name for name in nnshim.backends() if name.startswith("cpu:"))
    cores, name = len(os.sched_getaffinity(0)), fields.get("model name", platform.machine())
    return f"{cores} cores of {name}{family} (`{widest}`)"


def measure_all(paths: list[Path], seconds: float, decodes: bool = False) -> list[Result]:
    results = []
    for path in paths:
        start = time.perf_counter()
        results.append(result := measure(path, seconds, decodes))
        outcome = result.failure or f"{result.latency_ms[1].ratio:.2f} times LiteRT"
        print(f"{path.stem}{', decoding' * decodes}: {outcome} ({time.perf_counter() - start:.0f} s)", flush=True)
    return results


def silence_litert() -> None:
    """It logs at every load. Python's own errors and crashes still show."""
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1)
    faulthandler.enable(sys.stderr)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def suites(args: argparse.Namespace) -> Iterator[tuple[str, list[Path]]]:
    missing = {
        "modern": f"{args.modern} has no .tflite file; `make modern-models` makes them, or set MODERN_MODELS",
        "trained": outside_data.why_missing("models"),
        "generated": f"{args.generated} has no .tflite file; benchmarks/make_models.py makes them",
    }
    for name, folder in zip(SUITES, (args.modern, outside_data.HOME / "models", args.generated), strict=True):
        if name in args.sections:
            if paths := sorted(folder.glob("*.tflite")):
                yield name, paths
            else:
                print(f"Skipped the {name} models: {missing[name]}")


def main() -> int:
    sections = (*SUITES, *PROGRAMS)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sections", nargs="+", choices=sections, default=sections)
    parser.add_argument("--modern", type=Path, default=ROOT / "build/modern", metavar="DIR")
    parser.add_argument("--generated", type=Path, default=ROOT / "build/models", metavar="DIR")
    parser.add_argument("--seconds", type=float, default=0.7, help="the least time for each comparison of latency")
    parser.add_argument("--write", action="store_true", help="update the pages and the chart")
    args = parser.parse_args()
    silence_litert()

    label, figures, measured, decoded = f"Measured on {machine()}", {}, {}, []
    beside = f"{label}, beside LiteRT {version('ai-edge-litert')}."
    for name, paths in suites(args):
        measured[name] = measure_all(paths, args.seconds)
        figures[name] = f"{beside}\n\n{tables.whole_models(measured[name])}"
        figures[f"{name}-summary"] = tables.summary(measured[name])
        if name == "modern" and (language_models := list(filter(can_decode, paths))):
            decoded = measure_all(language_models, args.seconds, decodes=True)
            figures["decode"] = f"{beside}\n\n{tables.decoding(decoded)}"
    for name in (name for name in PROGRAMS if name in args.sections):
        table = subprocess.run(PROGRAMS[name], stdout=subprocess.PIPE, stderr=sys.stderr, text=True, check=True).stdout
        figures[name] = f"{label}.\n\n{table.strip()}"
    print(*(f"\n## {name}\n\n{text}" for name, text in figures.items() if not name.endswith("-summary")), sep="\n")

    results = [result for suite in measured.values() for result in suite]
    if args.write:
        for page in PAGES:
            page.write_text(replace_figures(page.read_text("utf-8"), figures), "utf-8")
        if len(measured) == len(SUITES):
            ratios = {result.path.stem: result.latency_ms[1].ratio for result in results if not result.failure}
            (ROOT / "docs/speed.svg").write_text(chart.draw(ratios))
    return int(any(result.failure for result in results + decoded))


if __name__ == "__main__":
    sys.exit(main())
