"""A `.tflite` file as plain data, with every index checked. Weights stay where they are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from nnshim import _core
from nnshim.errors import InvalidError, LimitError
from nnshim.tflite import schema
from nnshim.tflite.flatbuffer import EMPTY, FlatBuffer, Table

ABSENT = -1  # in place of an optional tensor's index
_SCHEMA_VERSION = 3
_Item = TypeVar("_Item")


@dataclass(slots=True)
class Quantization:
    scales: memoryview  # float32
    zero_points: memoryview  # int64
    axis: int
    is_affine: bool  # rather than blockwise or custom


@dataclass(slots=True)
class Tensor:
    name: str
    type: str
    shape: tuple[int, ...]
    signature: tuple[int, ...]  # the shape with -1 for flexible dimensions; may be empty if it has none
    has_rank: bool  # tells a scalar from an unknown shape, in files since 2022
    is_variable: bool
    is_external: bool  # its data is in another file
    data: memoryview
    quantization: Quantization | None
    sparsity: Table | None


class Kind(NamedTuple):
    name: str
    version: int
    is_custom: bool


@dataclass(slots=True)
class Node:
    kind: Kind
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    intermediates: tuple[int, ...]
    options_code: int
    options: Table | None
    custom_options: memoryview


class Subgraph(NamedTuple):
    tensors: list[Tensor]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    nodes: list[Node]


class Signature(NamedTuple):
    graph: int
    inputs: dict[int, str]  # by tensor
    outputs: dict[int, str]


class File:
    """Subgraphs are read when first asked for."""

    def __init__(self, data: memoryview) -> None:
        if bytes(data[4:8]) != b"TFL3":
            raise InvalidError('not a TFLite file: it lacks the identifier "TFL3"')
        self.size = len(data)
        self._buffer = FlatBuffer(data)
        model = self._buffer.root()
        if (version := model.scalar(0, "I")) != _SCHEMA_VERSION:
            raise InvalidError(f"the file has version {version} of TFLite's schema; expected {_SCHEMA_VERSION}")
        self._kinds = [_read_kind(table) for table in model.tables(1)]
        self._graph_tables = model.tables(2)
        self._graphs: dict[int, Subgraph] = {}
        self._buffers = model.tables(4)
        self.signatures = {table.text(2): _read_signature(table) for table in model.tables(7)}

    def has_operator(self, name: str) -> bool:
        return any(kind.name == name for kind in self._kinds)

    def subgraph(self, index: int) -> Subgraph:
        if index not in self._graphs:
            self._graphs[index] = self._read_subgraph(_pick(self._graph_tables, index, "subgraph"))
        return self._graphs[index]

    def _read_bytes(self, table: Table, inline: int, offset: int) -> memoryview:
        """Data in a vector, or past the end of the FlatBuffer, where a file above 2 GB has to keep it."""
        if (data := table.view(inline, is_read=False)) or (start := table.scalar(offset, "Q")) <= 1:
            return data
        return self._buffer.view(start, table.scalar(offset + 1, "Q"))

    def _read_subgraph(self, table: Table) -> Subgraph:
        for field, limit, what in ((0, _core.MAX_OPERANDS, "tensors"), (3, _core.MAX_OPERATIONS, "operators")):
            if (count := len(table.view(field, 4, is_read=False)) // 4) > limit:
                raise LimitError(f"the file has {count} {what}; the limit is {limit}")
        tensors = [self._read_tensor(tensor) for tensor in table.tables(0)]
        inputs, outputs = _tensor_indices(table, 1, tensors), _tensor_indices(table, 2, tensors)
        return Subgraph(tensors, inputs, outputs, [self._read_node(node, tensors) for node in table.tables(3)])

    def _read_tensor(self, table: Table) -> Tensor:
        type_code, buffer = table.scalar(1, "b"), table.scalar(2, "I")
        # By position, and without a call for what is absent: this runs for every tensor.
        has = table.layout
        return Tensor(
            table.text(3),
            schema.TENSOR_TYPES.get(type_code) or f"type {type_code}",
            table.numbers(0),
            table.numbers(7) if has[7] else (),
            table.scalar(8, "?") if has[8] else False,
            table.scalar(5, "?") if has[5] else False,
            table.scalar(10, "I") != 0 if has[10] else False,
            self._read_bytes(_pick(self._buffers, buffer, "buffer"), 0, 1) if buffer else EMPTY,
            _read_quantization(table.table(4)),
            table.table(6) if has[6] else None,
        )

    def _read_node(self, table: Table, tensors: list[Tensor]) -> Node:
        options_code, options = table.scalar(3, "B"), table.table(4)
        if options is None:
            options_code, options = schema.SECOND_UNION + table.scalar(11, "B"), table.table(12)
        return Node(
            kind=_pick(self._kinds, table.scalar(0, "I"), "operator code"),
            inputs=_tensor_indices(table, 1, tensors, lowest=ABSENT),
            outputs=_tensor_indices(table, 2, tensors),
            intermediates=_tensor_indices(table, 8, tensors),
            options_code=options_code,
            options=options,
            custom_options=self._read_bytes(table, inline=5, offset=9),
        )


def _pick(items: Sequence[_Item], index: int, what: str) -> _Item:
    if not 0 <= index < len(items):
        raise InvalidError(f"the file is damaged: it refers to {what} {index}, and has {len(items)}")
    return items[index]


def _tensor_indices(table: Table, field: int, tensors: list[Tensor], lowest: int = 0) -> tuple[int, ...]:
    indices = table.numbers(field)
    for index in indices:
        if not lowest <= index < len(tensors):
            _pick(tensors, index, "tensor")
    return indices


def _read_kind(table: Table) -> Kind:
    # Codes outgrew the first field, a byte. Old files lack the second.
    code, version = max(table.scalar(0, "b"), table.scalar(3, "i")), table.scalar(2, "i", 1)
    name = schema.BUILTINS.get(code, f"BUILTIN_{code}")
    return Kind(table.text(1) or name, version, True) if name == "CUSTOM" else Kind(name, version, False)


def _read_quantization(table: Table | None) -> Quantization | None:
    if table is None:
        return None
    scales, is_affine = table.view(2, 4), table.scalar(4, "B") == 0
    if is_affine and not scales:
        return None
    return Quantization(scales, table.view(3, 8), table.scalar(6, "i"), is_affine)


def _read_signature(table: Table) -> Signature:
    inputs, outputs = ({port.scalar(1, "I"): port.text(0) for port in table.tables(field)} for field in (0, 1))
    return Signature(table.scalar(4, "I"), inputs, outputs)
