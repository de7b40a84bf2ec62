import nnshim
import numpy as np
import pytest
from gpu.checks import I8, REALS, U8, Net
from layer_checks import FLOAT, HALF, INT, pick
from nnshim import ElementType

by_type = pytest.mark.parametrize("element", REALS, ids=lambda element: element.dtype)
by_constancy = pytest.mark.parametrize("constant", [True, False], ids=["constant", "given"])


def linear(net, layer, x, shape, terms, axis=0, constant=True, **fields):
    """A layer with random weights and a bias, whose results are of about unit size. Signed weights scale by channel."""
    element, outputs = x.element, shape[axis]
    if element.quantized:
        scale = 1 / (200 * terms**0.5)
        scales = tuple(net.rng.uniform(scale / 2, scale, outputs))
        kind = ElementType("quint8", scale, 131) if element == U8 else ElementType("qsymm8", scales, axis=axis)
        weights = net.random(shape, kind, constant)
        bias = net.given(net.rng.integers(-2000, 2000, outputs), INT, constant)
    else:
        weights = net.random(shape, element, constant, gain=0.1 / terms**0.5)
        bias = net.random([outputs], element, constant, gain=0.3)
    return net.add(layer, x, weights, bias, has_bias=True, **fields)


def inner(net, shape, element, gain=1.0):
    """A tensor between layers, which a relaxed model stores as float16."""
    x = net.random(shape, element, gain=gain)
    return net.add("ElementwiseUnary", x, operation="Neg") if element == FLOAT else x


def window(rng, dilates=True):
    fields = {f"pad_{side}": int(rng.integers(3)) for side in ("left", "right", "top", "bottom")}
    for name in ("stride", "dilation") if dilates else ("stride",):
        fields |= {f"{name}_{axis}": pick(rng, [1, 1, 2, 3]) for axis in "xy"}
    return fields | {"layout": "NHWC"}


@by_type
@by_constancy
def test_convolutions(element, constant):
    for seed in range(12):
        net = Net(seed)
        groups, depth, outputs = pick(net.rng, [(1, 3, 8), (1, 5, 1), (1, 16, 7), (2, 4, 8), (3, 2, 3), (5, 1, 1)])
        height, width = (int(size) for size in net.rng.integers(1, 4, 2))
        x = net.random([2, 8, 9, groups * depth], element)
        shape, terms = [groups * outputs, height, width, depth], height * width * depth
        net.check(linear(net, "GroupedConvolution2d", x, shape, terms, 0, constant, groups=groups, **window(net.rng)))


@by_type
def test_depthwise_convolutions(element):
    for seed in range(8):
        net = Net(seed)
        channels, multiplier, size = pick(net.rng, [(8, 1, 3), (7, 1, 5), (5, 1, 6), (3, 2, 3), (1, 6, 2)])
        x = net.random([2, 16, 17, channels], element)
        shape = [1, size, size, channels * multiplier]
        net.check(linear(net, "DepthwiseConvolution2d", x, shape, size**2, 3, seed % 4 > 0, **window(net.rng)))


@by_type
def test_transposed_convolutions(element):
    for seed in range(10):
        net = Net(seed)
        shape = [pick(net.rng, [1, 6, 8]), pick(net.rng, [1, 2, 3, 4]), pick(net.rng, [1, 2, 3, 5]), 5]
        x = net.random([2, 6, 7, 5], element)
        net.check(linear(net, "TransposeConvolution2d", x, shape, 20, **window(net.rng, dilates=False)))


def test_a_volume():
    net = Net()
    fields = window(net.rng) | {"layout": "NDHWC", "stride_z": 2, "pad_front": 1, "pad_back": 2}
    net.check(linear(net, "Convolution3d", net.random([2, 5, 8, 8, 3]), [3, 2, 3, 3, 6], 54, 4, **fields))


