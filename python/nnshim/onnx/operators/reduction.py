"""Operators that reduce, rank or normalize along axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.importing.algebra import longs
from nnshim.importing.shapes import with_size
from nnshim.importing.values import BOOL, DTYPES, FLOAT16, FLOAT32, FLOATS, INT32, INT64, UNKNOWN, Value, from_front
from nnshim.onnx.operators.elementwise import in_float32
from nnshim.onnx.operators.movement import as_matrix
from nnshim.onnx.scope import Op, Translator

_ON_TRUTHS = {Code.REDUCE_MAX: Code.REDUCE_ANY, Code.REDUCE_MIN: Code.REDUCE_ALL}


def _ends(x: Value) -> tuple[float, float]:
    if x.code in FLOATS:
        return -math.inf, math.inf
    return (0, 1) if x.code == BOOL else (np.iinfo(DTYPES[x.code]).min, np.iinfo(DTYPES[x.code]).max)


def reduce(op: Op, code: Code, x: Value, axes: list[int], keeps: bool = True) -> Value:
    if not axes:
        return x
    if code in _ON_TRUTHS and x.shape and any(x.shape[axis] == 0 for axis in axes):
        # The extreme of nothing is the other end of the type's range.
        sums = reduce(op, Code.REDUCE_SUM, op.f.cast(x, Value(FLOAT32)), axes, keeps)
        return op.f.move(Code.BROADCAST_TO, x.constant(_ends(x)[code == Code.REDUCE_MIN]), op.shape_of(sums))
    if code == Code.MEAN:
        return op.compute(code, x, longs(axes), int(keeps))
    return op.f.move(_ON_TRUTHS.get(code, code) if x.code == BOOL else code, x, axes, keeps)


def _axes(op: Op) -> list[int]:
    x, axes = op.input(), op.constants("axes", 1)
    if axes:
        return axes if x.shape is None else [from_front(axis, len(x.shape)) for axis in axes]
    return [] if op.node.integer("noop_with_empty_axes", 0) else list(range(op.rank(x)))


def _reducer(code: Code, before: Callable[[Op, Value], Value] | None = None, after: Code | None = None) -> Translator:
    def translate(op: Op) -> Value:
        x = op.input()
        result = reduce(op, code, before(op, x) if before else x, _axes(op), bool(op.node.integer("keepdims", 1)))
        if after is None:
            return result
        return op.f.cast(op.f(after, result if x.code in FLOATS else op.f.cast(result, Value(FLOAT32))), x)

    return translate


def _square(op: Op, x: Value) -> Value:
    return op.f(Code.MUL, x, x)


def _log_sum_exp(op: Op) -> Value:
    x, f, axes, limit = op.input(), op.f, _axes(op), float(np.finfo(np.float32).max)
    peak = f(Code.MAXIMUM, f(Code.MINIMUM, reduce(op, Code.REDUCE_MAX, x, axes), limit), -limit)
    result = f(Code.ADD, f(Code.LOG, reduce(op, Code.REDUCE_SUM, f(Code.EXP, f(Code.SUB, x, peak)), axes)), peak)
    return result if op.node.integer("keepdims", 1) or not axes else f.move(Code.SQUEEZE, result, axes)


def _arg_extreme(code: Code, op: Op) -> Value:
    x, f, axis = op.input(), op.f, op.node.integer("axis", 0)
    takes_last = op.node.integer("select_last_index", 0)
    found = f.cast(
        op.add(code, f.move(Code.REVERSE, x, [axis]) if takes_last else x, axis, out=Value(INT32)), Value(INT64)
    )
    if takes_last:
        found = f(Code.SUB, op.reshape(op.vector([op.plus(op.size(x, axis), -1)]), []), found)
    return op.unsqueeze(found, axis) if op.node.integer("keepdims", 1) else found


def _top_k(op: Op) -> list[Value]:
    x, f = op.input(), op.f
    axis, axes = from_front(op.node.integer("axis", -1), op.rank(x)), op.rank(x)
    counts = [op.node.integer("k")] if "k" in op.node.attributes else op.elements(op.input(1))
    if len(counts) != 1 or (isinstance(counts[0], int) and not 0 <= counts[0] < 2**31):
        raise InvalidError("its k is not one count")
    order = list(range(axes))
    order[axis], order[-1] = order[-1], order[axis]

    def turned(values: Value) -> Value:
        """In the opposite order, if the smallest are wanted. For integers, that is the complement."""
        if op.node.integer("largest", 1):
            return values
        return f(Code.NEG, values) if x.code in FLOATS else f(Code.SUB, sum(_ends(x)), values)

    rows = turned(op.transpose(x, order))
    shape = with_size(rows.shape or (), -1, counts[0] if isinstance(counts[0], int) else UNKNOWN)
    values, indices = x.like(shape), Value(INT32, shape)
    op.add_many(Code.TOPK_V2, [rows, counts[0], True], [values, indices])
    return [op.transpose(turned(values), order), op.transpose(f.cast(indices, Value(INT64)), order)]


def _cumsum(op: Op) -> Value:
    x, flags = op.input(), (bool(op.node.integer(name, 0)) for name in ("exclusive", "reverse"))
    return op.add(Code.CUMSUM, x, op.input(1), *flags, out=x.like(x.shape))


def _softmax(code: Code, op: Op) -> Value:
    x, is_flat = op.floats(), op.scope.opset < 13  # until then, all the axes from `axis` on count as one
    axis, one = op.node.integer("axis", 1 if is_flat else -1), np.float16(1) if x.code == FLOAT16 else 1.0
    if not is_flat or axis == -1 or from_front(axis, op.rank(x)) == op.rank(x) - 1:
        return op.compute(code, x, one, axis)
    return op.reshape(op.compute(code, as_matrix(op, x, axis), one, -1), op.sizes(x))


def _standardized(op: Op, x: Value, axes: list[int]) -> list[Value]:
    """With a mean of 0 and a variance of 1; then the mean, and the reciprocal of the deviation."""
    f, mean = op.f, reduce(op, Code.MEAN, x, axes)
    centred = f(Code.SUB, x, mean)
    variance = reduce(op, Code.MEAN, _square(op, centred), axes)
    gain = f(Code.RSQRT, f(Code.ADD, variance, op.node.real("epsilon", 1e-5)))
    return [f(Code.MUL, centred, gain), mean, gain]


def _layer_normalization(op: Op) -> list[Value]:
    x, f, bias = op.floats(), op.f, op.optional(2)
    axes = list(range(from_front(op.node.integer("axis", -1), op.rank(x)), op.rank(x)))
    y, *statistics = _standardized(op, f.cast(x, Value(FLOAT32)), axes)
    y = f(Code.MUL, f.cast(y, x), op.input(1))
    return [y if bias is None else f(Code.ADD, y, bias), *statistics]


def _by_channel(op: Op, x: Value, gain: Value, offset: Value) -> Value:
    gain, offset = (op.along(op.f.cast(vector, x), min(1, op.rank(x) - 1), op.rank(x)) for vector in (gain, offset))
    return op.f(Code.ADD, op.f(Code.MUL, x, gain), offset)


def _instance_normalization(op: Op) -> Value:
    x = op.input()
    return _by_channel(op, _standardized(op, x, list(range(2, op.rank(x))))[0], op.input(1), op.input(2))


def batch_normalization_line(op: Op) -> tuple[Value, Value]:
    """The gain and the offset of each channel."""
    if op.node.integer("training_mode", 0) or not op.node.integer("spatial", 1):
        raise UnsupportedError("it is in training mode, or has statistics for each pixel")
    scale, bias, mean, variance = (op.data(index).astype(np.float32) for index in range(1, 5))
    if not scale.shape == bias.shape == mean.shape == variance.shape == (scale.size,):
        raise InvalidError("its parameters are not vectors of one length")
    gain, like = scale / np.sqrt(variance + np.float32(op.node.real("epsilon", 1e-5))), Value(FLOAT32)
    return like.constant(gain), like.constant(bias - mean * gain)


def _lrn(op: Op) -> Value:
    x, size, real = op.input(), op.node.integer("size"), op.node.real
    if size < 1 or size % 2 == 0:
        raise UnsupportedError(f"its window has {size} channels; nnshim takes an odd number")
    terms = real("bias", 1.0), real("alpha", 1e-4) / size, real("beta", 0.75)
    return op.add(Code.LOCAL_RESPONSE_NORMALIZATION, x, size // 2, *terms, 1, out=x.like(x.shape))


def _lp_normalization(op: Op) -> Value:
    x, f, axes = op.input(), op.f, [from_front(op.node.integer("axis", -1), op.rank(op.input()))]
    if op.node.integer("p", 2) == 1:
        norm = reduce(op, Code.REDUCE_SUM, f(Code.ABS, x), axes)
    else:
        norm = f(Code.SQRT, reduce(op, Code.REDUCE_SUM, _square(op, x), axes))
    return f(Code.DIV, x, f(Code.SELECT, f(Code.EQUAL, norm, 0), 1, norm))


TRANSLATORS: dict[str, Translator] = {
    "ArgMax": partial(_arg_extreme, Code.ARGMAX),
    "ArgMin": partial(_arg_extreme, Code.ARGMIN),
    "BatchNormalization": lambda op: _by_channel(op, op.floats(), *batch_normalization_line(op)),
    "CumSum": _cumsum,
    "InstanceNormalization": in_float32(_instance_normalization),
    "LRN": in_float32(_lrn),
    "LayerNormalization": _layer_normalization,
    "LogSoftmax": partial(_softmax, Code.LOG_SOFTMAX),
    "LpNormalization": in_float32(_lp_normalization),
    "ReduceL1": _reducer(Code.REDUCE_SUM, lambda op, x: op.f(Code.ABS, x)),
    "ReduceL2": _reducer(Code.REDUCE_SUM, _square, Code.SQRT),
    "ReduceLogSum": _reducer(Code.REDUCE_SUM, after=Code.LOG),
    "ReduceLogSumExp": in_float32(_log_sum_exp),
    "ReduceMax": _reducer(Code.REDUCE_MAX),
    "ReduceMean": _reducer(Code.MEAN),
    "ReduceMin": _reducer(Code.REDUCE_MIN),
    "ReduceProd": _reducer(Code.REDUCE_PROD),
    "ReduceSum": _reducer(Code.REDUCE_SUM),
    "ReduceSumSquare": _reducer(Code.REDUCE_SUM, _square),
    "Softmax": partial(_softmax, Code.SOFTMAX),
    "TopK": _top_k,
}
