"""Operators that map each element on its own."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError
from nnshim.importing.formula import NO_ACTIVATION, Formula, cosine, reshape, round_half_even, shape_of, sign
from nnshim.importing.values import (
    DTYPES,
    FLOAT16,
    FLOAT32,
    FLOATS,
    INT32,
    INT64,
    QUANTIZED,
    UINT8,
    UINT16,
    UNKNOWN,
    Value,
    integers,
)
from nnshim.tflite.operators.common import clamp, direct, real_scalar
from nnshim.tflite.scope import Op, Translator
from nnshim.tflite.tensors import ROUNDED_DATA, scale_and_zero_point


def _arithmetic(code: int, table: str, op: Op) -> None:
    op.add(code, op.input(0), op.input(1), clamp(op.options(table).activation))


def _div(op: Op) -> None:
    _arithmetic(Code.TRUNCATE_DIV if op.input().code in (INT32, INT64) else Code.DIV, "Div", op)


def _floor(op: Op) -> None:
    tensors = op.scope.graph.tensors
    if not op.scope.context.rounds_data and any(tensors[i].name.endswith(ROUNDED_DATA) for i in op.node.outputs):
        op.add(Code.SUB, op.input(), op.input().constant([0.5]), NO_ACTIVATION)
    else:
        direct(Code.FLOOR)(op)


def _dequantize(op: Op) -> None:
    if op.input().code == FLOAT16:
        op.add(Code.CAST, op.input())
    else:
        op.dequantize(op.input(), op.output())


def _quantize(op: Op) -> None:
    """An int32 that has a scale stands for real numbers here, though nowhere else."""
    x, y = op.input(), op.output()
    f = Formula(op, x.shape)
    if x.code == INT32:
        scale, zero_point = scale_and_zero_point(op.scope.graph.tensors[op.node.inputs[0]])
        op.add(Code.QUANTIZE, f(Code.MUL, f.cast(f(Code.SUB, x, zero_point), Value(FLOAT32)), scale))
    elif y.code == INT32 and x.code in QUANTIZED:
        # A float32 has too few digits for the result, so each stored value has an entry in a table.
        scale, zero_point = scale_and_zero_point(op.scope.graph.tensors[op.node.outputs[0]])
        limits = np.iinfo(DTYPES[x.code])
        op.scope.context.constants.reserve("the table of a QUANTIZE", 4 << limits.bits)
        results = _rescaled(np.arange(limits.min, limits.max + 1) - x.zero_point, x.scale / scale) + zero_point
        table = integers(np.clip(results, -(2**31), 2**31 - 1))
        op.add(Code.GATHER, table, 0, f(Code.SUB, f.cast(x, Value(INT32)), limits.min))
    else:
        op.add(Code.QUANTIZE, x)


def _rescaled(steps: NDArray[np.int64], ratio: float) -> NDArray[np.float64]:
    """As TFLite's fixed-point product, which has 31 bits of the ratio, and rounds twice if that is under a half."""
    fraction, exponent = math.frexp(ratio)
    high = np.floor(np.ldexp(steps * float(round(fraction * 2**31)), max(exponent, 0) - 31) + 0.5)
    return np.asarray(np.copysign(np.floor(np.ldexp(np.abs(high), min(exponent, 0)) + 0.5), high))


def _round_half_up(f: Formula, x: Value) -> Value:
    floor = f(Code.FLOOR, x)
    return f(Code.SELECT, f(Code.GREATER_EQUAL, f(Code.SUB, x, floor), 0.5), f(Code.ADD, floor, 1), floor)


def _fake_quant(op: Op) -> None:
    """Rounds to evenly spaced levels, which are moved a little so that one of them is 0."""
    options, x = op.options("FakeQuant"), op.input()
    if options.narrow_range or not (-math.inf < options.min < options.max < math.inf and 1 <= options.num_bits <= 16):
        raise InvalidError(f"it has {options.num_bits} bits for [{options.min:g}, {options.max:g}], or a narrow range")
    low, high, top = np.array([options.min, options.max, 2**options.num_bits - 1], np.float32)
    with np.errstate(all="ignore"):
        step = (high - low) / top
        zero = np.floor(np.clip(-low / step, 0, top) + np.float32(0.5))
        lowest, highest, gain = float(-zero * step), float((top - zero) * step), float(1 / step)
    f = Formula(op, x.shape)
    level = f(Code.MUL, f(Code.SUB, f(Code.MINIMUM, f(Code.MAXIMUM, x, lowest), highest), lowest), gain)
    f(Code.ADD, f(Code.MUL, _round_half_up(f, level), float(step)), lowest, out=op.output())


