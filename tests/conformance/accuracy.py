"""The tolerances of Android's CTS."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from conformance.cases import Case, Operand


def tolerance(case: Case, operand: Operand) -> tuple[float, float]:
    """(atol, rtol) for an output: |actual - expected| <= atol + rtol * |expected|."""
    if "FLOAT" in operand.type:
        half = any(o.type == "TENSOR_FLOAT16" for g in case.subgraphs for o in g.operands)
        if half or case.relaxed:
            return 5 * 2.0**-10, 5 * 2.0**-10
        return float(np.float32(1e-5)), 5 * 2.0**-23
    if operand.type == "TENSOR_BOOL8":
        return 0, 0
    return 3 if "QUANT8" in operand.type and "mobilenet" in case.name else 1, 0


def _compare_multinomial(case: Case, samples: np.ndarray) -> str | None:
    (weights,) = np.exp(case.inputs[0].array.astype(np.float32))
    if samples.min() < 0 or samples.max() >= weights.size:
        return "sampled a class that does not exist"
    frequencies = np.bincount(samples, minlength=weights.size) / samples.size
    error = np.abs(frequencies - weights / weights.sum()).max()
    return None if error <= case.multinomial_tolerance else f"a class frequency is off by {error:.4f}"


def compare(case: Case, outputs: Sequence[np.ndarray | bytes]) -> str | None:
    """None if the outputs (arrays of the operands' dtypes, or raw bytes) pass; else the reason."""
    if len(outputs) != len(case.outputs):
        return f"{len(outputs)} outputs, expected {len(case.outputs)}"
    for i, (operand, output) in enumerate(zip(case.outputs, outputs, strict=True)):
        if operand.ignored and not case.multinomial_tolerance:
            continue
        expected = operand.array.ravel()
        actual = np.frombuffer(output, expected.dtype) if isinstance(output, bytes) else output.ravel()
        if actual.size != expected.size:
            return f"output {i}: {actual.size} elements, expected {expected.size}"
        if case.multinomial_tolerance:
            return _compare_multinomial(case, actual)
        if operand.type == "TENSOR_BOOL8":
            actual, expected = actual != 0, expected != 0
        atol, rtol = tolerance(case, operand)
        with np.errstate(invalid="ignore"):
            got, want = actual.astype(np.float64), expected.astype(np.float64)
            wrong = np.flatnonzero(~(np.abs(got - want) <= atol + rtol * np.abs(want)))
        if wrong.size:
            at = wrong[0]
            return (
                f"output {i}: {wrong.size} of {want.size} elements wrong; "
                f"[{at}] is {actual[at]!s}, expected {expected[at]!s}"
            )
    return None
