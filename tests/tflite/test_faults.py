"""Values that are easy to get wrong, each on every backend and instruction set."""

import struct

import nnshim
import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from tflite_peer import BACKENDS, LiteRt, assert_agrees, assert_close
from tflite_writer import Graph, Tensor, constant, write

VALID, RELU6 = 1, 3


@pytest.fixture(params=BACKENDS, ids=lambda names: names[0])
def backends(request):
    return request.param


@pytest.fixture
def run(backends):
    """Runs one operator. Its inputs are arrays, (Tensor, array) pairs, or constants."""

    def run(name, inputs, output=None, **options):
        graph, operands, arrays = Graph(), [], []
        for x in inputs:
            if isinstance(x, np.ndarray | tuple):
                tensor, array = x if isinstance(x, tuple) else (Tensor(x.dtype.name, x.shape), x)
                x = graph.input(tensor)
                arrays.append(np.asarray(array, tensor.dtype).reshape(tensor.shape))
            operands.append(x)
        like = operands[0]
        result = graph.add(name, operands, output or Tensor(like.dtype, None, like.scale, like.zero_point), **options)
        return nnshim.compile(write(graph.output(result)), backends=backends).run(*arrays)[0]

    return run


def pool(height, width):
    return {"padding": VALID, "stride_w": width, "stride_h": height, "filter_width": width, "filter_height": height}


@pytest.mark.parametrize("windows", [1, 3])
def test_an_average_rounds_its_stored_values(run, windows):
    image = Tensor("int8", [1, 2, 2 * windows, 1], 0.1, -128)
    assert (
        run("AVERAGE_POOL_2D", [(image, np.repeat([-3, -2], 2 * windows))], **pool(2, 2)).ravel().tolist()
        == [-3] * windows
    )


@pytest.mark.parametrize(("dtype", "zero_point"), [("int8", -128), ("int8", 127), ("uint8", 255), ("uint8", 128)])
@pytest.mark.parametrize("window", [(1, 2), (2, 3), (2, 5), (6, 7), (12, 42)])
def test_every_tie_of_an_average_goes_as_in_litert(dtype, zero_point, window):
    graph, limits = Graph(), np.iinfo(dtype)
    x = graph.input(Tensor(dtype, [1, 12, 42, 40], 0.37, zero_point))
    graph.output(graph.add("AVERAGE_POOL_2D", [x], Tensor(dtype, None, 0.37, zero_point), **pool(*window)))
    assert_agrees(write(graph), [np.random.default_rng(0).integers(limits.min, limits.max, x.shape, dtype)])


def test_doubling_an_image_rounds_as_litert_does():
    graph = Graph()
    x = graph.input(Tensor("int8", [1, 9, 9, 20], 0.37, -128))
    graph.output(graph.add("RESIZE_BILINEAR", [x, [18, 18]], Tensor("int8", None, 0.37, -128), align_corners=False))
    assert_agrees(write(graph), [np.random.default_rng(0).integers(-128, 128, x.shape, "int8")])


SCALAR_MAKERS = {
    "STRIDED_SLICE": lambda i: ([[i], [i + 1], [1]], {"shrink_axis_mask": 1}),
    "GATHER": lambda i: ([i], {}),
    "SUM": lambda i: ([[0]], {}),
    "ARG_MAX": lambda i: ([0], {"output_type": 2}),
}


@pytest.mark.parametrize("maker", SCALAR_MAKERS)
def test_computed_scalars_in_a_file_without_shapes(maker):
    graph = Graph()
    x = graph.add("ADD", [graph.input(Tensor("int32", [2])), [0, 0]], Tensor("int32"))
    scalars = [
        graph.add(maker, [x, *operands], Tensor("int32"), **options)
        for operands, options in map(SCALAR_MAKERS[maker], (0, 1))
    ]
    graph.output(graph.add("PACK", scalars, Tensor("int32"), values_count=2))
    assert_agrees(write(graph, marks_ranks=False), [np.int32([10, 6])])


