"""What importing a file gives."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from nnshim import _core
from nnshim.errors import Error
from nnshim.tensors import Array, Port


@dataclass(slots=True)
class SourceOperator:
    """One of the file's operators."""

    index: int
    name: str  # "CONV_2D", or a custom operator's own name
    output_name: str
    operations: range  # the Model's operations that it became; none if it only names or unpacks a value
    inputs: tuple[int, ...]  # the operands behind those of its tensors that are not constants
    outputs: tuple[int, ...]
    failure: Error | None  # why nnshim cannot import it, in which case it is one OPAQUE operation


class Imported(NamedTuple):
    """A file's graph as a finished Model in the imported dialect.

    The Model's inputs are `inputs` and then `states`. Its outputs are `outputs` and then the states' next values.
    """

    model: _core.Model
    operators: tuple[SourceOperator, ...]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    states: dict[Hashable, Array]  # what each variable holds before the first run; signatures share those of one key
    stand_ins: dict[int, str]  # the operands that stand for tensors which NNAPI cannot hold, with their real types
    obstacle: Error | None  # the first such tensor among the inputs and outputs
    signatures: tuple[str, ...]  # all that the file has
    notes: tuple[str, ...]  # for the report
    again: Callable[..., Imported]  # imports the file anew, with another `signature` or other `input_shapes`
    source: Any  # the format's own view of the graph, for its client
    signature: str | None = None  # the one that was imported, if the graph has one
    unrounded: Callable[[], Imported] | None = None  # imports it so that no operator rounds float data as it runs
    needs_shapes: bool = False  # it imports better once its flexible inputs are fixed
