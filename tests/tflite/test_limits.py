"""An operator past a limit is a row of the report, and the rest is judged. Compiling it raises LimitError."""

import nnshim
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_cases.graphs import binary, floats
from tflite_writer import Graph, Tensor, constant, write

RANK_13, SQUARE = [1] * 13, [30000, 30000]


def assert_refused(graph, y, reason, *subgraphs, rows=1):
    """`graph` has `rows` operators past a limit, and gets one more that is fine."""
    fine = graph.add("TANH", [graph.input(floats(2))], floats(2))
    data = write(graph.output(y, fine), *subgraphs)
    report = nnshim.check(data, verify=True)
    assert [row.backend for row in report.operators] == [None] * rows + ["cpu"]
    assert report.operators[-1].fits_from == 1
    assert not report
    assert reason in str(report)
    assert reason in str(report.to_dict())
    assert reason in report.to_html()
    for use in (nnshim.compile, nnshim.Model.to_graph):
        with pytest.raises(nnshim.LimitError, match=reason):
            use(nnshim.load(data))
    return report


TOO_LARGE = [
    (RANK_13, "has rank 13, and the limit is 12"),
    ([65536, 65536], "the limit is 2,147,483,647 elements"),
    ([0, 65536, 65536], "the limit is 2,147,483,647 elements"),
    ([2**30], "takes 4,294,967,296 bytes"),
]


@pytest.mark.parametrize(("shape", "reason"), TOO_LARGE)
@pytest.mark.parametrize("role", ["input", "flexible", "constant", "variable", "result"])
def test_a_tensor_past_a_limit(shape, reason, role):
    graph = Graph()
    x, y = floats(*shape, is_variable=role == "variable", flexible=(0,) * (role == "flexible")), floats(*shape)
    if role == "constant":
        x.data = np.zeros(1, np.float32)
    elif role != "variable":
        x = graph.input(floats(1) if role == "result" else x)
    report = assert_refused(graph, graph.add("NEG", [x], y), reason)
    assert report.operators[0].outputs[0].type == f"float32{shape}"
    assert str(report.outputs[0]) == f"float32{shape}"


def test_a_step_within_an_operator_passes_a_limit():
    graph = Graph()
    x = graph.input(Tensor("int8", [2**30], 0.5))  # as floats, it takes 4 GiB
    assert_refused(graph, graph.add("RELU_0_TO_1", [x], Tensor("int8", [2**30], 0.5)), "past the limit")


def test_a_result_whose_shape_the_file_leaves_out():
    graph = Graph()
    a, b = graph.input(floats(65536, 1)), graph.input(floats(1, 65536))
    assert_refused(graph, graph.add("ADD", [a, b], Tensor("float32"), activation=0), "past the limit")


@pytest.mark.parametrize("is_variable", [False, True])
def test_a_tiny_file_cannot_expand_to_gigabytes(is_variable):
    graph, weights = Graph(), floats(*SQUARE, is_variable=True)
    if not is_variable:
        weights = constant([1.0], sparsity=schema.SparsityParametersT())
        weights.shape = SQUARE
    assert_refused(graph, graph.add("NEG", [weights], floats(*SQUARE)), "times its file")


def call(graph, callee):
    inputs = [graph.input(floats(2)), graph.input(floats(2))]
    return graph.add("IF", [True, *inputs], floats(2), then_subgraph_index=callee, else_subgraph_index=callee)


def calling(callee):
    graph = Graph()
    return graph.output(call(graph, callee))


def test_a_subgraph_that_calls_itself():
    graph = Graph()
    assert_refused(graph, call(graph, 1), "call themselves", calling(1))


def test_calls_that_double_at_each_level():
    graph = Graph()
    call(graph, 1)
    subgraphs = [*(calling(level + 1) for level in range(1, 30)), binary("ADD")]
    assert_refused(graph, call(graph, 1), "too many times", *subgraphs, rows=2)
