"""What the translators of several families share."""

from __future__ import annotations

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.importing.formula import NO_ACTIVATION, cut, shape_of
from nnshim.importing.values import (
    FLOAT16,
    FLOAT32,
    FLOATS,
    INT4,
    INT8,
    INT32,
    PER_CHANNEL,
    SYMMETRIC_INT8,
    UINT8,
    UNKNOWN,
    Value,
    dimension,
    integers,
    rank,
)
from nnshim.tflite.scope import Op, Translator

NHWC = False
RELU6, TANH, SIGN_BIT = 3, 4, 5


def direct(code: int) -> Translator:
    """For an operator whose operands are just those of an NNAPI operation."""
    return lambda op: op.add_many(code, op.inputs(), op.outputs())


def clamp(code: int) -> int:
    """A fused activation outside a recurrent cell. TFLite's kernels there only clamp, and pass over the others."""
    return activation(NO_ACTIVATION if code in (TANH, SIGN_BIT) else code)


def activation(code: int, highest: int = RELU6) -> int:
    """TFLite's codes for fused activations are NNAPI's, as far as both go."""
    if not 0 <= code <= highest:
        raise UnsupportedError(f"it has the fused activation {({4: 'TANH', 5: 'SIGN_BIT'}).get(code, code)}")
    return code


def padding(code: int) -> int:
    if code not in (0, 1):
        raise InvalidError(f"its padding is {code}; expected SAME (0) or VALID (1)")
    return code + 1


def real_scalar(number: float, data: Value) -> float | np.float16:
    """A scalar operand of the precision that goes with `data`."""
    if data.code != FLOAT16:
        return number
    with np.errstate(over="ignore"):
        return np.float16(number)


def unflatten(op: Op, rows: Value, source: Value, out: Value) -> Value:
    """Gives the result of a FULLY_CONNECTED the leading dimensions of its input, `source`."""
    leading, units = rank(source) - 1, dimension(rows, 1)
    sizes = [*(source.shape or ())[:leading], units]
    if sizes.count(UNKNOWN) <= 1:
        shape = integers(sizes)
    else:
        front = cut(op, shape_of(op, source), [0], [leading])
        shape = op.add(Code.CONCATENATION, front, integers([units]), 0, out=Value(INT32, (len(sizes),)))
    return op.add(Code.RESHAPE, rows, shape, out=out)


def symmetric(weights: Value) -> Value:
    """Constant 8-bit weights as NNAPI's symmetric type."""
    if weights.data is None or weights.code not in (INT8, UINT8):
        return weights
    data = weights.data if weights.code == INT8 else weights.data.view(np.int8)
    return Value(SYMMETRIC_INT8, weights.shape, weights.scale, data=data, name=weights.name)


def dynamic_range_weights(op: Op, data: Value, weights: Value) -> Value:
    """For the operators that may round float32 data to 8 bits as they run, which take quantized weights."""
    is_dynamic = data.code == FLOAT32 and weights.code in (INT8, UINT8, PER_CHANNEL, INT4) and weights.data is not None
    may_round = is_dynamic and weights.zero_points is None and op.scope.context.rounds_data
    return symmetric(weights) if may_round else weights_for(op, data, weights)


def weights_for(op: Op, data: Value, weights: Value) -> Value:
    """In a hybrid operator, float data meets quantized weights, which are dequantized for it.

    Such weights are symmetric int8, even where early converters labelled them uint8.
    """
    if data.code not in FLOATS or weights.code == data.code:
        return weights
    if weights not in op.scope.values:
        code = Code.CAST if weights.code in FLOATS else Code.DEQUANTIZE
        op.updates[weights] = op.add(code, symmetric(weights), out=data.like(weights.shape))
    return op.updates.get(weights) or op.scope.values[weights]