@pytest.mark.parametrize("marks_ranks", [False, True])
def test_operators_that_need_a_rank_which_the_file_leaves_out(marks_ranks):
    graph = Graph()
    x = graph.add("MEAN", [graph.input(Tensor("float32", [2, 3, 4, 5])), [2]], Tensor("float32"))
    graph.output(graph.add("RANK", [x], Tensor("int32")))
    graph.output(graph.add("FULLY_CONNECTED", [x, np.ones((4, 5), "f4"), None], Tensor("float32"), keep_num_dims=True))
    assert_agrees(write(graph, marks_ranks=marks_ranks), [np.ones((2, 3, 4, 5), "f4")])


def test_a_cast_between_integers_keeps_the_low_bits(run):
    assert run("CAST", [np.uint8([200])], Tensor("int8")).tolist() == [-56]
    assert run("CAST", [np.int64([2**53 + 1])], Tensor("int32")).tolist() == [1]


@pytest.mark.parametrize("name", ["DIV", "FLOOR_DIV", "FLOOR_MOD"])
@pytest.mark.parametrize("divisor", [np.int32([1, 0]), [1, 0]])
def test_dividing_an_integer_by_zero_fails(run, name, divisor):
    with pytest.raises(nnshim.InvalidError, match=rf"{name}.*division by zero|division by zero"):
        run(name, [np.int32([7, 7]), divisor])


def test_a_negative_power_of_an_integer_fails(run):
    with pytest.raises(nnshim.InvalidError, match="exponent is negative"):
        run("POW", [np.int32([2]), np.int32([-1])])


def test_floor_div_floors_the_exact_quotient(run):
    assert run("FLOOR_DIV", [np.float32([1, 2, 10]), 0.1]).tolist() == [9, 19, 99]


@pytest.mark.parametrize("value", [np.int32(2**31 - 1), np.int32(-(2**24) - 1), np.int64(2**62 + 1)])
def test_a_large_integer_pads_as_it_is(run, value):
    x = np.array([-5, 7], value.dtype)
    assert run("PADV2", [x, [[1, 0]], constant(value)]).tolist() == [value, -5, 7]


def test_a_fused_activation_keeps_the_digits_of_an_int64(run):
    assert run("ADD", [np.int64([2**60, -3]), np.int64([1, 1])], activation=1).tolist() == [2**60 + 1, 0]


@pytest.mark.parametrize("position", [0, 5, 36])
def test_a_nan_is_not_lost(run, position):
    x = np.arange(1, 38, dtype="f4")
    x[position] = np.nan
    for name in ("REDUCE_MAX", "REDUCE_MIN"):
        assert np.isnan(run(name, [x, [0]]))
        assert np.isnan(run(name, [np.tile(x[:, None], 20), [0]])).all()
    assert np.isnan(run("MAX_POOL_2D", [x.reshape(1, 1, 37, 1)], **pool(1, 37)))
    for name in ("MAXIMUM", "MINIMUM"):
        for pair in ([x, np.ones_like(x)], [np.ones_like(x), x]):
            assert np.isnan(run(name, pair)).nonzero()[0].tolist() == [position]


@pytest.mark.parametrize(("inputs", "outputs", "size"), [(16, 16, 12), (33, 70, 9), (3, 8, 12), (3, 24, 5)])
@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_an_infinite_input_makes_no_nan_in_a_convolution(run, inputs, outputs, size, value):
    rng = np.random.default_rng(0)
    x, weights = (
        rng.normal(size=(1, size, size, inputs)).astype("f4"),
        rng.normal(size=(outputs, 3, 3, inputs)).astype("f4"),
    )
    x[0, 3, size - 1, 1] = x[0, 0, 0, -1] = value
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2))
    expected = (windows.transpose(0, 1, 2, 4, 5, 3)[:, :, :, None] * weights).sum((4, 5, 6), "f8").clip(0, 6)
    actual = run("CONV_2D", [x, constant(weights), None], stride_w=1, stride_h=1, activation=RELU6)
    np.testing.assert_allclose(actual, expected, atol=1e-4, equal_nan=False)


