"""Every layer but the linear ones, over wider ranges than the conformance cases reach."""

import nnshim
import numpy as np
import pytest
from gpu.checks import I8, U8, Net
from layer_checks import BOOL, FLOAT, HALF, INT, pick

SPECIAL = [0, -0.0, np.inf, -np.inf, np.nan]
WIDE = np.concatenate([np.linspace(-88, 88, 4001), np.geomspace(1e-30, 1e30, 500), -np.geomspace(1e-30, 1e30, 500)])
by_type = pytest.mark.parametrize("element", [FLOAT, HALF, I8], ids=lambda element: element.dtype)


def small_shape(rng, rank=None):
    return [pick(rng, [1, 2, 3, 4, 5, 8]) for _ in range(rank or rng.integers(1, 5))]


@pytest.mark.parametrize(
    "function",
    ["Sigmoid", "Tanh", "Linear", "Relu", "BoundedRelu", "SoftRelu", "LeakyRelu", "Abs", "Elu", "HardSwish", "Gelu"],
)
def test_activations(function):
    net = Net()
    net.check(net.add("Activation", net.given([*WIDE, *SPECIAL]), function=function, a=1.5, b=0.5))


@pytest.mark.parametrize("operation", ["Rsqrt", "Sqrt", "Exp", "Neg", "Log", "Ceil"])
def test_unary_operations(operation):
    net = Net()
    net.check(net.add("ElementwiseUnary", net.given([*WIDE, *SPECIAL]), operation=operation))


@pytest.mark.parametrize("operation", ["Add", "Sub", "Mul", "Div", "Maximum", "Minimum", "SquaredDifference"])
def test_binary_operations(operation):
    net, numbers = Net(), np.array([*WIDE[:4001:100], *SPECIAL])
    net.check(net.binary(operation, net.given(numbers[:, None]), net.given(numbers)))


