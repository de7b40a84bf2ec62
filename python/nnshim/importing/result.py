"""What importing a `.tflite` file gives."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

from nnshim import _core
from nnshim.errors import Error
from nnshim.tensors import Array, Port


@dataclass(slots=True)
class Operator:
    """One of the file's operators."""

    index: int
    name: str  # "CONV_2D", or a custom operator's own name
    output_name: str
    operations: range  # the Model's operations that it became; none if it only names or unpacks a value
    inputs: tuple[int, ...]  # the operands behind those of its tensors that are not constants
    outputs: tuple[int, ...]
    failure: Error | None  # why nnshim cannot import it, in which case it is one OPAQUE operation


class Refusal(NamedTuple):
    """One thing that keeps TFLite's NNAPI delegate from handing an operator to NNAPI."""

    operand: str  # "input 1 (shape)"; empty if it is about the whole operator
    value: str
    rule: str
    fix: str = ""
    level: int | None = None  # the feature level that lifts it; None if no level does


class Rewrite(NamedTuple):
    """A form that the delegate gives an operator, and that fits a lower feature level than the Model's operations."""

    description: str  # "int8 is passed as uint8"
    findings: tuple[_core.Finding, ...]  # on that form; they replace those on the Model's operations


class Delegation(NamedTuple):
    """The delegate's own view of an operator.

    An operator fits a feature level that lifts every refusal, and every finding on its rewrite or else its operations.
    """

    refusals: tuple[Refusal, ...] = ()
    rewrite: Rewrite | None = None
    folded: bool = False  # it only unpacks constant weights, which the delegate does itself: it splits no partition


class Imported(NamedTuple):
    """A file's graph as a finished Model in the imported dialect.

    The Model's inputs are `inputs` and then `states`. Its outputs are `outputs` and then the states' next values.
    """

    model: _core.Model
    operators: tuple[Operator, ...]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    states: dict[Hashable, Array]  # what each variable holds before the first run; signatures share those of one key
    stand_ins: dict[int, str]  # the operands that stand for tensors which NNAPI cannot hold, with their real types
    obstacle: Error | None  # the first such tensor among the inputs and outputs
    signatures: tuple[str, ...]  # all that the file has
    notes: tuple[str, ...]  # for the report
    again: Callable[..., Imported]  # imports the file anew, with another `signature` or other `input_shapes`
    delegations: Callable[[], list[Delegation]]  # one for each operator; only reports need them, so they wait
