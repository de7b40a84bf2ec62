"""Where the delegate builds something other than nnshim's operations. NNAPI's own validation judges the result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from nnshim import _core
from nnshim.clients.tflite_delegate.verdicts import Rewrite
from nnshim.codes import OperationCode as Code
from nnshim.errors import Error
from nnshim.importing.formula import NO_ACTIVATION
from nnshim.importing.values import FLOAT32, INT8, QUANTIZED, SYMMETRIC_INT8, UINT8, UNKNOWN, Operation, Value, integers
from nnshim.importing.writer import ModelWriter
from nnshim.tflite.scope import Op

Operations = list[Operation]

_TAKE_INT8_AS_UINT8 = """
    ADD ARG_MAX ARG_MIN AVERAGE_POOL_2D BATCH_TO_SPACE_ND CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE EQUAL
    EXPAND_DIMS FULLY_CONNECTED GATHER GREATER GREATER_EQUAL HARD_SWISH L2_NORMALIZATION LEAKY_RELU LESS LESS_EQUAL
    LOGISTIC MAXIMUM MAX_POOL_2D MEAN MINIMUM MUL NOT_EQUAL PAD PADV2 PRELU REDUCE_MAX REDUCE_MIN RELU RELU6
    RELU_N1_TO_1 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SELECT SLICE SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH
    STRIDED_SLICE SUB TANH TILE TOPK_V2 TRANSPOSE TRANSPOSE_CONV
"""


def rewrite(op: Op) -> Rewrite | None:
    """None unless the delegate's form fits a lower feature level than the operator's own steps."""
    steps, descriptions = op.operations, []
    try:
        for description, change in _CHANGES.get(op.node.kind.name, ()):
            if changed := change(steps):
                steps = changed
                descriptions.append(description)
        if not descriptions:
            return None
        findings = _findings(steps)
    except Error:  # the operator is malformed in a way that only conversion will find
        return None
    return Rewrite("; ".join(descriptions), findings) if _level(findings) < _level(_findings(op.operations)) else None


def _findings(steps: Operations) -> tuple[_core.Finding, ...]:
    writer = ModelWriter()
    return tuple(finding for index in writer.write(steps, "") for finding in writer.model.validate(index))


def _level(findings: tuple[_core.Finding, ...]) -> int:
    return max((finding.level or _core.HIGHEST_FEATURE_LEVEL + 1 for finding in findings), default=1)


def _retype(steps: Operations, applies: Callable[[Value], bool], change: Callable[[Value], Value]) -> Operations | None:
    values = {x for step in steps for x in (*step.inputs, *step.outputs) if isinstance(x, Value)}
    new = {value: change(value) for value in values if applies(value)}
    if not new:
        return None
    return [
        Operation(
            code,
            tuple(new.get(x, x) if isinstance(x, Value) else x for x in inputs),
            tuple(new.get(y, y) for y in outputs),
        )
        for code, inputs, outputs in steps
    ]


def _int8_as_uint8(steps: Operations) -> Operations | None:
    return _retype(steps, lambda x: x.code == INT8, lambda x: replace(x, code=UINT8, zero_point=x.zero_point + 128))


def _int8_as_symmetric(steps: Operations) -> Operations | None:
    return _retype(steps, lambda x: x.code == INT8 and x.zero_point == 0, lambda x: replace(x, code=SYMMETRIC_INT8))


def _zero_bias(steps: Operations) -> Operations | None:
    return _retype(steps, lambda x: x.omitted, lambda x: x.like((UNKNOWN,)))


def _only(steps: Operations, data: int = 0) -> tuple[Operation, Value, Value]:
    """An operator's last step, with its data and its result."""
    step = steps[-1]
    x = step.inputs[data]
    assert isinstance(x, Value)
    return step, x, step.outputs[0]


def _hard_swish(steps: Operations) -> Operations:
    """As x / 2 * relu1(x / 3) + x / 2."""
    _, x, y = _only(steps)
    # The delegate chooses scales that fit each product, which satisfies the oldest MUL.
    half, third, product = (replace(x.like(x.shape), scale=x.scale * (x.scale + 2)) for _ in range(3))
    product.scale = half.scale * (third.scale + 1)
    factor, relu1 = replace(x.like((1,)), scale=min(x.scale, 1.0)), 2
    return [
        Operation(Code.MUL, (x, factor, NO_ACTIVATION), (half,)),
        Operation(Code.MUL, (x, factor, relu1), (third,)),
        Operation(Code.MUL, (half, third, NO_ACTIVATION), (product,)),
        Operation(Code.ADD, (half, product, NO_ACTIVATION), (y,)),
    ]


def _pack(steps: Operations) -> Operations:
    step, x, y = _only(steps, data=1)
    joined = y.like(x.unknown_sizes())
    return [
        Operation(Code.CONCATENATION, (*step.inputs[1:], 0), (joined,)),
        Operation(Code.RESHAPE, (joined, integers(y.shape or [UNKNOWN])), (y,)),
    ]


def _requantize_through_float(steps: Operations) -> Operations | None:
    _, x, y = _only(steps)
    if x.code not in QUANTIZED:
        return None
    real = Value(FLOAT32, x.shape)
    return [Operation(Code.DEQUANTIZE, (x,), (real,)), Operation(Code.QUANTIZE, (real,), (y,))]


def _requantize_by_adding(steps: Operations) -> Operations | None:
    step, x, y = _only(steps)
    if step.code != Code.MEAN or (x.scale, x.zero_point) == (y.scale, y.zero_point):
        return None
    mean = x.like(y.shape)
    return [step._replace(outputs=(mean,)), Operation(Code.ADD, (mean, x.like((1,)), NO_ACTIVATION), (y,))]


def _without_states(count: int) -> Callable[[Operations], Operations | None]:
    def change(steps: Operations) -> Operations | None:
        last = steps[-1]
        return None if last.code >= _core.BEYOND_NNAPI else [last._replace(outputs=last.outputs[:-count])]

    return change


_FORGETS = "the state is not carried from run to run"

# Each change applies to these operators, in this order.
_RULES: list[tuple[str, str, Callable[[Operations], Operations | None]]] = [
    ("HARD_SWISH", "it becomes three MULs and an ADD", _hard_swish),
    ("PACK", "it becomes CONCATENATION and RESHAPE", _pack),
    ("QUANTIZE", "a DEQUANTIZE goes before it", _requantize_through_float),
    ("MEAN", "an ADD after it changes the scale", _requantize_by_adding),
    ("FULLY_CONNECTED TRANSPOSE_CONV", "it gets a bias of zeros", _zero_bias),
    ("UNIDIRECTIONAL_SEQUENCE_RNN", _FORGETS, _without_states(1)),
    ("UNIDIRECTIONAL_SEQUENCE_LSTM", _FORGETS, _without_states(2)),
    ("BIDIRECTIONAL_SEQUENCE_LSTM", _FORGETS, _without_states(4)),
    ("DEQUANTIZE", "int8 is passed as symmetric", _int8_as_symmetric),
    (_TAKE_INT8_AS_UINT8, "int8 is passed as uint8", _int8_as_uint8),
]
_CHANGES: dict[str, list[tuple[str, Callable[[Operations], Operations | None]]]] = {}
for _names, _description, _change in _RULES:
    for _name in _names.split():
        _CHANGES.setdefault(_name, []).append((_description, _change))
