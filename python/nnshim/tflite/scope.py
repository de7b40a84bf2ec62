"""Follows one subgraph's tensors while its operators are translated to steps, in order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnshim import _core
from nnshim.codes import OperationCode as Code
from nnshim.errors import Error, InvalidError, LimitError, UnsupportedError
from nnshim.tflite.file import ABSENT, File, Node, Tensor
from nnshim.tflite.schema import read_options
from nnshim.tflite.steps import FLOAT16, FLOAT32, QUANTIZED, UNKNOWN, Argument, Step, Value
from nnshim.tflite.tensors import Constants, declared_shape, tensor_value

Translator = Callable[["Op"], object]
# What a scope finds a value by: a tensor's index, a resource variable's name, or the quantized form of weights.
Key = int | str | Value

# The operators whose output may be a scalar even though an input is not.
_DROP_AXES = frozenset(
    """ARG_MAX ARG_MIN BROADCAST_TO FILL GATHER GATHER_ND IF MEAN RANK READ_VARIABLE REDUCE_ALL REDUCE_ANY REDUCE_MAX
    REDUCE_MIN REDUCE_PROD RESHAPE SQUEEZE STRIDED_SLICE SUM UNPACK WHILE""".split()  # noqa: SIM905
)
_MAX_PARAMETER_SIZE = 1 << 16


class Context:
    """What the scopes of one import share."""

    def __init__(self, file: File, translators: Callable[[Node], Translator]) -> None:
        self.file = file
        self.translators = translators
        self.constants = Constants(file.size)
        # A subgraph is translated anew for each operator that calls it, so nested calls could take for ever.
        self._allowance = 100_000 + file.size

    def spend(self, work: int) -> None:
        self._allowance -= work
        if self._allowance < 0:
            raise LimitError("the file's subgraphs call each other too many times")


@dataclass
class Carried:
    """A state: the Model's input that brings it in, and what that holds on the first run."""

    entry: Value
    initial: NDArray[Any]


class Scope:
    def __init__(self, context: Context, index: int, depth: int = 0, arguments: Sequence[Value] | None = None) -> None:
        """With `arguments`, the subgraph reads those in place of inputs of its own."""
        if depth > _core.MAX_SUBGRAPH_DEPTH:
            raise LimitError(f"subgraphs call themselves, or are nested more than {_core.MAX_SUBGRAPH_DEPTH} deep")
        self.context, self.depth = context, depth
        if depth:
            context.spend(1)  # ahead of any work that grows with the subgraph
        self.graph = graph = context.file.subgraph(index)
        if depth:
            context.spend(sum(map(_work, graph.tensors)) + len(graph.inputs) + len(graph.outputs))
        self._marks_ranks = any(tensor.has_rank for tensor in graph.tensors)

        if arguments is None:
            arguments = [self._new_value(graph.tensors[i], maybe_scalar=not self._marks_ranks) for i in graph.inputs]
        elif len(arguments) != len(graph.inputs):
            raise InvalidError(f"subgraph {index} takes {len(graph.inputs)} inputs, not {len(arguments)}")
        self.inputs = list(arguments)
        self.values: dict[Key, Value] = dict(zip(graph.inputs, arguments, strict=True))
        self.states: dict[Key, Carried] = {}
        self.handles: dict[int, str] = {}  # the resource variable that a tensor names
        self.first_values: dict[str, Value] = {}  # of the resource variables

    def translate(self, node: Node, failure: Error | None = None) -> Op:
        """Translate the next operator. If that fails, or is known to, it becomes one OPAQUE step."""
        inputs = [None if index == ABSENT else self.value(index) for index in node.inputs]
        maybe_scalar = not (self._marks_ranks or node.kind.is_custom) and _may_give_scalar(node, inputs)
        outputs = [self._new_value(self.graph.tensors[index], maybe_scalar) for index in node.outputs]
        op = Op(self, node, inputs, list(outputs), failure)
        if failure is None:
            try:
                self.context.translators(node)(op)
            except Error as error:
                op = Op(self, node, inputs, outputs, type(error)(str(error)))  # without the frames that it holds
        if op.failure is not None:
            op.steps = [Step(Code.OPAQUE, tuple(filter(None, inputs)), tuple(outputs))]

        self.values.update(op.updates)
        for index, value in zip(node.outputs, op.results, strict=True):
            if index in self.values:
                raise InvalidError(f'the file is damaged: tensor "{self.graph.tensors[index].name}" is written twice')
            self.values[index] = value
        return op

    def translate_all(self, role: str) -> list[Step]:
        """The steps of a subgraph that an operator calls, which fails with the first of them that fails."""
        steps: list[Step] = []
        for index, node in enumerate(self.graph.nodes):
            self.context.spend(1 + len(node.inputs) + len(node.outputs))
            op = self.translate(node)
            if isinstance(op.failure, LimitError):
                raise op.failure  # as it is, since the calls that led here may be many
            if op.failure is not None:
                raise UnsupportedError(f"operator {index} ({node.kind.name}) of its {role}: {op.failure}")
            steps += op.steps
        if self.states:
            raise UnsupportedError(f"its {role} has variables, which only the main graph may have")
        return steps

    def value(self, index: int) -> Value | None:
        """None if nothing has given the tensor a value."""
        value = self.values.get(index)
        if value is None:
            tensor = self.graph.tensors[index]
            if tensor.data or tensor.is_variable or tensor.sparsity or tensor.is_external or 0 in tensor.shape:
                self.values[index] = value = self.context.constants.read(tensor)
                if tensor.is_variable and value.data is not None and not value.problem:
                    self.states[index] = Carried(value, value.data)
                    value.data = None
        return value

    def results(self) -> list[Value]:
        """The subgraph's outputs, once its operators are translated."""
        values = []
        for index in self.graph.outputs:
            if (value := self.value(index)) is None:
                raise InvalidError(f'nothing writes the output "{self.graph.tensors[index].name}"')
            values.append(value)
        return values

    def _new_value(self, tensor: Tensor, maybe_scalar: bool) -> Value:
        # Older files write a scalar and a shape that the converter did not know in the same way.
        is_ranked = tensor.shape or tensor.has_rank or maybe_scalar
        return tensor_value(tensor, declared_shape(tensor) if is_ranked else None)


