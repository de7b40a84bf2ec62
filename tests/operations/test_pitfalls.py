"""Faults that users of NNAPI drivers have met, each with its right result."""

import nnshim
import numpy as np
import pytest
import tflite_writer as tflite
from nnshim import ElementType
from operations.harness import F16, F32, I32, data


def uint8(scale, zero_point=0):
    return ElementType("quint8", scale, zero_point)


def int8(scale, zero_point=0):
    return ElementType("qint8", scale, zero_point)


def row(*values):
    """An image of one row and one channel."""
    return np.reshape(values, [1, 1, -1, 1]).astype(np.float32)


@pytest.fixture
def nnapi(ops):
    """Holds an operation that NNAPI itself takes to its exact result."""
    return lambda *arguments, **named: ops.check_stored(*arguments, extended=False, **named)


@pytest.fixture
def run_tflite(ops):
    def run(operator, x, constants, shape, **options):
        graph, x = tflite.Graph(), np.float32(x)
        inputs = [graph.input(tflite.Tensor("float32", x.shape)), *constants]
        y = graph.add(operator, inputs, tflite.Tensor("float32", shape), **options)
        return ops.execute(nnshim.load(tflite.write(graph.output(y))), [x])[0].tolist()

    return run


def test_narrow_accumulator(nnapi):
    nnapi([[[[255]]]], "AVERAGE_POOL_2D", data(np.full([1, 17, 17, 1], 255), uint8(1)), filter=17)


def test_float16_accumulator(ops, nnapi):
    nnapi([1], "MEAN", data(np.ones(4096), F16), [0])
    model = nnshim.Model(relaxed=True)
    model.mean(model.input(F32, [4096]), [0])
    assert ops.execute(model, [np.ones(4096, np.float32)])[0] == [1]


def test_padding_counted_in_an_average(nnapi):
    x = data(np.reshape([1, 2, 3, 4], [1, 2, 2, 1]))
    nnapi(np.reshape([2.5, 3, 3.5, 4], [1, 2, 2, 1]), "AVERAGE_POOL_2D", x, "same", filter=2)


@pytest.mark.parametrize(("pool", "expected"), [("MAX_POOL_2D", 0), ("AVERAGE_POOL_2D", -1)])
def test_pad_folded_into_a_pool(ops, pool, expected):
    model = nnshim.Model()
    model.add_operation(pool, model.pad(model.input(F32, [1, 1, 1, 1]), [[0, 0], [1, 1], [1, 1], [0, 0]]), filter=3)
    assert ops.execute(model, [row(-9)])[0].item() == pytest.approx(expected)


def test_same_padding_on_the_wrong_side(nnapi):
    nnapi(row(6, 7), "CONV_2D", data(row(1, 2, 3, 4)), row(1, 1, 1), padding="same", stride=2)


def test_transposed_convolution_cropped_on_the_wrong_side(nnapi):
    options = {"output_shape": [1, 1, 4, 1], "padding": "same", "stride": (1, 2)}
    nnapi(row(1, 1, 3, 2), "TRANSPOSE_CONV_2D", data(row(1, 2)), row(1, 1, 1), **options)


def test_channel_count_not_a_multiple_of_the_vector(nnapi):
    expected = np.reshape([12, 18, 12, 18, 27, 18, 12, 18, 12], [1, 3, 3, 1]).repeat(45, axis=3)
    pads = dict.fromkeys(["pad_left", "pad_right", "pad_top", "pad_bottom"], 1)
    nnapi(expected, "CONV_2D", data(np.ones([1, 5, 5, 3])), np.ones([45, 3, 3, 3]), stride=2, **pads)


def test_depth_multiplier(nnapi):
    nnapi([[[[1, 2, 30, 40]]]], "DEPTHWISE_CONV_2D", data([[[[1, 10]]]]), [[[[1, 2, 3, 4]]]], depth_multiplier=2)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ({}, row(0, 2, 4, 4)),
        ({"align_corners": True}, row(0, 4 / 3, 8 / 3, 4)),
        ({"half_pixel_centers": True}, row(0, 1, 3, 4)),
    ],
)
def test_resize_modes_mixed_up(ops, mode, expected):
    ops.check(expected, "RESIZE_BILINEAR", data(row(0, 4)), width=4, height=1, **mode)


