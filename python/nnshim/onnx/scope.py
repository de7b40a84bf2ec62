"""Follows one graph's tensors while its nodes are translated to NNAPI operations, in order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from nnshim import _core
from nnshim.codes import OperationCode as Code
from nnshim.errors import Error, InvalidError, LimitError, UnsupportedError
from nnshim.importing.algebra import Algebra, Facts, Size, longs
from nnshim.importing.values import DTYPES, FLOATS, UNKNOWN, Argument, Operation, Shape, Value
from nnshim.onnx.file import File, Graph, Node
from nnshim.onnx.schemas import standard_types
from nnshim.onnx.tensors import TensorType, constant_value, new_value
from nnshim.tensors import Array

Translator: TypeAlias = Callable[["Op"], Value | Sequence[Value]]


class NeedsShapesError(UnsupportedError):
    """An operator can be translated only for sizes that are known."""


class Linear(NamedTuple):
    """A convolution or a product as it was last translated, for the next node to be folded into."""

    op: Op
    translator: Translator
    x: Value
    weights: Value
    bias: Value | None


class Context:
    """What the scopes of one import share."""

    def __init__(self, file: File, translate: Translator) -> None:
        self.file, self.translate, self.facts = file, translate, Facts()
        self.makers: dict[Value, Op] = {}
        self.linear: dict[Value, Linear] = {}
        self.rounded: dict[Op, Value] = {}  # for each DynamicQuantizeLinear, as floats
        self.readers: Counter[Value] = Counter()  # how many nodes read it, not counting those that only rename it
        # The types that nnshim lacks, for the values that stand in for them, and the data if they are constants.
        self.foreign: dict[Value, tuple[TensorType, Array | None]] = {}
        # A function is translated anew for each call, so nested calls could take for ever.
        self._allowance = 200_000 + min(len(file.contents), 1_000_000)

    def spend(self, work: int) -> None:
        self._allowance -= work
        if self._allowance < 0:
            raise LimitError("the file's functions and recurrences unroll to too many operations")

    def value(self, type_: TensorType, name: str = "", data: Array | None = None) -> Value:
        value = new_value(type_, name) if data is None else constant_value(data, name)
        if value.problem:
            self.foreign[value] = type_, data
        return value

    def constant(self, data: Array, name: str = "") -> Value:
        return self.value(TensorType(data.dtype.name, data.shape), name, data)

    def type_of(self, value: Value) -> TensorType:
        return self.foreign[value][0] if value.problem else TensorType(DTYPES[value.code].name, value.shape)


class Scope:
    def __init__(self, context: Context, graph: Graph, given: Mapping[str, Value], opset: int, depth: int = 0) -> None:
        """`given` has the graph's inputs, and what it captures."""
        if depth > _core.MAX_SUBGRAPH_DEPTH:
            raise LimitError(f"subgraphs call themselves, or are nested more than {_core.MAX_SUBGRAPH_DEPTH} deep")
        context.spend(1 + len(graph.constants) + len(graph.nodes) if depth else 0)
        self.context, self.graph, self.opset, self.depth = context, graph, opset, depth
        self.values = {**given, **{name: context.constant(data, name) for name, data in graph.constants.items()}}
        self.readers = Counter([*(name for node in graph.nodes for name in node.reads), *graph.outputs])

    def translate(self, node: Node, failure: Error | None = None) -> Op:
        """Translate the next node. If that fails, or is known to, it becomes one OPAQUE operation."""
        op = Op(self, node, [self.values.get(name) for name in node.inputs])
        try:
            with np.errstate(all="ignore"):
                op.results = op.run(self.context.translate)
        except Error as error:
            failure = failure or type(error)(str(error))  # without the frames that it holds
        if failure:
            self._give_up(op, failure)
        for name, value in zip(node.outputs, op.results, strict=False):
            if name:
                self.values[name], value.name = value, value.name or name
                self.context.readers[value] += self.readers[name] - (value in op.arguments)
                if value not in op.arguments:
                    self.context.makers[value] = op
        return op

    def translate_all(self, role: str) -> tuple[list[Operation], list[Value]]:
        """The operations and outputs of a subgraph, which fails with the first of its nodes that fails."""
        ops = []
        for index, node in enumerate(self.graph.nodes):
            ops.append(op := self.translate(node))
            if isinstance(op.failure, LimitError):
                raise op.failure  # as it is, since the calls that led here may be many
            if op.failure:
                kind = NeedsShapesError if isinstance(op.failure, NeedsShapesError) else UnsupportedError
                raise kind(f"node {index} ({node.kind}) of its {role}: {op.failure}")
        for value in (value for op in ops for value in op.results):
            self.context.makers.pop(value, None)  # their operations are the caller's from here on
        return [operation for op in ops for operation in op.operations], self.results()

    def results(self) -> list[Value]:
        if missing := [name for name in self.graph.outputs if name not in self.values]:
            raise InvalidError(f"nothing writes the output {missing[0]!r:.80}")
        return [self.values[name] for name in self.graph.outputs]

    def _give_up(self, op: Op, failure: Error) -> None:
        """The nodes after it are still judged, so its results get the best types that can be had."""
        node, context = op.node, self.context
        read = {name: self.values[name] for name in node.reads if name in self.values}
        types = dict(zip(node.outputs, map(context.type_of, op.results), strict=False))
        if not types and isinstance(failure, UnsupportedError):
            types = standard_types(node, self.opset, {name: (context.type_of(x), x.data) for name, x in read.items()})
        op.failure, op.results = failure, []
        for name in node.outputs:
            type_ = types.get(name) or self.graph.types.get(name) or TensorType("float32", None)
            try:
                op.results.append(context.value(type_, name))
            except Error:
                op.results.append(context.value(type_._replace(shape=None), name))
        written = tuple(value for value in op.results if not value.problem)
        op.operations = [Operation(Code.OPAQUE, tuple(read.values()), written)]


