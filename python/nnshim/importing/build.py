"""Writes a file's operators into a Model, and keeps those that fail as opaque operations."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from nnshim.errors import Error, about
from nnshim.importing.result import SourceOperator
from nnshim.importing.values import Operation, Value
from nnshim.importing.writer import ModelWriter

_Walk = TypeVar("_Walk", bound=Iterable["Translated"])


class Translated(NamedTuple):
    """One operator as NNAPI operations. If it failed, they are one OPAQUE operation."""

    name: str
    output_name: str
    arguments: Sequence[Value | None]
    results: Sequence[Value]
    operations: Sequence[Operation]
    failure: Error | None


def build(start: Callable[[Mapping[int, Error]], _Walk]) -> tuple[_Walk, ModelWriter, tuple[SourceOperator, ...]]:
    """`start` begins a walk over the operators, given those that are known to fail, by position.

    A Model cannot take an operation back. So if it refuses any, it is built once more with those made opaque.
    """
    known: dict[int, Error] = {}
    while True:
        walk, writer = start(known), ModelWriter()
        operators, failures, refused = [], {}, False
        for index, translated in enumerate(walk):
            try:
                operators.append(_write(writer, index, translated))
            except Error as error:
                if translated.failure or known:
                    with about(f"operator {index} ({translated.name})"):
                        raise
                failures[index], refused = type(error)(error.reason), True
            if translated.failure:
                failures[index] = translated.failure
        if not refused:
            return walk, writer, tuple(operators)
        known = failures


def live_operations(operations: Sequence[Operation], outputs: Iterable[Value]) -> list[Operation]:
    """Those that the outputs depend on. Each of `operations` comes after those that it reads."""
    needed, live = set(outputs), []
    for operation in reversed(operations):
        if not needed.isdisjoint(operation.outputs):
            needed.update(x for x in operation.inputs if isinstance(x, Value))
            live.append(operation)
    return live[::-1]


def _write(writer: ModelWriter, index: int, translated: Translated) -> SourceOperator:
    name, output_name, arguments, results, operations, failure = translated
    written = writer.write(operations, output_name if failure is None else name)
    inputs, outputs = writer.variables_among(arguments), writer.variables_among(results)
    return SourceOperator(index, name, output_name, written, inputs, outputs, failure)
