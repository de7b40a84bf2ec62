"""What a file can say beyond single operators."""

import nnshim
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as litert_schema
from ai_edge_litert.interpreter import OpResolverType
from nnshim.tflite import import_model, schema
from tflite_cases import graphs
from tflite_cases.graphs import floats
from tflite_peer import LiteRt, assert_agrees, assert_close
from tflite_writer import Graph, Tensor, constant, write


def random(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def test_the_names_are_the_schemas():
    for names, enum in ((schema.BUILTINS, "BuiltinOperator"), (schema.TENSOR_TYPES, "TensorType")):
        theirs = {code: name for name, code in vars(getattr(litert_schema, enum)).items() if name.isupper()}
        assert all(theirs[code] == names[code].upper() for code in theirs.keys() & names.keys())


def test_if():
    assert_agrees(graphs.branch(), *([np.array(flag), random(2), random(2) + 1] for flag in (True, False)))


def test_while_with_a_variable_that_grows():
    assert_agrees(graphs.growing_loop(), *([np.array(limit, np.int32), random(2)] for limit in (3, 0, 20)))


def test_resource_variables_carry_until_reset():
    compiled = nnshim.compile(graphs.accumulator())
    x = np.float32([10, 20])
    assert [compiled.run(x)[0].tolist() for _ in range(2)] == [[11, 22], [21, 42]]
    compiled.reset()
    assert compiled.run(x)[0].tolist() == [11, 22]


def test_a_composite_runs_its_decomposition():
    assert nnshim.compile(graphs.composite()).run(np.float32([1, 2]))[0].tolist() == [3, 8]


def test_signatures():
    data, a, b = graphs.two_signatures(), np.float32([5, 7]), np.float32([1, 2])
    assert nnshim.load(data).signatures == ("add", "subtract")
    assert nnshim.compile(data).run(a, b)[0].tolist() == [6, 9]
    assert nnshim.compile(data, signature="subtract").run(in1=b, in0=a)[0].tolist() == [4, 5]
    with pytest.raises(nnshim.Error, match=r"no signature 'divide'.*subtract"):
        nnshim.load(data, signature="divide")


@pytest.mark.parametrize("regular", [False, True])
def test_detection_postprocess(regular):
    data, inputs = graphs.detection(regular), [random(1, 40, 4), random(1, 40, 4) ** 2]
    assert_close(nnshim.compile(data).run(*inputs), LiteRt(data).run(*inputs))


@pytest.mark.parametrize("form", [(True, (2, 2), (2, 2)), (True, (4, 3), (2, 1)), (False, (3, 4), (2, 3))])
def test_mediapipes_transposed_convolution(form):
    x = random(1, 4, 6, 3)
    expected = LiteRt(graphs.transpose_conv_with_bias(*form, as_builtin=True)).run(x)
    assert_close(nnshim.compile(graphs.transpose_conv_with_bias(*form)).run(x), expected)


def test_flexible_dimensions_flow_through_shape_arithmetic():
    graph = Graph()
    x = graph.input(floats(1, 1, 1, 3, flexible=(0, 1, 2)))
    y = graph.add(
        "FULLY_CONNECTED", [x, random(5, 3), None], floats(1, 1, 1, 5, flexible=(0, 1, 2)), keep_num_dims=True
    )
    size = graph.add(
        "SLICE", [graph.add("SHAPE", [y], Tensor("int32", [4]), out_type=2), [1], [2]], Tensor("int32", [2])
    )
    size = graph.add("MUL", [size, 2], Tensor("int32", [2]), activation=0)
    y = graph.add("RESIZE_BILINEAR", [y, size], floats(1, 1, 1, 5, flexible=(0, 1, 2)), half_pixel_centers=True)
    data = write(graph.output(y, graph.add("ZEROS_LIKE", [x], floats(1, 1, 1, 3, flexible=(0, 1, 2)))))
    port = import_model(data).inputs[0]
    assert (port.default_shape, port.shape) == ((1, 1, 1, 3), (None, None, None, 3))
    assert_agrees(data, [random(1, 1, 1, 3)], [random(2, 3, 4, 3)], [random(1, 5, 2, 3)])


@pytest.mark.parametrize(("width", "length"), [(16, 16), (25, 32), (20, 8)])
def test_a_spectrogram(width, length):
    assert_agrees(graphs.spectrogram(width, length), [random(3, 1, width)])


def test_an_operator_that_is_not_imported_is_not_said_to_be_missing_from_nnapi():
    graph = Graph()
    words = graph.input(Tensor("string", [3], name="words"))
    report = nnshim.check(write(graph.output(graph.add("GATHER", [words, [0]], Tensor("string", [1]), axis=0))))
    assert all(finding.by == "delegate" for finding in report.operators[0].barriers)
    assert not report.fits(level=8)


def test_an_output_that_has_no_nnapi_type_is_refused():
    graph = Graph()
    labels = Tensor("string", [1], data=np.zeros(12, np.uint8), name="labels")
    data = write(graph.output(graph.add("NEG", [graph.input(floats(2))], floats(2)), labels))
    with pytest.raises(nnshim.UnsupportedError, match="has type string"):
        nnshim.compile(data)
    report = nnshim.check(data)
    assert not report
    assert 'No: tensor "labels" has type string.' in str(report)
    assert str(report.outputs[1]) == "string[1]"


def test_outputs_whose_shapes_the_file_leaves_out():
    graph = Graph()
    y = graph.add("RELU", [graph.input(floats(2, 3))], Tensor("float32"))
    y = graph.add("SUM", [y, [1]], Tensor("float32"), keep_dims=False)
    assert_agrees(write(graph.output(y), marks_ranks=False), [random(2, 3)])


def test_an_output_may_be_an_input_a_constant_or_a_repeat():
    graph = Graph()
    x = graph.input(floats(2))
    y = graph.add("NEG", [x], floats(2))
    outputs = nnshim.compile(write(graph.output(y, x, constant([7]), y))).run(np.float32([1, 2]))
    assert [array.tolist() for array in outputs] == [[-1, -2], [1, 2], [7], [-1, -2]]


@pytest.mark.parametrize("buffers_outside", [False, True])
def test_weights_are_used_in_place(buffers_outside):
    graph, weights = Graph(), random(64, 64)
    y = graph.add("FULLY_CONNECTED", [graph.input(floats(1, 64)), weights, None], floats(1, 64), activation=0)
    data = write(graph.output(y), buffers_outside=buffers_outside)
    model = import_model(data).model
    assert np.shares_memory(model.operand(model.operation(0).inputs[1]).value, np.frombuffer(data, np.uint8))
    assert_close(nnshim.compile(data).run(random(1, 64)), [random(1, 64) @ weights.T])


def test_hybrid_operators_share_their_weights_as_they_are_stored():
    graph, stored = Graph(), (random(4, 4) * 127).astype(np.int8)
    x, weights = graph.input(floats(1, 4)), constant(stored, scale=0.01)
    for _ in range(3):
        x = graph.add("FULLY_CONNECTED", [x, weights, None], floats(1, 4), activation=0)
    data = write(graph.output(x))
    assert [len(operator.operations) for operator in import_model(data).operators] == [1, 1, 1]
    expected = random(1, 4) @ np.linalg.matrix_power(stored.T * np.float32(0.01), 3)
    assert_close(nnshim.compile(data, backends=["reference"]).run(random(1, 4)), [expected])


def test_batch_matmul_with_weights_quantized_by_channel():
    graph, stored, scales = Graph(), (random(6, 3) * 127).astype(np.int8), np.float32([0.01, 0.02, 0.005])
    x, y = graph.input(Tensor("int16", [2, 6], 1e-3)), Tensor("int16", [2, 3], 1e-2)
    data = write(graph.output(graph.add("BATCH_MATMUL", [x, constant(stored, scale=scales, axis=1)], y)))
    inputs = (random(2, 6) * 30000).astype(np.int16)
    expected = np.rint(inputs * 0.1 @ (stored * scales)).astype(np.int16)
    assert_close(nnshim.compile(data).run(inputs), [expected], steps=1)


def test_four_bit_weights():
    graph, stored = Graph(), np.random.default_rng(0).integers(-7, 8, (3, 6))
    pairs = (stored.reshape(-1, 2) & 15) @ [1, 16]
    weights = Tensor("int4", stored.shape, scale=0.25, data=pairs.astype(np.uint8))
    x, y = graph.input(Tensor("int8", [2, 6], 0.02, 3)), Tensor("int8", [2, 3], 0.1, -2)
    graph.add("FULLY_CONNECTED", [x, weights, None], y, version=10, activation=0)
    inputs, data = (random(2, 6) * 127).astype(np.int8), write(graph.output(y))
    expected = LiteRt(data, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES).run(inputs)
    assert_close(nnshim.compile(data).run(inputs), expected, steps=1)


@pytest.mark.parametrize(
    ("name", "middle", "options", "reason"),
    [
        ("RANDOM_UNIFORM", floats(2), {}, "does not implement the operator RANDOM_UNIFORM"),
        ("FlexErf", floats(2), {"custom": b""}, "does not implement the custom operator FlexErf"),
        ("CAST", Tensor("complex64", [2], name="z"), {}, 'tensor "z" has type complex64'),
        ("ADD", floats(2), {}, "lacks input 1"),
        ("LOGICAL_NOT", floats(2), {}, "LOGICAL_NOT takes TENSOR_BOOL8"),
    ],
)
def test_an_operator_that_cannot_be_imported_is_a_row_of_the_report(name, middle, options, reason):
    graph = Graph()
    graph.add(name, [graph.add("RELU", [graph.input(floats(2))], floats(2))], middle, **options)
    y = graph.add("TANH", [graph.add("REAL", [middle], floats(2))], floats(2))
    data = write(graph.output(y))
    assert reason in str(import_model(data).operators[1].failure)
    rows = nnshim.check(data).operators
    assert [row.backend is not None for row in rows] == [True, False, False, True]
    with pytest.raises(nnshim.UnsupportedError, match=reason):
        nnshim.compile(data)
