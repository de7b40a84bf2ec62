"""A `.tflite` file as plain data, with every index checked. Weights stay where they are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from nnshim import _core
from nnshim.errors import InvalidError, LimitError
from nnshim.tflite import fields, schema
from nnshim.tflite.flatbuffer import EMPTY, FlatBuffer, Table

ABSENT = -1  # in place of an optional tensor's index
_SCHEMA_VERSION = 3
_Item = TypeVar("_Item")


_BLOCKWISE = 2  # in the union QuantizationDetails


class Blocks(NamedTuple):
    """Blockwise quantization, along the last axis."""

    scales: int  # a tensor's index, as is the next
    zero_points: int
    size: int


@dataclass(slots=True)
class Quantization:
    scales: memoryview  # float32
    zero_points: memoryview  # int64
    axis: int
    is_affine: bool  # rather than blockwise or custom
    blocks: Blocks | None = None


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
        if (version := model.scalar(fields.Model.VERSION, "I")) != _SCHEMA_VERSION:
            raise InvalidError(f"the file has version {version} of TFLite's schema; expected {_SCHEMA_VERSION}")
        self._kinds = [_read_kind(table) for table in model.tables(fields.Model.OPERATOR_CODES)]
        self._graph_tables = model.tables(fields.Model.SUBGRAPHS)
        self._graphs: dict[int, Subgraph] = {}
        self._buffers = model.tables(fields.Model.BUFFERS)
        signatures = model.tables(fields.Model.SIGNATURES)
        self.signatures = {table.text(fields.Signature.KEY): _read_signature(table) for table in signatures}

    def has_operator(self, name: str) -> bool:
        return any(kind.name == name for kind in self._kinds)

    @property
    def subgraph_count(self) -> int:
        return len(self._graph_tables)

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
        field = fields.Subgraph
        limits = (field.TENSORS, _core.MAX_OPERANDS, "tensors"), (field.OPERATORS, _core.MAX_OPERATIONS, "operators")
        for listed, limit, what in limits:
            if (count := len(table.view(listed, 4, is_read=False)) // 4) > limit:
                raise LimitError(f"the file has {count} {what}; the limit is {limit}")
        tensors = [self._read_tensor(tensor) for tensor in table.tables(field.TENSORS)]
        inputs, outputs = (_tensor_indices(table, ports, tensors) for ports in (field.INPUTS, field.OUTPUTS))
        nodes = [self._read_node(node, tensors) for node in table.tables(field.OPERATORS)]
        return Subgraph(tensors, inputs, outputs, nodes)

    def _read_buffer(self, index: int) -> memoryview:
        return self._read_bytes(_pick(self._buffers, index, "buffer"), fields.Buffer.DATA, fields.Buffer.OFFSET)

    def _read_tensor(self, table: Table) -> Tensor:
        field = fields.Tensor
        type_code, buffer = table.scalar(field.TYPE, "b"), table.scalar(field.BUFFER, "I")
        # By position, and without a call for what is absent: this runs for every tensor.
        has = table.layout
        return Tensor(
            table.text(field.NAME),
            schema.TENSOR_TYPES.get(type_code) or f"type {type_code}",
            table.numbers(field.SHAPE),
            table.numbers(field.SHAPE_SIGNATURE) if has[field.SHAPE_SIGNATURE] else (),
            table.scalar(field.HAS_RANK, "?") if has[field.HAS_RANK] else False,
            table.scalar(field.IS_VARIABLE, "?") if has[field.IS_VARIABLE] else False,
            table.scalar(field.EXTERNAL_BUFFER, "I") != 0 if has[field.EXTERNAL_BUFFER] else False,
            self._read_buffer(buffer) if buffer else EMPTY,
            _read_quantization(table.table(field.QUANTIZATION)),
            table.table(field.SPARSITY) if has[field.SPARSITY] else None,
        )

    def _read_node(self, table: Table, tensors: list[Tensor]) -> Node:
        field = fields.Operator
        options_code, options = table.scalar(field.OPTIONS_TYPE, "B"), table.table(field.OPTIONS)
        if options is None:
            options_code = schema.SECOND_UNION + table.scalar(field.OPTIONS_2_TYPE, "B")
            options = table.table(field.OPTIONS_2)
        return Node(
            kind=_pick(self._kinds, table.scalar(field.OPCODE_INDEX, "I"), "operator code"),
            inputs=_tensor_indices(table, field.INPUTS, tensors, lowest=ABSENT),
            outputs=_tensor_indices(table, field.OUTPUTS, tensors),
            intermediates=_tensor_indices(table, field.INTERMEDIATES, tensors),
            options_code=options_code,
            options=options,
            custom_options=self._read_bytes(table, field.CUSTOM_OPTIONS, field.LARGE_CUSTOM_OPTIONS_OFFSET),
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
    field = fields.OperatorCode
    code = max(table.scalar(field.DEPRECATED_BUILTIN_CODE, "b"), table.scalar(field.BUILTIN_CODE, "i"))
    name, version = schema.BUILTINS.get(code, f"BUILTIN_{code}"), table.scalar(field.VERSION, "i", 1)
    if name == "CUSTOM":
        return Kind(table.text(field.CUSTOM_CODE) or name, version, True)
    return Kind(name, version, False)


def _read_quantization(table: Table | None) -> Quantization | None:
    if table is None:
        return None
    field = fields.Quantization
    scales, kind = table.view(field.SCALE, 4), table.scalar(field.DETAILS_TYPE, "B")
    if kind == 0 and not scales:
        return None
    blocks = None
    if kind == _BLOCKWISE and (details := table.table(field.DETAILS)):
        of = fields.BlockwiseQuantization
        blocks = Blocks(*(details.scalar(part, "i") for part in (of.SCALES, of.ZERO_POINTS, of.BLOCK_SIZE)))
    return Quantization(scales, table.view(field.ZERO_POINT, 8), table.scalar(field.DIMENSION, "i"), kind == 0, blocks)


def _read_signature(table: Table) -> Signature:
    field, port_field = fields.Signature, fields.TensorMap
    inputs, outputs = (
        {port.scalar(port_field.TENSOR_INDEX, "I"): port.text(port_field.NAME) for port in table.tables(ports)}
        for ports in (field.INPUTS, field.OUTPUTS)
    )
    return Signature(table.scalar(field.SUBGRAPH_INDEX, "I"), inputs, outputs)
