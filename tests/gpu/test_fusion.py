"""Each way to save a dispatch, beside a case in which it must not be taken."""

import pytest
from gpu.checks import I8, Net
from layer_checks import FLOAT, HALF

SHAPE = [1, 5, 5, 6]


def convolve(net, x, outputs=6):
    weights = net.random([outputs, 1, 1, x.shape[3]], constant=True, gain=0.05)
    return net.add("Convolution2d", x, weights, stride_x=1, stride_y=1, layout="NHWC")


def activate(net, x, function="Relu"):
    return net.add("Activation", x, function=function)


def test_a_residual_and_an_activation_join_the_later_convolution():
    net = Net()
    x = net.random(SHAPE)
    assert net.check(activate(net, net.binary("Add", convolve(net, x), convolve(net, x)))) == 2


@pytest.mark.parametrize(("is_also_output", "dispatches"), [(False, 1), (True, 2)])
def test_a_value_with_two_readers_stays_in_registers_unless_it_is_needed(is_also_output, dispatches):
    net = Net()
    x = convolve(net, net.random(SHAPE))
    swish = net.binary("Mul", x, activate(net, x, "Sigmoid"))
    assert net.check(swish, *[x] * is_also_output) == dispatches


def test_a_later_reader_keeps_a_value_in_memory():
    net = Net()
    x = convolve(net, net.random(SHAPE))
    assert net.check(activate(net, x), convolve(net, x)) == 3


@pytest.mark.parametrize(("operands", "dispatches"), [(3, 1), (4, 2)])
def test_a_shader_reads_three_tensors(operands, dispatches):
    net = Net()
    x = net.random(SHAPE)
    for _ in range(operands - 1):
        x = net.binary("Add", x, net.random(SHAPE))
    assert net.check(net.binary("Mul", x, net.random([6], constant=True))) == dispatches


@pytest.mark.parametrize(("axes", "dispatches"), [([3], 1), ([1, 2], 1), ([1, 3], 3)])
def test_a_reduction_in_one_pass_computes_its_own_input(axes, dispatches):
    net = Net()
    x = net.add(
        "ElementwiseUnary", net.binary("Sub", net.random(SHAPE, gain=0.1), net.random([6], gain=0.1)), operation="Exp"
    )
    assert net.check(net.add("Reduce", x, axes=axes, operation="Mean")) == dispatches


def test_a_long_run_is_cut():
    net = Net()
    x = net.random(SHAPE)
    for _ in range(30):
        x = net.add("Activation", x, function="Linear", a=-0.9, b=0.1)
    assert net.check(x) == 3


@pytest.mark.parametrize(("operation", "dispatches"), [("Add", 1), ("Mul", 1), ("Maximum", 2)])
def test_a_sum_or_a_product_with_one_number_is_one_step_of_twelve(operation, dispatches):
    net = Net()
    x = net.given([-0.0, 0.0, 1e-3, -7.3])
    for _ in range(12):
        x = net.binary(operation, net.given([-1.1], constant=True), x)
    assert net.check(x) == dispatches


@pytest.mark.parametrize("element", [I8, HALF], ids=["qint8", "float16"])
def test_a_fused_result_is_still_rounded_to_its_type(element):
    net = Net()
    narrow = net.add("Quantize" if element.quantized else "Cast", net.random([99], gain=3), output=element)
    assert net.check(net.add("Dequantize", narrow, output=FLOAT), exact=True) == 1


@pytest.mark.parametrize(("value", "dispatches"), [(0, 1), (1, 2)])
def test_zeros_around_an_image_cost_nothing(value, dispatches):
    net = Net()
    assert (
        net.check(convolve(net, net.add("Pad", net.random(SHAPE), pads=[0, 0, 1, 2, 0, 1, 0, 0], value=value)))
        == dispatches
    )


@pytest.mark.parametrize(("before", "dispatches"), [(0, 1), (1, 2)])
def test_zeros_after_the_channels_cost_nothing(before, dispatches):
    net = Net()
    x = net.random(SHAPE)
    wider = convolve(net, x, 13)
    assert net.check(net.binary("Add", wider, net.add("Pad", x, pads=[0] * 6 + [before, 7 - before]))) == dispatches


@pytest.mark.parametrize(("channels", "dispatches"), [(8, 2), (6, 3)])
def test_a_reshape_is_free_unless_it_moves_the_padding(channels, dispatches):
    net = Net()
    x = convolve(net, net.random(SHAPE), channels)
    assert net.check(convolve(net, net.add("Reshape", x, shape=[1, 1, 5, 5 * channels]))) == dispatches


def test_an_input_or_one_result_may_be_several_outputs():
    net = Net()
    x = net.random(SHAPE)
    y = activate(net, x)
    net.check(y, net.add("Reshape", y, shape=[150]), net.add("Reshape", x, shape=[150]), exact=True)


def test_relaxed_storage_keeps_a_large_mask_finite():
    net = Net()
    masked = net.binary("Add", net.random([2, 8]), net.given([[-3e38] * 8, [0] * 8]))
    net.check(net.add("Softmax", masked, beta=1), relaxed=True)
