"""Holds the tuned backends to `reference` on a whole graph.

Each graph runs whole, so that its layers are fused, on every backend with 1, 2 and 5 threads. The expected values come
from running its operations one at a time on `reference`, each fed the whole run's own value wherever that is an output.
The tolerance is measured, by doing so again with every result moved by its rounding error. The graph also runs with
flexible shapes, with its inputs as constants, and from a `.armnn` file. Each input ends where its memory does.
"""

from __future__ import annotations

import ctypes
import mmap
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import nnshim
import numpy as np
from nnshim.tensors import Array

from random_graphs.generator import ROUNDING, RandomGraph, Value

THREADS = (1, 2, 5)


def jolted(value: Value, array: Array, rng: np.random.Generator) -> Array:
    """The array, moved by as much as a kernel may round."""
    if value.element.quantized:
        limits = np.iinfo(array.dtype)
        return (
            (array + rng.integers(-1, 1, array.shape, endpoint=True)).clip(limits.min, limits.max).astype(array.dtype)
        )
    size = ROUNDING[value.element.dtype] * float(np.abs(array).max())
    return (array + size * rng.uniform(-1, 1, array.shape)).astype(array.dtype)


def one_at_a_time(graph: RandomGraph, got: Sequence[Array], rng: np.random.Generator | None = None) -> list[Array]:
    """What each output should be, given the outputs before it. With `rng`, every inexact result is jolted."""
    known = dict(zip(graph.outputs, got, strict=True))
    arrays = {x: x.array for x in graph.inputs}
    for value in graph.results:
        assert value.operation
        feed = [known.get(x, arrays[x]) for x in value.operation.reads]
        is_same = all(np.array_equal(a, x.array) for a, x in zip(feed, value.operation.reads, strict=True))
        array = value.array if is_same else value.operation.run_alone(feed)[1]
        arrays[value] = jolted(value, array, rng) if rng and not value.operation.is_exact else array
    return [arrays[x].astype(np.float64) for x in graph.outputs]


def guarded(array: Array) -> Array:
    """A copy that an unreadable page follows."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + size), ctypes.c_size_t(mmap.PAGESIZE), 0)
    copy = memory[size - array.nbytes : size].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def whole_runs(graph: RandomGraph) -> Iterator[tuple[str, list[list[Array]]]]:
    """Each way to run the graph, with results that should all have the same bits."""
    model, inputs = graph.model(), [guarded(x.array) for x in graph.inputs]
    dirt = [np.full_like(x, np.nan if x.dtype.kind == "f" else 99) for x in inputs]
    yield "reference", [nnshim.compile(model, backends=["reference"]).run(*inputs)]
    for backend in sorted(set(nnshim.backends()) - {"reference"}):
        results = []
        for threads in THREADS:
            compiled = nnshim.compile(model, backends=[backend, "reference"], threads=threads)
            compiled.run(*dirt)
            results.append(compiled.run(*inputs))
        yield backend, results

    compiled = nnshim.compile(graph.model(flexible=True), threads=2)
    for axis in range(3):
        with suppress(nnshim.InvalidError):
            compiled.run(np.repeat(dirt[0], 2, axis), *dirt[1:])
    yield "flexible", [compiled.run(*inputs)]
    yield "folded", [nnshim.compile(graph.model(folded=True)).run()]
    with tempfile.TemporaryDirectory() as folder, suppress(nnshim.UnsupportedError):
        nnshim.save(model, path := Path(folder, "model.armnn"))
        yield ".armnn", [nnshim.compile(path).run(*inputs)]


def faults(graph: RandomGraph) -> Iterator[str]:
    judged: list[list[Array]] = []
    tolerances: list[float] = []
    for backend, (first, *others) in whole_runs(graph):
        if any(a.tobytes() != b.tobytes() for other in others for a, b in zip(other, first, strict=True)):
            yield f"{backend}: the thread count changes the result"
        if any(all(map(np.array_equal, first, earlier)) for earlier in judged):
            continue
        judged.append(first)
        expected = one_at_a_time(graph, first)
        if not tolerances:
            trials = [one_at_a_time(graph, first, graph.rng) for _ in range(2)]
            tolerances = [3 * max(np.abs(trial[i] - x).max() for trial in trials) for i, x in enumerate(expected)]
        for value, ours, theirs, tolerance in zip(graph.outputs, first, expected, tolerances, strict=True):
            if value.element.dtype == "bool":
                continue
            least = 1 if value.element.quantized else 4 * ROUNDING[value.element.dtype] * np.abs(theirs).max()
            if not (error := np.abs(ours - theirs).max()) <= (allowed := max(tolerance, least)):
                yield f"{backend}: v{graph.values.index(value)} is off by {error:.4g}, where {allowed:.4g} is allowed"
