"""An ONNX file as plain data, with each graph's nodes in an order in which they can run."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import AttributeProto

from nnshim.errors import InvalidError
from nnshim.onnx.tensors import TensorType, Weights, read_type
from nnshim.tensors import Array

_T = TypeVar("_T")


class Reference(NamedTuple):
    """In a function's body, an attribute that the caller gives."""

    name: str


@dataclass(slots=True, eq=False)
class Node:
    kind: str  # "Conv", or with its domain if that is not ONNX's own: "com.microsoft.QGemm"
    inputs: tuple[str, ...]  # "" for one that is left out
    outputs: tuple[str, ...]
    attributes: dict[str, Any]
    proto: onnx.NodeProto | None = None
    captures: tuple[str, ...] = ()  # the tensors around it that its subgraphs read

    @property
    def reads(self) -> list[str]:
        return [name for name in (*self.inputs, *self.captures) if name]

    def attribute(self, name: str, kind: type[_T], default: _T | None = None) -> _T:
        """Without a default, the attribute is required."""
        found = self.attributes.get(name, default)
        if not isinstance(found, kind):
            raise InvalidError(f"its attribute {name} is {'missing' if found is None else f'not a {kind.__name__}'}")
        return found

    def integer(self, name: str, default: int | None = None) -> int:
        if abs(number := self.attribute(name, int, default)) >= 2**31:
            raise InvalidError(f"its attribute {name} is {number}, which is out of range")
        return number

    def real(self, name: str, default: float | None = None) -> float:
        return self.attribute(name, float, default)

    def word(self, name: str, *choices: str) -> str:
        """The first choice is the default."""
        if (found := self.attribute(name, str, choices[0])) not in choices:
            raise InvalidError(f"its attribute {name} is {found!r:.40}; expected one of {', '.join(choices)}")
        return found

    def integers(self, name: str, default: Iterable[int] | None = None) -> list[int]:
        found = self.attribute(name, list, None if default is None else list(default))
        if not all(isinstance(number, int) for number in found):
            raise InvalidError(f"its attribute {name} is not a list of integers")
        return found


@dataclass(eq=False)
class Graph:
    nodes: list[Node]
    inputs: list[str]  # without those that an initializer gives a value
    outputs: list[str]
    constants: dict[str, Array]
    types: dict[str, TensorType]  # as declared
    captures: tuple[str, ...]  # what it reads and does not define

    @cached_property
    def _makers(self) -> dict[str, Node]:
        return {name: node for node in self.nodes for name in node.outputs if name}

    def every_name(self) -> Iterator[str]:
        """Of its tensors and nodes, and those of its subgraphs."""
        yield from (*self.inputs, *self.constants)
        for node in self.nodes:
            yield from (*node.outputs, node.proto.name if node.proto else "")
            yield from (name for x in node.attributes.values() if isinstance(x, Graph) for name in x.every_name())

    def maker(self, name: str, *kinds: str) -> Node | None:
        """The node that writes a tensor, if it is of one of the kinds, or none is given."""
        node = self._makers.get(name)
        return node if node and (not kinds or node.kind in kinds) else None


class Function(NamedTuple):
    body: Graph
    defaults: dict[str, Any]  # of its attributes
    opset: int | None


