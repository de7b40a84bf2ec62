"""Operators that call subgraphs or functions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nnshim import _core
from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.importing.algebra import longs
from nnshim.importing.build import live_operations
from nnshim.importing.shapes import either
from nnshim.importing.values import BOOL, UNKNOWN, Shape, Value
from nnshim.importing.writer import ModelWriter
from nnshim.onnx.file import Function, Graph, Node, Reference
from nnshim.onnx.schemas import standard_function
from nnshim.onnx.scope import Op, Scope, Translator


def _inline(op: Op, graph: Graph, given: dict[str, Value], role: str, opset: int | None = None) -> list[Value]:
    scope = Scope(op.scope.context, graph, given, opset or op.scope.opset, op.scope.depth + 1)
    operations, results = scope.translate_all(role)
    op.operations += operations
    return results


def _as_model(inner: Op, inputs: list[Value], results: Sequence[Value], shapes: Sequence[Shape]) -> _core.Model:
    """Each output is a copy that declares the shape which the caller expects."""
    if problem := next((value.problem for value in results if value.problem), None):
        raise UnsupportedError(str(problem))
    outputs = [value.like(shape) for value, shape in zip(results, shapes, strict=True)]
    for value, output in zip(results, outputs, strict=True):
        inner.add_many(Code.CAST, [value], [output])
    writer = ModelWriter()
    writer.write(live_operations(inner.operations, outputs), inner.node.kind)
    return writer.finish(inputs, outputs)


def _captured(op: Op) -> tuple[dict[str, Value], list[Value]]:
    """What the node's subgraphs read around them, and those of the values that must be passed in."""
    captured = {name: op.scope.values[name] for name in op.node.captures if name in op.scope.values}
    return captured, list(dict.fromkeys(value for value in captured.values() if value.data is None))


def _branch(op: Op, role: str, passed: list[Value]) -> tuple[_core.Model, list[Value]]:
    inner, inputs = Op(op.scope, op.node, []), {value: value.like(value.shape) for value in passed}
    given = {name: inputs.get(value, value) for name, value in _captured(op)[0].items()}
    results = _inline(inner, op.node.attribute(role, Graph), given, role)
    return _as_model(inner, list(inputs.values()), results, [None] * len(results)), results


def _if(op: Op) -> list[Value]:
    condition, (captured, passed) = op.input(), _captured(op)
    if condition.data is not None:
        role = "then_branch" if condition.data.any() else "else_branch"
        return _inline(op, op.node.attribute(role, Graph), captured, role)
    passed = passed or [condition]
    then_branch, then_results = _branch(op, "then_branch", passed)
    else_branch, else_results = _branch(op, "else_branch", passed)
    if len(then_results) != len(else_results):
        raise InvalidError(f"its branches have {len(then_results)} and {len(else_results)} outputs")
    outputs = [a.like(either(a.shape, b.shape)) for a, b in zip(then_results, else_results, strict=True)]
    op.add_many(Code.IF, [op.reshape(condition, [1]), then_branch, else_branch, *passed], outputs)
    return outputs


class _Turn(NamedTuple):
    """One translation of a loop's body. What is carried is the count, the condition, and then the file's own values."""

    op: Op
    carried: list[Value]
    around: list[Value]
    results: list[Value]  # the next value of each that is carried
    rows: list[Value]  # what the loop stacks


def _turn(op: Op, starts: list[Value], shapes: list[Shape]) -> _Turn:
    inner, body, (captured, passed) = Op(op.scope, op.node, []), op.node.attribute("body", Graph), _captured(op)
    if len(body.inputs) != len(starts) or len(body.outputs) + 1 < len(starts):
        raise InvalidError(f"its body has {len(body.inputs)} inputs and {len(body.outputs)} outputs")
    carried = [value.like(shape) for value, shape in zip(starts, shapes, strict=True)]
    around = {value: value.like(value.shape) for value in passed}
    given = {name: around.get(value, value) for name, value in captured.items()} | dict(
        zip(body.inputs, carried, strict=True)
    )
    goes_on, *others = _inline(inner, body, given, "body")
    # A loop that is given no condition ignores the one that its body computes.
    condition = inner.reshape(goes_on, []) if op.optional(1) else carried[1]
    own = len(starts) - 2
    return _Turn(
        inner,
        carried,
        list(around.values()),
        [inner.f(Code.ADD, carried[0], 1), condition, *others[:own]],
        others[own:],
    )


