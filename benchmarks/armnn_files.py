"""Times loading and saving .armnn files beside the real Arm NN, and a chain longer than Arm NN accepts.

    python benchmarks/armnn_files.py ORACLE_DIR [--scratch DIR]

Each figure is the fastest of several runs, with the file in the page cache. Arm NN's saving ends in memory; ours
includes writing the file.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import nnshim
import numpy as np

REPEATS = 5


def heavy() -> nnshim.Graph:
    graph = nnshim.Graph()
    x = graph.input("float32", [1, 1024])
    rng = np.random.default_rng(0)
    for index in range(24):
        x = graph.add("FullyConnected", x, rng.random((1024, 1024), np.float32), name=f"dense {index}")
    graph.output(x)
    return graph


def chain(layers: int) -> nnshim.Graph:
    graph = nnshim.Graph()
    x = graph.input("float32", [1, 8, 8, 4])
    for index in range(layers):
        x = graph.add("Activation", x, function="Linear", a=1, b=1, name=f"step {index}")
    graph.output(x)
    return graph


def fastest_ms(work: Callable[[], object], before: Callable[[], object] = lambda: None) -> float:
    """As in `armnn-oracle time`, disposing of the previous result is not counted."""
    times = []
    for _ in range(REPEATS):
        before()
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        del result
    return 1e3 * min(times)


def our_times(path: Path) -> dict[str, float]:
    graph, copy = nnshim.load(path), path.with_name("copy.armnn")
    return {
        "load": fastest_ms(lambda: nnshim.load(path)),
        "save": fastest_ms(lambda: nnshim.save(graph, copy), before=lambda: copy.unlink(missing_ok=True)),
    }


def their_times(oracle: Path, path: Path) -> dict[str, float]:
    figures = {}
    command = [str(oracle / "armnn-oracle"), "time", str(path), str(REPEATS)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for name, value in map(str.split, process.stdout or ()):
            figures[name] = float(value)
            if name == "serialize_ms":  # it would go on to optimize and run
                process.terminate()
                break
    return {"load": figures["deserialize_ms"], "save": figures["serialize_ms"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("oracle", type=Path, help="the folder that armnn_oracle/setup.sh made")
    parser.add_argument("--scratch", type=Path, help="where to write the files")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        path = Path(scratch, "model.armnn")
        ratios = []
        for name, graph in {"100 MB of weights": heavy(), "10,000 layers": chain(10_000)}.items():
            nnshim.save(graph, path)
            theirs = their_times(args.oracle, path)
            for step, ours in our_times(path).items():
                ratios.append(theirs[step] / ours)
                print(f"{name:18} {step}: {ours:7.2f} ms, Arm NN {theirs[step]:7.2f} ms, {ratios[-1]:.1f}x")
        print(f"geometric mean {statistics.geometric_mean(ratios):.1f}x")

        for layers in (20_000, 200_000):
            nnshim.save(chain(layers), path)
            times = our_times(path) | {"load and compile": fastest_ms(lambda: nnshim.compile(path))}
            print(f"{layers:,} layers:", ", ".join(f"{step} {ms:.0f} ms" for step, ms in times.items()))


if __name__ == "__main__":
    main()
