"""Compare nnshim with LiteRT on whole models: speed, time to the first result, and peak memory.

Prints the tables of docs/performance.md and draws its chart. The models, and the timing with its check of every output,
come from the test data in $NNSHIM_TEST_DATA. Run it on an idle machine.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nnshim
import numpy as np
from ai_edge_litert.interpreter import Interpreter

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("NNSHIM_TEST_DATA", ROOT.parent / "shared"))
# The trained models that take LiteRT longest, on which a second thread is worth having.
LARGE = ("deeplab", "hand", "mobilenet_v2", "movenet", "selfie", "ssd")

Result = dict[str, Any]


def race(models: Sequence[Path], *options: str) -> list[Result]:
    # Its table is read, because its --json fails on a detector.
    command = [sys.executable, DATA / "tools/peer_bench.py", "--seconds=1", *options, *models]
    finished = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if finished.returncode:
        sys.exit(finished.stdout)
    figures = ("peer_ms", "our_ms", "ratio", "peer_first_ms", "our_first_ms")
    rows = (line.split() for line in finished.stdout.splitlines()[1:-1])
    return [dict(zip(figures, map(float, cells), strict=True), model=model, peer=peer) for model, peer, *cells in rows]


def compile_and_run_ms(path: Path) -> float:
    """Without the import from .tflite, which a client of the C API does not pay."""
    model = nnshim.load(path)
    inputs = nnshim.compile(model).sample_inputs()
    times = []
    for _ in range(5):
        start = time.perf_counter()
        compiled = nnshim.compile(model)
        compiled.run(*inputs)
        times.append(time.perf_counter() - start)
        del compiled
    return min(times) * 1e3


def peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def run_once(path: Path, engine: str) -> None:
    if engine == "nnshim":
        compiled = nnshim.compile(path)
        compiled.run(*(np.zeros(port.default_shape, port.dtype) for port in compiled.inputs))
        return
    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], np.zeros(port["shape"], port["dtype"]))
    interpreter.invoke()
    for port in interpreter.get_output_details():
        interpreter.get_tensor(port["index"])


def memory_growth(path: Path, engine: str) -> float:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())  # LiteRT logs at every load
    run_once(DATA / "models/tiny_kws_int8.tflite", engine)  # brings in the engine's own code
    before = peak_megabytes()
    run_once(path, engine)
    return peak_megabytes() - before


def print_table(title: str, results: Sequence[Result], models: Sequence[Path]) -> None:
    first, peak = "First result: LiteRT | nnshim | from `.tflite`", "Peak MB: LiteRT | nnshim"
    print(f"\n| {title} | LiteRT ms | nnshim ms | Ratio | GMAC/s | {first} | {peak} |")
    print("| --- |" + " ---: |" * 9)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        for result, path in zip(results, models, strict=True):
            macs = sum(operator.macs for operator in nnshim.check(path).operators)
            cells = [
                *(f"{result[key]:.3g}" for key in ("peer_ms", "our_ms")),
                f"**{result['ratio']:.2f}**",
                f"{macs / result['our_ms'] / 1e6:.0f}",
                *(f"{ms:.1f}" for ms in (result["peer_first_ms"], compile_and_run_ms(path), result["our_first_ms"])),
                *(f"{fresh.apply(memory_growth, (path, engine)):.0f}" for engine in ("litert", "nnshim")),
            ]
            print(f"| {result['model']} | {' | '.join(cells)} |")
    print(f"| Geometric mean | | | **{mean_ratio(results):.2f}** |" + " |" * 6)


def mean_ratio(results: Sequence[Result]) -> float:
    return statistics.geometric_mean(result["ratio"] for result in results)


def draw(results: Sequence[Result]) -> str:
    """A bar for each model's ratio."""
    left, row, top = 180, 20, 28
    ticks = int(max(result["ratio"] for result in results)) + 1
    unit, bottom = 440 / ticks, top + row * len(results)
    shapes = [f'<text x="{left}" y="16">Speed relative to LiteRT, one thread</text>']
    for tick in range(1, ticks + 1):
        x = left + tick * unit
        shapes.append(f'<path d="M{x:.0f} {top}V{bottom}" stroke="{"#555" if tick == 1 else "#ddd"}"/>')
        shapes.append(f'<text x="{x:.0f}" y="{bottom + 14}" text-anchor="middle">{tick}</text>')
    for index, result in enumerate(sorted(results, key=lambda result: -result["ratio"])):
        y, width = top + index * row, result["ratio"] * unit
        shapes.append(f'<text x="{left - 6}" y="{y + 14}" text-anchor="end">{result["model"]}</text>')
        shapes.append(f'<rect x="{left}" y="{y + 3}" width="{width:.0f}" height="14" fill="#2b6cb0" opacity=".8"/>')
        shapes.append(f'<text x="{left + width + 4:.0f}" y="{y + 14}">{result["ratio"]:.2f}</text>')
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 {bottom + 22}" style="font: 12px sans-serif">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chart", type=Path, help="where to write the SVG")
    parser.add_argument("--openvino", action="store_true", help="race OpenVINO too, which must be installed")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, DATA / "tools/make_models.py", folder], stdout=subprocess.DEVNULL, check=True)
        trained, generated = (sorted(home.glob("*.tflite")) for home in (DATA / "models", Path(folder)))
        everything = []
        for title, models in (("Trained", trained), ("Generated", generated)):
            results = race(models)
            print_table(title, results, models)
            everything += results
        if args.chart:
            args.chart.write_text(draw(everything))

        contests = [("Two threads", [path for path in trained if path.name.startswith(LARGE)], ["--threads", "2"])]
        if args.openvino:
            contests.append(("With OpenVINO", trained + generated, ["--openvino"]))
        for title, models, options in contests:
            results = race(models, *options)
            print(f"\n| {title} | Fastest peer | Its ms | nnshim ms | Ratio |\n| --- | --- | ---: | ---: | ---: |")
            for r in results:
                print(f"| {r['model']} | {r['peer']} | {r['peer_ms']:.3g} | {r['our_ms']:.3g} | **{r['ratio']:.2f}** |")
            print(f"| Geometric mean | | | | **{mean_ratio(results):.2f}** |")


if __name__ == "__main__":
    main()
