"""Files of one operator that probe each rule of the NNAPI delegate, with the verdicts read from its source.

A verdict has a letter for Android 8.1, 9, 10, 11 and 13: D is delegated, C stays on the CPU, and F fails the model.
"""

# ruff: noqa: E501

import numpy as np
from tflite_writer import Graph, Tensor, constant, write

from tflite_cases.graphs import floats


def int8(*shape, scale=0.5, zero_point=-3):
    return Tensor("int8", shape, scale, zero_point)


def uint8(*shape, scale=0.5, zero_point=128):
    return Tensor("uint8", shape, scale, zero_point)


def ints(*shape, dtype="int32"):
    return Tensor(dtype, shape)


def ones(*shape, dtype="float32", **quantization):
    return constant(np.ones(shape), dtype, **quantization)


def file_of(name, inputs, output, **options):
    graph = Graph()
    for x in dict.fromkeys(x for x in inputs if isinstance(x, Tensor) and x.data is None and not x.is_variable):
        graph.input(x)
    graph.add(name, inputs, output, **options)
    return write(graph.output(*(output if isinstance(output, list) else [output])))


def rnn(weights):
    return [floats(1, 3, 2), weights, weights, ones(2), floats(1, 2, is_variable=True)]


def narrow(*shape, scale=0.1, **fields):
    return ones(*shape, dtype="int8", scale=scale, **fields)


STRIDES = {"stride_h": 1, "stride_w": 1}
DEPTHWISE = {"depth_multiplier": 1, **STRIDES}
POOL = {"filter_width": 17, "filter_height": 17, "padding": 1, **STRIDES}
IMAGE, FILTER, RANK_5 = (1, 2, 2, 2), (2, 1, 1, 2), (1, 3, 2, 2, 2)
TWO_SCALES = [0.1, 0.2]
BIAS = ones(2, dtype="int32", scale=[0.05, 0.1])
INT4 = Tensor("int4", (2, 2), 0.1, data=np.zeros(2, np.uint8))

