"""Operators that slide a window or spread elements out, spelled with slices and pads."""

import math
import struct
from collections.abc import Sequence
from itertools import product

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, LimitError, UnsupportedError
from nnshim.importing.formula import Formula, along, shape_of
from nnshim.importing.values import Value, integers, rank
from nnshim.tflite.operators.common import clamp, padding
from nnshim.tflite.operators.linear import weighted
from nnshim.tflite.scope import Op, Translator

# Each tap takes a few operations.
_MAX_TAPS = 4096
_SAME, _VALID = 1, 2
# In the order of TFLite's ReduceWindowFunction, from 1.
_REDUCERS = (Code.ADD, Code.MUL, Code.MINIMUM, Code.MAXIMUM, Code.LOGICAL_AND, Code.LOGICAL_OR)
# The start of TFLite's struct TfLitePoolParams: padding, the strides across and down, the window likewise, activation.
_POOL_PARAMS = struct.Struct("<6i")
# MediaPipe keeps a position as a float, with this added so that truncating it is safe.
_POSITION_MARGIN = 0.1


def _constant_sizes(op: Op, index: int, count: int) -> list[int]:
    sizes = op.integers(index)
    if sizes is None:
        raise UnsupportedError(f"input {index} must be a constant")
    if len(sizes) != count or min(sizes, default=1) < 1:
        raise InvalidError(f"input {index} is {sizes}; expected {count} positive sizes")
    return sizes


def _require_few(taps: int) -> None:
    if taps > _MAX_TAPS:
        raise LimitError(f"its window has {taps:,} taps, and the limit is {_MAX_TAPS:,}")


def _under_tap(f: Formula, x: Value, before: Sequence[int], after: Sequence[int], strides: Sequence[int]) -> Value:
    """The elements that one tap of a window meets, if the window reaches so far before and after the tap."""
    to_the_end = sum(1 << axis for axis, reach in enumerate(after) if reach == 0)
    return f.move(Code.STRIDED_SLICE, x, list(before), [-reach for reach in after], list(strides), 0, to_the_end, 0)


def _spread(op: Op, x: Value, axes: int, gaps: dict[int, int], filler: Value) -> Value:
    """Puts `gaps[axis]` fillers after each element along an axis."""
    f = Formula(op)
    for axis, gap in gaps.items():
        margins = integers([[0, gap * (other == axis + 1)] for other in range(axes + 1)])
        padded = f.move(Code.PAD_V2, f.move(Code.EXPAND_DIMS, x, axis + 1), margins, filler)
        x = f.move(Code.RESHAPE, padded, f(Code.MUL, shape_of(op, x), integers(along(axis, axes, gap + 1, 1))))
    return x


def _dilate(op: Op) -> None:
    x, axes = op.input(), rank(op.input())
    gaps = [dilation - 1 for dilation in _constant_sizes(op, 1, axes)]
    spread = _spread(op, x, axes, {axis: gap for axis, gap in enumerate(gaps) if gap}, op.input(2))
    op.add(Code.CAST, _under_tap(Formula(op), spread, [0] * axes, gaps, [1] * axes))


def _reduce_window(op: Op) -> None:
    """Along one axis after another."""
    x, axes, f, function = op.input(), rank(op.input()), Formula(op), op.options("ReduceWindow").function
    if not 1 <= function <= len(_REDUCERS):
        raise InvalidError(f"its function is {function}")
    windows, strides, dilations = (_constant_sizes(op, index, axes) for index in (2, 3, 4))
    _require_few(sum(windows))
    for axis, (window, stride, dilation) in enumerate(zip(windows, strides, dilations, strict=True)):
        steps, source = along(axis, axes, stride, 1), x
        for tap in range(window):
            before, after = (along(axis, axes, taps * dilation, 0) for taps in (tap, window - 1 - tap))
            elements = _under_tap(f, source, before, after, steps)
            x = f(_REDUCERS[function - 1], x, elements) if tap else elements
    f(_REDUCERS[function - 1], op.input(1), x, out=op.output())


