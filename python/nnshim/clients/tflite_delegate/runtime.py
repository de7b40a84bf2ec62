"""What NNAPI says to an operation. The core's validation and shape rules stand in for Android's."""

from __future__ import annotations

from functools import lru_cache
from typing import Literal

import numpy as np

from nnshim import _core
from nnshim.clients.tflite_delegate.operands import Operand, Operation
from nnshim.codes import OperationCode
from nnshim.errors import Error
from nnshim.findings import Finding
from nnshim.importing.values import DTYPES

# Their causes differ from one operation and type to the next.
_TYPE_RULES = ("data-type", "type")
_WITH_BIAS = ("CONV_2D", "DEPTHWISE_CONV_2D", "GROUPED_CONV_2D", "TRANSPOSE_CONV_2D")
_MOST_CHANNELS = 1 << 20


@lru_cache(maxsize=4096)  # a model repeats its blocks
def objections(operation: Operation) -> tuple[Finding, ...]:
    """A fatal one is an error as the model is built. A driver answers any other by declining the operation."""
    try:
        model, inputs, outputs = _model_of(operation, "nnapi")
    except Error as error:
        return (_why_invalid(operation, error),)
    findings = model.validate(0)
    found = tuple(_finding(operation, finding, fatal=True) for finding in findings if finding.level)  # too new
    try:
        elements = [(model.operand(y).code, model.operand(y).element) for y in outputs]
        shapes = _core.infer_shapes(model, OperationCode[operation.name], inputs, elements)
    except Error as error:
        broken = [_finding(operation, finding, fatal=False) for finding in findings if not finding.level]
        return (*found, *(broken or [Finding("nnapi", error.reason, id=f"invalid/{operation.name}")]))
    for position, (shape, declared) in enumerate(zip(shapes, operation.outputs, strict=True)):
        if shape is not None and declared.shape is not None and not _may_match(shape, declared.shape):
            value, rule = str(list(declared.shape)), f"NNAPI's {operation.name} gives {list(shape)}"
            return (*found, Finding("nnapi", rule, f"output {position}", value, id=f"shape/{operation.name}"))
    return found


def _may_match(shape: tuple[int, ...], declared: tuple[int, ...]) -> bool:
    return len(shape) == len(declared) and all(size in (n, -1) for n, size in zip(shape, declared, strict=True))


def _why_invalid(operation: Operation, error: Error) -> Finding:
    """The extended dialect takes most of what NNAPI refuses, and then tells the broken rule as data."""
    try:
        found = [finding for finding in _model_of(operation, "extended")[0].validate(0) if finding.level is None]
    except Error:
        found = []
    if found:
        return _finding(operation, found[0], fatal=True)
    return Finding("nnapi", error.reason, id=f"invalid/{operation.name}", fatal=True)


def _finding(operation: Operation, found: _core.Finding, fatal: bool) -> Finding:
    rule_id = "rank" if found.id == "rank-beyond" else found.id
    if found.id in _TYPE_RULES:
        rule_id = f"type/{operation.name}/{found.value}"
    return Finding("nnapi", found.rule, found.operand, found.value, "", found.level, rule_id, fatal=fatal)


def _model_of(operation: Operation, dialect: Literal["nnapi", "extended"]) -> tuple[_core.Model, list[int], list[int]]:
    model = _core.Model(dialect)
    inputs, outputs = ([_add(model, x) for x in operands] for operands in (operation.inputs, operation.outputs))
    bias = operation.inputs[2] if operation.name in _WITH_BIAS and len(inputs) > 2 else None
    if bias and bias.shape and len(bias.shape) == 1 and 0 < bias.shape[0] <= _MOST_CHANNELS:
        # An execution may omit an input, so the core would put its verdict off until then.
        model.set_constant(inputs[2], np.zeros(bias.shape, DTYPES[bias.code]))
    model.add_operation(OperationCode[operation.name], inputs, outputs)
    return model, inputs, outputs


def _add(model: _core.Model, operand: Operand) -> int:
    code, shape, scale, zero_point, channels, value = operand
    if value and shape == ():
        return model.add_scalar(code, value[0])
    index = model.add_operand(code, shape, scale, max(-(2**31), min(zero_point, 2**31 - 1)))
    if channels:
        axis, count, are_positive = channels
        model.set_channel_scales(index, axis, np.full(count, are_positive, np.float32))
    if value:
        model.set_constant(index, np.array(value, np.int64).astype(np.int32))
    elif value is not None:
        model.set_omitted(index)
    return index
