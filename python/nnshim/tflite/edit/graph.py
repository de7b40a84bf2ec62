"""Tensors and operators that point at each other. What no rule reads stays in the file, and is found by `origin`."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from nnshim.errors import InvalidError
from nnshim.fixing.protocol import DeclinedError
from nnshim.importing.values import UNKNOWN
from nnshim.tflite import file
from nnshim.tflite.options import GRAPH_OPTIONS, table_of
from nnshim.tflite.schema import read_options
from nnshim.tflite.tensors import declared_shape
from nnshim.tflite.versions import COMMON_TYPES, MAX_RANK, WITH_INT8, highest_need

Shape = tuple[int, ...]
Origin = tuple[int, int]  # a subgraph of the original, and an index in it
_Made = TypeVar("_Made")

COPY = "COPY"  # an operator that says that two tensors are one, until the graph is tidied

# How far a model may grow. That is enough to widen all of its 8-bit weights to floats.
_FREE_BYTES, _BYTES_PER_BYTE = 32 << 20, 3
_FREE_OPERATORS, _OPERATORS_PER_OPERATOR = 20_000, 8


class Quantization(NamedTuple):
    scales: NDArray[np.float32]
    zero_points: NDArray[np.int64]
    axis: int = 0

    @staticmethod
    def of(scales: Any, zero_points: Any = 0, axis: int = 0) -> Quantization:
        scales = np.asarray(scales, np.float32).reshape(-1)
        return Quantization(scales, np.broadcast_to(np.asarray(zero_points, np.int64), scales.shape).copy(), axis)

    @property
    def key(self) -> Hashable:
        return self.scales.tobytes(), self.zero_points.tobytes(), self.axis if self.scales.size > 1 else 0


class Blocks(NamedTuple):
    """Each run of `size` weights along the last axis has a scale of its own."""

    scales: Tensor
    zero_points: Tensor | None
    size: int


@dataclass(eq=False, slots=True)
class Tensor:
    type: str
    shape: Shape  # UNKNOWN for a size that can vary
    name: str = ""
    quantization: Quantization | None = None
    data: memoryview | None = None
    is_variable: bool = False
    producer: Node | None = None
    origin: Origin | None = None
    stored: file.Tensor | None = None  # as it was read
    blocks: Blocks | None = None
    is_foldable: bool = False  # constants and shapes decide it

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_static(self) -> bool:
        return UNKNOWN not in self.shape

    @property
    def is_constant(self) -> bool:
        return self.data is not None and not self.is_variable

    @property
    def is_sparse(self) -> bool:
        return self.stored is not None and self.stored.sparsity is not None

    @property
    def is_blockwise(self) -> bool:
        return bool(self.stored and self.stored.quantization and not self.stored.quantization.is_affine)

    @property
    def is_by_channel(self) -> bool:
        return self.quantization is not None and self.quantization.scales.size > 1

    @property
    def scale(self) -> float:
        """0 unless it has exactly one."""
        return float(self.quantization.scales[0]) if self.quantization and not self.is_by_channel else 0.0

    @property
    def element(self) -> Hashable:
        """Equal for two tensors in which the same bytes mean the same numbers."""
        return self.type, self.quantization and self.quantization.key

    @property
    def source(self) -> Tensor:
        """The tensor that it is a copy of, or itself."""
        tensor = self
        while tensor.producer and tensor.producer.name == COPY:
            tensor = tensor.producer.input()
        return tensor

    def made_by(self, *names: str) -> Node | None:
        producer = self.source.producer
        return producer if producer and producer.name in names and not producer.is_custom else None

    def like(self, shape: Shape) -> Tensor:
        return Tensor(self.type, shape, self.name, self.quantization)


@dataclass(eq=False, slots=True)
class Node:
    graph: Graph
    name: str
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    changes: dict[str, Any] = field(default_factory=dict)  # to the options that it was read with, or to the defaults
    version: int = 1
    is_custom: bool = False
    intermediates: list[Tensor] = field(default_factory=list)
    origin: Origin | None = None
    stored: file.Node | None = None
    makers: frozenset[str] = frozenset()  # the rules that led to it
    replacement: list[Node] | None = None  # what takes its place when the graph is tidied
    keeps_values: bool = False  # its output holds the numbers of its first input, in another type
    is_stale: bool = False  # it has changed since it was judged
    is_pinned: bool = False  # it is meant to stay on the CPU
    is_first: bool = False  # it is meant to run ahead of all that NNAPI gets

    def optional(self, index: int) -> Tensor | None:
        tensor = self.inputs[index] if index < len(self.inputs) else None
        return tensor and tensor.source

    def input(self, index: int = 0) -> Tensor:
        if (tensor := self.optional(index)) is None:
            raise InvalidError(f"it lacks input {index}")
        return tensor

    @property
    def given(self) -> list[Tensor]:
        return [tensor.source for tensor in self.inputs if tensor]

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def operands(self) -> list[Tensor]:
        return self.given + self.outputs

    def option(self, name: str) -> Any:
        if name in self.changes:
            return self.changes[name]
        code, table = (self.stored.options_code, self.stored.options) if self.stored else (0, None)
        return getattr(read_options(table_of(self.name), code, table), name)

    @property
    def lowest_version(self) -> int | None:
        """None for a kind of operator, a type or a rank that NNAPI has no use for."""
        if self.is_custom or self.name not in WITH_INT8:
            return None
        if any(x.type not in COMMON_TYPES or x.rank > MAX_RANK or x.is_sparse or x.is_blockwise for x in self.operands):
            return None
        return highest_need(self).version

    @property
    def callees(self) -> list[Graph]:
        names = () if self.is_custom else GRAPH_OPTIONS.get(self.name, ())
        return [self.graph.model.graph(self.option(name)) for name in names]


@dataclass(eq=False)
class Graph:
    model: Model
    index: int
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    tensors: list[Tensor] = field(default_factory=list)  # as they were read
    misplaced: Tensor | None = None  # one that is written twice, or after it is read
    input_shapes: tuple[Shape, ...] = ()  # to fix it at, if a rule needs that
    is_settled: bool = False  # its shapes are as fixed as they can be
    is_folded: bool = False  # in this round
    shared: dict[Hashable, Any] = field(default_factory=dict)  # what this round's rules have computed
    afterwards: dict[Callable[[Graph], None], None] = field(default_factory=dict)  # to run when the round ends

    def current_nodes(self) -> Iterator[Node]:
        waiting = self.nodes[::-1]
        while waiting:
            node = waiting.pop()
            if node.replacement is None:
                yield node
            else:
                waiting += node.replacement[::-1]


class Model:
    """Its graphs are read when first asked for."""

    def __init__(self, source: file.File, level: int, settle: Callable[[Graph], None] = lambda graph: None) -> None:
        """`settle` fixes a graph's shapes, which takes more than a model that is only asked about has."""
        self.file, self.level, self.settle = source, level, settle
        self._graphs: dict[int, Graph] = {}
        self._made: dict[Hashable, Any] = {}
        self.spare_bytes = self.most_bytes = _FREE_BYTES + _BYTES_PER_BYTE * source.size
        self.spare_operators = _FREE_OPERATORS

    def graph(self, index: int) -> Graph:
        if index not in self._graphs:
            self._graphs[index] = graph = _read_graph(Graph(self, index), self.file.subgraph(index))
            self.spare_operators += _OPERATORS_PER_OPERATOR * len(graph.nodes)
        return self._graphs[index]

    @property
    def graphs(self) -> list[Graph]:
        return [self.graph(index) for index in range(self.file.subgraph_count)]

    def require_room(self, *, size: int = 0, operators: int = 0) -> None:
        if size > self.spare_bytes:
            raise DeclinedError(f"mending it would make the file grow by over {self.most_bytes >> 20:,} MiB in all")
        if operators > self.spare_operators:
            raise DeclinedError(f"mending it would take {operators:,} more operators, which is too many")

    def once(self, key: Hashable, size: int, make: Callable[[], _Made]) -> _Made:
        """Makes `size` bytes of new weights for the first operator that asks, and hands the others the same."""
        if key not in self._made:
            self.require_room(size=size)
            self._made[key] = make()
            self.spare_bytes -= size
        made: _Made = self._made[key]
        return made


