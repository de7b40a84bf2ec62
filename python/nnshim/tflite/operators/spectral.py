"""The Fourier transform at the front of audio models. NNAPI has no complex type, so each part is a tensor."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.tflite.operators.common import NO_ACTIVATION, unflatten
from nnshim.tflite.scope import Op, Translator, dimension
from nnshim.tflite.steps import FLOAT32, UNKNOWN, Value, omitted, placeholder
from nnshim.tflite.tensors import declared_shape

# The transform is a product with a matrix, whose size is the square of the length.
_MAX_LENGTH = 2048


def _rfft_2d(op: Op) -> None:
    """As converters write a one-dimensional transform: with a height of 1."""
    x, lengths = op.input(), op.integers(1)
    width = dimension(x, -1)
    if not lengths or lengths[:-1] != [1] or dimension(x, -2) != 1 or not min(width, lengths[-1]) > 0:
        raise UnsupportedError("nnshim takes only a transform of one row, whose lengths are constant")
    length = lengths[-1]
    if max(width, length) > _MAX_LENGTH:
        raise UnsupportedError(f"its length is {max(width, length)}; nnshim takes up to {_MAX_LENGTH}")
    if x.code != FLOAT32:
        raise InvalidError(f"its input is {x.code.name}; expected float32")
    op.scope.context.constants.reserve("the matrix of an RFFT2D", 4 * width * length)

    # The samples past the length are dropped, and those that are missing are zeros.
    samples, bins = np.arange(width), length // 2 + 1
    angles = -2 * np.pi / length * np.outer(np.arange(bins), samples)
    parts = []
    for wave in (np.cos, np.sin):
        matrix = x.constant(wave(angles) * (samples < length))
        rows = op.add(Code.FULLY_CONNECTED, x, matrix, omitted(), NO_ACTIVATION, out=x.like((UNKNOWN, bins)))
        parts.append(unflatten(op, rows, x, x.like((*(x.shape or ())[:-1], bins))))
    _set_parts(op, parts)


def _set_parts(op: Op, parts: list[Value]) -> None:
    if len(op.results) != 1:
        raise InvalidError(f"it has {len(op.results)} outputs; expected 1")
    problem = UnsupportedError(f'tensor "{op.results[0].name}" has type complex64')
    op.results[0] = replace(placeholder(problem), parts=parts)


def _parts(op: Op) -> list[Value]:
    value = op.arguments[0] if op.arguments else None
    if value is None or value.parts is None:
        raise UnsupportedError("nnshim takes a complex tensor only from RFFT2D")
    return value.parts


def on_each_part(translator: Translator) -> Translator:
    """Lets an operator that only changes a shape take a complex tensor too."""

    def translate(op: Op) -> None:
        if not (op.arguments and op.arguments[0] and op.arguments[0].parts):
            translator(op)
            return
        shape = next((declared_shape(op.scope.graph.tensors[index]) for index in op.node.outputs), ())
        parts = [Value(FLOAT32, shape or None) for _ in range(2)]
        for part, result in zip(_parts(op), parts, strict=True):
            translator(replace(op, arguments=[part, *op.arguments[1:]], results=[result]))
        _set_parts(op, parts)

    return translate


def _complex_abs(op: Op) -> None:
    squares = [op.add(Code.MUL, part, part, NO_ACTIVATION, out=part.like(part.shape)) for part in _parts(op)]
    op.add(Code.SQRT, op.add(Code.ADD, *squares, NO_ACTIVATION, out=squares[0].like(squares[0].shape)))


TRANSLATORS: dict[str, Translator] = {
    "COMPLEX_ABS": _complex_abs,
    "IMAG": lambda op: op.add(Code.CAST, _parts(op)[1]),
    "REAL": lambda op: op.add(Code.CAST, _parts(op)[0]),
    "RFFT2D": _rfft_2d,
}
