"""Operators that multiply by weights."""

from __future__ import annotations

from dataclasses import replace

from nnshim.codes import OperationCode as Code
from nnshim.errors import UnsupportedError
from nnshim.tflite.operators.common import NHWC, activation, padding, unflatten, weights_for
from nnshim.tflite.scope import Op, Translator, dimension, rank
from nnshim.tflite.steps import FLOATS, INT32, UNKNOWN, Argument, Value, omitted


def weighted(op: Op, data: int = 0, weights: int = 1, bias: int = 2) -> tuple[Value, Value, Value]:
    """The inputs at these indices, in the types that NNAPI wants."""
    x = op.input(data)
    w, b = weights_for(op, x, op.input(weights)), op.optional(bias)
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
    fused, dilation = activation(options.activation), _dilation(options.dilation_w, options.dilation_h)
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
    op.add(Code.DEPTHWISE_CONV_2D, x, w, b, *window, multiplier, activation(options.activation), *dilation)


def _transpose_conv(op: Op) -> None:
    options = op.options("TransposeConv")
    window = padding(options.padding), options.stride_w, options.stride_h
    operands = weighted(op, data=2, weights=1, bias=3)
    op.add(Code.TRANSPOSE_CONV_2D, *operands, op.input(0), *window, activation(options.activation), NHWC)


def _conv_3d(op: Op) -> None:
    options = op.options("Conv3D")
    window = padding(options.padding), options.stride_w, options.stride_h, options.stride_d
    dilation = options.dilation_w, options.dilation_h, options.dilation_d
    op.add(Code.CONV_3D, *weighted(op), *window, activation(options.activation), *dilation)


def _fully_connected(op: Op) -> None:
    options = op.options("FullyConnected")
    if options.weights_format:
        raise UnsupportedError("its weights are in the shuffled format")
    x, w, b = weighted(op)
    fused = activation(options.activation)
    if not options.keep_num_dims or rank(x) == 2:
        op.add(Code.FULLY_CONNECTED, x, w, b, fused)
        return
    rows = op.add(Code.FULLY_CONNECTED, x, w, b, fused, out=op.output().like((UNKNOWN, dimension(w, 0))))
    unflatten(op, rows, x, op.output())


def _batch_matmul(op: Op) -> None:
    options, x = op.options("BatchMatMul"), op.input()
    y = weights_for(op, x, op.input(1))
    if y.channels:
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
