"""What a rule sees of a node, and how it writes the nodes that take its place."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import count
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from nnshim.clients.onnxruntime.optimizers import DQ, Q
from nnshim.clients.onnxruntime.session import Session
from nnshim.clients.onnxruntime.support import cause
from nnshim.errors import Error
from nnshim.fixing.protocol import DeclinedError, Rule
from nnshim.importing.values import UNKNOWN, from_front
from nnshim.onnx.file import Node
from nnshim.onnx.importer import Source
from nnshim.tensors import Array

# A tensor's name, or a constant: a float is a float32, and a list is of int64.
Operand: TypeAlias = str | float | list[int] | Array
_INTS = onnx.AttributeProto.INTS


class Round:
    """One version of the file, and the edits to it. Each keeps the values of the tensors, so none disturbs another."""

    def __init__(self, source: Source, level: int) -> None:
        self.source, barriers = source, Session(source).barriers()
        self.causes = {
            source.nodes[i]: {cause(each) for each in found if each.bars(level)} for i, found in barriers.items()
        }
        self.replacements: dict[Node, tuple[str, list[onnx.NodeProto]]] = {}
        self.constants: list[onnx.TensorProto] = []
        self.shared: dict[Hashable, str] = {}  # tensors that several replacements may read
        self.fixes_shapes = self.drops_defaults = False
        self.readers: defaultdict[str, list[Node]] = defaultdict(list)
        for node in source.nodes:
            for name in node.reads:
                self.readers[name].append(node)
        self._taken = set(source.file.graph.every_name())
        self._numbers = count(len(self._taken))

    def new_name(self, stem: str) -> str:
        return next(name for number in self._numbers if (name := f"{stem}_{number}") not in self._taken)

    def live_nodes(self) -> tuple[list[onnx.NodeProto], set[str]]:
        """The nodes that the outputs depend on once the edits are made, and all that those read."""
        read, live = set(self.source.file.graph.outputs), []
        for node in reversed(self.source.nodes):
            protos = self.replacements[node][1] if node in self.replacements else filter(None, [node.proto])
            for proto in reversed(list(protos)):
                if not read.isdisjoint(filter(None, proto.output)):
                    read.update(proto.input, node.captures)
                    live.append(proto)
        return live[::-1], read


class Site:
    def __init__(self, edits: Round, node: Node) -> None:
        self.edits, self.node, self.kind = edits, node, node.kind
        self.source, self.graph, self.opset = edits.source, edits.source.file.graph, edits.source.file.opset
        self.causes = edits.causes.get(node, set())  # the ids of the provider's findings
        self._written: list[onnx.NodeProto] = []
        self._shared: dict[Hashable, str] = {}

    def input(self, index: int = 0) -> str:
        return self.behind_identities(self.node.inputs[index]) if index < len(self.node.inputs) else ""

    def behind_identities(self, name: str) -> str:
        while (identity := self.graph.maker(name, "Identity")) and identity.inputs:
            name = identity.inputs[0]
        return name

    @property
    def output(self) -> str:
        return self.node.outputs[0]

    def dtype(self, name: str) -> str:
        return self.source.types[name].dtype if name else ""

    def is_fixed(self, name: str) -> bool:
        return (shape := self.source.types[name].shape) is not None and UNKNOWN not in shape

    def shape(self, name: str) -> list[int]:
        if not name or not self.is_fixed(name):
            raise DeclinedError("its shapes are not known before running")
        return list(self.source.types[name].shape or ())

    def axis(self, default: int) -> int:
        return from_front(self.node.integer("axis", default), len(self.shape(self.input())))

    def data(self, name: str) -> Array:
        if name not in self.source.data or name in self.source.file.overridable:
            raise DeclinedError(f"{name!r:.80} is not a constant")
        return self.source.data[name]

    def listed(self, attribute: str, index: int) -> list[int]:
        """A parameter that early opsets have as an attribute. Empty if it is left out."""
        if not self.input(index):
            return self.node.integers(attribute, ())
        return list(map(int, self.data(self.input(index)).ravel()))

    @property
    def is_sound(self) -> bool:
        """Whether the node and its neighbours keep ONNX's rules, and its shapes are known."""
        node, faulty = self.node, self.source.faulty
        neighbours = [
            *(self.graph.maker(name) for name in node.inputs),
            *self.edits.readers[next(iter(node.outputs), "")],
        ]
        names = filter(None, (*node.inputs, *node.outputs))
        return node not in faulty and faulty.isdisjoint(neighbours) and all(map(self.is_fixed, names))

    @property
    def quantizer(self) -> Node | None:
        """The QuantizeLinear that alone reads the node's result."""
        readers = self.edits.readers[self.output]
        return readers[0] if len(readers) == 1 and readers[0].kind == Q else None

    def add(self, kind: str, /, *inputs: Operand, **attributes: Any) -> str:
        return self.add_many(kind, inputs, 1, attributes)[0]

    def add_many(self, kind: str, inputs: Sequence[Operand], outputs: int, attributes: dict[str, Any]) -> list[str]:
        names = [self.edits.new_name(kind.lower()) for _ in range(outputs)]
        proto = helper.make_node(kind, list(map(self.name_of, inputs)), names, names[0])
        for name, value in attributes.items():
            if value is not None:
                proto.attribute.append(helper.make_attribute(name, value, attr_type=_INTS if value == [] else None))
        self._written.append(proto)
        return names

    def again(self, *inputs: Operand, **changes: Any) -> list[str]:
        """The node itself on other first inputs. An attribute that is changed to None is dropped."""
        assert self.node.proto
        inputs = (*inputs, *self.node.inputs[len(inputs) :])
        names = self.add_many(self.kind.rpartition(".")[2], inputs, len(self.node.outputs), changes)
        self._written[-1].domain = self.kind.rpartition(".")[0]
        self._written[-1].attribute.extend(x for x in self.node.proto.attribute if x.name not in changes)
        return names

    def shared(self, key: Hashable, make: Callable[[], str]) -> str:
        """What this, or the replacement of an earlier node, has made under the key."""
        if key not in self.edits.shared and key not in self._shared:
            self._shared[key] = make()
        return self._shared.get(key) or self.edits.shared[key]

    def name_of(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        data = np.asarray(operand, np.int64 if isinstance(operand, list) else getattr(operand, "dtype", np.float32))

        def make() -> str:
            self.edits.constants.append(numpy_helper.from_array(data, name := self.edits.new_name("constant")))
            return name

        return self.shared((data.dtype.name, data.shape, data.tobytes()), make) if data.size <= 8 else make()

    def apart(self, x: str) -> str:
        """The same floats, through a node that keeps ONNX Runtime from fusing its neighbours. It would drop a no-op."""
        return self.add("Max", x, -math.inf)

    def requantized(self, x: str, like: Node | None) -> str:
        """Through a quantizer and back, with the scales of `like`, so that the nodes on both sides stay in groups."""
        if like is None or self.data(like.inputs[1]).size != 1:
            return x
        return self.add(DQ, self.add(Q, x, *like.inputs[1:]), *like.inputs[1:])

    def reshape(self, x: str, shape: Sequence[int]) -> str:
        """Of one of the file's tensors, from as far back as its elements are in this order."""
        while (maker := self.graph.maker(x, "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")) and maker.inputs:
            x = maker.inputs[0]
        if self.shape(x) == list(shape):
            return x
        if x in self.source.data:
            return self.name_of(self.data(x).reshape(shape))
        return self.requantized(self.add("Reshape", x, list(shape)), self.graph.maker(x, DQ))

    def unflatten(self, y: str) -> str:
        """A new tensor in the shape of the node's result."""
        return self.add("Reshape", self.requantized(y, self.quantizer), self.shape(self.output))

    def commit(self, rule: str, results: Sequence[str]) -> None:
        """Puts what has been written in the node's place, with the results under its outputs' names."""
        for result, name in zip(results, self.node.outputs, strict=False):
            read = any(result in proto.input for proto in self._written) or result in self._shared.values()
            maker = next((proto for proto in self._written if result in proto.output), None)
            if name and maker is not None and not read:
                maker.output[list(maker.output).index(result)] = name
            elif name:
                self._written.append(helper.make_node("Identity", [result], [name], self.edits.new_name("identity")))
        self.edits.replacements[self.node] = rule, self._written
        self.edits.shared.update(self._shared)

    def discard(self) -> None:
        self._written, self._shared = [], {}


Rewrite: TypeAlias = Callable[[Site], str | Sequence[str]]


def rule(
    id_: str, sentence: str, kinds: str, causes: str, when: Callable[[Site], object] = lambda _: True
) -> Callable[[Rewrite], Rule[Site]]:
    """For nodes of these `kinds`, or of any if none is given, that the provider refuses for one of the `causes`."""

    def applies(site: Site) -> bool:
        is_of_kind = not kinds or site.kind.removeprefix("com.microsoft.") in kinds.split()
        if not is_of_kind or site.causes.isdisjoint(causes.split()) or site.node.captures or not site.input():
            return False
        try:
            return site.is_sound and bool(when(site))
        except (DeclinedError, Error):
            return False

    def define(rewrite: Rewrite) -> Rule[Site]:
        def apply(site: Site) -> None:
            site.discard()
            try:
                results = rewrite(site)
            except Error as error:
                raise DeclinedError(str(error)) from None
            site.commit(id_, [results] if isinstance(results, str) else results)

        return Rule(id_, sentence, applies, apply)

    return define


def is_float(site: Site) -> bool:
    return site.dtype(site.input()) == "float32"
