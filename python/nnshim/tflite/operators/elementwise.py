"""Operators that map each element on its own."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError
from nnshim.tflite.operators.common import NO_ACTIVATION, activation, direct, real_scalar, reshape
from nnshim.tflite.scope import Op, Translator
from nnshim.tflite.steps import BOOL, FLOAT16, FLOATS, INT32, INT64, QUANTIZED, UINT8, UINT16, UNKNOWN, Value


def _arithmetic(code: int, table: str, op: Op) -> None:
    op.add(code, op.input(0), op.input(1), activation(op.options(table).activation))


def _div(op: Op) -> None:
    _arithmetic(Code.TRUNCATE_DIV if op.input().code in (INT32, INT64) else Code.DIV, "Div", op)


def _dequantize(op: Op) -> None:
    op.add(Code.CAST if op.input().code == FLOAT16 else Code.DEQUANTIZE, op.input())


def _densify(op: Op) -> None:
    """A sparse constant is expanded when it is read."""
    op.output()
    op.results[0] = op.input()


def _leaky_relu(op: Op) -> None:
    x, slope = op.input(), op.options("LeakyRelu").alpha
    if x.code in FLOATS:
        alpha = x.constant(np.atleast_1d(real_scalar(slope, x)))
    elif x.code in QUANTIZED and math.isfinite(slope):
        # One step of this scale is the slope exactly.
        zero = int(x.code in (UINT8, UINT16))
        alpha = Value(x.code, None, abs(slope) or 1.0, zero).constant([zero + (slope > 0) - (slope < 0)])
    else:
        raise InvalidError(f"it has slope {slope:g} on {x.code.name}")
    op.add(Code.PRELU, x, alpha)


def _squared_difference(op: Op) -> None:
    a, b = op.real(op.input(0)), op.real(op.input(1))
    difference = op.add(Code.SUB, a, b, NO_ACTIVATION, out=a.like(op.output().shape))
    op.add_real(Code.MUL, difference, difference, NO_ACTIVATION)


def _relu_0_to_1(op: Op) -> None:
    x = op.real(op.input())
    op.add_real(Code.RELU1, op.add(Code.RELU, x, out=x.like(x.shape)))


def _select(op: Op) -> None:
    """A condition of rank 1 chooses whole rows, where broadcasting would choose columns."""
    condition, x = op.input(0), op.input(1)
    if condition.shape and x.shape and len(condition.shape) == 1 < len(x.shape):
        condition = reshape(op, condition, [UNKNOWN] + [1] * (len(x.shape) - 1))
    op.add(Code.SELECT, condition, x, op.input(2))


class _Formula:
    """Adds steps whose results all have the shape of `x`, the operator's input."""

    def __init__(self, op: Op) -> None:
        self._op = op
        self.x = op.input()

    def __call__(self, code: int, *inputs: Value | float, out: Value | None = None) -> Value:
        operands = [x if isinstance(x, Value) else self.x.constant([x]) for x in inputs]
        fused = [NO_ACTIVATION] if code in (Code.ADD, Code.SUB, Code.MUL) else []
        return self._op.add(code, *operands, *fused, out=out or self.x.like(self.x.shape))

    def greater(self, a: Value | float, b: Value | float) -> Value:
        """1 where a > b, and 0 elsewhere."""
        return self(Code.CAST, self(Code.GREATER, a, b, out=Value(BOOL, self.x.shape)))


def _cos(op: Op) -> None:
    """As 1 - 2 sin(x / 2) ** 2, because sin(pi / 2 - x) loses digits when x is large."""
    f = _Formula(op)
    sine = f(Code.SIN, f(Code.MUL, f.x, 0.5))
    square = f(Code.MUL, sine, sine)
    f(Code.SUB, 1, f(Code.ADD, square, square), out=op.output())


def _sign(op: Op) -> None:
    f = _Formula(op)
    f(Code.SUB, f.greater(f.x, 0), f.greater(0, f.x), out=op.output())


def _round(op: Op) -> None:
    """Half to even. The fraction must pass a half if the floor is even, and need only reach it if that is odd."""
    f = _Formula(op)
    floor = f(Code.FLOOR, f.x)
    fraction, half_floor = f(Code.SUB, f.x, floor), f(Code.MUL, floor, 0.5)
    is_odd = f.greater(half_floor, f(Code.FLOOR, half_floor))
    odd_and_reached = f.greater(is_odd, f.greater(0.5, fraction))
    f(Code.ADD, floor, f(Code.MAXIMUM, f.greater(fraction, 0.5), odd_and_reached), out=op.output())


_SAME_NAME = """
    ABS ADD_N CAST CEIL EQUAL EXP FLOOR FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL HARD_SWISH LESS LESS_EQUAL LOG
    LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC MAXIMUM MINIMUM NEG NOT_EQUAL POW PRELU QUANTIZE RELU RELU6 RSQRT SIN
    SQRT TANH
"""

TRANSLATORS: dict[str, Translator] = {
    **{name: direct(Code[name]) for name in _SAME_NAME.split()},
    "ADD": partial(_arithmetic, Code.ADD, "Add"),
    "COS": _cos,
    "DENSIFY": _densify,
    "DEQUANTIZE": _dequantize,
    "DIV": _div,
    "ELU": lambda op: op.add(Code.ELU, op.input(), real_scalar(1.0, op.input())),
    "GELU": lambda op: op.add(Code.GELU, op.input(), op.options("Gelu").approximate),
    "LEAKY_RELU": _leaky_relu,
    "MUL": partial(_arithmetic, Code.MUL, "Mul"),
    "RELU_0_TO_1": _relu_0_to_1,
    "RELU_N1_TO_1": direct(Code.RELU1),
    "ROUND": _round,
    "SELECT": _select,
    "SELECT_V2": direct(Code.SELECT),
    "SIGN": _sign,
    "SQUARE": lambda op: op.add(Code.MUL, op.input(), op.input(), NO_ACTIVATION),
    "SQUARED_DIFFERENCE": _squared_difference,
    "SUB": partial(_arithmetic, Code.SUB, "Sub"),
}