def test_softmax_overflow(ops):
    ops.check([[0.268941, 0.731059]], "SOFTMAX", data([[1000, 1001]]))


def test_padding_with_zero_rather_than_the_zero_point(nnapi):
    nnapi([-10, 4, -10], "PAD", data([4], int8(0.5, -10)), [[1, 1]])


def test_signed_zero_point(nnapi):
    nnapi([-12, -2], "PRELU", data([-18, -2], int8(0.5, -10)), data([1], int8(0.25)).fixed())


def test_no_requantizing(nnapi):
    nnapi([20, 10], "CONCATENATION", [data([10], uint8(1)), data([10], uint8(0.5))], 0, output=uint8(0.5))


def test_per_channel_bias_scale(nnapi):
    filters = data(np.full([2, 1, 1, 1], 2), ElementType("qsymm8", [0.5, 2], axis=0)).fixed()
    nnapi([[[[12, 48]]]], "CONV_2D", data([[[[10]]]], int8(1)), filters, data([4, 4], I32).fixed())


def test_multiplier_above_one(nnapi):
    nnapi([[24]], "FULLY_CONNECTED", data([[3]], uint8(1)), data([[2]], uint8(1)).fixed(), output=uint8(0.25))


def test_weights_taken_for_constants(ops):
    model = nnshim.Model()
    model.conv_2d(model.input(F32, [1, 1, 1, 1]), model.input(F32, [1, 1, 1, 1]))
    compiled = nnshim.compile(model, backends=ops.backends)
    assert [compiled.run(row(3), row(weight))[0].item() for weight in (2, 5)] == [6, 15]


def test_broadcast_of_unequal_ranks(nnapi):
    nnapi([[False, True], [True, False]], "GREATER", data([[1, 5], [3, 2]]), data([2]))


def test_rank_zero_constant_in_a_tflite_file(run_tflite):
    assert run_tflite("POW", [2, 3], [np.array(3, np.float32)], [2]) == [8, 27]
    assert run_tflite("MEAN", [[1, 2], [3, 4]], [np.array(0, np.int32)], [2]) == [2, 3]


def test_several_reduced_axes(nnapi):
    nnapi(np.full([1, 1, 1, 3], 4), "REDUCE_SUM", data(np.ones([1, 2, 2, 3])), [1, 2], keep_dims=True)


def test_rank_three_into_fully_connected(nnapi, run_tflite):
    x, weights = np.ones([1, 2, 3]), np.ones([4, 3], np.float32)
    nnapi(np.full([2, 4], 3), "FULLY_CONNECTED", data(x), weights)
    assert run_tflite("FULLY_CONNECTED", x, [weights], [1, 2, 4], keep_num_dims=True) == [[[3] * 4] * 2]


def test_rank_four_assumed(run_tflite):
    constants = [np.int32([2]), np.int32([[0, 0]])]
    assert run_tflite("SPACE_TO_BATCH_ND", [[[1], [2], [3], [4]]], constants, [2, 2, 1]) == [[[1], [3]], [[2], [4]]]


def test_omitted_operand(ops, nnapi):
    x = data([[1, 2, 3], [4, 5, 6]])
    nnapi([[1, 4], [2, 5], [3, 6]], "TRANSPOSE", x)
    with pytest.raises(nnshim.Error, match="names an axis twice"):
        ops.run("TRANSPOSE", x, [0, 0])


def test_rank_five(ops):
    x = data(np.zeros([1, 3, 2, 2, 2]))
    with pytest.raises(nnshim.InvalidError, match="is rank 5: LOGISTIC takes rank 1 to 4"):
        ops.run("LOGISTIC", x, extended=False)
    model = nnshim.Model(extended=True)
    model.logistic(model.input(F32, x.stored.shape))
    assert [finding.level for finding in model.core.validate(0)] == [None]
    ops.check(x.real + 0.5, "LOGISTIC", x)