@pytest.mark.parametrize(("window", "size"), [(3, 9), (3, 10), (5, 11), (1, 7)])
def test_an_infinite_input_makes_no_nan_in_a_transposed_convolution(window, size):
    graph, x = Graph(), np.ones((1, 4, 4, 2), "f4")
    x[0, 3, 3, 0] = x[0, 1, 0, 1] = np.inf
    inputs = [[1, size, size, 3], np.ones((3, window, window, 2), "f4"), graph.input(Tensor("float32", x.shape))]
    graph.output(
        graph.add("TRANSPOSE_CONV", inputs, Tensor("float32"), padding=VALID, stride_w=2, stride_h=2, activation=RELU6)
    )
    assert_agrees(write(graph), [x])


@pytest.mark.parametrize("name", ["FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D"])
@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize("bias", [2**31 - 1, -(2**31)])
def test_the_largest_bias_does_not_overflow(run, name, is_constant, bias):
    shapes = {"FULLY_CONNECTED": (16, 16), "CONV_2D": (16, 3, 3, 16), "DEPTHWISE_CONV_2D": (1, 3, 3, 16)}
    x = Tensor("int8", [1, 8, 8, 16], 1.0)
    weights = constant(np.full(shapes[name], np.sign(bias)), "int8", scale=1.0)
    biases = np.full(16, bias, "int32")
    options = {} if name == "FULLY_CONNECTED" else {"stride_w": 1, "stride_h": 1}
    inputs = [(x, np.ones(x.shape)), weights, constant(biases) if is_constant else biases]
    assert (run(name, inputs, Tensor("int8", None, 4e7), **options) == 54 * np.sign(bias)).all()


def test_int16_with_a_zero_point():
    graph = Graph()
    x = graph.input(Tensor("int8", [3, 5], 0.03, 7))
    graph.output(graph.add("SOFTMAX", [x], Tensor("int16", [3, 5], 2.0**-16, -32768), beta=1.0))
    assert_agrees(write(graph), [np.random.default_rng(0).integers(-128, 128, x.shape, "int8")], steps=1)


