"""What importing a `.tflite` file gives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnshim import _core


@dataclass(frozen=True)
class Port:
    """An input or output of the file's graph."""

    name: str
    alias: str | None  # its name in the signature that was imported
    dtype: np.dtype[Any]
    shape: tuple[int, ...]  # the file's default, without unknown dimensions
    flexible: tuple[int, ...]  # the axes that may take another size; the Model declares them unknown
    scale: float  # 0 unless it is quantized
    zero_point: int


@dataclass(frozen=True)
class State:
    """A variable tensor, which keeps its value from run to run."""

    name: str
    initial: NDArray[Any]


@dataclass(frozen=True)
class Operator:
    """One of the file's operators."""

    index: int
    name: str  # "CONV_2D", or a custom operator's own name
    version: int
    output_name: str
    operations: range  # the Model's operations that it became; none if it only names or unpacks a value
    inputs: tuple[int, ...]  # the operands behind those of its tensors that are not constants
    outputs: tuple[int, ...]
    failure: str | None  # why nnshim cannot import it, in which case it is one OPAQUE operation


@dataclass(frozen=True)
class Refusal:
    """One thing that keeps TFLite's NNAPI delegate from handing an operator to NNAPI."""

    operand: str  # "input 1 (shape)"; empty if it is about the whole operator
    value: str
    rule: str
    fix: str = ""
    level: int | None = None  # the feature level that lifts it; None if no level does


@dataclass(frozen=True)
class Rewrite:
    """A form that the delegate gives an operator, and that fits a lower feature level than the Model's operations."""

    description: str  # "int8 is passed as uint8"
    level: int  # the lowest at which NNAPI accepts that form; it overrides the validation of the Model's operations
    findings: tuple[_core.Finding, ...]  # what keeps that form from a lower level still


@dataclass(frozen=True)
class Delegation:
    """The delegate's own view of an operator.

    An operator fits a feature level if that level lifts every refusal, and either is at least `rewrite.level` or
    allows all the Model's operations that the operator became.
    """

    refusals: tuple[Refusal, ...] = ()
    rewrite: Rewrite | None = None
    folded: bool = False  # it only unpacks constant weights, which the delegate does itself: it splits no partition


@dataclass(frozen=True)
class Imported:
    """A file's graph as a finished Model in the extended dialect.

    The Model's inputs are `inputs` and then `states`. Its outputs are `outputs` and then the states' next values.
    """

    model: _core.Model
    operators: tuple[Operator, ...]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    states: tuple[State, ...]
    signature: str | None  # the one that was imported
    signatures: tuple[str, ...]  # all that the file has
    delegations: Callable[[], list[Delegation]]  # one for each operator; only reports need them, so they wait
