"""Operators that pool the pixels of an image."""

from __future__ import annotations

from functools import partial

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.importing.formula import NO_ACTIVATION
from nnshim.importing.values import UNKNOWN, Value, integers
from nnshim.onnx.operators.reduction import reduce
from nnshim.onnx.operators.windows import (
    NCHW,
    Window,
    auto_pad,
    check_taps,
    image_shape,
    planar,
    read_windows,
    weighted_sums,
)
from nnshim.onnx.scope import Op, Translator


def _overhang(op: Op, x: Value, axis: int, window: Window) -> int:
    """How far past its padding a window may reach when sizes round up. None may start beyond the image."""
    if not op.node.integer("ceil_mode", 0) or auto_pad(op.node) != "NOTSET":
        return 0
    reach = max(min(window.stride - 1, window.span - 1 - window.after), 0)
    size = (x.shape or ())[axis] if x.shape else UNKNOWN
    if size == UNKNOWN:
        return reach
    needed = -(size + window.before + window.after - window.span) % window.stride
    return needed if needed <= reach else 0


def _pool(code: Code, op: Op) -> Value:
    x = op.input() if code == Code.MAX_POOL_2D else op.floats()
    windows, scheme = read_windows(op, x, op.node.integers("kernel_shape"))
    counts_pads = code == Code.AVERAGE_POOL_2D and bool(op.node.integer("count_include_pad", 0))
    overhangs = [_overhang(op, x, axis, window) for axis, window in enumerate(windows, 2)]
    if len(windows) > 2 or any(window.dilation > 1 for window in windows) or (scheme and counts_pads):
        for axis, (window, overhang) in enumerate(zip(windows, overhangs, strict=True), 2):
            x = _pool_along(op, code, x, axis, window, overhang, counts_pads)
        return x
    if counts_pads:
        x = op.pad(x, [(0, 0), (0, 0), *((window.before, window.after) for window in windows)])
        windows = [window._replace(before=0, after=0) for window in windows]
    windows = [w._replace(after=w.after + overhang) for w, overhang in zip(windows, overhangs, strict=True)]
    down, across, placement = planar(windows, scheme)
    image = x if len(windows) == 2 else op.unsqueeze(x, 2)
    batch, channels, height, width = image_shape(image, [down, across])
    shape = (batch, channels, down.places(height), across.places(width))
    like = x if code == Code.MAX_POOL_2D else op.encoding or x
    y = op.add(code, image, *placement, across.taps, down.taps, NO_ACTIVATION, NCHW, out=like.like(shape))
    return y if len(windows) == 2 else op.f.move(Code.SQUEEZE, y, [2])


def _pool_along(op: Op, code: Code, x: Value, axis: int, window: Window, overhang: int, counts_pads: bool) -> Value:
    """Both kinds of pool can be taken one axis at a time."""
    if op.encoding:
        raise UnsupportedError("it has no quantized form")
    if counts_pads and overhang and window.dilation > 1:
        raise UnsupportedError("ONNX's tests and ONNX Runtime disagree on the mean of a dilated window that overhangs")
    (size,) = op.fixed(x, [axis])
    places = window._replace(after=window.after + overhang).places(size)
    check_taps(places * window.taps)
    taps = np.arange(places)[:, None] * window.stride + np.arange(window.taps) * window.dilation - window.before
    is_inside = (taps >= 0) & (taps < size)
    if not is_inside.any(1).all():
        raise InvalidError("one of its windows lies wholly in the padding")
    first_inside = np.take_along_axis(taps, is_inside.argmax(1)[:, None], 1)
    indices = np.where(is_inside, taps, first_inside)
    if code == Code.MAX_POOL_2D:
        return reduce(op, Code.REDUCE_MAX, op.f.move(Code.GATHER, x, axis, integers(indices)), [axis + 1], False)
    counted = taps < size + window.after if counts_pads else is_inside
    return weighted_sums(op, x, axis, indices, is_inside / counted.sum(1, keepdims=True))


def _global_pool(code: Code, op: Op) -> Value:
    x = op.input()
    first = 1 if op.node.integer("channels_last", 0) else 2
    return reduce(op, code, x, list(range(first, op.rank(x) + first - 2)))


TRANSLATORS: dict[str, Translator] = {
    "AveragePool": partial(_pool, Code.AVERAGE_POOL_2D),
    "GlobalAveragePool": partial(_global_pool, Code.MEAN),
    "GlobalMaxPool": partial(_global_pool, Code.REDUCE_MAX),
    "MaxPool": partial(_pool, Code.MAX_POOL_2D),
}
