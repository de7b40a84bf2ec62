"""Runs two versions of a model on the same inputs, and says how far apart their outputs are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnshim.compiled import compile
from nnshim.errors import Error
from nnshim.fixing.version import Version
from nnshim.imported_model import ImportedModel
from nnshim.options import DEFAULT_BACKENDS
from nnshim.tensors import Array

# Distances are shares of an output's own L1 norm.
FLOAT_LIMIT = 1e-4
_QUANTIZED_LIMIT = 0.02
_HIGHEST_LIMIT = 1.0
_RUNS_WITH_STATE = 3


class _Way(NamedTuple):
    """Of running a model."""

    backends: Sequence[str] = DEFAULT_BACKENDS
    may_round: bool = False  # float data that meets 8-bit weights, which NNAPI does not, and which hides small faults


_AS_NNAPI = _Way()
_OTHER_WAYS = (_Way(may_round=True), _Way(("reference",)))


class Comparison(NamedTuple):
    distance: float | None  # of the output that moved most; None if the original does not run
    limit: float = FLOAT_LIMIT
    notes: tuple[str, ...] = ()

    @property
    def agrees(self) -> bool:
        return self.distance is None or self.distance <= self.limit


class Baseline:
    """The original's outputs, each computed once."""

    def __init__(self, original: Version) -> None:
        self._original = original
        self._inputs: dict[str | None, list[list[Array]]] = {}
        self._outputs: dict[tuple[str | None, _Way], list[Array]] = {}

    def compare(self, version: Version, *, is_quantized: bool, tolerance: float | None) -> Comparison:
        """With a `tolerance`, that is the limit. Without one, the limit is what rounding explains."""
        found, notes = [], []
        for name in self._original.models:
            try:
                expected = self._expected(name, _AS_NNAPI)
            except Error as error:
                which = "The outputs" if len(self._original.models) == 1 else f"The outputs of {name!r}"
                notes.append(f"{which} were not compared, as nnshim cannot run the original: {error}.")
                continue
            try:
                actual = self._run(version, name, _AS_NNAPI)
            except Error as error:
                return Comparison(math.inf, notes=(str(error),))
            distance = _distance(actual, expected)
            limit = tolerance if tolerance is not None else _QUANTIZED_LIMIT if is_quantized else FLOAT_LIMIT
            # Some networks magnify rounding. The original's results in other ways of running it show by how much.
            for way in _OTHER_WAYS if tolerance is None else ():
                if distance > limit:
                    other = self._expected(name, way)
                    distance = min(distance, _distance(actual, other))
                    limit = min(max(limit, 2 * _distance(expected, other)), _HIGHEST_LIMIT)
            found.append(Comparison(distance, limit))
        worst = max(found, key=lambda each: (not each.agrees, each.distance), default=Comparison(None))
        return worst._replace(notes=tuple(notes))

    def _expected(self, name: str | None, way: _Way) -> list[Array]:
        if (name, way) not in self._outputs:
            self._outputs[name, way] = self._run(self._original, name, way)
        return self._outputs[name, way]

    def _run(self, version: Version, name: str | None, way: _Way) -> list[Array]:
        """Each output's real values, over all the runs."""
        model = version.models[name]
        if model.imported.unrounded and not way.may_round:
            model = ImportedModel(model.name, model.format, model.imported.unrounded())
        shapes = dict[str | int, Sequence[int]](enumerate(self._original.reports[name].shapes))
        compiled = compile(model, backends=way.backends, shapes=shapes)
        if name not in self._inputs:
            seeds = range(_RUNS_WITH_STATE if model.states else 1)
            self._inputs[name] = [compiled.sample_inputs(seed) for seed in seeds]
        runs = [compiled.run(*inputs) for inputs in self._inputs[name]]
        return [port.element.dequantize(run[i]) for i, port in enumerate(model.outputs) for run in runs]


def _distance(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    return max((_output_distance(*pair) for pair in zip(actual, expected, strict=True)), default=0.0)


def _output_distance(actual: Array, expected: Array) -> float:
    if actual.shape != expected.shape:
        return math.inf
    if np.array_equal(actual, expected):
        return 0.0
    a, b = actual.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(b)
    if not np.array_equal(a[~finite], b[~finite], equal_nan=True) or not np.isfinite(a[finite]).all():
        return math.inf
    return float(np.abs(a[finite] - b[finite]).sum() / max(np.abs(b[finite]).sum(), 1e-30))