# With enough pixels to fill a device, and so to get each of the larger tiles.
@pytest.mark.parametrize(("element", "relaxed"), [(FLOAT, False), (FLOAT, True), (U8, False), (I8, False)])
@pytest.mark.parametrize(
    ("layer", "image", "outputs", "size"),
    [
        ("Convolution2d", [1, 67, 67], 27, 3),
        ("Convolution2d", [1, 131, 131], 3, 1),
        ("Convolution2d", [32, 32, 2], 32, 2),
        ("TransposeConvolution2d", [1, 35, 37], 24, 3),
    ],
)
def test_large_tiles(element, relaxed, layer, image, outputs, size):
    net = Net()
    stride = 2 if layer == "TransposeConvolution2d" else 1
    fields = {"stride_x": stride, "stride_y": stride, "pad_left": size // 2, "pad_top": size // 2, "layout": "NHWC"}
    x = inner(net, [*image, 17], element)
    net.check(linear(net, layer, x, [outputs, size, size, 17], size * size * 17, **fields), relaxed=relaxed)


@pytest.mark.parametrize(("element", "relaxed"), [(FLOAT, False), (FLOAT, True), (U8, False)])
def test_any_division_of_the_work(element, relaxed):
    """From a few pixels with deep sums, which teams share, to many shallow ones."""
    for seed in range(16):
        net = Net(seed)
        side, depth = pick(net.rng, [(3, 260), (7, 70), (13, 33), (29, 18), (60, 17)])
        outputs, height, width = int(net.rng.integers(1, 90)), *(pick(net.rng, [1, 2, 3]) for _ in range(2))
        fields = window(net.rng) | {"pad_left": 2, "pad_right": 2, "pad_top": 2, "pad_bottom": 2}
        x, shape = inner(net, [1, side, side + 1, depth], element), [outputs, height, width, depth]
        net.check(linear(net, "Convolution2d", x, shape, height * width * depth, **fields), relaxed=relaxed)


@pytest.mark.parametrize(("size", "stride", "dilation"), [(3, 1, 1), (5, 2, 1), (3, 1, 2), (7, 1, 1)])
def test_a_large_depthwise_convolution_that_is_written_as_groups(size, stride, dilation):
    net = Net()
    fields = window(net.rng) | {"stride_x": stride, "stride_y": 1, "dilation_x": dilation, "groups": 30}
    y = linear(net, "GroupedConvolution2d", net.random([1, 70, 90, 30]), [30, size, size, 1], size**2, **fields)
    net.check(y)
    assert nnshim.compile(net.graph, backends=["gpu"]).profile(*net.arrays)[0].label.endswith("by depthwise")


@pytest.mark.parametrize("element", [FLOAT, I8], ids=["float32", "qint8"])
def test_batches_of_matrices(element):
    for seed in range(24):
        net = Net(seed)
        rows, depth, columns = (pick(net.rng, [1, 3, 8, 13]) for _ in range(3))
        left, right = pick(net.rng, [([], []), ([3], [3]), ([2, 1], [3]), ([2, 3], [1, 1]), ([1], [2, 2])])
        flip_x, flip_y = (bool(flip) for flip in net.rng.integers(2, size=2))
        x = net.random(left + [rows, depth][:: -1 if flip_x else 1], element, gain=0.3)
        y = net.random(right + [depth, columns][:: -1 if flip_y else 1], element, seed % 3 == 0, gain=0.3)
        output = element._replace(scale=2.0) if element.quantized else element
        net.check(net.add("BatchMatMul", x, y, transpose_x=flip_x, transpose_y=flip_y, output=output))


@pytest.mark.parametrize(("element", "relaxed"), [(FLOAT, False), (FLOAT, True), (HALF, False), (U8, False)])
@pytest.mark.parametrize(("rows", "depth"), [(1, 32001), (600, 4608)])
def test_deep_sums(element, relaxed, rows, depth):
    net = Net()
    x = inner(net, [rows, depth], element, gain=0.5)
    net.check(linear(net, "FullyConnected", x, [32, depth], depth, transpose_weights=True), relaxed=relaxed)


def test_a_sum_longer_than_a_driver_lets_one_loop_run():
    net = Net()
    net.check(net.add("FullyConnected", net.given(np.ones([1, 300000])), net.given(np.ones([300000, 2]))), exact=True)


def test_integer_sums_are_exact_where_floats_would_not_be():
    # The sum climbs past 2^29 and comes back to 51.
    net, unit, half = Net(), ElementType("quint8", 1.0, 0), 16000
    x = net.given([[253] * half + [51] + [253] * half], unit)
    weights = net.given([[255] * half + [129] + [1] * half], unit._replace(zero_point=128), constant=True)
    net.check(net.add("FullyConnected", x, weights, transpose_weights=True), exact=True)


@pytest.mark.parametrize("kind", [HALF, I8, ElementType("qsymm8", (0.01, 0.02, 0.03), 0, 0)], ids=str)
def test_floats_meet_weights_as_they_are_stored(kind):
    net = Net()
    weights = net.add("Dequantize", net.random([3, 10], kind, constant=True), output=FLOAT)
    assert net.check(net.add("FullyConnected", net.random([5, 10], gain=0.1), weights, transpose_weights=True)) == 1


def test_channels_first():
    net = Net()
    x = net.random([1, 5, 6, 7])
    for _ in range(3):
        x = linear(net, "Convolution2d", x, [5, 5, 2, 2], 20, stride_x=1, stride_y=1, layout="NCHW")
    assert net.check(x) == 3 + 2
