"""Operators that reduce, rank or normalize along axes."""

from __future__ import annotations

from functools import partial

from nnshim.codes import OperationCode as Code
from nnshim.importing.formula import NO_ACTIVATION, reshape
from nnshim.importing.values import BOOL, UNKNOWN, integers
from nnshim.tflite.operators.common import activation, real_scalar
from nnshim.tflite.scope import Op, Translator

_ON_BOOLEANS: dict[int, int] = {
    Code.REDUCE_MAX: Code.REDUCE_ANY,
    Code.REDUCE_SUM: Code.REDUCE_ANY,
    Code.REDUCE_MIN: Code.REDUCE_ALL,
    Code.REDUCE_PROD: Code.REDUCE_ALL,
}


def _reduce(code: int, op: Op) -> None:
    x, axes, keep = op.input(), op.input(1), op.options("Reducer").keep_dims
    known = op.integers(1)
    if known == [] or x.shape == ():
        op.add_real(Code.CAST, op.real(x))
        return
    if axes.shape is not None and len(axes.shape) != 1:
        axes = integers(known) if known else reshape(op, axes, [UNKNOWN])
    if x.code == BOOL:
        code = _ON_BOOLEANS.get(code, code)
    op.add(code, x, axes, int(keep) if code == Code.MEAN else keep)


def _cumsum(op: Op) -> None:
    options = op.options("Cumsum")
    op.add(Code.CUMSUM, op.input(), op.scalar(1), options.exclusive, options.reverse)


def _softmax(op: Op) -> None:
    x, beta = op.input(), op.options("Softmax").beta
    if x.code == op.output().code:
        op.add(Code.SOFTMAX, x, real_scalar(beta, x))
    else:  # from 8 bits to 16
        op.add_real(Code.SOFTMAX, op.real(x), beta)


def _non_max_suppression(op: Op) -> None:
    """The fifth version has a sigma among its inputs, and the scores among its outputs."""
    outputs, scores = op.outputs(), op.input(1)
    parameters = [op.scalar(index) for index in range(2, len(op.arguments))]
    if len(parameters) == 3:
        parameters.append(0.0)
        outputs.insert(1, scores.like((UNKNOWN,)))
    op.add_many(Code.NON_MAX_SUPPRESSION, [op.input(), scores, *parameters], outputs)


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
    "NON_MAX_SUPPRESSION_V4": _non_max_suppression,
    "NON_MAX_SUPPRESSION_V5": _non_max_suppression,
    "SOFTMAX": _softmax,
    "SUM": partial(_reduce, Code.REDUCE_SUM),
    "TOPK_V2": lambda op: op.add_many(Code.TOPK_V2, [op.input(), op.scalar(1), _STABLE], op.outputs()),
}
