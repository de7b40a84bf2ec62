"""Operators that call subgraphs or functions."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from nnshim import _core
from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.importing.build import live_operations
from nnshim.importing.shapes import either
from nnshim.importing.values import Value
from nnshim.importing.writer import ModelWriter
from nnshim.onnx.file import Function, Graph, Node, Reference
from nnshim.onnx.schemas import standard_function
from nnshim.onnx.scope import Op, Scope, Translator


def _inline(op: Op, graph: Graph, given: dict[str, Value], role: str, opset: int | None = None) -> list[Value]:
    scope = Scope(op.scope.context, graph, given, opset or op.scope.opset, op.scope.depth + 1)
    operations, results = scope.translate_all(role)
    op.operations += operations
    return results


def _branch(op: Op, role: str, captured: dict[str, Value], passed: list[Value]) -> tuple[_core.Model, list[Value]]:
    inputs = {value: value.like(value.shape) for value in passed}
    inner = Op(op.scope, op.node, [])
    given = {name: inputs.get(value, value) for name, value in captured.items()}
    results = _inline(inner, op.node.attribute(role, Graph), given, role)
    if problem := next((value.problem for value in results if value.problem), None):
        raise UnsupportedError(str(problem))
    # The branches may differ in rank, so their outputs declare no shape.
    outputs = [value.like(None) for value in results]
    for value, output in zip(results, outputs, strict=True):
        inner.add_many(Code.CAST, [value], [output])
    writer = ModelWriter()
    writer.write(live_operations(inner.operations, outputs), role)
    return writer.finish(list(inputs.values()), outputs), results


def _if(op: Op) -> list[Value]:
    condition = op.input()
    captured = {name: op.scope.values[name] for name in op.node.captures if name in op.scope.values}
    if condition.data is not None:
        role = "then_branch" if condition.data.any() else "else_branch"
        return _inline(op, op.node.attribute(role, Graph), captured, role)
    passed = list(dict.fromkeys(value for value in captured.values() if value.data is None)) or [condition]
    then_branch, then_results = _branch(op, "then_branch", captured, passed)
    else_branch, else_results = _branch(op, "else_branch", captured, passed)
    if len(then_results) != len(else_results):
        raise InvalidError(f"its branches have {len(then_results)} and {len(else_results)} outputs")
    outputs = [a.like(either(a.shape, b.shape)) for a, b in zip(then_results, else_results, strict=True)]
    op.add_many(Code.IF, [op.reshape(condition, [1]), then_branch, else_branch, *passed], outputs)
    return outputs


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
    return _inline(op, _with_attributes(body, defaults | op.node.attributes), given, "definition", opset)


TRANSLATORS: dict[str, Translator] = {"If": _if}
