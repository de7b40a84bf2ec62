"""A subgraph as TFLite's interpreter shows it to a delegate: the file's own tensors, with propagated shapes."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from nnshim.errors import InvalidError
from nnshim.tflite import file as stored
from nnshim.tflite.flatbuffer import EMPTY
from nnshim.tflite.options import table_of
from nnshim.tflite.schema import read_options
from nnshim.tflite.tensors import declared_shape

EIGHT_BITS = ("uint8", "int8")
_MOST_NUMBERS = 256


@dataclass(eq=False, slots=True)
class Tensor:
    stored: stored.Tensor
    type: str
    shape: tuple[int, ...]  # with -1 where it is known only as the model runs
    is_constant: bool  # it lies in the file; what TFLite computes from constants does not count
    scale: float = 0.0  # 0 unless there is exactly one
    zero_point: int = 0
    scale_count: int = 0

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_by_channel(self) -> bool:
        return self.scale_count > 1

    @property
    def is_flexible(self) -> bool:
        return -1 in self.stored.signature

    def numbers(self) -> tuple[int | float, ...]:
        """The elements of a small constant."""
        data = self.stored.data
        if self.type not in (*EIGHT_BITS, "int32", "int64", "float16", "float32") or not data:
            raise InvalidError(f'tensor "{self.stored.name}" is not a constant number')
        dtype = np.dtype(self.type)
        if not 0 < (count := len(data) // dtype.itemsize) <= _MOST_NUMBERS:
            raise InvalidError(f'tensor "{self.stored.name}" has {count} elements; expected a few')
        return tuple(np.frombuffer(data, dtype, count).tolist())

    def integers(self) -> tuple[int, ...]:
        if self.type.startswith("float"):
            raise InvalidError(f'tensor "{self.stored.name}" is {self.type}; expected integers')
        return tuple(map(int, self.numbers()))

    def size(self, axis: int) -> int:
        if not -self.rank <= axis < self.rank:
            raise InvalidError(f'tensor "{self.stored.name}" has no axis {axis}')
        return self.shape[axis]


@dataclass(eq=False, slots=True)
class Node:
    """Its methods raise if the operator is malformed."""

    index: int
    name: str  # empty for a custom operator, so that none passes for a builtin
    stored: stored.Node
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    _options: SimpleNamespace | None = field(default=None, repr=False)

    @property
    def version(self) -> int:
        return self.stored.kind.version

    def input(self, position: int = 0) -> Tensor:
        if (tensor := self.optional(position)) is None:
            raise InvalidError(f"it lacks input {position}")
        return tensor

    def optional(self, position: int) -> Tensor | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def output(self, position: int = 0) -> Tensor:
        if position >= len(self.outputs):
            raise InvalidError(f"it lacks output {position}")
        return self.outputs[position]

    def tensors(self) -> list[Tensor]:
        return [*filter(None, self.inputs), *self.outputs]

    def place_of(self, tensor: Tensor) -> str:
        return f"input {self.inputs.index(tensor)}" if tensor in self.inputs else f"output {self.outputs.index(tensor)}"

    def options(self, table: str) -> SimpleNamespace:
        if self._options is None:
            self._options = read_options(table, self.stored.options_code, self.stored.options)
        return self._options

    def option(self, name: str) -> Any:
        return getattr(self.options(table_of(self.name)), name)

    def has_narrow_weights(self, position: int = 1) -> bool:
        """Whether it multiplies floats by 8-bit weights, which TFLite calls hybrid."""
        return self.input().type == "float32" and self.input(position).type in EIGHT_BITS

    @property
    def widens_float16(self) -> bool:
        return self.name == "DEQUANTIZE" and (x := self.optional(0)) is not None and x.type == "float16"

    @property
    def widens_float16_weights(self) -> bool:
        return self.widens_float16 and self.input().is_constant

    def reading(self, substitutes: Mapping[Tensor, Tensor]) -> Node:
        if not any(x in substitutes for x in self.inputs):
            return self
        return replace(self, inputs=tuple(x and substitutes.get(x, x) for x in self.inputs))


class Graph:
    def __init__(self, subgraph: stored.Subgraph, shapes: Mapping[int, tuple[int, ...]]) -> None:
        """`shapes` are those that are known better than the file gives them, by tensor."""
        self.tensors = tensors = [_tensor(tensor, shapes.get(i)) for i, tensor in enumerate(subgraph.tensors)]
        self.inputs = [tensors[index] for index in subgraph.inputs]
        self.outputs = [tensors[index] for index in subgraph.outputs]
        self.nodes = [
            Node(
                index,
                "" if node.kind.is_custom else node.kind.name,
                node,
                tuple([None if i == stored.ABSENT else tensors[i] for i in node.inputs]),
                tuple([tensors[i] for i in node.outputs]),
            )
            for index, node in enumerate(subgraph.nodes)
        ]
        self.writers = {tensor: node for node in self.nodes for tensor in node.outputs}


def _tensor(source: stored.Tensor, shape: tuple[int, ...] | None) -> Tensor:
    has_buffer = bool(source.data) or (source.data is not EMPTY and 0 in source.shape)  # it may be there, and empty
    is_constant = (has_buffer or source.is_external) and not source.is_variable
    tensor = Tensor(source, source.type, declared_shape(source) if shape is None else shape, is_constant)
    if (quantization := source.quantization) and quantization.is_affine:
        tensor.scale_count = len(quantization.scales) // 4
        if tensor.scale_count == 1:
            (tensor.scale,) = struct.unpack("<f", quantization.scales)
            (tensor.zero_point,) = struct.unpack_from("<q", quantization.zero_points or bytes(8))
    return tensor