class File:
    def __init__(self, contents: memoryview, path: Path | None) -> None:
        try:
            self.proto = onnx.ModelProto.FromString(contents)
        except (DecodeError, UnicodeDecodeError):
            raise InvalidError("the file starts as an ONNX model does, but is damaged or cut short") from None
        self.contents, self.weights = contents, Weights(path)
        if not self.proto.graph.output:
            raise InvalidError("the file is damaged: it has no graph, or its graph has no outputs")
        # The first files, of IR version 2, name no opset.
        self.opset = _opset(self.proto.opset_import) or 1
        self.graph = self._graph(self.proto.graph)
        if self.graph.captures:
            raise InvalidError(f"the file is damaged: nothing writes the tensor {self.graph.captures[0]!r:.80}")
        self.functions = {(_kind(f.domain, f.name), f.overload): self.function(f) for f in self.proto.functions}

    @cached_property
    def overridable(self) -> set[str]:
        """The initializers that are listed as inputs too, which from IR version 4 makes them mere defaults."""
        listed = _names(value.name for value in self.proto.graph.input) if self.proto.ir_version >= 4 else []
        return set(listed).intersection(self.graph.constants)

    def function(self, proto: onnx.FunctionProto) -> Function:
        body = _ordered(list(map(self._node, proto.node)), _names(proto.input), _names(proto.output), {}, {})
        return Function(body, self._attributes(proto.attribute_proto), _opset(proto.opset_import))

    def _graph(self, proto: onnx.GraphProto) -> Graph:
        constants = {_name(tensor.name): self.weights.read(tensor) for tensor in proto.initializer}
        constants |= {_name(x.values.name): self.weights.read_sparse(x) for x in proto.sparse_initializer}
        types = {_name(x.name): read_type(x.type) for x in (*proto.value_info, *proto.output, *proto.input)}
        inputs = [name for name in _names(x.name for x in proto.input) if name not in constants]
        return _ordered(
            list(map(self._node, proto.node)), inputs, _names(x.name for x in proto.output), constants, types
        )

    def _node(self, proto: onnx.NodeProto) -> Node:
        attributes = self._attributes(proto.attribute)
        captures = dict.fromkeys(name for x in attributes.values() if isinstance(x, Graph) for name in x.captures)
        inputs, outputs = tuple(_names(proto.input)), tuple(_names(proto.output))
        return Node(_kind(proto.domain, proto.op_type), inputs, outputs, attributes, proto, tuple(captures))

    def _attributes(self, protos: Iterable[AttributeProto]) -> dict[str, Any]:
        return {_name(proto.name): self._attribute(proto) for proto in protos}

    def _attribute(self, proto: AttributeProto) -> object:
        if proto.ref_attr_name:
            return Reference(_name(proto.ref_attr_name))
        match proto.type:
            case AttributeProto.INT:
                return proto.i
            case AttributeProto.FLOAT:
                return proto.f
            case AttributeProto.STRING:
                return _name(proto.s)
            case AttributeProto.INTS | AttributeProto.FLOATS | AttributeProto.STRINGS:
                return [*proto.ints, *proto.floats, *_names(proto.strings)]
            case AttributeProto.TENSOR:
                return self.weights.read(proto.t)
            case AttributeProto.SPARSE_TENSOR:
                return self.weights.read_sparse(proto.sparse_tensor)
            case AttributeProto.GRAPH:
                return self._graph(proto.g)
        return proto


def _name(text: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return text if isinstance(text, str) else text.decode(errors="backslashreplace")


def _names(texts: Iterable[str | bytes]) -> list[str]:
    return list(map(_name, texts))


def _kind(domain: str, name: str) -> str:
    return _name(name) if domain in ("", "ai.onnx") else f"{_name(domain)}.{_name(name)}"


def _opset(imports: Iterable[onnx.OperatorSetIdProto]) -> int | None:
    return next((min(max(entry.version, 1), 1000) for entry in imports if entry.domain in ("", "ai.onnx")), None)


def _ordered(
    nodes: Sequence[Node],
    inputs: list[str],
    outputs: list[str],
    constants: dict[str, Array],
    types: Mapping[str, TensorType],
) -> Graph:
    """ONNX wants the nodes in order, but quantizers write files that are not. Those that are keep theirs."""
    writers: dict[str, int | None] = dict.fromkeys(constants)
    written = [(name, index) for index, node in enumerate(nodes) for name in node.outputs if name]
    for name, writer in (*((name, None) for name in inputs), *written):
        if name in writers or not name:
            raise InvalidError(f"the file is damaged: the tensor {name!r:.80} has no name, or is written twice")
        writers[name] = writer

    waits, readers = [], defaultdict(list)
    for index, node in enumerate(nodes):
        waits.append(len(sources := {writers.get(name) for name in node.reads} - {None}))
        for source in sources:
            readers[source].append(index)
    ready, order = [index for index, count in enumerate(waits) if not count], []
    while ready:
        order.append(nodes[index := heapq.heappop(ready)])
        for reader in readers[index]:
            waits[reader] -= 1
            if not waits[reader]:
                heapq.heappush(ready, reader)
    if len(order) < len(nodes):
        raise InvalidError("the file is damaged: its nodes form a cycle")
    read = dict.fromkeys([*(name for node in order for name in node.reads), *outputs])
    return Graph(order, inputs, outputs, constants, dict(types), tuple(name for name in read if name not in writers))
