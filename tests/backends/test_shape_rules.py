"""Each layer's rule refuses, by name, what its kernels could not run."""

import nnshim
import numpy as np
import pytest
from layer_checks import FLOAT, Operand, check_layer

HUGE = 2**32 - 1
IMAGE = (1, 4, 4, 2)
STEP = {"stride_x": 1, "stride_y": 1, "layout": "NHWC"}
WINDOW = {"width": 2, "height": 2}

REFUSALS = [
    ("ElementwiseBinary", [(2, 3), (4,)], {}, "do not broadcast"),
    ("ElementwiseBinary", [(2,)], {}, "has 1 inputs, expected 2"),
    ("Convolution2d", [IMAGE, (3, 1, 1, 5)], STEP, "take 5 channels"),
    ("Convolution2d", [IMAGE, (3, 1, 1, 2)], {"layout": "NHWC"}, "stride is 0"),
    ("Convolution2d", [IMAGE, (3, 3, 3, 2)], STEP | {"dilation_x": HUGE}, "past the limit"),
    ("Convolution2d", [IMAGE, (3, 1, 1, 2)], STEP | {"pad_left": HUGE, "pad_top": HUGE}, "past the limit"),
    ("Convolution2d", [IMAGE, (3, 1, 1, 2), (4,)], STEP | {"has_bias": True}, "does not fit 3 output channels"),
    ("GroupedConvolution2d", [IMAGE, (3, 1, 1, 1)], STEP | {"groups": 2}, "2 groups do not divide 3"),
    ("DepthwiseConvolution2d", [IMAGE, (1, 1, 1, 3)], STEP, "not a multiple"),
    ("TransposeConvolution2d", [IMAGE, (3, 1, 1, 2)], STEP | {"pad_left": 5}, "more than the output's 4"),
    ("FullyConnected", [(7,), (3, 2)], {}, "rows of 3"),
    ("BatchMatMul", [(2, 3), (3, 2)], {"adjoint_x": True}, "square"),
    ("Pooling2d", [IMAGE], STEP | {"width": 9, "height": 1}, "spans 9"),
    ("Pooling2d", [IMAGE], WINDOW | {"stride_x": 1, "rounding": "Ceiling"}, "stride is 0"),
    ("Pooling3d", [IMAGE], {"layout": "NDHWC"}, "volume"),
    ("Resize", [(1, 0, 4, 2)], WINDOW, "no pixels"),
    ("Reduce", [IMAGE], {"axes": [HUGE]}, "out of range"),
    ("ArgMinMax", [(2, 0)], {"axis": 1}, "no extreme"),
    ("Reshape", [(0,)], {"shape": [2**16] * 4}, "past the limit"),
    ("Transpose", [(2, 2)], {"order": [0, 0]}, "twice"),
    ("Concat", [(2, 3), (2,)], {"axis": 1}, "do not join"),
    ("Slice", [(4,)], {"begin": [HUGE], "size": [2]}, "does not fit"),
    ("StridedSlice", [(4,)], {"begin": [0], "end": [4], "stride": [0]}, "has a 0"),
    ("StridedSlice", [(4,)], {"begin": [4], "end": [5], "stride": [1], "shrink_axis_mask": 1}, "out of range"),
    ("Pad", [(3,)], {"pads": [3, 0], "mode": "Reflect"}, "too wide"),
    ("Tile", [(4, 4)], {"multiples": [HUGE, HUGE]}, "past the limit"),
    ("SpaceToDepth", [(1, 0, 0, 2)], {"block_size": HUGE}, "past the limit"),
    ("BatchToSpaceNd", [(4, 1, 1, 1)], {"block": [2, 2], "crops": [0, 3, 0, 0]}, "larger than the image"),
    ("ChannelShuffle", [IMAGE], {"axis": 3}, "0 groups"),
    ("Gather", [(4,), (2,)], {}, "not integers"),
]


@pytest.mark.parametrize(("layer", "shapes", "fields", "message"), REFUSALS)
def test_refusal(layer, shapes, fields, message):
    graph = nnshim.Graph()
    with pytest.raises(nnshim.Error, match=message):
        graph.add(layer, *(graph.input(FLOAT, shape) for shape in shapes), **fields)


def zeros(*shape):
    return Operand(FLOAT, np.zeros(shape, np.float32))


def test_empty_tensors_are_ordinary():
    check_layer("ElementwiseBinary", [zeros(0, 3), zeros(3)], np.zeros((0, 3)))
    check_layer("Softmax", [zeros(2**30, 0)], np.zeros((2**30, 0)))
    check_layer("Pooling2d", [zeros(0, 4, 4, 2)], np.zeros((0, 3, 3, 2)), **STEP, **WINDOW)
    check_layer("Pad", [zeros(0)], np.full(3, 7), tuned=False, pads=[1, 2], value=7)
    bias = Operand(FLOAT, np.array([1, 2], np.float32))
    check_layer("FullyConnected", [zeros(3, 0), zeros(0, 2), bias], np.tile([1, 2], (3, 1)), tuned=False, has_bias=True)
