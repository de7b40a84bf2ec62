"""Cases for convolutions and images."""

import struct

from tflite_writer import Tensor

from fix_cases.maker import conv, image, leaves, mends


def grouped(m, groups, depth):
    dtype, channels = m.pick("float32", "int8"), groups * m.number(1, 2)
    shape = channels, 2, 3, depth
    weights = m.floats(*shape) if dtype == "float32" else m.weights(*shape, axis=0)
    return conv(m, image(m, groups * depth, dtype), weights, channels, activation=m.number(0, 1), version=6)


mends("depthwise", steps=1)(lambda m: grouped(m, m.number(2, 4), 1))
leaves("depthwise", lambda m: grouped(m, 2, 2))
mends("groups", android=10, steps=1)(lambda m: grouped(m, m.number(2, 3), m.number(2, 3)))
leaves("groups", lambda m: grouped(m, 1, 3))


def with_multiplier(m, stated):
    channels = 3 * m.number(1, 3)
    return conv(
        m,
        image(m, 3),
        m.floats(1, 2, 2, channels),
        channels,
        "DEPTHWISE_CONV_2D",
        depth_multiplier=stated * channels // 3,
    )


mends("multiplier")(lambda m: with_multiplier(m, False))
leaves("multiplier", lambda m: with_multiplier(m, True))


def transposed(m, weights):
    x, stride, side, is_same = image(m, 3), m.number(1, 2), weights.shape[1], m.pick(False, True)
    sizes = [size * stride + (0 if is_same else side - stride) for size in x.shape[1:3]]
    y, options = Tensor("float32", [x.shape[0], *sizes, 2]), struct.pack("<3i", 2 - is_same, stride, stride)
    return m.add("Convolution2DTransposeBias", [x, weights, m.floats(2)], y, custom=options)


mends("transpose-conv", has_peer=False)(lambda m: transposed(m, m.floats(2, side := m.number(2, 4), side, 3)))
leaves("transpose-conv", lambda m: transposed(m, m.x([2, 2, 2, 3])))


def quantized_transposed(m, axis):
    x, weights = m.x([1, 3, 3, 2], "int8"), m.weights(channels := m.number(2, 5), 2, 2, 2, axis=axis)
    operands = [1, 6, 6, channels], weights, x, m.bias(x, weights, channels)
    return m.op("TRANSPOSE_CONV", *operands, like=x, stride_w=2, stride_h=2, version=3)


mends("scale-by-channel")(lambda m: quantized_transposed(m, None))
leaves("scale-by-channel", lambda m: quantized_transposed(m, 0))


def conv_3d(m, weights):
    x = m.op("RESHAPE", m.x([2 * 5 * 4 * 4 * 2]), [2, 5, 4, 4, 2])
    options = {"stride_d": m.number(1, 2), "dilation_d_factor": m.number(1, 2)}
    return m.flat(conv(m, x, weights, 3, "CONV_3D", **options))


mends("conv-3d")(lambda m: conv_3d(m, m.floats(*m.shape(3, 1, 3), 2, 3)))
leaves("conv-3d", lambda m: conv_3d(m, m.x([2, 2, 2, 2, 3])))


def resize(m, name, *options):
    return m.op(name, image(m, 2), m.shape(2, 1, 11), version=3, **{m.pick(*options): True} if options else {})


for rule, name in ("nearest", "RESIZE_NEAREST_NEIGHBOR"), ("bilinear", "RESIZE_BILINEAR"):
    mends(rule, android=10)(lambda m, name=name: resize(m, name, "align_corners", "half_pixel_centers"))
    leaves(rule, lambda m, name=name: resize(m, name), android=10)


@mends("blocks-of-image")
def dilated_in_one_dimension(m):
    x = m.op("SPACE_TO_BATCH_ND", m.x([1, 6, 2]), [2], [[1, 3]], version=3)
    return m.op("BATCH_TO_SPACE_ND", x, [2], [m.shape(2, 0, 2)], version=3)


mends("blocks-of-image")(lambda m: m.op("BATCH_TO_SPACE_ND", m.x([4, 3, 3, 2]), [2, 2], [m.shape(2, 1, 2), [0, 1]]))
leaves("blocks-of-image", lambda m: m.op("BATCH_TO_SPACE_ND", m.x([4, 3, 3, 2]), [2, 2], [[0, 0], [0, 0]]))


def pool_and_unpool(m, side, stride):
    x, options = m.x([1, 2 * stride, 3 * stride, 2]), struct.pack("<10i", 1, stride, stride, side, side, *[0] * 5)
    pooled = m.add("MaxPoolingWithArgmax2D", [x], [Tensor("float32", [1, 2, 3, 2]) for _ in "ab"], custom=options)
    return m.add("MaxUnpooling2D", pooled, Tensor("float32", x.shape), custom=options)


for rule in ("pool-with-argmax", "unpool"):
    mends(rule, has_peer=False)(lambda m: pool_and_unpool(m, side := m.number(2, 3), side))
    leaves(rule, lambda m: pool_and_unpool(m, 3, 2))


def mask_of_averages(m, height, width):
    window = {"filter_height": height, "filter_width": width, "stride_h": m.number(9, 40), "stride_w": m.number(9, 40)}
    x, padding = m.x([1, 96, 112, 3], within=(-1, 4)), m.number(0, 1)
    sizes = zip(x.shape[1:3], (height, width), (window["stride_h"], window["stride_w"]), strict=True)
    shape = [1, *((size - (side if padding else 1)) // stride + 1 for size, side, stride in sizes), 3]
    means = m.add(
        "AVERAGE_POOL_2D", [x], Tensor("float32", shape), padding=padding, activation=m.number(0, 2), **window
    )
    operands, options = [means, m.floats(2, 1, 1, 3), m.floats(2)], struct.pack("<3i", 1, 1, 1)
    return m.add("Convolution2DTransposeBias", operands, Tensor("float32", [*shape[:3], 2]), custom=options)


mends("wide-pool", has_peer=False)(lambda m: mask_of_averages(m, *m.shape(2, 64, 96)))
leaves("wide-pool", lambda m: mask_of_averages(m, 32, 64))
