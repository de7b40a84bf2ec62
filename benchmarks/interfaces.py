#!/usr/bin/env python3
"""Time each feature through Python and through the command line, on small and large models.

usage: interfaces.py [MODEL.tflite...] [--operators N...] [--seconds S]

Each column is a model: a generated chain of N operators, one in 50 of which NNAPI lacks, or a file. A figure is the
least processor time of as many tries as fit S seconds. A command is timed as a whole process.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import nnshim
from nnshim.text import duration, table

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import tflite_writer as tflite

Work = Callable[[], object]


def processor_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def best_of(seconds: float, work: Work) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = processor_time()
        work()
        times.append(processor_time() - start)
    return min(times)


def write_chain(path: Path, operators: int) -> Path:
    graph = tflite.Graph()
    x = graph.input(tflite.Tensor("float32", [1, 16]))
    for index in range(operators):
        x = graph.add("CEIL" if index % 50 == 49 else "NEG", [x], tflite.Tensor("float32", [1, 16]))
    path.write_bytes(tflite.write(graph.output(x)))
    return path


def build_chain(operators: int) -> object:
    model = nnshim.Model()
    x = model.input("float32", [1, 16])
    for _ in range(operators):
        x = model.add(x, x)
    return model.core


def process(*arguments: object) -> Work:
    return partial(subprocess.run, [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)


def features(path: Path, folder: Path) -> dict[str, Work]:
    model, saved = nnshim.load(path), folder / "model.armnn"
    report, compiled = nnshim.check(model), nnshim.compile(model)
    inputs = compiled.sample_inputs()
    reals = [port.element.dequantize(array) for port, array in zip(model.inputs, inputs, strict=True)]
    command = partial(process, "-m", "nnshim")
    return {
        "load .tflite": partial(nnshim.load, path),
        "build as many operators": partial(build_chain, len(report.operators)),
        "check": partial(nnshim.check, model),
        "report as text": partial(str, report),
        "report as JSON": lambda: json.dumps(report.to_dict()),
        "report as HTML": report.to_html,
        "compile": partial(nnshim.compile, model),
        "run": partial(compiled.run, *inputs),
        "run_float": partial(compiled.run_float, *reals),
        "profile": partial(compiled.profile, *inputs),
        "save": partial(nnshim.save, model, saved),
        "load .armnn": partial(nnshim.load, saved),
        "nnshim check": command("check", path),
        "nnshim check --json --html": command("check", path, "--json", "--html", folder / "report.html"),
        "nnshim run": command("run", path),
        "nnshim convert": command("convert", path, "-o", saved),
        "nnshim inspect": command("inspect", path),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", type=Path, metavar="MODEL")
    parser.add_argument("--operators", nargs="*", type=int, default=[1, 1000, 100_000], metavar="N")
    parser.add_argument("--seconds", type=float, default=0.5, metavar="S")
    arguments = parser.parse_args()
    reading_the_clock = best_of(0.1, lambda: None)

    def best(work: Work) -> float:
        return best_of(arguments.seconds, work) - reading_the_clock

    starts = {
        "python": process("-c", ""),
        "import nnshim": process("-c", "import nnshim"),
        "import numpy": process("-c", "import numpy"),
        "nnshim exec": process("-m", "nnshim", "exec", "--", "true"),
        "nnshim ops": process("-m", "nnshim", "ops"),
    }
    print(*table([[name, duration(best(work))] for name, work in starts.items()], "<>"), "", sep="\n", flush=True)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = [write_chain(folder / f"{n} operators", n) for n in arguments.operators] + arguments.models
        columns = [{name: best(work) for name, work in features(path, folder).items()} for path in paths]
    rows = [[name, *(duration(column[name]) for column in columns)] for name in columns[0]]
    print(*table([["", *(path.stem for path in paths)], *rows], "<" + ">" * len(paths)), sep="\n")


if __name__ == "__main__":
    main()
