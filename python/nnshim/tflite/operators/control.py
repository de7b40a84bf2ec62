"""Operators that call subgraphs, and resource variables."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import numpy as np

from nnshim import _core
from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.importing.values import DTYPES, UNKNOWN, Value, placeholder
from nnshim.importing.writer import ModelWriter
from nnshim.tflite.file import Node
from nnshim.tflite.schema import read_options
from nnshim.tflite.scope import Carried, Context, Op, Scope, Translator
from nnshim.tflite.variables import callees, variable_of, variables_named_in


class _Call:
    """The values that an operator hands to its subgraphs. A variable's value travels in place of its handle."""

    def __init__(self, op: Op, first: int = 0) -> None:
        self._op = op
        given = op.arguments[first:]
        self.handles = {position: x for position, x in enumerate(given) if x and x.variable is not None}
        named = variables_named_in(op.scope.context.file, callees(op.node))
        self.variables = sorted(named | {str(handle.variable) for handle in self.handles.values()})
        self.tensors = [op.input(first + position) for position in range(len(given)) if position not in self.handles]
        self.inputs = self.tensors + [_current_value(op, name) for name in self.variables]

    def enter(self, graph: int, inputs: list[Value]) -> Scope:
        arguments = inputs[: len(self.tensors)]
        for position, handle in self.handles.items():
            arguments.insert(position, handle)
        scope = Scope(self._op.scope.context, graph, self._op.scope.depth + 1, arguments)
        scope.values.update(zip(self.variables, inputs[len(self.tensors) :], strict=True))
        return scope

    def model(
        self, graph: int, role: str, like: list[Value], constants: Collection[int] = ()
    ) -> tuple[_core.Model, list[Value]]:
        """A subgraph and its results. As in TFLite, it takes the shapes that it is given, not its own.

        The inputs at the positions `constants` become its own constants, so that it packs such weights only once.
        """
        inputs = [self.inputs[i] if i in constants else value.like(value.shape) for i, value in enumerate(like)]
        scope, writer = self.enter(graph, inputs), ModelWriter()
        operations = scope.translate_all(role)
        results = [value for value in scope.results() if value.variable is None]
        values = [scope.values[name] for name in self.variables]
        if role != "condition":
            results += values
        elif values != inputs[len(self.tensors) :]:
            raise UnsupportedError("its condition assigns to a variable")
        if role == "body":
            results = _without(results, constants)
        writer.write_needed(operations, results, role)
        return writer.finish(_without(inputs, constants), results), results

    def constants(self, positions: Iterable[int]) -> set[int]:
        """Those of the positions whose inputs are constants. A subgraph needs one input that is left."""
        found = {position for position in positions if self.inputs[position].data is not None}
        return found - {0} if len(found) == len(self.inputs) else found

    def outputs(self, values: list[Value]) -> list[Value]:
        """The operator's outputs but for handles, and then the variables' next values, which are like `values`."""
        op = self._op
        tensors = [op.output(i) for i, result in enumerate(op.results) if result.variable is None]
        last = values[len(values) - len(self.variables) :]
        op.updates.update((name, x.like(x.shape)) for name, x in zip(self.variables, last, strict=True))
        return tensors + [op.updates[name] for name in self.variables]


def _if(op: Op) -> None:
    options, call = op.options("If"), _Call(op, first=1)
    constants = call.constants(range(len(call.tensors)))
    then_branch, then_results = call.model(options.then_graph, "then branch", call.inputs, constants)
    else_branch, else_results = call.model(options.else_graph, "else branch", call.inputs, constants)
    either = list(map(_either, then_results, else_results))
    outputs = call.outputs(either)
    for output, result in zip(outputs, either, strict=False):
        output.shape = result.shape if output.shape is None else output.shape
    op.add_many(Code.IF, [op.input(), then_branch, else_branch, *_without(call.inputs, constants)], outputs)


def _while(op: Op) -> None:
    options, call = op.options("While"), _Call(op)
    if len(op.arguments) != len(op.results):
        raise InvalidError(f"it has {len(op.arguments)} inputs and {len(op.results)} outputs")
    for position, handle in call.handles.items():
        op.results[position] = handle
    outputs = call.outputs(call.inputs)
    for start, end in zip(call.inputs, outputs, strict=True):
        end.shape = start.unknown_sizes() if end.shape is None else end.shape
    carried = list(map(_either, call.inputs, outputs))
    turn = op.scope.context.file.subgraph(options.body_graph)
    ports = [(a, b) for i, (a, b) in enumerate(zip(turn.inputs, turn.outputs, strict=False)) if i not in call.handles]
    constants = call.constants(i for i, (a, b) in enumerate(ports[: len(call.tensors)]) if a == b)
    condition, _ = call.model(options.cond_graph, "condition", carried, constants)
    body, _ = call.model(options.body_graph, "body", carried, constants)
    op.add_many(Code.WHILE, [condition, body, *_without(call.inputs, constants)], _without(outputs, constants))
    unchanged = {outputs[position]: call.inputs[position] for position in constants}
    op.results = [unchanged.get(result, result) for result in op.results]


