"""The Fourier transform at the front of audio models. NNAPI has no complex type, so each part is a tensor."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.importing.formula import NO_ACTIVATION, Formula
from nnshim.importing.values import FLOAT32, UNKNOWN, Value, dimension, omitted, placeholder
from nnshim.tflite.operators.common import unflatten
from nnshim.tflite.scope import Op, Translator
from nnshim.tflite.tensors import declared_shape


def _rfft_2d(op: Op) -> None:
    """A product with a matrix along each axis."""
    x, lengths = op.input(), op.integers(1)
    height, width = dimension(x, -2), dimension(x, -1)
    if not lengths or len(lengths) != 2 or min(height, width, *lengths) <= 0:
        raise UnsupportedError("its lengths, and the sizes that they apply to, must be constant")
    if x.code != FLOAT32:
        raise InvalidError(f"its input is {x.code.name}; expected float32")
    bins = lengths[1] // 2 + 1
    parts = []
    for matrix in _waves(op, bins, width, lengths[1]):
        rows = op.add(Code.FULLY_CONNECTED, x, matrix, omitted(), NO_ACTIVATION, out=x.like((UNKNOWN, bins)))
        parts.append(unflatten(op, rows, x, x.like((*(x.shape or ())[:-1], bins))))
    if height > 1 or lengths[0] > 1:
        f = Formula(op, (*(x.shape or ())[:-2], lengths[0], bins))
        cosines, sines = _waves(op, lengths[0], height, lengths[0])
        (cos_real, cos_imag), (sin_real, sin_imag) = (
            [f.move(Code.BATCH_MATMUL, matrix, part, False, False) for part in parts] for matrix in (cosines, sines)
        )
        parts = [f(Code.SUB, cos_real, sin_imag), f(Code.ADD, cos_imag, sin_real)]
    _set_parts(op, parts)


def _waves(op: Op, bins: int, size: int, length: int) -> list[Value]:
    """The real and imaginary matrices. The samples past the length are dropped, and the missing ones are zeros."""
    op.scope.context.constants.reserve("the matrices of an RFFT2D", 8 * bins * size)
    samples = np.arange(size)
    angles = -2 * np.pi / length * np.outer(np.arange(bins), samples)
    return [Value(FLOAT32).constant(wave(angles) * (samples < length)) for wave in (np.cos, np.sin)]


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
