import math

import numpy as np
from tflite_writer import constant

from tflite_cases.draw import EIGHT_BIT, FLOAT, QUANTIZED, case

WEIGHTED = f"{FLOAT} {QUANTIZED} hybrid"
SAME, VALID = 0, 1


def weights_and_bias(d, x, shape, axis=0, by_channel=True):
    """Scaled so that the outputs stay near the inputs' range."""
    largest = 1 / math.sqrt(math.prod(shape) / shape[axis])
    if d.variant in (FLOAT, "uint8"):
        w = d.pick(d.constant, d.constant, d.input)(shape, -largest, largest)
    else:
        w = d.symmetric(shape, largest, axis if by_channel else None)
    if not d.is_quantized:
        return w, d.constant([shape[axis]])
    scale = np.float32(x.scale) * np.float32(w.scale)
    stored = np.rint(d.rng.uniform(-1, 1, shape[axis]) / scale)
    return w, constant(stored, "int64" if d.dtype == "int16" else "int32", scale=scale)


def window(d, dilates=True, axes="hw"):
    options = {"padding": d.pick(SAME, VALID), "activation": d.int(0, 3)}
    for axis in axes:
        options[f"stride_{axis}"] = d.int(1, 3)
        if dilates:
            options[f"dilation_{axis}_factor"] = d.pick(1, 1, 2)
    return options


def image(d, channels):
    return d.input([d.int(1, 2), *d.ints(2, 5, 9), channels])


@case("CONV_2D", WEIGHTED)
def conv_2d(d):
    groups, per_group = 1 if d.variant == "hybrid" else d.pick(1, 1, 2, 3), d.int(1, 5)
    x = image(d, groups * per_group)
    shape = [groups * d.int(1, 9), *d.ints(2, 1, 3), per_group]
    d.add([x, *weights_and_bias(d, x, shape, by_channel=d.flag())], d.type(), **window(d))


@case("DEPTHWISE_CONV_2D", WEIGHTED)
def depthwise_conv_2d(d):
    channels, multiplier = d.int(2, 9), d.pick(1, 1, 2, 3)
    x = image(d, channels)
    operands = weights_and_bias(d, x, [1, *d.ints(2, 1, 3), channels * multiplier], axis=3)
    d.add([x, *operands], d.type(), depth_multiplier=d.pick(0, multiplier), **window(d))


@case("TRANSPOSE_CONV", f"{FLOAT} {QUANTIZED}")
def transpose_conv(d):
    options, kernel, sizes = window(d, dilates=False), d.ints(2, 1, 4), d.ints(2, 4, 9)
    strides = options["stride_h"], options["stride_w"]
    reach = [1, 1] if options["padding"] == SAME else kernel
    x = d.input([d.int(1, 2), *((n - k) // s + 1 for n, k, s in zip(sizes, reach, strides, strict=True)), d.int(1, 5)])
    w, b = weights_and_bias(d, x, [d.int(1, 5), *kernel, x.shape[3]])
    d.add([d.parameter([x.shape[0], *sizes, w.shape[0]]), w, x, *d.pick([], [b])], d.type(), version=4, **options)


@case("CONV_3D", FLOAT)
def conv_3d(d):
    x = d.input([d.int(1, 2), *d.ints(3, 5, 6), d.int(1, 3)])
    w, b = weights_and_bias(d, x, [*d.ints(3, 1, 3), x.shape[4], d.int(1, 3)], axis=4)
    d.add([x, w, d.pick(b, None)], d.type(), **window(d, axes="dhw"))


@case("FULLY_CONNECTED", WEIGHTED)
def fully_connected(d):
    keep, depth = d.flag(), d.int(1, 20)
    x = d.input([*d.shape(0, 4), *([depth] if keep or d.flag() else [depth, 1])])
    w, b = weights_and_bias(d, x, [d.int(1, 20), depth], by_channel=d.flag())
    d.add([x, w, *d.pick([b], [b], [None], [])], d.type(), activation=d.int(0, 3), keep_num_dims=keep)


@case("BATCH_MATMUL", f"{FLOAT} int8 int16 hybrid")
def batch_matmul(d):
    batches = d.shape(0, 1 if d.variant == "hybrid" else 3)  # with more, LiteRT's hybrid kernel departs from NumPy
    (rows, depth, columns), adj_x, adj_y = d.ints(3, 1, 9), d.flag(), d.flag()
    x = d.input([*d.broadcasting(batches), *([depth, rows] if adj_x else [rows, depth])])
    shape = [*d.broadcasting(batches), *([columns, depth] if adj_y else [depth, columns])]
    y = d.symmetric(shape) if d.variant == "hybrid" else d.operand(shape, -1, 1)
    d.add([x, y], d.type(-12, 12), adj_x=adj_x, adj_y=adj_y)


@case("AVERAGE_POOL_2D MAX_POOL_2D", f"{FLOAT} {QUANTIZED}")
@case("L2_POOL_2D", FLOAT)
def pool(d):
    x = image(d, d.int(1, 9))
    d.add([x], d.like(x), filter_height=d.int(1, 5), filter_width=d.int(1, 5), **window(d, dilates=False))


@case("RESIZE_BILINEAR", f"{FLOAT} {EIGHT_BIT}")
@case("RESIZE_NEAREST_NEIGHBOR", f"{FLOAT} {QUANTIZED}")
def resize(d):
    x, mode = image(d, d.int(1, 9)), d.int(0, 2)
    d.add([x, d.parameter(d.ints(2, 1, 14))], d.like(x), align_corners=mode == 1, half_pixel_centers=mode == 2)