def _work(tensor: Tensor) -> int:
    return 1 + len(tensor.shape) // 8 + (len(tensor.quantization.scales) // 256 if tensor.quantization else 0)


def _may_give_scalar(node: Node, inputs: list[Value | None]) -> bool:
    shapes = [value.shape for value in inputs if value]
    return None not in shapes if node.kind.name in _DROP_AXES else all(shape == () for shape in shapes)


@dataclass(slots=True)
class Op:
    """One operator, as the function that translates it sees it. Its methods raise if the operator is malformed."""

    scope: Scope
    node: Node
    arguments: list[Value | None]
    results: list[Value]  # a translator may put a value that exists already in place of one
    failure: Error | None
    steps: list[Step] = field(default_factory=list)
    updates: dict[Key, Value] = field(default_factory=dict)  # for the scope's values, unless the operator fails

    def options(self, table: str) -> SimpleNamespace:
        return read_options(table, self.node.options_code, self.node.options)

    def optional(self, index: int) -> Value | None:
        if index >= len(self.arguments) or self.node.inputs[index] == ABSENT:
            return None
        value = self.arguments[index]
        if value is None:
            raise InvalidError(f"nothing writes its input {index}")
        return _usable(value)

    def input(self, index: int = 0) -> Value:
        value = self.optional(index)
        if value is None:
            raise InvalidError(f"it lacks input {index}")
        return value

    def inputs(self) -> list[Value]:
        return [self.input(index) for index in range(len(self.arguments))]

    def output(self, index: int = 0) -> Value:
        if index >= len(self.results):
            raise InvalidError(f"it lacks output {index}")
        return _usable(self.results[index])

    def outputs(self) -> list[Value]:
        return [_usable(value) for value in self.results]

    def integers(self, index: int) -> list[int] | None:
        """An input's elements, or None if they are known only at run time."""
        data = self.input(index).data
        if data is None:
            return None
        if data.dtype.kind != "i" or data.size > _MAX_PARAMETER_SIZE:
            raise InvalidError(f"input {index} is {data.dtype}{list(data.shape)}; expected a few integers")
        numbers: list[int] = data.reshape(-1).tolist()
        return numbers

    def scalar(self, index: int) -> Argument:
        """An input of one element, which NNAPI takes as a scalar. The extended dialect also takes the tensor."""
        value = self.input(index)
        if value.data is None or value.data.size != 1:
            return value
        number = value.data.item()
        return np.float16(number) if value.code == FLOAT16 else number

    def next_state(self, index: int) -> Value:
        """A new value for the variable that is input `index`."""
        state = self.input(index)
        result = state.like(state.shape)
        if self.node.inputs[index] in self.scope.states:
            self.updates[self.node.inputs[index]] = result
        return result

    def add(self, code: int, *inputs: Argument, out: Value | None = None) -> Value:
        """Add a step with one output: `out`, or else the operator's own."""
        out = out or self.output()
        self.steps.append(Step(code, inputs, (out,)))
        return out

    def add_many(self, code: int, inputs: Sequence[Argument], outputs: Sequence[Value]) -> None:
        self.steps.append(Step(code, tuple(inputs), tuple(outputs)))

    def real(self, value: Value) -> Value:
        """The value, dequantized if it is quantized."""
        if value.code not in QUANTIZED:
            return value
        return self.add(Code.DEQUANTIZE, value, out=Value(FLOAT32, value.shape))

    def add_real(self, code: int, *inputs: Argument) -> Value:
        """Add a step on the results of `real` that gives the operator's output, quantized if need be."""
        out = self.output()
        if out.code not in QUANTIZED:
            return self.add(code, *inputs)
        return self.add(Code.QUANTIZE, self.add(code, *inputs, out=Value(FLOAT32, out.shape)))


def _usable(value: Value) -> Value:
    if value.problem:
        raise type(value.problem)(str(value.problem))
    return value


def rank(value: Value) -> int:
    if value.shape is None:
        raise UnsupportedError(f'the file does not give the rank of "{value.name}"')
    return len(value.shape)


def dimension(value: Value, axis: int) -> int:
    """UNKNOWN if the file does not say."""
    return UNKNOWN if value.shape is None else value.shape[from_front(axis, len(value.shape))]


def from_front(axis: int, axes: int) -> int:
    if not -axes <= axis < axes:
        raise InvalidError(f"axis {axis} is out of range for rank {axes}")
    return axis % axes
