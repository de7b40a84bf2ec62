"""What the translators of several families share."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.tflite.scope import Op, Translator, dimension, from_front, rank
from nnshim.importing.values import (
    BOOL,
    FLOAT16,
    FLOATS,
    INT8,
    INT32,
    SYMMETRIC_INT8,
    UINT8,
    UNKNOWN,
    Argument,
    Shape,
    Value,
    integers,
)

NO_ACTIVATION = 0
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


def reshape(op: Op, value: Value, shape: Sequence[int]) -> Value:
    return op.add(Code.RESHAPE, value, integers(shape), out=value.like(tuple(shape)))


def shape_of(op: Op, value: Value) -> Value:
    return op.add(Code.SHAPE, value, out=Value(INT32, (UNKNOWN if value.shape is None else len(value.shape),)))


def cut(op: Op, value: Value, begin: Sequence[int], size: Sequence[int]) -> Value:
    """A SLICE, in which a size of -1 takes the rest of its axis."""
    return op.add(Code.SLICE, value, integers(begin), integers(size), out=value.like(tuple(size)))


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


class Formula:
    """Adds steps whose shapes are left to the core. A number stands for a constant of the other operands' type."""

    _FUSED = frozenset({Code.ADD, Code.SUB, Code.MUL, Code.DIV})
    _TESTS = frozenset({Code.EQUAL, Code.NOT_EQUAL, Code.GREATER, Code.GREATER_EQUAL, Code.LESS, Code.LOGICAL_AND})

    def __init__(self, op: Op, shape: Shape = None) -> None:
        """With a `shape`, all the results have it."""
        self._op, self._shape = op, shape

    def __call__(self, code: Code, *inputs: Value | float, out: Value | None = None) -> Value:
        """An element-wise operation."""
        typed = next(x for x in inputs[code == Code.SELECT :] if isinstance(x, Value))
        operands = [x if isinstance(x, Value) else typed.constant([x] if self._shape else x) for x in inputs]
        result = Value(BOOL, self._shape) if code in self._TESTS else typed.like(self._shape)
        fused = [NO_ACTIVATION] if code in self._FUSED else []
        return self._op.add(code, *operands, *fused, out=out or result)

    def move(self, code: Code, x: Value, *parameters: Argument | list[int]) -> Value:
        """Any operation whose result has the type of its first input. A list is a constant of integers."""
        return self._op.add(code, x, *(integers(p) if isinstance(p, list) else p for p in parameters), out=x.like(None))

    def cast(self, x: Value, like: Value) -> Value:
        return x if x.code == like.code else self._op.add(Code.CAST, x, out=like.like(self._shape))

    def size(self, x: Value, axis: int) -> Value:
        """A scalar."""
        return self.move(Code.GATHER, shape_of(self._op, x), 0, integers(from_front(axis, rank(x))))

    def count_up(self, count: Value) -> Value:
        return self._op.add(Code.RANGE, count.constant(0), count, count.constant(1), out=count.like((UNKNOWN,)))

    def join(self, *parts: Value | list[int]) -> Value:
        """A vector of sizes, from scalars, vectors and lists of them."""
        vectors = [integers(part) if isinstance(part, list) else self.move(Code.RESHAPE, part, [-1]) for part in parts]
        return self.move(Code.CONCATENATION, *vectors, 0)


def along(axis: int, axes: int, there: int, elsewhere: int) -> list[int]:
    return [there if index == axis else elsewhere for index in range(axes)]


def symmetric(weights: Value) -> Value:
    """Constant 8-bit weights as NNAPI's symmetric type."""
    if weights.data is None or weights.code not in (INT8, UINT8):
        return weights
    data = weights.data if weights.code == INT8 else weights.data.view(np.int8)
    return Value(SYMMETRIC_INT8, weights.shape, weights.scale, data=data, name=weights.name)


def weights_for(op: Op, data: Value, weights: Value) -> Value:
    """In a hybrid operator, float data meets quantized weights, which are dequantized once, at compilation.

    Such weights are symmetric int8, even where early converters labelled them uint8.
    """
    if data.code not in FLOATS or weights.code == data.code:
        return weights
    if weights not in op.scope.values:
        code = Code.CAST if weights.code in FLOATS else Code.DEQUANTIZE
        op.updates[weights] = op.add(code, symmetric(weights), out=data.like(weights.shape))
    return op.updates.get(weights) or op.scope.values[weights]