def _loop(op: Op) -> list[Value]:
    limit = op.reshape(op.optional(0) or longs(2**63 - 1), [])
    first_condition = op.reshape(op.optional(1) or Value(BOOL).constant(True), [])
    starts = [longs(0), first_condition, *map(op.input, range(2, len(op.arguments)))]
    shapes, turn = [value.shape for value in starts], None
    # The body is translated again until it takes the shapes that it gives.
    while turn is None or shapes != [value.shape for value in turn.carried]:
        turn = _turn(op, starts, shapes)
        shapes = [either(shape, value.shape) for shape, value in zip(shapes, turn.results, strict=True)]

    empties = [row.constant(np.zeros((0, *op.fixed(row)))) for row in turn.rows]
    stacks = [row.like((UNKNOWN, *op.fixed(row))) for row in turn.rows]
    grown = [
        turn.op.concatenate([stack, turn.op.unsqueeze(row, 0)], 0) for stack, row in zip(stacks, turn.rows, strict=True)
    ]
    inputs = [*turn.carried, *stacks, limit.like(()), *turn.around]
    outputs = [value.like(value.shape) for value in (*turn.carried, *stacks)]
    body = _as_model(turn.op, inputs, turn.results + grown, [value.shape for value in outputs])
    test = Op(op.scope, op.node, [])
    goes_on = test.f(Code.LOGICAL_AND, inputs[1], test.f(Code.LESS, inputs[0], inputs[len(outputs)]))
    condition = _as_model(test, inputs, [test.reshape(goes_on, [1])], [(1,)])
    op.add_many(Code.WHILE, [condition, body, *starts, *empties, limit, *_captured(op)[1]], outputs)
    return outputs[2:]


def _with_attributes(graph: Graph, given: dict[str, Any]) -> Graph:
    def resolve(found: Any) -> Any:
        if isinstance(found, Graph):
            return _with_attributes(found, given)
        return given.get(found.name) if isinstance(found, Reference) else found

    def resolved(node: Node) -> Node:
        attributes = {name: value for name, found in node.attributes.items() if (value := resolve(found)) is not None}
        has_references = any(isinstance(found, Reference) for found in node.attributes.values())
        return replace(node, attributes=attributes, proto=None if has_references else node.proto)

    return replace(graph, nodes=list(map(resolved, graph.nodes)))


def _find_function(op: Op) -> Function:
    node, context = op.node, op.scope.context
    if function := context.file.functions.get((node.kind, node.proto.overload if node.proto else "")):
        return function
    types = [None if value is None else context.type_of(value) for value in op.arguments]
    if proto := standard_function(node, op.scope.opset, types):
        return context.file.function(proto)
    raise UnsupportedError(f"nnshim does not implement the operator {node.kind}")


def call_function(op: Op) -> list[Value]:
    """An operator that the file, or ONNX itself, defines in terms of others."""
    body, defaults, opset = _find_function(op)
    given = {name: value for name, value in zip(body.inputs, op.arguments, strict=False) if value is not None}
    # A definition does not compute an output that the node leaves out, so the first stands in for such a one.
    outputs = [own if wanted else body.outputs[0] for own, wanted in zip(body.outputs, op.node.outputs, strict=False)]
    return _inline(
        op, _with_attributes(replace(body, outputs=outputs), defaults | op.node.attributes), given, "definition", opset
    )


TRANSLATORS: dict[str, Translator] = {"If": _if, "Loop": _loop}