class Op(Algebra):
    """One node, as the function that translates it sees it. Its methods raise if the node is malformed."""

    def __init__(self, scope: Scope, node: Node, arguments: Sequence[Value | None]) -> None:
        super().__init__(scope.context.facts)
        self.scope, self.node, self.arguments = scope, node, arguments
        self.results: list[Value] = []
        self.failure: Error | None = None
        self.encoding: Value | None = None  # what the result is quantized like, if the arguments are quantized

    def run(self, translator: Translator) -> list[Value]:
        found = translator(self)
        results = [found] if isinstance(found, Value) else list(found)
        if unmade := [name for name in self.node.outputs[len(results) :] if name and self.scope.readers[name]]:
            raise UnsupportedError(f"nnshim does not compute its output {unmade[0]!r:.80}")
        if not self.node.outputs:
            raise InvalidError("it has no outputs")
        return results[: len(self.node.outputs)]

    def call(self, translator: Translator, arguments: Sequence[Value | None], encoding: Value | None = None) -> Value:
        """Translate the node as another operator, or on other arguments. The operations are added to its own."""
        inner = Op(self.scope, self.node, arguments)
        inner.encoding = encoding
        found = translator(inner)
        self.operations += inner.operations
        return found if isinstance(found, Value) else found[0]

    def compute(self, code: int, x: Value, *others: Argument, shape: Shape = None) -> Value:
        """Add the operation that gives the result its values, and so its encoding."""
        return self.add(code, x, *others, out=(self.encoding or x).like(shape))

    def optional(self, index: int) -> Value | None:
        value = self.arguments[index] if index < len(self.arguments) else None
        if value is not None and value.problem:
            raise type(value.problem)(str(value.problem))
        return value

    def input(self, index: int = 0) -> Value:
        if (value := self.optional(index)) is None:
            raise InvalidError(f"it lacks input {index}")
        return value

    def floats(self, index: int = 0) -> Value:
        """An input that only a float can be, or in a quantized group what stands for one."""
        if (value := self.input(index)).code not in FLOATS and self.encoding is None:
            raise InvalidError(f"its input {index} is {DTYPES[value.code]}; expected floats")
        return value

    def inputs(self) -> list[Value]:
        return [self.input(index) for index in range(len(self.arguments) or 1)]

    def data(self, index: int) -> Array:
        if (data := self.input(index).data) is None:
            raise NeedsShapesError(f"its input {index} must be a constant, or follow from the inputs' shapes")
        return data

    def parameter(self, name: str, index: int) -> list[Size] | None:
        """A list of integers that early opsets have as an attribute, and later ones as an input."""
        if name in self.node.attributes:
            return self.elements(longs(self.node.integers(name)))
        if (value := self.optional(index)) is None:
            return None
        self.fixed(value)
        return self.elements(value)

    def constants(self, name: str, index: int) -> list[int] | None:
        """As `parameter`, for a list that the translation depends on."""
        if (found := self.parameter(name, index)) is None:
            return None
        if len(numbers := [number for number in found if isinstance(number, int)]) < len(found):
            raise NeedsShapesError(f"its {name} must be a constant, or follow from the inputs' shapes")
        return numbers

    def rank(self, x: Value) -> int:
        if x.shape is None:
            raise NeedsShapesError(f"the rank of {x.name!r:.80} must be known before running")
        return len(x.shape)

    def fixed(self, x: Value, axes: Iterable[int] | None = None) -> list[int]:
        """The sizes along `axes`, or all, for a translation that depends on them."""
        shape = (x.shape or ())[: self.rank(x)]
        sizes = list(shape) if axes is None else [shape[axis] for axis in axes]
        if UNKNOWN in sizes:
            raise NeedsShapesError(f"the size of {x.name!r:.80} must be known before running")
        return sizes

    def maker(self, x: Value | None, *kinds: str) -> Op | None:
        """The node of this graph that computes `x`, if it is of one of the kinds."""
        found = None if x is None else self.scope.context.makers.get(x)
        return found if found and found.scope is self.scope and found.node.kind in kinds and not found.failure else None

    def is_only_reader(self, x: Value) -> bool:
        return self.scope.context.readers[x] == 1