def _without(values: list[Value], positions: Collection[int]) -> list[Value]:
    return [value for position, value in enumerate(values) if position not in positions]


def _either(a: Value, b: Value) -> Value:
    """A value that may be either keeps only the dimensions on which the two agree."""
    if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
        return a.like(a.unknown_sizes())
    return a.like(tuple(m if m == n else UNKNOWN for m, n in zip(a.shape, b.shape, strict=True)))


def _composite(op: Op) -> None:
    """An operator that brings its own definition as a subgraph."""
    call = _Call(op)
    scope = call.enter(op.options("StableHLOComposite").decomposition_graph, call.inputs)
    op.operations += scope.translate_all("decomposition")
    if len(scope.graph.outputs) != len(op.results):
        raise InvalidError(f"its decomposition has {len(scope.graph.outputs)} outputs; expected {len(op.results)}")
    op.results = scope.results()
    op.updates.update((name, scope.values[name]) for name in call.variables)


def _var_handle(op: Op) -> None:
    op.results = [placeholder(UnsupportedError(f'tensor "{x.name}" is a resource variable')) for x in op.results]
    for handle in op.results:
        handle.variable = variable_of(op.node)


def _variable(op: Op) -> str:
    handle = op.arguments[0] if op.arguments else None
    if handle is None or handle.variable is None:
        raise UnsupportedError("its variable does not come from a VAR_HANDLE")
    return handle.variable


def _initialize(context: Context, call_once: Node) -> None:
    """Converters use CALL_ONCE to give variables their first values."""
    graph = read_options("CallOnce", call_once.options_code, call_once.options).init_graph
    if any(node.kind.name == "CALL_ONCE" for node in context.file.subgraph(graph).nodes):
        raise InvalidError("its subgraph has a CALL_ONCE of its own")
    scope = Scope(context, graph, 1, [])
    scope.translate_all("subgraph")
    for name, value in scope.values.items():
        if isinstance(name, str):
            if value.data is None:
                raise UnsupportedError(f'it computes the first value of "{name}", which must be a constant')
            context.first_values[name] = value


def _current_value(op: Op, name: str, like: Value | None = None) -> Value:
    """A variable's first use in the main graph makes it a state. One that only signatures assign starts as zeros."""
    scope, context = op.scope, op.scope.context
    if name in scope.values:
        return scope.values[name]
    if name not in context.first_values and not scope.depth and context.is_shared(name):
        nodes = (node for graph in context.other_signatures for node in context.file.subgraph(graph).nodes)
        if call_once := next((node for node in nodes if node.kind.name == "CALL_ONCE"), None):
            _initialize(context, call_once)
    first = context.first_values.get(name)
    if first is not None and first.data is not None:
        entry, initial = first.like(first.shape), first.data
    elif like is not None and context.is_shared(name):
        entry, shape = like.like(like.shape), [max(size, 1) for size in like.shape or ()]
        context.constants.reserve(
            f'the variable "{name}"', int(np.prod(shape, dtype=object)) * DTYPES[like.code].itemsize
        )
        initial = np.full(shape, like.zero_point, DTYPES[like.code])
    else:
        raise UnsupportedError(f'nothing gives the variable "{name}" a first value')
    entry.name = name
    scope.values[name], scope.states[name] = entry, Carried(entry, initial)
    return entry


def _read_variable(op: Op) -> None:
    op.results[0] = _current_value(op, _variable(op), like=op.output())


def _assign_variable(op: Op) -> None:
    name, value = _variable(op), op.input(1)
    if not op.scope.depth and op.scope.context.is_shared(name):
        _current_value(op, name, like=value)
    op.updates[name] = value


TRANSLATORS: dict[str, Translator] = {
    "ASSIGN_VARIABLE": _assign_variable,
    "CALL_ONCE": lambda op: _initialize(op.scope.context, op.node),
    "IF": _if,
    "READ_VARIABLE": _read_variable,
    "STABLEHLO_COMPOSITE": _composite,
    "VAR_HANDLE": _var_handle,
    "WHILE": _while,
}
