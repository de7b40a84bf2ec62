from dataclasses import replace

import nnshim
import numpy as np
import pytest
from nnshim import ElementType
from operations.harness import F16, F32, I8, I16, I32, I64, U8, Data, data, rescaled, to_layout
from operations.windows import paddings, same_pads, windows

# The data's type, and whether the weights have a scale for each channel.
TYPES = [(F32, False), (F16, False), (U8, False), (I8, False), (U8, True), (I8, True), (I16, True)]
STRIDE = (2, 3)


def weights_and_bias(ops, element, per_channel, shape, axis=0):
    """Also returns the numbers that the bias stands for."""
    channels = shape[axis]
    if not element.quantized:
        bias = ops.random(element, [channels])
        return ops.random(element, shape, -0.5, 0.5).fixed(), bias.fixed(), bias.real
    if per_channel:
        kind = ElementType("qsymm8", ops.rng.uniform(1 / 256, 1 / 128, channels), axis=axis)
    else:
        kind = rescaled(element, 1 / 8)
    bias_kind = (I64 if element == I16 else I32)._replace(scale=0.0 if per_channel else element.scale * kind.scale)
    bias = data(ops.rng.integers(-5000, 5000, channels), bias_kind)
    return ops.random(kind, shape, -0.5, 0.5).fixed(), bias.fixed(), bias.stored * kind.scales * element.scale


def image(ops, element, shape, nchw):
    x = ops.random(element, shape)
    return replace(x, stored=to_layout(x.stored, nchw)), x.real


@pytest.mark.parametrize("nchw", [False, True])
@pytest.mark.parametrize(("element", "per_channel"), TYPES)
def test_conv(ops, element, per_channel, nchw):
    x, real = image(ops, element, [2, 7, 8, 3], nchw)
    weights, bias, offsets = weights_and_bias(ops, element, per_channel, [5, 3, 2, 3])
    for dilation in [(1, 1), (2, 3)]:
        for padding, pads in paddings([7, 8], [3, 2], STRIDE, dilation):
            sums = np.einsum("nhwcyx,oyxc->nhwo", windows(real, [3, 2], STRIDE, pads, dilation), weights.real)
            expected = to_layout(np.clip(sums + offsets, 0, 6), nchw)
            options = {"stride": STRIDE, "dilation": dilation, "nchw": nchw, "output": rescaled(element, 2), **padding}
            ops.check(expected, "CONV_2D", x, weights, bias, activation="relu6", **options)


@pytest.mark.parametrize("nchw", [False, True])
@pytest.mark.parametrize(("element", "per_channel"), TYPES)
def test_depthwise_conv(ops, element, per_channel, nchw):
    x, real = image(ops, element, [2, 7, 8, 3], nchw)
    for multiplier, dilation in [(1, (2, 3)), (2, (1, 1))]:
        weights, bias, offsets = weights_and_bias(ops, element, per_channel, [1, 3, 2, 3 * multiplier], axis=3)
        for padding, pads in paddings([7, 8], [3, 2], STRIDE, dilation):
            patches = windows(real.repeat(multiplier, axis=3), [3, 2], STRIDE, pads, dilation)
            expected = to_layout(np.einsum("nhwcyx,yxc->nhwc", patches, weights.real[0]) + offsets, nchw)
            options = {"stride": STRIDE, "dilation": dilation, "nchw": nchw, "output": rescaled(element, 2), **padding}
            ops.check(expected, "DEPTHWISE_CONV_2D", x, weights, bias, depth_multiplier=multiplier, **options)


@pytest.mark.parametrize("nchw", [False, True])
@pytest.mark.parametrize(("element", "per_channel"), TYPES)
def test_grouped_conv(ops, element, per_channel, nchw):
    x, real = image(ops, element, [2, 7, 8, 6], nchw)
    weights, bias, offsets = weights_and_bias(ops, element, per_channel, [9, 3, 2, 2])
    for padding, pads in paddings([7, 8], [3, 2], STRIDE):
        groups = zip(np.split(windows(real, [3, 2], STRIDE, pads), 3, axis=3), np.split(weights.real, 3), strict=True)
        sums = np.concatenate([np.einsum("nhwcyx,oyxc->nhwo", *group) for group in groups], axis=3)
        options = {"stride": STRIDE, "nchw": nchw, "output": rescaled(element, 2), **padding}
        ops.check(to_layout(sums + offsets, nchw), "GROUPED_CONV_2D", x, weights, bias, groups=3, **options)


def spread(x, weights, stride):
    """A transposed convolution with nothing cropped, and room to spare at the ends."""
    (n, h, w, _), (channels, rows, columns, _) = x.shape, weights.shape
    full = np.zeros([n, h * stride[0] + rows, w * stride[1] + columns, channels])
    for i, j in np.ndindex(h, w):
        top, left = i * stride[0], j * stride[1]
        full[:, top : top + rows, left : left + columns] += np.einsum("nc,oyxc->nyxo", x[:, i, j], weights)
    return full


