#!/usr/bin/env python3
"""Cuts and alters `.tflite` files, then loads, checks, compiles and runs each. Only `nnshim.Error` may come of it.

    PYTHONPATH=tests python tests/fuzz/tflite_mutations.py --count 3000 [MODEL.tflite ...]

A file of every operator is always among the originals. `make fuzz-tflite` runs this under the sanitizers.
"""

import argparse
import collections
import contextlib
import faulthandler
import importlib.util
import itertools
import resource
import struct
import sys
import time
import traceback
from pathlib import Path

import nnshim
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from tflite_cases import CASES, Draw
from tflite_cases.graphs import GRAPHS
from tflite_writer import pack, write

EXTREMES = [0, 1, -1, 2, 3, 5, 9, 127, 255, 65535, 65536, 2**24, 2**30, 2**31 - 1, -(2**31), 0x7F800000, 0x7FC00000]
MAX_BYTES = 1 << 25
SMALL_FILE_BYTES = 20_000
HANG_SECONDS = 120


def operator_file(name, variant, trial=0):
    """With its outputs' shapes declared, as in a real file."""
    draw = Draw(name, variant, trial)
    outputs = nnshim.compile(write(draw.graph)).run(*(source() for source in draw.sources))
    for tensor, array in zip(draw.graph.outputs, outputs, strict=True):
        tensor.shape = array.shape
    return write(draw.graph)


def structure(data):
    """The offsets of the words that are not weights, since a changed weight breaks nothing."""
    model, whole = schema.Model.GetRootAs(data), np.frombuffer(data, np.uint8)
    matters = np.ones(len(data) // 4, bool)
    for buffer in map(model.Buffers, range(model.BuffersLength())):
        if buffer.DataLength() > 64:
            start = buffer.DataAsNumpy().ctypes.data - whole.ctypes.data
            matters[start // 4 : (start + buffer.DataLength()) // 4] = False
    return 4 * np.flatnonzero(matters)


def numbers_in(node):
    """Each number in a tree of the schema's objects, as a container and a key. Fields at their defaults count too."""
    container = node if isinstance(node, list) else vars(node)
    for key in range(len(node)) if isinstance(node, list) else container:
        if isinstance(container[key], np.ndarray) and key != "data":
            container[key] = container[key].tolist()
        if isinstance(container[key], int | float):
            if not str(key).startswith("builtinOptions") and key != "detailsType":  # a union's tag goes with its table
                yield container, key
        elif isinstance(container[key], list) or hasattr(container[key], "Pack"):
            yield from numbers_in(container[key])


def mutate_fields(data, rng):
    """Keeps the FlatBuffer sound, so that the change gets further than a flipped bit usually does."""
    model = schema.ModelT.InitFromPackedBuf(data)
    numbers = list(numbers_in(model.subgraphs))
    container, key = numbers[rng.integers(len(numbers))]
    if isinstance(container, list) and rng.random() < 0.2:
        container[key : key + 1] = [container[key]] * rng.choice([0, 2])
    elif isinstance(container[key], float):
        container[key] = float(rng.choice([0, -1, 1e-40, 1e-20, 1e20, 3e38, np.inf, np.nan]))
    else:
        container[key] = int(rng.choice(EXTREMES) if rng.random() < 0.4 else container[key] + rng.choice([-1, 1, 2]))
    return pack(model)


def mutate(data, words, rng):
    if len(data) < SMALL_FILE_BYTES and rng.random() < 0.5:
        with contextlib.suppress(TypeError):  # the number does not fit its field
            return mutate_fields(data, rng)
    if rng.random() < 0.1:
        return data[: rng.integers(len(data))]
    altered = bytearray(data)
    for at in rng.choice(words, rng.choice([1, 1, 1, 2, 4])):
        if (kind := rng.random()) < 0.5:
            altered[at + rng.choice([0, 0, 1, 2, 3])] ^= 1 << rng.integers(8)
        elif kind < 0.9:
            struct.pack_into("<i", altered, at, rng.choice(EXTREMES))
        else:
            source = rng.choice(words)
            altered[at : at + 4] = data[source : source + 4]
    return bytes(altered)


def exercise(data):
    """Returns how far the file got."""
    stage = "refused by load"
    try:
        model = nnshim.load(data)
        stage = "refused by check"
        report = nnshim.check(model)
        str(report)
        inputs = sum(np.prod(port.default_shape or (), dtype=float) for port in model.inputs)
        results = sum(edge.nbytes for operator in report.operators for edge in operator.outputs)
        if report.runs and max(4 * inputs, results, report.macs / 4) > MAX_BYTES:
            return "sound, but too large to run"
        # The quick one first, since some sizes are known only after a run.
        for backends in (["cpu", "reference"], ["reference"]):
            stage = "refused by compile"
            compiled = nnshim.compile(model, backends=backends, loop_timeout=0.1)
            stage = "refused by run"
            if sum(output.nbytes for output in compiled.run(*compiled.sample_inputs())) > MAX_BYTES:
                return "ran, but too large to run again"
    except nnshim.Error:
        return stage
    return "ran"


def mutants(originals, seed):
    rng = np.random.default_rng(seed)
    prepared = [(data, structure(data)) for data in originals]
    while True:
        yield mutate(*prepared[rng.integers(len(prepared))], rng)


def use_core(folder):
    assert "nnshim._core" not in sys.modules, "too late to choose"
    spec = importlib.util.spec_from_file_location("nnshim._core", next(folder.glob("_core.*.so")))
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--count", type=int, help="stop after this many files")
    parser.add_argument("--seconds", type=float, default=1200)
    parser.add_argument("--core", type=Path, help="a folder with another build of the C++ module")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, default=Path("build/fuzz"), help="where failing files are left")
    args = parser.parse_args()
    if args.core:
        use_core(args.core)

    originals = [operator_file(*key, args.seed) for key in CASES] + [make() for make in GRAPHS] * 8
    # Where no output's shape is declared, an altered size gets as far as the kernels.
    originals += [write(Draw(*key, args.seed + 1).graph) for key in CASES]
    originals += [path.read_bytes() for path in args.models] * 16
    args.keep.mkdir(parents=True, exist_ok=True)
    current, outcomes, deadline = args.keep / "current.tflite", collections.Counter(), time.time() + args.seconds
    for number, data in enumerate(itertools.islice(mutants(originals, args.seed), args.count)):
        current.write_bytes(data)  # so that it outlives a crash
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        try:
            outcomes[exercise(data)] += 1
        except Exception:
            outcomes["FAILED"] += 1
            print(current.rename(args.keep / f"failure-{args.seed}-{number}.tflite"), traceback.format_exc(limit=-3))
        if time.time() > deadline:
            break
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{outcomes.total()} files, {peak} MB at most: {dict(outcomes.most_common())}")
    return int("FAILED" in outcomes)


if __name__ == "__main__":
    raise SystemExit(main())
