"""Each optimization, by the steps that result, with a case where it must not apply."""

import nnshim
import numpy as np
import pytest

CONV, ADD = "Convolution2d", "ElementwiseBinary"


def steps(model, **options):
    compiled = nnshim.compile(model, **options)
    return [step.label for step in compiled.profile(*compiled.sample_inputs())]


@pytest.fixture
def model():
    return nnshim.Model(extended=True)


def conv(model, x, channels=8, window=1, **options):
    return model.conv_2d(x, np.ones((channels, window, window, x.shape[3])), **{"padding": "same", **options})


def test_a_convolution_takes_its_padding_clamp_residual_and_activation(model):
    x = model.input("float32", [1, 4, 4, 16])
    padded = model.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]])
    model.hard_swish(model.add(conv(model, padded, 16, window=3, padding="valid", activation="relu"), x))
    assert steps(model) == [f"Pad + {CONV} + Activation + {ADD} + Activation"]


def test_a_result_that_is_also_an_output_is_not_fused_away(model):
    y = conv(model, model.input("float32", [1, 8, 8, 8]))
    model.output(y, model.relu(y))
    assert steps(model) == [CONV, "Activation"]


def test_padding_with_another_value_is_not_fused(model):
    x = model.pad_v2(model.input("float32", [1, 8, 8, 8]), [[0, 0], [1, 1], [1, 1], [0, 0]], 1.0)
    conv(model, x, window=3, padding="valid")
    assert steps(model) == ["Pad", CONV]


@pytest.mark.parametrize(("size", "expected"), [(56, [f"{CONV} + {CONV}"]), (4, [CONV, CONV])])
def test_convolutions_chain_where_the_image_between_them_is_large(model, size, expected):
    conv(model, conv(model, model.input("float32", [1, size, size, 8]), 32))
    assert steps(model) == expected


@pytest.mark.parametrize(("channels", "stride", "applies"), [(32, 1, True), (32, 2, False), (4, 1, False)])
def test_winograd_takes_wide_3x3_convolutions(model, channels, stride, applies):
    conv(model, model.input("float32", [1, 32, 32, channels]), channels, 3, stride=stride)
    assert steps(model) == [f"{CONV} (Winograd)" if applies else CONV]


@pytest.mark.parametrize(("is_shared", "count"), [(False, 1), (True, 2)])
def test_element_wise_layers_run_as_one_step(model, is_shared, count):
    x = model.input("float32", [4, 100])
    gate = model.logistic(x)
    model.output(model.mul(x, gate), *[gate] * is_shared)
    assert len(steps(model)) == count


@pytest.mark.parametrize(("activation", "count"), [("relu6", 1), ("tanh", 2)])
def test_a_pool_takes_only_a_clamp(model, activation, count):
    getattr(model, activation)(model.max_pool_2d(model.input("float32", [1, 8, 8, 8]), filter=2, padding="valid"))
    assert len(steps(model)) == count


def test_an_nchw_network_is_transposed_only_at_its_ends(model):
    x = model.input("float32", [1, 8, 6, 6])
    for _ in range(3):
        x = model.logistic(model.conv_2d(x, np.ones((8, 1, 1, 8)), padding="same", nchw=True))
    assert steps(model).count("Transpose") == 2


@pytest.mark.parametrize(("window", "expected"), [(1, [CONV, "Resize"]), (2, ["Resize", CONV])])
def test_a_pointwise_convolution_moves_ahead_of_upsampling(model, window, expected):
    conv(model, model.resize_bilinear(model.input("float32", [1, 8, 8, 32]), height=16, width=16), window=window)
    assert steps(model) == expected


@pytest.mark.parametrize(("order", "is_absorbed"), [([0, 2, 1], True), ([1, 0, 2], False)])
def test_a_product_absorbs_the_transpose_of_its_matrices(model, order, is_absorbed):
    model.batch_matmul(model.input("float32", [4, 4, 4]), model.transpose(model.input("float32", [4, 4, 4]), order))
    assert ("Transpose" not in steps(model)) == is_absorbed
    a, b = nnshim.compile(model).sample_inputs()
    np.testing.assert_allclose(nnshim.compile(model).run(a, b)[0], a @ b.transpose(order), atol=1e-6)


@pytest.mark.parametrize(("channels", "expected"), [(8, "DepthwiseConvolution2d"), (16, "GroupedConvolution2d")])
def test_a_group_for_each_channel_is_a_depthwise_convolution(model, channels, expected):
    weights = np.random.default_rng(0).normal(size=(channels, 3, 2, 1))
    model.grouped_conv_2d(model.input("float32", [1, 5, 5, 8]), weights, groups=8, padding="same")
    assert steps(model)[-1] == expected
    x = nnshim.compile(model).sample_inputs()
    ours, plain = (nnshim.compile(model, backends=[name]).run(*x)[0] for name in ("cpu", "reference"))
    np.testing.assert_allclose(ours, plain, atol=1e-5)
