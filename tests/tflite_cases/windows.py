import numpy as np
from tflite_writer import Tensor, constant

from tflite_cases.draw import EIGHT_BIT, FLOAT, INDEX, case


@case("DILATE", f"{FLOAT} {EIGHT_BIT} int16 {INDEX}")
def dilate(d):
    x = d.input(d.shape(1, 4))
    d.move([x, d.ints(len(x.shape), 1, 3), d.operand([], like=x)])


@case("REDUCE_WINDOW", f"{FLOAT} {INDEX} bool")
def reduce_window(d):
    rank = d.int(1, 3)
    window, strides, dilations = (constant(d.ints(rank, 1, 2), "int64") for _ in range(3))
    function = d.int(5, 6) if d.dtype == "bool" else d.int(1, 4)
    inputs = [d.input(d.ints(rank, 3, 6), -2, 2), d.operand([]), window, strides, dilations]
    d.add(inputs, d.type(), reduce_function=function)


@case("CONV_3D_TRANSPOSE", FLOAT)
def conv_3d_transpose(d):
    window, strides, dilations = np.array(d.ints(3, 1, 3)), np.array(d.ints(3, 1, 2)), np.array(d.ints(3, 1, 2))
    reach, padding, sizes = (window - 1) * dilations + 1, d.int(0, 1), np.array(d.ints(3, 5, 7))
    positions = -(-(sizes - padding * (reach - 1)) // strides)
    batch, inputs, outputs = d.ints(3, 1, 3)
    operands = [d.constant([*window, outputs, inputs]), d.input([batch, *positions, inputs])]
    options = {f"stride_{axis}": int(n) for axis, n in zip("dhw", strides, strict=True)}
    options |= {f"dilation_{axis}_factor": int(n) for axis, n in zip("dhw", dilations, strict=True)}
    operands += d.pick([], [d.constant([outputs])])
    d.add(
        [d.parameter([batch, *sizes, outputs]), *operands], d.type(), padding=padding, activation=d.int(0, 3), **options
    )


@case("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", FLOAT)
def non_max_suppression(d):
    count = d.int(1, 40)
    scores = d.given(np.round(d.rng.random(count), d.pick(1, 5)), FLOAT)  # often with ties
    limits = [d.parameter(d.int(1, 12)), d.parameter(d.pick(0.2, 0.5), FLOAT), d.parameter(d.pick(0, 0.3), FLOAT)]
    is_soft = d.name.endswith("5")
    inputs = [d.input([count, 4], 0, 1), scores, *limits, *[d.parameter(d.pick(0, 0.5), FLOAT)] * is_soft]
    d.add(inputs, [Tensor("int32"), *[d.type()] * is_soft, Tensor("int32")])
