"""Operators that reduce, rank or normalize along axes."""

from __future__ import annotations

from functools import partial

from nnshim.codes import OperationCode as Code
from nnshim.errors import UnsupportedError
from nnshim.tflite.operators.common import NO_ACTIVATION, activation, along, cut, real_scalar, reshape
from nnshim.tflite.scope import Op, Translator, dimension, from_front, rank
from nnshim.tflite.steps import UNKNOWN, Value, integers


def _reduce(code: int, op: Op) -> None:
    x, axes, keep = op.input(), op.input(1), op.options("Reducer").keep_dims
    known = op.integers(1)
    if known == [] or x.shape == ():
        op.add_real(Code.CAST, op.real(x))
        return
    if axes.shape is not None and len(axes.shape) != 1:
        axes = integers(known) if known else reshape(op, axes, [UNKNOWN])
    op.add(code, x, axes, int(keep) if code == Code.MEAN else keep)


def _cumsum(op: Op) -> None:
    """Adds to itself a copy shifted by 1, then by 2, 4 and so on."""
    options, x, axes = op.options("Cumsum"), op.input(), op.integers(1)
    if not axes or dimension(x, axes[0]) == UNKNOWN:
        raise UnsupportedError("its axis must be a constant, and must not be flexible")
    axis, length = from_front(axes[0], rank(x)), dimension(x, axes[0])

    def shifted(value: Value, distance: int) -> Value:
        zeros, nothing = along(axis, rank(x), distance, 0), [0] * rank(x)
        before, after = (nothing, zeros) if options.reverse else (zeros, nothing)
        padded = op.add(Code.PAD, value, integers(list(zip(before, after, strict=True))), out=x.like(x.blurred()))
        return cut(op, padded, after, along(axis, rank(x), length, UNKNOWN))

    sums = shifted(x, 1) if options.exclusive else x
    for power in range((length - 1).bit_length()):
        sums = op.add(Code.ADD, sums, shifted(sums, 1 << power), NO_ACTIVATION, out=x.like(x.shape))
    op.add(Code.CAST, sums)


def _l2_normalization(op: Op) -> None:
    activation(op.options("L2Norm").activation, highest=NO_ACTIVATION)
    op.add(Code.L2_NORMALIZATION, op.input())


def _local_response_normalization(op: Op) -> None:
    options, x = op.options("LocalResponseNormalization"), op.input()
    reals = [real_scalar(number, x) for number in (options.bias, options.alpha, options.beta)]
    op.add(Code.LOCAL_RESPONSE_NORMALIZATION, x, options.radius, *reals)


_STABLE = True  # of equal values, the lower index comes first
_REDUCERS = ("MEAN", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")

TRANSLATORS: dict[str, Translator] = {
    **{name: partial(_reduce, Code[name]) for name in _REDUCERS},
    "ARG_MAX": lambda op: op.add(Code.ARGMAX, op.input(), op.scalar(1)),
    "ARG_MIN": lambda op: op.add(Code.ARGMIN, op.input(), op.scalar(1)),
    "CUMSUM": _cumsum,
    "L2_NORMALIZATION": _l2_normalization,
    "LOCAL_RESPONSE_NORMALIZATION": _local_response_normalization,
    "LOG_SOFTMAX": lambda op: op.add(Code.LOG_SOFTMAX, op.input(), real_scalar(1.0, op.input()), -1),
    "SOFTMAX": lambda op: op.add(Code.SOFTMAX, op.input(), real_scalar(op.options("Softmax").beta, op.input())),
    "SUM": partial(_reduce, Code.REDUCE_SUM),
    "TOPK_V2": lambda op: op.add_many(Code.TOPK_V2, [op.input(), op.scalar(1), _STABLE], op.outputs()),
}
