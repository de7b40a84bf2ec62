from dataclasses import replace

import nnshim
import numpy as np
import pytest
from nnshim import ElementType
from operations.harness import BOOL, F32, FLOATS, I8, I32, I64, NUMBERS, REALS, U8, data, rescaled, to_layout

REDUCERS = {"MEAN": np.mean, "REDUCE_SUM": np.sum, "REDUCE_PROD": np.prod, "REDUCE_MAX": np.max, "REDUCE_MIN": np.min}
AXES = [[0], [-1], [1, 2], [2, 0, -1], [0, 1, 2]]


def reduce(function, x, axes, keep_dims):
    return np.atleast_1d(function(x.real, tuple({axis % 3 for axis in axes}), keepdims=keep_dims))


@pytest.mark.parametrize("keep_dims", [False, True])
@pytest.mark.parametrize("element", REALS)
@pytest.mark.parametrize("name", REDUCERS)
def test_reducers(ops, name, element, keep_dims):
    x = ops.random(element, [2, 3, 4], -1.5, 1.5)
    for axes in AXES:
        ops.check(reduce(REDUCERS[name], x, axes, keep_dims), name, x, axes, keep_dims, output=rescaled(element, 2))


@pytest.mark.parametrize("element", [I32, I64])
@pytest.mark.parametrize("name", ["REDUCE_SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"])
def test_reducers_of_integers(ops, name, element):
    x = data([[2**24 + 1, 3], [-7, 5]], element)
    ops.check(REDUCERS[name](x.real, 1), name, x, [1])


@pytest.mark.parametrize(("name", "function"), [("REDUCE_ALL", np.all), ("REDUCE_ANY", np.any)])
def test_logical_reducers(ops, name, function):
    x = ops.random(BOOL, [2, 3, 4])
    for axes in AXES:
        ops.check(reduce(function, x, axes, False), name, x, axes)


def test_no_axes_reduce_nothing(ops):
    x = ops.random(F32, [2, 3])
    ops.check(x.real, "REDUCE_SUM", x, data([], I32).fixed())


@pytest.mark.parametrize("element", NUMBERS)
@pytest.mark.parametrize(("name", "function"), [("ARGMAX", np.argmax), ("ARGMIN", np.argmin)])
def test_arg_extremes_take_the_first_of_equals(ops, name, function, element):
    x = data(ops.rng.integers(0, 3, [4, 5, 6]), element)
    for axis, index in [(0, I32), (1, I64), (-1, I32)]:
        ops.check(function(x.stored, axis), name, x, axis, output=index)
    ops.check([function([1, 2, 0])], name, data([1, 2, 0], element), 0)


@pytest.mark.parametrize("element", NUMBERS)
def test_top_k_orders_equals_as_asked(ops, element):
    x = data(ops.rng.integers(0, 30, [3, 2, 100]), element)
    higher_first = np.argsort(x.real, kind="stable")[..., ::-1]
    for stable, order in [(False, higher_first), (True, np.argsort(-x.real, kind="stable"))]:
        values, indices = ops.run("TOPK_V2", x, 7, stable=stable)
        np.testing.assert_array_equal(indices.stored, order[..., :7])
        np.testing.assert_array_equal(values.stored, np.take_along_axis(x.stored, order[..., :7], -1))


@pytest.mark.parametrize("element", REALS)
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_softmax(ops, element, axis):
    x = ops.random(element, [3, 4, 19])
    powers = np.exp(0.75 * x.real)
    expected = powers / powers.sum(axis, keepdims=True)
    ops.check(expected, "SOFTMAX", x, 0.75, axis)
    ops.check(np.log(expected), "LOG_SOFTMAX", x, 0.75, axis, output=rescaled(element, 2))


@pytest.mark.parametrize("element", [*FLOATS, U8, I8])
@pytest.mark.parametrize("shape", [[7], [3, 4, 5], [2, 3, 4, 5], [2, 3, 1, 1]], ids=str)
def test_l2_normalization_along_each_axis(ops, element, shape):
    x = ops.random(element, shape, 0.1, 3)
    for axis in range(len(shape)):
        ops.check(x.real / np.linalg.norm(x.real, axis=axis, keepdims=True), "L2_NORMALIZATION", x, axis)


@pytest.mark.parametrize("element", [F32, ElementType("quint8", 0.5, 9)])
def test_l2_normalization_of_zeros_is_zero(ops, element):
    ops.check([[0, 0]], "L2_NORMALIZATION", data([[element.zero_point] * 2], element))


@pytest.mark.parametrize("element", FLOATS)
@pytest.mark.parametrize("radius", [0, 2, 2**31 - 1])
@pytest.mark.parametrize("shape", [[7], [3, 6, 5], [2, 6, 4, 5]], ids=str)
def test_local_response_normalization_along_each_axis(ops, element, radius, shape):
    x = ops.random(element, shape)
    for axis, size in enumerate(shape):
        near = abs(np.subtract.outer(np.arange(size), np.arange(size))) <= radius
        sums = np.moveaxis(np.moveaxis(x.real**2, axis, -1) @ near, -1, axis)
        ops.check(x.real / (2 + 0.5 * sums) ** 0.75, "LOCAL_RESPONSE_NORMALIZATION", x, radius, 2, 0.5, 0.75, axis)


@pytest.mark.parametrize("nchw", [False, True])
@pytest.mark.parametrize("element", FLOATS)
def test_instance_normalization(ops, element, nchw):
    x = ops.random(element, [2, 3, 4, 5])
    mean, variance = x.real.mean((1, 2), keepdims=True), x.real.var((1, 2), keepdims=True)
    expected = to_layout((x.real - mean) * 2 / np.sqrt(variance + 0.125) - 1, nchw)
    ops.check(expected, "INSTANCE_NORMALIZATION", replace(x, stored=to_layout(x.stored, nchw)), 2, -1, 0.125, nchw)


@pytest.mark.parametrize(
    ("name", "operands", "message"),
    [
        ("MEAN", [[2]], "axis 2 is out of range"),
        ("ARGMAX", [-3], "axis -3 is out of range"),
        ("TOPK_V2", [0], "k is 0"),
        ("TOPK_V2", [4], "k is 4"),
        ("SOFTMAX", [0], "beta is 0"),
        ("LOCAL_RESPONSE_NORMALIZATION", [-1, 1, 1, 1], "radius is -1"),
    ],
)
def test_wrong_values_are_refused(ops, name, operands, message):
    with pytest.raises(nnshim.Error, match=message):
        ops.run(name, ops.random(F32, [2, 3]), *operands, extended=False)
