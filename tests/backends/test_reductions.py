import numpy as np
import pytest
from layer_checks import (
    BOOL,
    FLOAT,
    INT,
    LONG,
    Operand,
    check_layer,
    operand,
    pick,
    quantized,
    random_shape,
    real_types,
    seeds,
)
from nnshim import ElementType

REDUCTIONS = {"Sum": np.sum, "Mean": np.mean, "Max": np.max, "Min": np.min, "Prod": np.prod}


def some_axes(rng, rank):
    return rng.permutation(rank)[: rng.integers(1, rank + 1)].tolist()


def real_operand(rng, rank=None):
    """An operand, and a type for an output."""
    element, output = real_types(rng, 2)
    return operand(rng, element, random_shape(rng, rank)), output


@pytest.mark.parametrize("operation", REDUCTIONS)
@seeds(40)
def test_reduce(rng, operation):
    x, output = real_operand(rng)
    axes, keep_dims = some_axes(rng, x.stored.ndim), pick(rng, [False, True])
    count = np.prod([x.stored.shape[axis] for axis in axes])
    if operation == "Prod":
        x, output = Operand(FLOAT, (1 + x.reals / count / 8).astype(np.float32)), FLOAT
    expected = np.atleast_1d(REDUCTIONS[operation](x.reals, tuple(axes), keepdims=keep_dims))
    # In float32, the error of many terms that cancel, or of many factors, grows with their number in any order.
    slack = {"Sum": 2**-18 * np.sqrt(count), "Prod": 2**-24 * count}.get(operation, 0)
    check_layer("Reduce", [x], expected, output, slack=slack, axes=axes, keep_dims=keep_dims, operation=operation)


@pytest.mark.parametrize("shape", [[1, 1 << 18], [1 << 16, 3]])
def test_a_long_sum_does_not_drift(shape):
    x = Operand(FLOAT, np.full(shape, 100.1, np.float32))
    axis = int(np.argmax(shape))
    check_layer("Reduce", [x], x.reals.mean(axis), axes=[axis], operation="Mean")


@seeds(10)
def test_any_and_all(rng):
    x = Operand(BOOL, rng.random(random_shape(rng, limit=200)) < pick(rng, [0.05, 0.95]))
    axes = some_axes(rng, x.stored.ndim)
    for operation, function in (("Max", np.any), ("Min", np.all)):
        check_layer("Reduce", [x], np.atleast_1d(function(x.stored, tuple(axes))), axes=axes, operation=operation)


@pytest.mark.parametrize("operation", ["Sum", "Max", "Min", "Prod"])
def test_integers_reduce_exactly(operation):
    x = operand(np.random.default_rng(0), LONG, [3, 5])
    check_layer("Reduce", [x], REDUCTIONS[operation](x.stored, 1), tuned=False, axes=[1], operation=operation)


@pytest.mark.parametrize(("operation", "identity"), [("Sum", 0), ("Prod", 1), ("Max", -np.inf), ("Min", np.inf)])
def test_reducing_nothing_gives_the_identity(operation, identity):
    x = Operand(FLOAT, np.zeros((2, 0), np.float32))
    check_layer("Reduce", [x], np.full(2, identity), tuned=False, axes=[1], operation=operation)


@pytest.mark.parametrize(("extreme", "function"), [("Max", np.nanargmax), ("Min", np.nanargmin)])
@seeds(30)
def test_arg_min_max(rng, extreme, function):
    x, _ = real_operand(rng)
    axis = int(rng.integers(-x.stored.ndim, x.stored.ndim))
    if x.element == FLOAT:
        x.stored = np.round(x.stored)
        x.stored.flat[0] = np.nan if x.stored.shape[axis] > 1 else 0
    expected = np.atleast_1d(function(x.reals, axis))
    check_layer("ArgMinMax", [x], expected, pick(rng, [INT, LONG]), extreme=extreme, axis=axis)


@seeds(40)
def test_top_k(rng):
    x = operand(rng, pick(rng, [FLOAT, INT, quantized(rng)]), [pick(rng, [1, 3]), pick(rng, [1, 5, 17, 100, 5000])])
    if x.element == FLOAT:
        x.stored = np.where(abs(x.stored) < 0.3, np.nan, np.round(x.stored, 1))
    k = min(pick(rng, [1, 2, 8, 9, 100]), x.stored.shape[1])
    order = np.argsort(-x.reals.astype(float), kind="stable")[:, :k]
    check_layer("TopK", [x], [np.take_along_axis(x.reals, order, 1), order], [x.element, INT], k=k)


@seeds(60)
def test_softmax(rng):
    x, output = real_operand(rng)
    axis, beta = pick(rng, [-1, int(rng.integers(x.stored.ndim))]), pick(rng, [1.0, 0.25, 20.0])
    shifted = beta * (x.reals - x.reals.max(axis, keepdims=True))
    logs = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
    probability = ElementType("quint8", 1 / 256) if output.quantized else FLOAT
    check_layer("Softmax", [x], np.exp(logs), probability, axis=axis, beta=beta)
    if beta <= 1:
        check_layer("LogSoftmax", [x], logs, output, axis=axis, beta=beta)


def test_softmax_of_masked_and_huge_scores():
    x = Operand(FLOAT, np.array([[1000, 1001, -np.inf], [-3e38, -3e38, -np.inf]], np.float32))
    check_layer("Softmax", [x], np.array([[0.26894142, 0.73105858, 0], [0.5, 0.5, 0]]), beta=1.0)


@pytest.mark.parametrize(("layout", "axis"), [("NHWC", 3), ("NCHW", 1)])
@seeds(15)
def test_normalizations(rng, layout, axis):
    x, output = real_operand(rng, 4)
    squares = x.reals**2
    expected = x.reals / np.sqrt(np.maximum(squares.sum(axis, keepdims=True), 0.5))
    check_layer("L2Normalization", [x], expected, output, layout=layout, epsilon=0.5)

    pixels = tuple({1, 2, 3} - {axis})
    centred = x.reals - x.reals.mean(pixels, keepdims=True)
    expected = 1.5 * centred / np.sqrt(x.reals.var(pixels, keepdims=True) + 0.5) - 2
    check_layer("InstanceNormalization", [x], expected, output, layout=layout, gamma=1.5, beta=-2, epsilon=0.5)

    radius = pick(rng, [0, 2, 20])
    padded = np.pad(squares, [(radius, radius) if i == axis else (0, 0) for i in range(4)])
    sums = np.lib.stride_tricks.sliding_window_view(padded, 2 * radius + 1, axis).sum(-1)
    fields = {"size": 2 * radius + 1, "k": 2, "alpha": 0.125, "beta": 0.75}
    check_layer("Normalization", [x], x.reals / (2 + 0.125 * sums) ** 0.75, output, layout=layout, **fields)
