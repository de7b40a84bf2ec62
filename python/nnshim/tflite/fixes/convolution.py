"""Rules for convolutions."""

from __future__ import annotations

import struct

import numpy as np

from nnshim.tflite.edit.constants import as_int8, constant, derived, stored, unpacked_from
from nnshim.tflite.edit.editor import Editor
from nnshim.tflite.edit.graph import Node, Quantization, Tensor
from nnshim.tflite.edit.moving import concatenate, gather, pad, split
from nnshim.tflite.fixes.linear import VALID, bias_for
from nnshim.tflite.fixes.rule import is_float, rule
from nnshim.tflite.fixes.weights import float_weights, unpacked
from nnshim.tflite.versions import is_grouped, is_hybrid

_WINDOW = ("padding", "stride_w", "stride_h", "activation", "dilation_w", "dilation_h")
_MEDIAPIPE_SAME = 1


def _has_groups(node: Node) -> bool:
    is_known = all(unpacked_from(x) and not x.is_blockwise for x in node.given[1:])
    return is_grouped(node) and is_known and node.input().type in ("float32", "int8", "uint8")


@rule(
    "depthwise",
    "compute a CONV_2D with one group for each channel as DEPTHWISE_CONV_2D",
    "CONV_2D",
    lambda node: _has_groups(node) and node.input(1).shape[-1] == 1,
    needs_shapes=False,
)
def depthwise(edit: Editor, node: Node) -> Tensor:
    x, given = node.input(), unpacked(edit, node.input(1))
    given = float_weights(edit, given) if is_hybrid(node) else given
    weights = derived(edit.model, given, "depthwise", 1, lambda: stored(given).transpose(3, 1, 2, 0))
    weights.quantization = given.quantization and given.quantization._replace(axis=3)
    channels = weights.shape[-1]
    operands = [x, weights, bias_for(edit, x, weights, node.optional(2), channels)]
    options = {name: node.option(name) for name in _WINDOW} | {"depth_multiplier": channels // x.shape[-1]}
    return edit.op("DEPTHWISE_CONV_2D", operands, node.output, node.output.shape, **options)


def _true_multiplier(node: Node) -> int:
    return node.input(1).shape[3] // node.input().shape[3]


@rule(
    "multiplier",
    "state the depth multiplier, which LiteRT works out and NNAPI does not",
    "DEPTHWISE_CONV_2D",
    lambda node: 0 < _true_multiplier(node) != node.option("depth_multiplier"),
    needs_shapes=False,
)
def multiplier(edit: Editor, node: Node) -> list[Tensor]:
    return edit.again(node.inputs, node.outputs, depth_multiplier=_true_multiplier(node))


def _rows(x: Tensor, rows: slice) -> Tensor:
    quantization = x.quantization
    if quantization and x.is_by_channel:
        quantization = Quantization.of(quantization.scales[rows], quantization.zero_points[rows])
    return constant(stored(x)[rows], quantization=quantization)


@rule("groups", "compute a grouped CONV_2D as one for each group", "CONV_2D", _has_groups)
def groups(edit: Editor, node: Node) -> Tensor:
    x, y, (weights, *biases) = node.input(), node.output, (unpacked(edit, given) for given in node.given[1:])
    count = x.shape[-1] // weights.shape[-1]
    edit.model.require_room(operators=2 * count)
    channels, results = weights.shape[0] // count, []
    for group, part in enumerate(split(edit, x, 3, [weights.shape[-1]] * count)):
        rows = slice(group * channels, (group + 1) * channels)
        own = _rows(weights, rows)
        bias = bias_for(edit, x, own, _rows(biases[0], rows) if biases else None, channels)
        results += edit.again([part, own, bias], [y.like((*y.shape[:3], channels))])
    return concatenate(edit, results, 3)


@rule(
    "transpose-conv",
    "use TRANSPOSE_CONV for MediaPipe's own",
    "Convolution2DTransposeBias",
    lambda node: (
        is_float(node) and unpacked_from(node.input(1)) and node.stored and len(node.stored.custom_options) >= 12
    ),
)
def transpose_conv(edit: Editor, node: Node) -> Tensor:
    assert node.stored
    scheme, stride_w, stride_h = struct.unpack_from("<3i", node.stored.custom_options)
    y, (weights, bias) = node.output, (unpacked(edit, x) for x in node.given[1:])
    options = {"padding": 0 if scheme == _MEDIAPIPE_SAME else VALID, "stride_w": stride_w, "stride_h": stride_h}
    return edit.op("TRANSPOSE_CONV", [y.shape, weights, node.input(), bias], y, y.shape, **options)


def _has_one_scale(node: Node) -> bool:
    weights = node.input(1)
    is_quantized = node.input(2).type == weights.type == "int8" and weights.quantization is not None
    return is_quantized and weights.is_constant and not weights.is_by_channel and weights.shape[0] > 1


@rule(
    "scale-by-channel",
    "repeat the filter's scale for each channel, as the delegate assumes",
    "TRANSPOSE_CONV",
    _has_one_scale,
    needs_shapes=False,
)
def scale_by_channel(edit: Editor, node: Node) -> list[Tensor]:
    x, weights = node.input(2), as_int8(edit.model, node.input(1))
    assert weights.quantization
    channels = weights.shape[0]
    weights.quantization = Quantization.of(weights.quantization.scales.repeat(channels))
    return edit.again([node.input(), weights, x, bias_for(edit, x, weights, node.optional(3), channels)], node.outputs)


@rule(
    "conv-3d",
    "compute CONV_3D as a CONV_2D on frames side by side",
    "CONV_3D",
    lambda n: is_float(n) and unpacked_from(n.input(1)),
)
def conv_3d(edit: Editor, node: Node) -> Tensor:
    x, y, given = node.input(), node.output, unpacked(edit, node.input(1))
    taps, height, width, depth, channels = given.shape
    stride, dilation, frames = node.option("stride_d"), node.option("dilation_d"), y.shape[1]
    margin = max((frames - 1) * stride + (taps - 1) * dilation + 1 - x.shape[1], 0)
    x = pad(edit, x, 1, margin // 2, margin - margin // 2)
    under_taps = (gather(edit, x, 1, tap * dilation + stride * np.arange(frames)) for tap in range(taps))
    images = concatenate(edit, [edit.reshape(part, (-1, *x.shape[2:])) for part in under_taps], 3)
    shape = (channels, height, width, taps * depth)
    weights = derived(edit.model, given, "2d", 1, lambda: stored(given).transpose(4, 1, 2, 0, 3).reshape(shape))
    operands = [images, weights, bias_for(edit, x, weights, node.optional(2), channels)]
    options = {name: node.option(name) for name in _WINDOW}
    return edit.reshape(edit.op("CONV_2D", operands, y, (images.shape[0], *y.shape[2:]), **options), y.shape)
