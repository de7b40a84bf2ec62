import nnshim
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nnshim import ElementType, Graph


def test_a_layer_is_built_checked_and_run():
    graph = Graph()
    x = graph.input("float32", [2, 3], name="x")
    graph.output(graph.add("Transpose", graph.add("ElementwiseBinary", x, [1.0, 2, 3], operation="Mul"), order=[1, 0]))
    assert [operator.name for operator in nnshim.check(graph).operators] == ["ElementwiseBinary", "Transpose"]
    assert nnshim.compile(graph).run(x=np.ones((2, 3), "f4"))[0].tolist() == [[1, 1], [2, 2], [3, 3]]


def test_nodes_come_back_as_data():
    graph = Graph()
    weights = graph.constant([[1, 2]], ElementType("qsymm8", [0.5, 0.25], axis=1))
    parts = graph.add_node("Splitter", weights, origins=[[0, 0]], sizes=[[1, 2]], name="cut")
    (node,) = graph.nodes
    assert (node.layer, node.name, node.inputs, node.outputs) == ("Splitter", "cut", (weights,), parts)
    assert node.fields == {"origins": [[0, 0]], "sizes": [[1, 2]]}
    assert weights.element == ("qsymm8", (0.5, 0.25), 0, 1)
    assert graph.value(weights).tolist() == [[1, 2]]
    assert not graph.value(weights).flags.writeable
    assert Graph.layers()["Softmax"].keys() == {"beta", "axis"}


@pytest.mark.parametrize(
    ("layer", "fields", "message"),
    [
        ("SoftMax", {}, "'SoftMax' is not one of .*Softmax"),
        ("Softmax", {"axes": 1}, r"no field 'axes'; the fields are \['beta', 'axis'\]"),
        ("Softmax", {"axis": 5}, "^Softmax: axis 5"),
        ("Activation", {"function": "relu"}, "function 'relu' is not one of .*Relu"),
        ("Concat", {"axis": -1}, "axis cannot be -1"),
        ("Floor", {"output": ElementType("qint8", [1, 2])}, "needs one scale"),
    ],
)
def test_a_mistake_names_the_choices(layer, fields, message):
    graph = Graph()
    with pytest.raises(nnshim.InvalidError, match=message):
        graph.add(layer, graph.input("float32", [2]), **fields)
    assert graph.nodes == []


def test_a_layer_that_nothing_runs_is_reported_and_refused():
    graph = Graph()
    graph.output(graph.add("StandIn", graph.input("float32", [2]), input_count=1, output_count=1, shapes=[[2]]))
    report = nnshim.check(graph)
    assert not report
    assert {finding.by for finding in report.operators[0].declined} == {"cpu", "reference"}
    with pytest.raises(nnshim.UnsupportedError, match="StandIn"):
        nnshim.compile(graph)


@given(
    dtype=st.sampled_from(["quint8", "qint8", "quint16"]),
    zero_point=st.integers(0, 127),
    reals=st.lists(st.floats(width=32) | st.integers(-600, 600).map(lambda n: n / 4), min_size=1),
)
def test_element_types_quantize_as_the_reference_backend_does(dtype, zero_point, reals):
    element = ElementType(dtype, 0.5, zero_point)
    graph = Graph()
    stored = graph.add("Quantize", graph.input("float32", [len(reals)]), output=element)
    graph.output(stored, graph.add("Dequantize", stored, output="float32"))
    expected, restored = nnshim.compile(graph, backends=["reference"]).run(reals)
    np.testing.assert_array_equal(element.quantize(reals), expected, strict=True)
    np.testing.assert_array_equal(element.dequantize(expected), restored, strict=True)