@pytest.mark.parametrize("operation", ["Equal", "NotEqual", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"])
def test_comparisons(operation):
    net, numbers = Net(), np.array([-1, 1, 2, *SPECIAL])
    net.check(net.add("Comparison", net.given(numbers[:, None]), net.given(numbers), operation=operation, output=BOOL))


def test_broadcasts():
    for seed in range(40):
        net = Net(seed)
        shape = small_shape(net.rng, 5)
        a, b = ([size if net.rng.random() < 0.6 else 1 for size in shape[net.rng.integers(3) :]] for _ in range(2))
        net.check(net.binary("Sub", net.random(a), net.random(b, constant=seed % 3 == 0)), exact=True)


@pytest.mark.parametrize(("source", "target"), [(FLOAT, INT), (INT, FLOAT), (FLOAT, BOOL), (BOOL, HALF), (HALF, INT)])
def test_casts(source, target):
    net = Net()
    numbers = [0, 0.5, -0.5, 1.5, -2.5, 300, 2**31, -(2**33), np.inf] if source == FLOAT else [0, 1, -7, 300]
    net.check(net.add("Cast", net.given(numbers, source), output=target), exact=True)


def test_quantizing_rounds_ties_away_from_zero_and_saturates():
    net = Net()
    net.check(net.add("Quantize", net.given(np.arange(-400, 400) / 32), output=I8), exact=True)


@by_type
@pytest.mark.parametrize("operation", ["Sum", "Mean", "Max", "Min"])
def test_reductions(element, operation):
    for seed in range(12):
        net = Net(seed)
        shape = small_shape(net.rng)
        axes = [axis for axis in range(len(shape)) if net.rng.random() < 0.5]
        x = net.random(shape, element, gain=0.2)
        net.check(net.add("Reduce", x, axes=axes, keep_dims=seed % 2 == 0, operation=operation))


@pytest.mark.parametrize(("shape", "axis"), [([3, 7], 1), ([7, 3], 0), ([2, 1001], 1), ([2, 700, 5], 1), ([400001], 0)])
def test_lines(shape, axis):
    net = Net()
    x = net.random(shape, gain=8)
    softmaxes = [net.add(layer, x, axis=axis, beta=beta) for layer, beta in (("Softmax", -0.5), ("LogSoftmax", 1))]
    ties = net.add("Floor", x)
    extremes = [net.add("ArgMinMax", ties, axis=axis, extreme=extreme, output=INT) for extreme in ("Min", "Max")]
    net.check(*softmaxes, *extremes, net.add("Reduce", x, axes=[axis], operation="Mean"))


def test_normalizations_keep_their_digits_far_from_zero():
    net = Net()
    x = net.given(net.rng.normal(30, 1, [2, 20, 20, 5]))
    instance = net.add("InstanceNormalization", x, gamma=0.5, beta=2, epsilon=1e-3, layout="NHWC")
    net.check(instance, net.add("L2Normalization", x, layout="NHWC"))


@by_type
@pytest.mark.parametrize("kind", ["Max", "Average", "L2"])
def test_pooling(element, kind):
    for seed in range(8):
        net = Net(seed)
        size, pad = pick(net.rng, [(2, 0), (3, 1), (2, 2), (7, 0)])
        fields = {f"pad_{side}": pad for side in ("left", "right", "top", "bottom")}
        fields |= {"rounding": pick(net.rng, ["Floor", "Ceiling"]), "padding": pick(net.rng, ["Counted", "Excluded"])}
        x = net.random([2, 7, 7, 5], element)
        net.check(net.add("Pooling2d", x, kind=kind, width=size, height=size, stride_x=2, stride_y=3, **fields))


@by_type
@pytest.mark.parametrize("method", ["Nearest", "Bilinear"])
def test_resizing(element, method):
    for seed, fields in enumerate([{}, {"align_corners": True}, {"half_pixel_centers": True}]):
        net = Net(seed)
        x = net.random([2, 5, 9, 6], element)
        net.check(net.add("Resize", x, width=4, height=12, method=method, **fields), exact=method == "Nearest")


def random_move(net, x):
    rng, shape = net.rng, list(x.shape)
    begin = [int(rng.integers(size)) for size in shape]
    axis = int(rng.integers(len(shape)))
    pads = [int(rng.integers(size)) for size in shape for _ in range(2)]
    wider = [*shape[:axis], pick(rng, [1, 3, 4]), *shape[axis + 1 :]]
    others = [net.random(wider, x.element) for _ in range(rng.integers(5))]
    moves = [
        lambda: net.add("Transpose", x, order=rng.permutation(len(shape)).tolist()),
        lambda: net.add("Reshape", x, shape=rng.permutation(shape).tolist()),
        lambda: net.add("Slice", x, begin=begin, size=np.subtract(shape, begin).tolist()),
        lambda: net.add(
            "Pad", x, pads=pads, value=pick(rng, [0, 3]), mode=pick(rng, ["Constant", "Reflect", "Symmetric"])
        ),
        lambda: net.add("Tile", x, multiples=rng.integers(1, 3, len(shape)).tolist()),
        lambda: net.add("ReverseV2", x, net.given([axis], INT, constant=True)),
        lambda: net.add("Gather", x, net.given(rng.integers(shape[axis], size=3), INT, constant=True), axis=axis),
        lambda: net.add("Concat", *others, x, axis=axis),
        lambda: net.add("Stack", x, x, x, x, axis=int(rng.integers(len(shape) + 1))),
    ]
    return pick(rng, moves)()


@pytest.mark.parametrize("element", [FLOAT, HALF, U8, INT], ids=lambda element: element.dtype)
def test_moves(element):
    for seed in range(120):
        net = Net(seed)
        x = net.random(small_shape(net.rng), element)
        net.check(random_move(net, random_move(net, x)), exact=True)


def test_blocks():
    net = Net()
    x = net.random([4, 4, 6, 8])
    net.check(
        net.add("SpaceToDepth", x, block_size=2),
        net.add("DepthToSpace", x, block_size=2),
        net.add("SpaceToBatchNd", x, block=[2, 3], pads=[1, 1, 0, 3]),
        net.add("BatchToSpaceNd", x, block=[2, 2], crops=[1, 0, 2, 1]),
        net.add("ChannelShuffle", x, axis=3, groups=2),
        exact=True,
    )


def test_a_concatenation_requantizes_only_what_differs():
    net = Net()
    net.check(net.add("Concat", net.random([2, 3], U8), net.random([2, 6], U8._replace(scale=0.1)), axis=1))


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda net: net.add("ElementwiseUnary", net.random([4]), operation="Sin"), "no shader for"),
        (lambda net: net.binary("Add", net.random([4], INT), net.random([4], INT)), "computes in int32"),
        (lambda net: net.add("Gather", net.random([4]), net.given([1], INT)), "indices are not constant"),
        (lambda net: net.add("FullyConnected", net.random([1, 40000], U8), net.random([40000, 1], U8)), "overflow"),
    ],
)
def test_what_it_cannot_do_exactly_falls_to_the_next_backend(build, reason):
    net = Net()
    net.graph.output(build(net))
    with pytest.raises(nnshim.UnsupportedError, match=reason):
        nnshim.compile(net.graph, backends=["gpu"])
    assert "gpu" not in {
        x.backend for x in nnshim.compile(net.graph, backends=["gpu", "reference"]).profile(*net.arrays)
    }
