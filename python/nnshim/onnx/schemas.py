"""What ONNX's own definitions tell of an operator that nnshim has no translator for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import onnx
from onnx import checker, defs, numpy_helper, shape_inference

from nnshim.errors import InvalidError
from nnshim.importing.tracing import MOST_ELEMENTS_FOLLOWED
from nnshim.onnx.file import Node
from nnshim.onnx.tensors import TensorType, read_type, write_type
from nnshim.tensors import Array

# What the library's C++ raises on a node that breaks a rule.
_REFUSALS = (checker.ValidationError, shape_inference.InferenceError, RuntimeError, ValueError, IndexError)


def _schema(node: Node, opset: int) -> Any:
    """An OpSchema, whose stubs lack its functions, or None."""
    return defs.get_schema(node.kind, opset) if node.proto and defs.has(node.kind, opset) else None


def standard_types(
    node: Node, opset: int, inputs: Mapping[str, tuple[TensorType, Array | None]]
) -> dict[str, TensorType]:
    """The types of the node's outputs, as far as they can be inferred."""
    if node.proto is None or node.captures or (schema := _schema(node, opset)) is None:
        return {}
    types = {name: write_type(type_) for name, (type_, _) in inputs.items()}
    small = {name: x for name, (_, x) in inputs.items() if x is not None and x.size <= MOST_ELEMENTS_FOLLOWED}
    data = {name: numpy_helper.from_array(x) for name, x in small.items()}
    try:
        found = shape_inference.infer_node_outputs(schema, node.proto, types, data)
    except (*_REFUSALS, KeyError):
        return {}
    return {name: read_type(type_) for name, type_ in found.items() if type_.WhichOneof("value")}


def standard_function(node: Node, opset: int, inputs: Sequence[TensorType | None]) -> onnx.FunctionProto | None:
    """The operator in terms of others, if ONNX defines it so."""
    if node.proto is None or (schema := _schema(node, opset)) is None:
        return None
    try:
        if schema.has_context_dependent_function:
            types = [(write_type(x) if x else onnx.TypeProto()).SerializeToString() for x in inputs]
            body = schema.get_context_dependent_function(node.proto.SerializeToString(), types)
            function = onnx.FunctionProto.FromString(body)
        elif schema.has_function:
            function = schema.function_body
        else:
            return None
    except _REFUSALS as error:
        raise InvalidError(f"ONNX's definition of {node.kind} does not take it: {error}") from None
    function.attribute_proto.extend(x.default_value for x in schema.attributes.values() if x.default_value.name)
    return function if function.node else None
