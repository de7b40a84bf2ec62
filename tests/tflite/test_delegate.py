"""The NNAPI delegate's refusals and rewrites. The expected levels are read from its source."""

import numpy as np
import pytest
from nnshim.clients.tflite_delegate import judge
from nnshim.clients.tflite_delegate.refusals import NEWEST_VERSIONS
from nnshim.tflite import import_model
from nnshim.tflite.operators import BUILTINS
from tflite_cases.graphs import floats
from tflite_writer import Graph, Tensor, constant, write


def int8(*shape, scale=0.5, zero_point=-3):
    return Tensor("int8", shape, scale, zero_point)


def uint8(*shape, scale=0.5):
    return Tensor("uint8", shape, scale, 128)


def ones(*shape, dtype="float32", **quantization):
    return constant(np.ones(shape), dtype, **quantization)


def file_of(name, inputs, output, **options):
    graph = Graph()
    for x in inputs:
        if isinstance(x, Tensor) and x.data is None and not x.is_variable:
            graph.input(x)
    graph.add(name, inputs, output, **options)
    return write(graph.output(*(output if isinstance(output, list) else [output])))


def rnn(weights):
    return [floats(1, 3, 2), weights, weights, ones(2), floats(1, 2, is_variable=True)]


STRIDES = {"stride_h": 1, "stride_w": 1}
DILATED = {"dilation_h_factor": 2, **STRIDES}
BASIC_CELL = [floats(1, 1), floats(1, 1), ones(4, 2), ones(4), floats(1, 1)]
BY_CHANNEL = [ones(2, 1, 1, 2, dtype="int8", scale=[0.1, 0.2]), ones(2, dtype="int32")]

# The lowest feature level at which the delegate hands the operator over, and a word of the explanation.
CASES = [
    (1, "", "ADD", [floats(2), floats(2)], floats(2), {}),
    (None, "up to version 2", "ADD", [floats(2), floats(2)], floats(2), {"version": 4}),
    (1, "", "MUL", [floats(2), 3.0], floats(2), {}),
    (1, "uint8", "ADD", [int8(2), int8(2)], int8(2), {"version": 2}),
    (3, "uint8", "CONV_2D", [int8(1, 2, 2, 2), *BY_CHANNEL], int8(1, 2, 2, 2), {"version": 3, **STRIDES}),
    (
        3,
        "with int8",
        "FULLY_CONNECTED",
        [int8(1, 2), ones(3, 2, dtype="int8", scale=0.1), None],
        int8(1, 3, scale=1),
        {},
    ),
    (3, "2x1", "CONV_2D", [floats(1, 2, 2, 2), ones(2, 1, 1, 2), ones(2)], floats(1, 2, 2, 2), DILATED),
    (
        4,
        "half_pixel",
        "RESIZE_BILINEAR",
        [floats(1, 2, 2, 1), [3, 3]],
        floats(1, 3, 3, 1),
        {"half_pixel_centers": True},
    ),
    (4, "", "FILL", [constant([2, 3], "int64"), 1.0], floats(2, 3), {}),
    (None, "casts only", "CAST", [floats(2)], Tensor("float16", [2]), {}),
    (None, "only on uint8", "LSTM", BASIC_CELL, [floats(1, 1) for _ in range(4)], {"kernel_type": 1, "activation": 4}),
    (None, "bias", "CONV_2D", [floats(1, 2, 2, 2), ones(2, 1, 1, 2)], floats(1, 2, 2, 2), STRIDES),
    (1, "zeros", "FULLY_CONNECTED", [floats(1, 2), ones(3, 2), None], floats(1, 3), {}),
    (4, "keeps", "FULLY_CONNECTED", [floats(1, 1, 2), ones(3, 2), ones(3)], floats(1, 1, 3), {"keep_num_dims": True}),
    (3, "", "FULLY_CONNECTED", [floats(1, 2), ones(3, 2, dtype="int8", scale=0.1), ones(3)], floats(1, 3), {}),
    (1, "three MULs", "HARD_SWISH", [floats(2)], floats(2), {}),
    (1, "three MULs", "HARD_SWISH", [int8(2)], int8(2), {}),
    (4, "CONCATENATION", "PACK", [floats(2), floats(2)], floats(2, 2), {"values_count": 2}),
    (6, "last axis", "PACK", [floats(2), floats(2)], floats(2, 2), {"values_count": 2, "axis": 1}),
    (6, "uint8", "PACK", [uint8(2), uint8(2)], uint8(2, 2), {"values_count": 2}),
    (4, "level 4", "UNPACK", [floats(2, 3)], [floats(3), floats(3)], {"num": 2}),
    (None, "last axis", "UNPACK", [floats(3, 2)], [floats(3), floats(3)], {"num": 2, "axis": 1}),
    (3, "ADD", "MEAN", [uint8(2, 3), [1]], uint8(2, scale=0.25), {}),
    (None, "scalar", "SUM", [floats(3), [0]], floats(), {}),
    (3, "DEQUANTIZE", "QUANTIZE", [uint8(2)], uint8(2, scale=1.0), {}),
    (4, "DEQUANTIZE", "QUANTIZE", [uint8(2)], int8(2), {}),
    (3, "symmetric", "DEQUANTIZE", [int8(2, zero_point=0)], floats(2), {"version": 2}),
    (1, "expands", "DEQUANTIZE", [ones(2, dtype="float16")], floats(2), {"version": 3}),
    (None, "constant shape", "RESHAPE", [floats(2, 3), Tensor("int32", [1])], floats(6), {}),
    (3, "square", "RESIZE_BILINEAR", [floats(1, 2, 2, 1), [3, 4]], floats(1, 3, 4, 1), {}),
    (None, "broadcast", "BATCH_MATMUL", [floats(2, 3, 3), floats(1, 3, 3)], floats(2, 3, 3), {}),
    (3, "not carried", "UNIDIRECTIONAL_SEQUENCE_RNN", rnn(ones(2, 2)), floats(1, 3, 2), {}),
    (None, "hybrid", "UNIDIRECTIONAL_SEQUENCE_RNN", rnn(ones(2, 2, dtype="int8", scale=0.1)), floats(1, 3, 2), {}),
    (None, "MUL(x, x)", "SQUARE", [floats(2)], floats(2), {}),
    (None, "", "LOGISTIC", [floats(1, 3, 2, 2, 2)], floats(1, 3, 2, 2, 2), {}),
]


@pytest.mark.parametrize(("name", "fix"), [("FlexErf", "SELECT_TF_OPS"), ("edgetpu-custom-op", "Edge TPU")])
def test_a_well_known_custom_operator_has_a_fix(name, fix):
    (delegation,) = map(judge, import_model(file_of(name, [floats(2)], floats(2), custom=b"")).source)
    assert fix in delegation.refusals[0].fix


def test_every_builtin_that_the_delegate_maps_is_imported():
    assert len(NEWEST_VERSIONS) == 94
    assert NEWEST_VERSIONS.keys() <= BUILTINS.keys()


@pytest.mark.parametrize(("level", "word", "name", "inputs", "output", "options"), CASES, ids=[c[2] for c in CASES])
def test_lowest_level(level, word, name, inputs, output, options):
    imported = import_model(file_of(name, inputs, output, **options))
    (operator,), (delegation,) = imported.operators, map(judge, imported.source)
    assert operator.failure is None
    findings = [finding for index in operator.operations for finding in imported.model.validate(index)]
    levels = [
        x.level for x in (*delegation.refusals, *(delegation.rewrite.findings if delegation.rewrite else findings))
    ]
    assert (None if None in levels else max(levels, default=1)) == level
    assert word in repr(delegation)