@pytest.mark.parametrize("nchw", [False, True])
@pytest.mark.parametrize(("element", "per_channel"), TYPES)
def test_transpose_conv(ops, element, per_channel, nchw):
    x, real = image(ops, element, [2, 3, 4, 3], nchw)
    weights, bias, offsets = weights_and_bias(ops, element, per_channel, [5, 4, 2, 3])
    full = spread(real, weights.real, STRIDE) + offsets
    options = {"stride": STRIDE, "nchw": nchw, "output": rescaled(element, 2)}

    pads = {"pad_top": 2, "pad_bottom": 1, "pad_left": 1, "pad_right": 0}
    ops.check(to_layout(full[:, 2:7, 1:11], nchw), "TRANSPOSE_CONV_2D", x, weights, bias, **pads, **options)
    # The stride is wider than the filter, and some sizes end in pixels that no input reaches.
    for padding, height, width in [("same", 6, 12), ("same", 5, 10), ("valid", 8, 11), ("valid", 9, 13)]:
        (top, _), (left, _) = same_pads([height, width], [4, 2], STRIDE) if padding == "same" else [(0, 0)] * 2
        expected = to_layout(full[:, top : top + height, left : left + width], nchw)
        ops.check(expected, "TRANSPOSE_CONV_2D", x, weights, bias, expected.shape, padding, **options)


@pytest.mark.parametrize(("element", "per_channel"), [(F32, False), (I8, True)])
@pytest.mark.parametrize("padding", ["same", "valid"])
def test_conv_3d(ops, element, per_channel, padding):
    x = ops.random(element, [2, 6, 7, 8, 2])
    weights, bias, offsets = weights_and_bias(ops, element, per_channel, [2, 3, 2, 2, 4], axis=4)
    stride, dilation = (1, 2, 3), (3, 1, 2)
    pads = same_pads([6, 7, 8], [2, 3, 2], stride, dilation) if padding == "same" else [(0, 0)] * 3
    sums = np.einsum("ndhwczyx,zyxco->ndhwo", windows(x.real, [2, 3, 2], stride, pads, dilation), weights.real)
    options = {"stride_depth": 1, "stride": stride[1:], "dilation_depth": 3, "dilation": dilation[1:]}
    ops.check(sums + offsets, "CONV_3D", x, weights, bias, padding, output=rescaled(element, 2), **options)


@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize(("element", "per_channel"), TYPES)
def test_fully_connected_flattens_its_input(ops, element, per_channel, constant):
    weights, bias, offsets = weights_and_bias(ops, element, per_channel, [5, 12])
    weights, bias = replace(weights, constant=constant), replace(bias, constant=constant)
    for shape in [[1, 12], [2, 3, 12], [2, 2, 3, 4], [0, 12]]:
        x = ops.random(element, shape)
        expected = np.maximum(x.real.reshape(-1, 12) @ weights.real.T + offsets, 0)
        ops.check(expected, "FULLY_CONNECTED", x, weights, bias, "relu", output=rescaled(element, 2))


@pytest.mark.parametrize("element", [F32, F16, I8, I16, I32])
@pytest.mark.parametrize(("adjoint_a", "adjoint_b"), list(np.ndindex(2, 2)))
def test_batch_matmul(ops, element, adjoint_a, adjoint_b):
    def given(x, adjoint):
        return Data(x.stored.swapaxes(-1, -2), x.element) if adjoint else x

    for batches_a, batches_b in [((), ()), ((2, 3), (2, 3)), ((2, 1), (3,)), ((), (2,))]:
        a, b = ops.random(element, [*batches_a, 4, 5]), ops.random(rescaled(element, 0.5), [*batches_b, 5, 3], -1, 1)
        operands = given(a, adjoint_a), given(b, adjoint_b), bool(adjoint_a), bool(adjoint_b)
        ops.check(a.real @ b.real, "BATCH_MATMUL", *operands, output=rescaled(element, 3))


@pytest.mark.parametrize(
    ("name", "filter_shape", "options", "message"),
    [
        ("CONV_2D", [1, 1, 1, 3], {}, "take 3 channels"),
        ("CONV_2D", [1, 1, 1, 2], {"stride": 0}, "stride is 0"),
        ("CONV_2D", [1, 1, 1, 2], {"dilation": -1}, "dilation is -1"),
        ("CONV_2D", [1, 1, 1, 2], {"pad_left": -1}, "padding is -1"),
        ("CONV_2D", [1, 1, 1, 2], {"padding": 3}, "padding scheme is 3"),
        ("CONV_2D", [1, 3, 3, 2], {"padding": "same", "dilation": 2**31 - 1}, "past the limit"),
        ("DEPTHWISE_CONV_2D", [1, 1, 1, 4], {"depth_multiplier": 3}, "depth multiplier of 3"),
        ("GROUPED_CONV_2D", [3, 1, 1, 1], {"groups": 2}, "2 groups do not divide 3"),
        ("TRANSPOSE_CONV_2D", [1, 1, 1, 2], {"output_shape": [1, 9, 9, 1], "padding": "valid"}, "whole stride"),
    ],
)
def test_wrong_values_are_refused(ops, name, filter_shape, options, message):
    with pytest.raises(nnshim.Error, match=message):
        ops.run(name, ops.random(F32, [1, 4, 4, 2]), ops.random(F32, filter_shape), **options)