def _read_graph(graph: Graph, stored: file.Subgraph) -> Graph:
    graph.tensors = tensors = [_read_tensor(tensor, (graph.index, i)) for i, tensor in enumerate(stored.tensors)]
    graph.inputs, graph.outputs = [tensors[i] for i in stored.inputs], [tensors[i] for i in stored.outputs]
    seen: set[Tensor | None] = set(graph.inputs)
    for index, read in enumerate(stored.nodes):
        node = Node(
            graph,
            read.kind.name,
            [None if i == file.ABSENT else tensors[i] for i in read.inputs],
            [tensors[i] for i in read.outputs],
            version=read.kind.version,
            is_custom=read.kind.is_custom,
            intermediates=[tensors[i] for i in read.intermediates],
            origin=(graph.index, index),
            stored=read,
        )
        if node.is_custom and node.name == COPY:
            node.name = "CUSTOM"
        graph.nodes.append(node)
        seen.update(node.inputs)
        for tensor in node.outputs:
            if tensor in seen:  # without a producer, it leads no rule round in a circle
                graph.misplaced = tensor
            else:
                tensor.producer, tensor.data = node, None
            seen.add(tensor)
    for tensor in graph.inputs:
        tensor.data = None
    return graph


def _read_tensor(stored: file.Tensor, origin: Origin) -> Tensor:
    quantization = None
    if (given := stored.quantization) and given.is_affine:
        scales, zero_points = np.frombuffer(given.scales, np.float32), np.frombuffer(given.zero_points, np.int64)
        if zero_points.size != scales.size:
            zero_points = np.full(scales.size, zero_points[0] if zero_points.size else 0, np.int64)
        quantization = Quantization(scales, zero_points, given.axis)
    data = stored.data if stored.data or stored.sparsity or 0 in stored.shape else None
    shape = stored.shape if data else declared_shape(stored)
    return Tensor(stored.type, shape, stored.name, quantization, data, stored.is_variable, None, origin, stored)
