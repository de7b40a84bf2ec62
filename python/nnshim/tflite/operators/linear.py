"""Operators that multiply by weights."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError
from nnshim.importing.values import FLOATS, INT32, UINT8, UNKNOWN, Argument, Value, dimension, omitted, rank
from nnshim.tflite.operators.common import NHWC, clamp, dynamic_range_weights, padding, unflatten, weights_for
from nnshim.tflite.scope import Op, Translator


def weighted(op: Op, data: int = 0, weights: int = 1, bias: int = 2) -> tuple[Value, Value, Value]:
    """The inputs at these indices, in the types that NNAPI wants."""
    x = op.input(data)
    read = dynamic_range_weights if op.node.kind.name in ("CONV_2D", "FULLY_CONNECTED") else weights_for
    w, b = read(op, x, op.input(weights)), op.optional(bias)
    if b is None:
        b = omitted(x.code if x.code in FLOATS else INT32)
    if b.code == INT32 and (b.omitted or b.data is not None):
        # TFLite takes this scale for granted, whatever the file says. It is 0 for weights quantized by channel.
        return x, w, replace(b, scale=x.scale * w.scale)
    return x, w, weights_for(op, x, b)


def _dilation(width: int, height: int) -> list[Argument]:
    return [] if width == height == 1 else [NHWC, width, height]


def _conv_2d(op: Op) -> None:
    options = op.options("Conv2D")
    x, w, b = weighted(op)
    window = padding(options.padding), options.stride_w, options.stride_h
    fused, dilation = clamp(options.activation), _dilation(options.dilation_w, options.dilation_h)
    channels, per_group = dimension(x, 3), dimension(w, 3)
    if channels > per_group > 0:
        op.add(Code.GROUPED_CONV_2D, x, w, b, *window, channels // per_group, fused, *(dilation or [NHWC]))
    else:
        op.add(Code.CONV_2D, x, w, b, *window, fused, *dilation)


def _depthwise_conv_2d(op: Op) -> None:
    options = op.options("DepthwiseConv2D")
    x, w, b = weighted(op)
    # TFLite goes by the shapes, and some converters leave the option at 0.
    channels, filters = dimension(x, 3), dimension(w, 3)
    multiplier = filters // channels if min(channels, filters) > 0 else options.depth_multiplier
    window = padding(options.padding), options.stride_w, options.stride_h
    dilation = _dilation(options.dilation_w, options.dilation_h)
    op.add(Code.DEPTHWISE_CONV_2D, x, w, b, *window, multiplier, clamp(options.activation), *dilation)


def _transpose_conv(op: Op) -> None:
    options = op.options("TransposeConv")
    window = padding(options.padding), options.stride_w, options.stride_h
    operands = weighted(op, data=2, weights=1, bias=3)
    op.add(Code.TRANSPOSE_CONV_2D, *operands, op.input(0), *window, clamp(options.activation), NHWC)


def _conv_3d(op: Op) -> None:
    options = op.options("Conv3D")
    window = padding(options.padding), options.stride_w, options.stride_h, options.stride_d
    dilation = options.dilation_w, options.dilation_h, options.dilation_d
    op.add(Code.CONV_3D, *weighted(op), *window, clamp(options.activation), *dilation)


def _unshuffled(weights: Value) -> Value:
    """The shuffled format has blocks of 4 rows and 16 columns, with the sign bit of each byte flipped."""
    rows, columns = dimension(weights, 0), dimension(weights, -1)
    if weights.data is None or weights.code != UINT8 or rank(weights) != 2 or rows % 4 or columns % 16:
        raise InvalidError("shuffled weights must be a uint8 constant in blocks of 4 by 16")
    blocks = weights.data.reshape(rows // 4, columns // 16, 4, 16)
    return replace(weights, data=np.ascontiguousarray(blocks.transpose(0, 2, 1, 3).reshape(rows, columns) ^ 0x80))


def _fully_connected(op: Op) -> None:
    options = op.options("FullyConnected")
    x, w, b = weighted(op)
    if options.weights_format:
        w = _unshuffled(w)
    fused = clamp(options.activation)
    if not options.keep_num_dims or rank(x) == 2:
        op.add(Code.FULLY_CONNECTED, x, w, b, fused)
        return
    rows = op.add(Code.FULLY_CONNECTED, x, w, b, fused, out=op.output().like((UNKNOWN, dimension(w, 0))))
    unflatten(op, rows, x, op.output())


def _batch_matmul(op: Op) -> None:
    options, x = op.options("BatchMatMul"), op.input()
    y = dynamic_range_weights(op, x, op.input(1))
    if y.channels and x.code not in FLOATS:
        op.add_real(Code.BATCH_MATMUL, op.real(x), op.real(y), options.adj_x, options.adj_y)
    else:
        op.add(Code.BATCH_MATMUL, x, y, options.adj_x, options.adj_y)


TRANSLATORS: dict[str, Translator] = {
    "BATCH_MATMUL": _batch_matmul,
    "CONV_2D": _conv_2d,
    "CONV_3D": _conv_3d,
    "DEPTHWISE_CONV_2D": _depthwise_conv_2d,
    "FULLY_CONNECTED": _fully_connected,
    "TRANSPOSE_CONV": _transpose_conv,
}