def _conv_3d_transpose(op: Op) -> None:
    """A plain convolution of the input, spread out by the strides, with the filter turned round."""
    options, f = op.options("Conv3D"), Formula(op)
    x, w, b = weighted(op, data=2, weights=1, bias=3)
    if rank(w) != 5 or not w.is_static:
        raise UnsupportedError("its filter must have a fixed shape of rank 5")
    strides = np.array([1, options.stride_d, options.stride_h, options.stride_w, 1])
    dilations = [options.dilation_d, options.dilation_h, options.dilation_w]
    if min(*strides, *dilations) < 1:
        raise InvalidError("a stride or a dilation is not positive")
    reach = np.array([0, *((taps - 1) * step for taps, step in zip(w.shape or (), dilations, strict=False)), 0])

    # The output is a part of the full one, which starts where the forward convolution's padding ends.
    sizes, spatial = op.input(0), integers([0, 1, 1, 1, 0])
    start = integers([0] * 5)
    if padding(options.padding) == _SAME:
        covered = f(Code.ADD, f(Code.MUL, f(Code.SUB, shape_of(op, x), 1), integers(strides)), integers(reach + 1))
        start = f(Code.MUL, f(Code.DIV, f(Code.MAXIMUM, f(Code.SUB, covered, sizes), 0), 2), spatial)
    gaps = {axis: int(stride) - 1 for axis, stride in enumerate(strides) if stride > 1}
    padded = f.move(Code.PAD, _spread(op, x, 5, gaps, x.constant(0)), integers(np.stack([reach, reach], 1)))
    turned = f.move(Code.TRANSPOSE, f.move(Code.REVERSE, w, [0, 1, 2]), [0, 1, 2, 4, 3])
    full = f.move(Code.CONV_3D, padded, turned, b, _VALID, 1, 1, 1, clamp(options.activation), *reversed(dilations))
    op.add(Code.SLICE, full, start, sizes)


def _pool_params(op: Op) -> tuple[int, tuple[int, int], tuple[int, int], int]:
    """The padding, the strides and the window with the height first, and the activation."""
    if len(op.node.custom_options) < _POOL_PARAMS.size:
        raise InvalidError(f"its options take {len(op.node.custom_options)} bytes; expected a pool's")
    scheme, across, down, width, height, fused = _POOL_PARAMS.unpack_from(op.node.custom_options)
    if min(across, down, width, height) < 1:
        raise InvalidError("a stride or the window is not positive")
    _require_few(width * height)
    return scheme, (down, across), (height, width), clamp(fused)


def max_pool_with_argmax(op: Op) -> None:
    """MediaPipe's. The second output has each maximum's first position in its window, counted row by row."""
    x, f = op.input(), Formula(op)
    scheme, (down, across), (height, width), fused = _pool_params(op)
    largest = f.move(Code.MAX_POOL_2D, x, scheme, across, down, width, height, 0)
    op.add(Code.MAX_POOL_2D, x, scheme, across, down, width, height, fused)
    if scheme == _SAME:
        strides = integers([1, down, across, 1])
        covered = f(
            Code.ADD, f(Code.MUL, f(Code.SUB, shape_of(op, largest), 1), strides), integers([1, height, width, 1])
        )
        total = f(Code.MAXIMUM, f(Code.SUB, covered, shape_of(op, x)), 0)
        before = f(Code.DIV, total, 2)
        margins = op.add(Code.PACK, 1, before, f(Code.SUB, total, before), out=total.like(None))
        x = f.move(Code.PAD_V2, x, margins, math.nan)
    position = x.constant(_POSITION_MARGIN)
    for row, column in reversed(list(product(range(height), range(width)))):
        after = [0, height - 1 - row, width - 1 - column, 0]
        is_largest = f(Code.EQUAL, _under_tap(f, x, [0, row, column, 0], after, [1, down, across, 1]), largest)
        position = f(Code.SELECT, is_largest, row * width + column + _POSITION_MARGIN, position)
    op.add(Code.CAST, position, out=op.output(1))


def max_unpool(op: Op) -> None:
    """MediaPipe's. Each element goes to its position in a window of zeros."""
    x, f = op.input(), Formula(op)
    _, strides, (height, width), _ = _pool_params(op)
    if strides != (height, width):
        raise UnsupportedError("its strides must equal its window, as LiteRT needs too")
    # As [batch, row, row in the window, column, column in the window, channel].
    values, positions = (f.move(Code.EXPAND_DIMS, f.move(Code.EXPAND_DIMS, y, 3), 2) for y in op.inputs()[:2])
    places = x.constant(np.arange(height * width).reshape(height, 1, width, 1))
    windows = f(Code.SELECT, f(Code.EQUAL, f(Code.FLOOR, positions), places), values, 0)
    op.add(Code.RESHAPE, windows, f(Code.MUL, shape_of(op, x), integers([1, height, width, 1])))


TRANSLATORS: dict[str, Translator] = {
    "CONV_3D_TRANSPOSE": _conv_3d_transpose,
    "DILATE": _dilate,
    "REDUCE_WINDOW": _reduce_window,
}
