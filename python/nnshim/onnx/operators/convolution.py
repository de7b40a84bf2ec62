"""Convolutions in one to three dimensions, and their transposes."""

from __future__ import annotations

from collections.abc import Sequence

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.importing.formula import NO_ACTIVATION
from nnshim.importing.shapes import text
from nnshim.importing.values import UNKNOWN, Value
from nnshim.onnx.operators.products import bias_for
from nnshim.onnx.operators.windows import NCHW, Window, auto_pad, declared_windows, image_shape, planar, read_windows
from nnshim.onnx.scope import Op, Translator

_VALID = 2


def _filter_and_groups(op: Op) -> tuple[Value, list[int], int]:
    weights, groups = op.input(1), op.node.integer("group", 1)
    sizes = op.fixed(weights)
    if len(sizes) < 3 or min(sizes) < 1 or groups < 1 or sizes[0] % groups:
        raise InvalidError(f"its weights have shape {text(weights.shape)}, in {groups} groups")
    return weights, sizes, groups


def _convolve(
    op: Op, x: Value, weights: Value, groups: int, windows: Sequence[Window], scheme: list[int] | None
) -> Value:
    units, depth, *_ = op.fixed(weights)
    batch, channels, *sizes = image_shape(x, windows)
    if channels not in (UNKNOWN, depth * groups):
        raise InvalidError(f"its input has {channels} channels, but its weights take {depth * groups}")
    bias = bias_for(op, x, weights, op.optional(2), units)
    if len(windows) > 2:
        return _convolve_volume(op, x, weights, bias, groups, windows)
    down, across, placement = planar(windows, scheme)
    if len(windows) == 1:
        x, weights = op.unsqueeze(x, 2), op.unsqueeze(weights, 2)
    shape = (batch, units, *map(Window.places, (down, across), (1, *sizes)[-2:]))
    if groups == 1:
        code, order, count = Code.CONV_2D, [0, 2, 3, 1], []
    elif depth == 1:
        code, order, count = Code.DEPTHWISE_CONV_2D, [1, 2, 3, 0], [units // groups]
    else:
        code, order, count = Code.GROUPED_CONV_2D, [0, 2, 3, 1], [groups]
    options = (*placement, *count, NO_ACTIVATION, NCHW, across.dilation, down.dilation)
    y = op.compute(code, x, op.transpose(weights, order), bias, *options, shape=shape)
    return y if len(windows) == 2 else op.f.move(Code.SQUEEZE, y, [2])


def _convolve_volume(op: Op, x: Value, weights: Value, bias: Value, groups: int, windows: Sequence[Window]) -> Value:
    if groups > 1 or len(windows) > 3:
        raise UnsupportedError("nnshim convolves in up to 3 dimensions, and in 3 without groups")
    deep, down, across = windows
    batch, _, *sizes = image_shape(x, windows)
    margins = [(0, 0), *((window.before, window.after) for window in windows), (0, 0)]
    padded, filter_ = op.pad(op.transpose(x, [0, 2, 3, 4, 1]), margins), op.transpose(weights, [2, 3, 4, 1, 0])
    strides, dilations = (across.stride, down.stride, deep.stride), (across.dilation, down.dilation, deep.dilation)
    shape = (batch, *map(Window.places, windows, sizes), *op.fixed(weights, [0]))
    y = op.compute(Code.CONV_3D, padded, filter_, bias, _VALID, *strides, NO_ACTIVATION, *dilations, shape=shape)
    return op.transpose(y, [0, 4, 1, 2, 3])


def conv(op: Op) -> Value:
    x, (weights, sizes, groups) = op.floats(), _filter_and_groups(op)
    return _convolve(op, x, weights, groups, *read_windows(op, x, sizes[2:]))


def _transposed_windows(op: Op, x: Value, taps: list[int]) -> list[Window]:
    """Here the padding is what is cut from the full result. A negative `after` lengthens it."""
    windows, scheme = declared_windows(op.node, taps), auto_pad(op.node)
    image_shape(x, windows)
    extras = op.node.integers("output_padding", ()) or [0] * len(taps)
    wanted = op.node.integers("output_shape", ())[-len(taps) :]
    if (
        len(extras) != len(taps)
        or len(wanted) not in (0, len(taps))
        or not all(0 <= n < 2**30 for n in extras + wanted)
    ):
        raise InvalidError(f"its output has padding {extras} and shape {wanted}, for a window of {taps}")
    for axis, (window, extra) in enumerate(zip(windows, extras, strict=True)):
        if wanted:
            total = (op.fixed(x, [2 + axis])[0] - 1) * window.stride + window.span + extra - wanted[axis]
        else:
            total = window.span + extra - window.stride
        if wanted or scheme.startswith("SAME"):
            window = (
                window.padded(total, scheme != "SAME_UPPER") if total >= 0 else window._replace(before=0, after=total)
            )
        windows[axis] = window._replace(after=window.after - extra)
    return windows


def _conv_transpose(op: Op) -> Value:
    x, (weights, (_, each, *taps), groups) = op.floats(), _filter_and_groups(op)
    windows = _transposed_windows(op, x, taps)
    if groups > 1 or len(windows) > 2 or any(w.dilation > 1 or w.after <= -w.stride for w in windows):
        return _as_plain_convolution(op, x, weights, groups, windows)
    bias = bias_for(op, x, weights, op.optional(2), each, channel_axis=1)
    down, across, placement = planar(windows)
    if len(windows) == 1:
        x, weights = op.unsqueeze(x, 2), op.unsqueeze(weights, 2)
    batch, _, *sizes = image_shape(x, [down, across])
    pairs = zip((down, across), sizes, strict=True)
    grown = [UNKNOWN if n == UNKNOWN else max((n - 1) * w.stride + w.span - w.before - w.after, 0) for w, n in pairs]
    filter_, shape = op.transpose(weights, [1, 2, 3, 0]), (batch, each, *grown)
    y = op.compute(Code.TRANSPOSE_CONV_2D, x, filter_, bias, *placement, NO_ACTIVATION, NCHW, shape=shape)
    return y if len(windows) == 2 else op.f.move(Code.SQUEEZE, y, [2])


def _as_plain_convolution(op: Op, x: Value, weights: Value, groups: int, windows: list[Window]) -> Value:
    """On the input spread out with zeros, and with the filter mirrored."""
    if op.encoding:
        raise UnsupportedError("it has no quantized form")
    for axis, window in enumerate(windows, 2):
        if window.stride > 1:
            sizes = op.sizes(x)
            sizes[axis] = op.times([sizes[axis], window.stride])
            margins = [(0, window.stride - 1 if index == axis + 1 else 0) for index in range(len(sizes) + 1)]
            x = op.reshape(op.pad(op.unsqueeze(x, axis + 1), margins), sizes)
    x = op.pad(x, [(0, 0), (0, 0), *((w.span - 1 - w.before, w.span - w.stride - w.after) for w in windows)])
    channels, each, *taps = op.fixed(weights)
    grouped = op.transpose(op.reshape(weights, [groups, channels // groups, each, -1]), [0, 2, 1, 3])
    mirrored = op.reshape(op.f.move(Code.REVERSE, grouped, [3]), [groups * each, channels // groups, *taps])
    return _convolve(op, x, mirrored, groups, [Window(w.taps, 1, w.dilation) for w in windows], None)


TRANSLATORS: dict[str, Translator] = {"Conv": conv, "ConvTranspose": _conv_transpose}