# The verdicts, the id of a rule that is reported, and the operator.
CASES = [
    # What Validate passes
    ("DDDDD", "", "ADD", [floats(2), floats(2)], floats(2), {}),
    ("DDDDD", "", "ADD", [int8(2), int8(2)], int8(2), {"version": 2}),
    ("DDDDD", "", "MUL", [floats(2), 3.0], floats(2), {}),
    ("CCCCC", "shared-version/ADD", "ADD", [floats(2), floats(2)], floats(2), {"version": 4}),
    ("CCCCC", "type/int64", "ADD", [ints(2, dtype="int64")] * 2, ints(2, dtype="int64"), {"version": 4}),
    ("CCCDD", "type/int32", "ADD", [ints(2), ints(2)], ints(2), {}),
    ("CCCCC", "activation", "ADD", [ints(2), ints(2)], ints(2), {"activation": 1}),
    ("CCCCC", "rank", "ADD", [floats(*RANK_5), 1.0], floats(*RANK_5), {}),
    ("CCCCC", "unmapped/SQUARE", "SQUARE", [floats(2)], floats(2), {}),
    ("CCDDD", "type/int8", "CONV_2D", [int8(*IMAGE), narrow(*FILTER, scale=TWO_SCALES), BIAS], int8(*IMAGE), STRIDES),
    ("CCDDD", "dilation", "CONV_2D", [floats(*IMAGE), ones(*FILTER), ones(2)], floats(*IMAGE), {"dilation_h_factor": 2, **STRIDES}),
    ("CCFFF", "grouped", "CONV_2D", [floats(*IMAGE), ones(2, 1, 1, 1), ones(2)], floats(*IMAGE), STRIDES),
    ("CCCCC", "version/CONV_2D/groups", "CONV_2D", [floats(*IMAGE), ones(2, 1, 1, 1), ones(2)], floats(*IMAGE), {"version": 6, **STRIDES}),
    ("CCCCC", "bias", "CONV_2D", [floats(*IMAGE), ones(*FILTER)], floats(*IMAGE), STRIDES),
    ("CCDDD", "hybrid", "FULLY_CONNECTED", [floats(1, 2), narrow(3, 2), ones(3)], floats(1, 3), {}),
    ("DDDDD", "", "FULLY_CONNECTED", [floats(1, 2), ones(3, 2), None], floats(1, 3), {}),
    ("CCDDD", "type/int8", "FULLY_CONNECTED", [int8(1, 2), narrow(3, 2), None], int8(1, 3, scale=1), {}),
    ("CCCDD", "keep-dimensions", "FULLY_CONNECTED", [floats(1, 1, 2), ones(3, 2), ones(3)], floats(1, 1, 3), {"keep_num_dims": True}),
    ("CCDDD", "window", "AVERAGE_POOL_2D", [uint8(1, 17, 17, 1)], uint8(1, 1, 1, 1), POOL),
    ("DDDDD", "", "AVERAGE_POOL_2D", [floats(1, 17, 17, 1)], floats(1, 1, 1, 1), POOL),
    ("CCCDD", "sampling", "RESIZE_BILINEAR", [floats(1, 2, 2, 1), [3, 3]], floats(1, 3, 3, 1), {"half_pixel_centers": True}),
    ("CCDDD", "square", "RESIZE_BILINEAR", [floats(1, 2, 2, 1), [3, 4]], floats(1, 3, 4, 1), {}),
    ("CCCCC", "type/float16", "CAST", [floats(2)], Tensor("float16", [2]), {}),
    ("CCCDD", "level/PACK", "PACK", [floats(2), floats(2)], floats(2, 2), {"values_count": 2}),
    ("CCCCD", "last-axis/PACK", "PACK", [floats(2), floats(2)], floats(2, 2), {"values_count": 2, "axis": 1}),
    ("CCCCD", "type/uint8", "PACK", [uint8(2), uint8(2)], uint8(2, 2), {"values_count": 2}),
    ("CCCDD", "level/UNPACK", "UNPACK", [floats(2, 3)], [floats(3), floats(3)], {"num": 2}),
    ("CCCCC", "last-axis/UNPACK", "UNPACK", [floats(3, 2)], [floats(3), floats(3)], {"num": 2, "axis": 1}),
    ("CCCDD", "level/SPLIT_V", "SPLIT_V", [floats(3), [1, -1], 0], [floats(1), floats(2)], {"num_splits": 2}),
    ("CCCCC", "scalar", "SUM", [floats(3), [0]], floats(), {}),
    ("CCCCC", "scalar", "MAXIMUM", [floats(3), floats()], floats(3), {}),
    ("CCDDD", "level/MAXIMUM", "MAXIMUM", [floats(3), 0.5], floats(3), {}),
    ("CCCCC", "scalar", "GATHER", [floats(3, 2), 1], floats(2), {}),
    ("CCCCC", "crops", "BATCH_TO_SPACE_ND", [floats(4, 1, 1, 1), [2, 2], [[0, 1], [0, 0]]], floats(1, 1, 2, 1), {}),
    ("CCCCD", "level/BATCH_MATMUL", "BATCH_MATMUL", [floats(2, 3, 3), floats(2, 3, 3)], floats(2, 3, 3), {}),
    ("CCCCC", "broadcast/BATCH_MATMUL", "BATCH_MATMUL", [floats(2, 3, 3), floats(1, 3, 3)], floats(2, 3, 3), {}),
    ("CCCDD", "zero-point", "DEQUANTIZE", [int8(2)], floats(2), {"version": 2}),
    ("CCDDD", "type/int8", "DEQUANTIZE", [int8(2, zero_point=0)], floats(2), {"version": 2}),
    ("CCDDD", "", "UNIDIRECTIONAL_SEQUENCE_RNN", rnn(ones(2, 2)), floats(1, 3, 2), {"activation": 1}),
    ("CCCCC", "hybrid", "UNIDIRECTIONAL_SEQUENCE_RNN", rnn(narrow(2, 2)), floats(1, 3, 2), {"activation": 1}),
    # What it builds in another form
    ("DDDDD", "", "HARD_SWISH", [floats(2)], floats(2), {}),
    ("DDDDD", "", "HARD_SWISH", [int8(2)], int8(2), {}),
    ("FFFDD", "scalar", "HARD_SWISH", [floats()], floats(), {}),
    ("CCDDD", "", "COS", [floats(2)], floats(2), {}),
    ("CDDDD", "", "SQUARED_DIFFERENCE", [floats(2), 1.0], floats(2), {}),
    ("CCDDD", "", "MEAN", [uint8(2, 3), [1]], uint8(2, scale=0.25), {"keep_dims": False}),
    ("CCDDD", "", "QUANTIZE", [uint8(2)], uint8(2, scale=1.0), {}),
    ("CCCDD", "type/int8", "QUANTIZE", [uint8(2)], int8(2), {}),
    ("CCFDD", "", "QUANTIZE", [int8(2)], uint8(2), {}),
    ("CCDDD", "", "LEAKY_RELU", [uint8(2)], uint8(2), {"alpha": 0.1}),
    ("CCFFF", "", "LEAKY_RELU", [uint8(2)], uint8(2), {"alpha": -0.1}),
    ("CCCDD", "", "FILL", [constant([2, 3], "int64"), floats()], floats(2, 3), {}),
    # What it cannot build, or NNAPI refuses
    ("FFFFF", "rank", "LOGISTIC", [floats(*RANK_5)], floats(*RANK_5), {}),
    ("CCFFF", "rank", "SUM", [floats(*RANK_5), [0]], floats(3, 2, 2, 2), {"keep_dims": False}),
    ("CFFFF", "type/TRANSPOSE/TENSOR_INT32", "TRANSPOSE", [ints(2, 3), [1, 0]], ints(3, 2), {}),
    ("CFFFF", "type/int64", "PAD", [floats(2), constant([[1, 1]], "int64")], floats(4), {}),
    ("FFFFF", "type/int4", "FULLY_CONNECTED", [floats(1, 2), INT4, ones(2)], floats(1, 2), {}),
    ("CCFFF", "", "FULLY_CONNECTED", [int8(1, 2), narrow(2, 2, scale=TWO_SCALES), BIAS], int8(1, 2), {"version": 4}),
    ("FFFFF", "", "DEPTHWISE_CONV_2D", [floats(*IMAGE), narrow(1, 1, 1, 2, scale=TWO_SCALES, axis=3), ones(2)], floats(*IMAGE), DEPTHWISE),
    ("DDDDD", "", "DEPTHWISE_CONV_2D", [floats(*IMAGE), ones(1, 1, 1, 2), ones(2)], floats(*IMAGE), DEPTHWISE),
    ("FFFFF", "product-scale", "MUL", [uint8(2), uint8(2)], uint8(2, scale=0.125), {}),
    ("CCCFF", "constant-partition", "FILL", [[2, 3], 1.0], floats(2, 3), {}),
    ("CCFFF", "scalar", "CAST", [1], floats(), {}),
    # What a driver declines, which the delegate can ask from Android 10
    ("FFCCC", "invalid/DEPTHWISE_CONV_2D", "DEPTHWISE_CONV_2D", [floats(*IMAGE), ones(1, 1, 1, 2), ones(2)], floats(*IMAGE), STRIDES),
    ("FFCCC", "quantization-scale", "RELU", [uint8(2)], uint8(2, scale=0.25), {}),
    # What TFLite sizes only as it runs
    ("FFFFF", "dynamic/computed", "RESHAPE", [floats(2, 3), ints(1)], floats(6), {}),
    ("FFFFF", "dynamic/computed", "TILE", [floats(2), ints(1)], floats(4), {}),
    ("FFFFF", "dynamic/computed", "WHERE", [ints(3, dtype="bool")], ints(1, 1, dtype="int64"), {}),
    ("CCDDD", "", "SLICE", [floats(4), ints(1), [2]], floats(2), {}),
    ("FFFFF", "dynamic/flexible", "TOPK_V2", [floats(1, 4, flexible=(0,)), 1], [floats(1, 1), ints(1, 1)], {}),
    ("CCDDD", "", "TOPK_V2", [floats(1, 4), 1], [floats(1, 1), ints(1, 1)], {}),
]  # fmt: skip
