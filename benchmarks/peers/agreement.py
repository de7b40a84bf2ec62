"""Checks an engine's outputs against LiteRT's before it is timed. This finds gross faults only."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from peers.engines import Arrays, Loader
from peers.workload import Workload

# An output may lie SPREAD_FACTOR times as far from the nearest of LiteRT's kernel sets as those lie from each other,
# since rounding alone moves a trained 8-bit network by 10% and more. That allowance stays within these bounds.
SPREAD_FACTOR = 2.0
FLOAT_TOLERANCE = 1e-4
QUANTIZED_TOLERANCE = 0.03
LARGEST_TOLERANCE = 0.4

Distance = Callable[[Sequence[Arrays], Sequence[Arrays]], float]


class Judge:
    """Holds the outputs of LiteRT's kernel sets. The slower sets run only if an engine disagrees with those before."""

    def __init__(self, workload: Workload) -> None:
        first, *self._unused = workload.kernel_sets()
        self._workload, self._expected = workload, [workload.outputs(first)]
        self._floor = QUANTIZED_TOLERANCE if workload.is_quantized else FLOAT_TOLERANCE
        self._distances: dict[str, Distance] = {
            f"output {index}": partial(tensor_distance, output=index, zero=zero)
            for index, zero in enumerate(workload.output_zero_points)
        }
        if workload.is_detector:
            self._distances = {"the detections": detection_distance}

    def mismatch(self, load: Loader) -> str | None:
        actual = self._workload.outputs(load)
        found, wanted = ([f"{a.dtype}{list(a.shape)}" for a in runs[0]] for runs in (actual, self._expected[0]))
        if found != wanted:
            return f"the outputs are {found}, expected {wanted}"
        while (reason := self._compare(actual, self._expected)) and self._unused:
            with suppress(RuntimeError):  # an operator that only XNNPACK has
                self._expected.append(self._workload.outputs(self._unused.pop(0)))
        # An engine that rounds less may lie near the float result instead. That does not add to the spread.
        if reason and self._float_result and not self._compare(actual, [self._float_result]):
            return None
        return reason

    @cached_property
    def _float_result(self) -> list[Arrays] | None:
        return self._workload.float_result()

    def _compare(self, actual: Sequence[Arrays], oracles: list[list[Arrays]]) -> str | None:
        for name, distance in self._distances.items():
            spread = max((distance(a, b) for a, b in combinations(oracles, 2)), default=0.0)
            allowed = min(max(SPREAD_FACTOR * spread, self._floor), LARGEST_TOLERANCE)
            error = min(distance(actual, expected) for expected in oracles)
            if not error <= allowed:
                return f"{name}: {error:.2g} from LiteRT's, where {allowed:.2g} is allowed"
        return None


def tensor_distance(actual: Sequence[Arrays], expected: Sequence[Arrays], output: int, zero: int) -> float:
    """The L1 distance of one output over all samples, relative to the expected magnitude."""
    a, e = (np.stack([s[output] for s in samples]).astype(np.float64) for samples in (actual, expected))
    return float(np.abs(a - e).sum() / max(np.abs(e - zero).sum(), 1e-30))


def detection_distance(actual: Sequence[Arrays], expected: Sequence[Arrays]) -> float:
    """The score-weighted share of detections, either way, that finds no like box of its class."""
    missed = total = 0.0
    for pair in zip(actual, expected, strict=True):
        for (boxes, classes, scores, count), other in (pair, pair[::-1]):
            others = [a[0, : int(other[3][0])] for a in other[:3]]
            for box, label, score in zip(boxes[0, : int(count[0])], classes[0], scores[0], strict=False):
                sides = np.minimum(box[2:], others[0][:, 2:]) - np.maximum(box[:2], others[0][:, :2])
                overlap = sides.clip(0).prod(axis=1)
                union = (box[2:] - box[:2]).prod() + (others[0][:, 2:] - others[0][:, :2]).prod(axis=1) - overlap
                match = (others[1] == label) * overlap / np.maximum(union, 1e-9) * (1 - np.abs(others[2] - score))
                missed += score * (1 - match.max(initial=0))
                total += score
    return float(missed / total) if total else 0.0
