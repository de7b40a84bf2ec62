"""Follows one subgraph's tensors while its operators are translated to steps, in order."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnshim import _core
from nnshim.codes import OperationCode as Code
from nnshim.errors import Error, InvalidError, LimitError, UnsupportedError
from nnshim.importing.emitter import Emitter
from nnshim.importing.tracing import Tracer
from nnshim.importing.values import FLOAT16, FLOAT32, INT4, INT64, UNKNOWN, Argument, Operation, Shape, Value
from nnshim.tflite.file import ABSENT, File, Node, Tensor
from nnshim.tflite.schema import read_options
from nnshim.tflite.tensors import Constants, declared_shape, tensor_value
from nnshim.tflite.variables import variables_named_in

Translator = Callable[["Op"], object]
# What a scope finds a value by: a tensor's index, a resource variable's name, or the quantized form of weights.
Key = int | str | Value

_MAX_PARAMETER_SIZE = 1 << 16
# With a float32 result, these take 4-bit weights as they are stored.
_TAKE_4_BITS = frozenset({"BATCH_MATMUL", "CONV_2D", "DEQUANTIZE", "EMBEDDING_LOOKUP", "FULLY_CONNECTED"})


class Context:
    """What the scopes of one import share."""

    def __init__(
        self,
        file: File,
        translators: Callable[[Node], Translator],
        main_graph: int,
        input_shapes: Mapping[int, tuple[int, ...]],
    ) -> None:
        """`input_shapes` resizes inputs of the main graph, by position. The file's other shapes then mean nothing."""
        self.main_graph, self.input_shapes = main_graph, input_shapes
        self.rounds_data = True  # whether a dynamic-range operator may
        self.tracer = Tracer()
        self.first_values: dict[str, Value] = {}  # of the resource variables
        self.file = file
        self.translators = translators
        self.constants = Constants(file.size)
        # A subgraph is translated anew for each operator that calls it, so nested calls could take for ever.
        self._allowance = 100_000 + file.size

    @cached_property
    def other_signatures(self) -> list[int]:
        """Their graphs."""
        return sorted({signature.graph for signature in self.file.signatures.values()} - {self.main_graph})

    @cached_property
    def _variables_of_others(self) -> set[str]:
        return variables_named_in(self.file, self.other_signatures)

    def is_shared(self, variable: str) -> bool:
        """Whether another signature uses it too."""
        return variable in self._variables_of_others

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
        written = (graph.tensors[i] for node in graph.nodes for i in node.outputs)
        self._traces = bool(context.input_shapes) or not all(tensor.shape or tensor.has_rank for tensor in written)

        if arguments is None:
            arguments = self._own_inputs()
        elif len(arguments) != len(graph.inputs):
            raise InvalidError(f"subgraph {index} takes {len(graph.inputs)} inputs, not {len(arguments)}")
        self.inputs = list(arguments)
        self.values: dict[Key, Value] = dict(zip(graph.inputs, arguments, strict=True))
        self.states: dict[Key, Carried] = {}
        self.makers: dict[Value, Op] = {}
        self._unpacked_weights: dict[Value, Value] = {}

    def translate(self, node: Node, failure: Error | None = None) -> Op:
        """Translate the next operator. If that fails, or is known to, it becomes one OPAQUE step."""
        inputs = [None if index == ABSENT else self.value(index) for index in node.inputs]
        outputs = [tensor_value(self.graph.tensors[i], self._likely_shape(i, node, inputs)) for i in node.outputs]
        if not (node.kind.name in _TAKE_4_BITS and outputs and outputs[0].code == FLOAT32):
            inputs = [self._unpacked(x) if x and x.code == INT4 else x for x in inputs]
        op = Op(self, node, inputs, list(outputs), failure)
        if failure is None:
            try:
                self.context.translators(node)(op)
            except Error as error:
                op = Op(self, node, inputs, outputs, type(error)(str(error)))  # without the frames that it holds
        if op.failure is not None:
            op.operations = [Operation(Code.OPAQUE, tuple(filter(None, inputs)), tuple(outputs))]
        elif self._traces:
            self._trace(op)

        self.values.update(op.updates)
        for index, value in zip(node.outputs, op.results, strict=True):
            if index in self.values:
                raise InvalidError(f'the file is damaged: tensor "{self.graph.tensors[index].name}" is written twice')
            self.values[index] = value
            if self.depth:  # only a subgraph's translators look back
                self.makers[value] = op
        return op

    def translate_all(self, role: str) -> list[Operation]:
        """The steps of a subgraph that an operator calls, which fails with the first of them that fails."""
        steps: list[Operation] = []
        for index, node in enumerate(self.graph.nodes):
            self.context.spend(1 + len(node.inputs) + len(node.outputs))
            op = self.translate(node)
            if isinstance(op.failure, LimitError):
                raise op.failure  # as it is, since the calls that led here may be many
            if op.failure is not None:
                raise UnsupportedError(f"operator {index} ({node.kind.name}) of its {role}: {op.failure}")
            steps += op.operations
        if self.states:
            raise UnsupportedError(f"its {role} has a cell with a state of its own, which only the main graph may have")
        return steps

    def value(self, index: int) -> Value | None:
        """None if nothing has given the tensor a value."""
        value = self.values.get(index)
        if value is None:
            tensor = self.graph.tensors[index]
            if tensor.data or tensor.is_variable or tensor.sparsity or tensor.is_external or 0 in tensor.shape:
                self.values[index] = value = self.context.constants.read(tensor, self.graph.tensors)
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
            values.append(self._unpacked(value) if value.code == INT4 else value)
        return values

    def _unpacked(self, packed: Value) -> Value:
        if packed not in self._unpacked_weights:
            self._unpacked_weights[packed] = self.context.constants.unpacked(packed)
        return self._unpacked_weights[packed]

    def _own_inputs(self) -> list[Value]:
        # Files from before 2022 mark no ranks, and TFLite takes an input without a shape for a scalar.
        marks_ranks = any(tensor.has_rank for tensor in self.graph.tensors)
        inputs = []
        for position, index in enumerate(self.graph.inputs):
            tensor = self.graph.tensors[index]
            shape = declared_shape(tensor) if tensor.shape or tensor.has_rank or not marks_ranks else None
            inputs.append(value := tensor_value(tensor, self.context.input_shapes.get(position, shape)))
            if value.shape is not None and not value.is_static:
                self.context.tracer.assume(value, tuple(max(size, 1) for size in tensor.shape))
        return inputs

    def _likely_shape(self, index: int, node: Node, inputs: list[Value | None]) -> Shape:
        """What the file says of an operator's output, as far as that can be trusted."""
        tensor = self.graph.tensors[index]
        if self.context.input_shapes or not (tensor.shape or tensor.has_rank):
            return None
        shape = declared_shape(tensor)
        source = next((x.shape for x in inputs if x and x.shape and UNKNOWN in x.shape and not x.omitted), None)
        if source is None or UNKNOWN in shape or len(shape) < 2:
            return shape
        # Some converters mark only the graph's inputs as flexible.
        marks = source if len(source) == len(shape) else (source[0], *shape[1:])
        return tuple(UNKNOWN if mark == UNKNOWN else size for mark, size in zip(marks, shape, strict=True))

    def _trace(self, op: Op) -> None:
        if op.operations:
            self.context.tracer.trace(op.operations)
        for index, value in zip(op.node.outputs, op.results, strict=True):
            tensor = self.graph.tensors[index]
            if value.shape is None and self.context.input_shapes and (tensor.shape or tensor.has_rank):
                value.shape = (UNKNOWN,) * len(tensor.shape)


def _work(tensor: Tensor) -> int:
    return 1 + len(tensor.shape) // 8 + (len(tensor.quantization.scales) // 256 if tensor.quantization else 0)


@dataclass(slots=True)
class Op(Emitter):
    """One operator, as the function that translates it sees it. Its methods raise if the operator is malformed."""

    scope: Scope
    node: Node
    arguments: list[Value | None]
    results: list[Value]  # a translator may put a value that exists already in place of one
    failure: Error | None
    operations: list[Operation] = field(default_factory=list)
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
        if value.data is None or value.data.size != 1 or (value.code == INT64 and abs(value.data.item()) >= 2**31):
            return value
        number: bool | int | float = value.data.item()
        return np.float16(number) if value.code == FLOAT16 else number

    def next_state(self, index: int) -> Value:
        """A new value for the variable that is input `index`."""
        state = self.input(index)
        result = state.like(state.shape)
        if self.node.inputs[index] in self.scope.states:
            self.updates[self.node.inputs[index]] = result
        return result


def _usable(value: Value) -> Value:
    if value.problem:
        raise type(value.problem)(str(value.problem))
    return value