@pytest.mark.parametrize("window", [(2, 2), (3, 2)])
def test_mediapipes_pooling_and_unpooling(backends, window):
    graph, (height, width) = Graph(), window
    same, valid = (struct.pack("<6i16x", padding, width, height, width, height, 0) for padding in (1, 2))
    x = graph.input(Tensor("float32", [1, 6, 8, 3]))
    pooled = [Tensor("float32", [1, 6 // height, 8 // width, 3]) for _ in range(2)]
    graph.add("MaxPoolingWithArgmax2D", [x], pooled, custom=same)
    graph.output(pooled[0], graph.add("MaxUnpooling2D", pooled, Tensor("float32", x.shape), custom=valid))
    image = np.random.default_rng(0).normal(size=x.shape).astype("f4")
    expected = LiteRt(write(graph), OpResolverType.AUTO).run(image)
    assert_close(nnshim.compile(write(graph), backends=backends).run(image), expected, share=0)


def dense_rows(shape, inner_flexible=(), **marks):
    graph = Graph()
    x = graph.input(Tensor("float32", shape, **marks))
    inner = graph.add("RELU", [x], Tensor("float32", shape, flexible=inner_flexible))
    rows = Tensor("float32", [*shape[:-1], 4], **marks)
    graph.add("FULLY_CONNECTED", [inner, np.ones((4, 2), "f4"), None], rows, keep_num_dims=True)
    return write(graph.output(rows, graph.add("ZEROS_LIKE", [inner], Tensor("float32", shape, **marks))))


@pytest.mark.parametrize(("declared", "given"), [([1, 2], [3, 2]), ([1, 5, 2], [3, 4, 2]), ([1, 2], [3, 4, 2])])
def test_an_input_is_resized_as_an_app_would(backends, declared, given):
    data, x = dense_rows(declared), np.random.default_rng(0).normal(size=given).astype("f4")
    compiled = nnshim.compile(data, shapes={0: given}, backends=backends)
    assert_close(compiled.run(x), LiteRt(data).run(x))
    assert [port.shape for port in compiled.outputs] == [(*given[:-1], 4), tuple(given)]
    assert nnshim.check(data, shapes={0: given}, verify=True)


def test_a_flexible_batch_whose_inner_tensor_lacks_the_mark():
    assert_agrees(dense_rows([1, 5, 2], flexible=(0,)), *([np.ones((batch, 5, 2), "f4")] for batch in (1, 3)))


def one_operator(name, inputs, outputs, **options):
    graph = Graph()
    operands = [graph.input(x) if isinstance(x, Tensor) and x.data is None else x for x in inputs]
    results = graph.add(name, operands, outputs, **options)
    return write(graph.output(*(results if isinstance(outputs, list) else [results])))


def test_split_v_takes_its_sizes_and_axis_at_run_time():
    inputs = [Tensor("float32", [4, 4]), Tensor("int32", [2]), Tensor("int32", [])]
    data = one_operator("SPLIT_V", inputs, [Tensor("float32", None), Tensor("float32", None)], num_splits=2)
    x = np.arange(16, dtype="float32").reshape(4, 4)
    assert_agrees(data, [x, np.int32([1, -1]), np.int32(0)], [x, np.int32([3, 1]), np.int32(-1)])


def test_a_two_dimensional_fft(backends):
    graph = Graph()
    z = graph.add("RFFT2D", [graph.input(Tensor("float32", [2, 3, 7])), [4, 8]], Tensor("complex64", [2, 4, 5]))
    graph.output(*(graph.add(part, [z], Tensor("float32", [2, 4, 5])) for part in ("REAL", "IMAG")))
    x = np.random.default_rng(0).normal(size=(2, 3, 7)).astype("float32")
    expected = np.fft.rfft2(x, (4, 8)).astype("complex64")
    assert_close(nnshim.compile(write(graph), backends=backends).run(x), [expected.real, expected.imag])


def test_shuffled_weights(run):
    rng = np.random.default_rng(0)
    x, weights = rng.integers(0, 256, (1, 32), "uint8"), rng.integers(1, 256, (8, 32), "uint8")
    shuffled = weights.reshape(2, 4, 2, 16).transpose(0, 2, 1, 3).reshape(8, 32) ^ 0x80
    bias, output = constant([0] * 8, "int32", scale=1e-4), Tensor("int16", None, 1e-2, 0)
    inputs = [(Tensor("uint8", x.shape, 0.01, 128), x), constant(shuffled, scale=0.01, zero_point=128), bias]
    expected = (x - 128.0) @ (weights - 128.0).T / 100
    np.testing.assert_allclose(run("FULLY_CONNECTED", inputs, output, weights_format=1), expected, atol=0.51)


@pytest.mark.parametrize("name", ["REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM"])
def test_booleans_reduce(name):
    data = one_operator(name, [Tensor("bool", [3, 2]), [1]], Tensor("bool", [3]))
    assert_agrees(data, [np.array([[0, 0], [0, 1], [1, 1]], bool)])


@pytest.mark.parametrize("name", ["FLOOR_DIV", "FLOOR_MOD"])
def test_quantized_floor_division_is_on_stored_values(name):
    inputs = [Tensor("int8", [3], 0.1, 5), Tensor("int8", [3], 0.3, -2)]
    assert_agrees(one_operator(name, inputs, Tensor("int8", [3], 0.2, 1)), [np.int8([-7, 100, 5]), np.int8([2, -9, 5])])


@pytest.mark.parametrize("scale", [1.49e-7, 3e-4, 7e-3])
def test_quantizing_to_int32_keeps_every_digit(scale):
    data = one_operator("QUANTIZE", [Tensor("int16", [2**16], 4.94e-4, 0)], Tensor("int32", [2**16], scale, 0))
    assert_agrees(data, [np.arange(-(2**15), 2**15, dtype="int16")])