def _bucketize(op: Op) -> None:
    """Counts the boundaries that each element has reached, by a binary search."""
    boundaries, f = op.options("Bucketize").boundaries, Formula(op)
    x, steps = f.cast(op.input(), Value(FLOAT32)), len(boundaries).bit_length()
    table = x.constant([-math.inf, *boundaries] + [math.inf] * (2**steps - len(boundaries)))
    reached = f.move(Code.BROADCAST_TO, integers(0), shape_of(op, x))
    for step in reversed(range(steps)):
        further = f(Code.ADD, reached, 1 << step)
        reached = f(Code.SELECT, f(Code.LESS, x, f.move(Code.GATHER, table, 0, further)), reached, further)
    f(Code.MINIMUM, reached, len(boundaries), out=op.output())


def _densify(op: Op) -> None:
    """A sparse constant is expanded when it is read."""
    op.output()
    op.results[0] = op.input()


def _leaky_relu(op: Op) -> None:
    x, slope = op.input(), op.options("LeakyRelu").alpha
    if x.code in FLOATS:
        alpha = x.constant(real_scalar(slope, x))
    elif x.code in QUANTIZED and math.isfinite(slope):
        # One step of this scale is the slope exactly.
        zero = int(x.code in (UINT8, UINT16))
        alpha = Value(x.code, None, abs(slope) or 1.0, zero).constant(zero + (slope > 0) - (slope < 0))
    else:
        raise InvalidError(f"it has slope {slope:g} on {x.code.name}")
    op.add(
        Code.PRELU, x, alpha.constant(np.atleast_1d(np.asarray(alpha.data))) if x.shape else alpha
    )  # NNAPI has no tensors of rank 0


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


def _by_formula(function: Callable[[Formula, Value, Value], Value], op: Op) -> None:
    function(Formula(op, op.input().shape), op.input(), op.output())


_SAME_NAME = """
    ABS ADD_N ATAN2 BITCAST BITWISE_XOR CAST CEIL EQUAL EXP FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL HARD_SWISH
    LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC MAXIMUM MINIMUM NEG NOT_EQUAL POW PRELU RELU RELU6
    RIGHT_SHIFT RSQRT SIN SQRT TANH
"""

TRANSLATORS: dict[str, Translator] = {
    **{name: direct(Code[name]) for name in _SAME_NAME.split()},
    "ADD": partial(_arithmetic, Code.ADD, "Add"),
    "BUCKETIZE": _bucketize,
    "COS": partial(_by_formula, cosine),
    "DENSIFY": _densify,
    "DEQUANTIZE": _dequantize,
    "DIV": _div,
    "FLOOR": _floor,
    "ELU": lambda op: op.add(Code.ELU, op.input(), real_scalar(1.0, op.input())),
    "FAKE_QUANT": _fake_quant,
    "GELU": lambda op: op.add(Code.GELU, op.input(), op.options("Gelu").approximate),
    "LEAKY_RELU": _leaky_relu,
    "MUL": partial(_arithmetic, Code.MUL, "Mul"),
    "QUANTIZE": _quantize,
    "RELU_0_TO_1": _relu_0_to_1,
    "RELU_N1_TO_1": direct(Code.RELU1),
    "ROUND": partial(_by_formula, round_half_even),
    "SELECT": _select,
    "SELECT_V2": direct(Code.SELECT),
    "SIGN": partial(_by_formula, sign),
    "SQUARE": lambda op: op.add(Code.MUL, op.input(), op.input(), NO_ACTIVATION),
    "SQUARED_DIFFERENCE": _squared_difference,
    "SUB": partial(_arithmetic, Code.SUB, "Sub"),
}
