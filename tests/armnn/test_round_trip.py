"""Saving and loading lose nothing."""

import contextlib
from dataclasses import replace
from pathlib import Path

import nnshim
import numpy as np
import pytest
from armnn.samples import SAMPLES, contents, inputs_for, lstm, numbers, sample
from hypothesis import given, settings
from hypothesis import strategies as st
from nnshim import ElementType, Graph

ENUMS = [
    "Sigmoid", "Tanh", "Linear", "Relu", "BoundedRelu", "SoftRelu", "LeakyRelu", "Abs", "Sqrt", "Square", "Elu",
    "HardSwish", "Gelu", "Rsqrt", "Exp", "Neg", "Log", "Sin", "Ceil", "Add", "Div", "Maximum", "Minimum", "Mul",
    "Sub", "SquaredDifference", "Power", "FloorDiv", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual",
    "NotEqual", "And", "Or", "NHWC", "NCHW", "NDHWC", "NCDHW", "Max", "Average", "L2", "Floor", "Ceiling", "Counted",
    "Excluded", "Nearest", "Bilinear", "Update", "Min", "Constant", "Reflect", "Symmetric", "Sum", "Mean", "Prod",
    "AcrossChannels", "WithinChannel", "LocalBrightness", "LocalContrast", "None", "Relu1", "Relu6", "Hard",
    "Gaussian", "Signatures", "Bits", "OffsetSignatures",
]  # fmt: skip


def values_like(value):
    if isinstance(value, bool):
        return st.booleans()
    if isinstance(value, int):
        return st.integers(-2, 5) | st.integers(-(2**31), 2**32 - 1)
    if isinstance(value, float):
        return st.floats(width=32)
    return st.tuples(*map(values_like, value)).map(list)


def test_every_layer_has_a_sample():
    assert sorted(SAMPLES) == sorted(Graph.layers())


@pytest.mark.parametrize("layer", SAMPLES)
@settings(max_examples=10)
@given(data=st.data())
def test_any_descriptor_survives(layer, data, tmp_path_factory):
    graph, changes = sample(layer), {}
    for name, value in graph.nodes[0].fields.items():
        if (layer, name) == ("QLstm", "hidden_scale"):  # the projection bias's scale would follow it
            continue
        choices = data.draw(st.permutations(ENUMS)) if isinstance(value, str) else [data.draw(values_like(value))]
        for choice in choices:
            with contextlib.suppress(nnshim.Error):
                graph = sample(layer, **changes | {name: choice})
                changes[name] = choice
                break
    first, second = (tmp_path_factory.getbasetemp() / name for name in ("first.armnn", "second.armnn"))
    nnshim.save(graph, first)
    loaded = nnshim.load(first)
    assert contents(loaded) == contents(graph)
    nnshim.save(loaded, second)
    assert first.read_bytes() == second.read_bytes()


ELEMENTS = [
    *map(ElementType, ["float32", "float16", "int32", "int64", "bool"]),
    ElementType("int32", 0.25),
    ElementType("quint8", 0.1, 200),
    ElementType("qint8", 0.1, -7),
    ElementType("qsymm8", 0.1),
    ElementType("qsymm16", 0.1),
    ElementType("qsymm8", [0.5, 0.25, 3], axis=1),
    ElementType("qsymm8", [0.5], axis=0),
    ElementType("int32", [0.5, 0.25, 3], axis=1),
]


@pytest.mark.parametrize("element", ELEMENTS, ids=str)
def test_constants_survive(element, reloaded):
    graph = Graph()
    for shape in [(1, 3, 5), (1, 3, 0), (1, 3, 1, 1, 1, 1, 2), *([()] if element.axis is None else [])]:
        graph.output(graph.constant(numbers(shape, element.storage), element, name="w"))
    loaded = reloaded(graph)
    assert contents(loaded) == contents(graph)
    assert {loaded.core.value(value).name for value, _, _ in loaded.core.outputs} == {"w"}


def test_ports_keep_their_names_and_come_in_order_of_binding_id(reloaded):
    graph = Graph()
    a, b = graph.input("float32", [1], "ä\0", binding_id=7), graph.input("float32", [1], "b", binding_id=-2)
    graph.output(graph.add("ElementwiseBinary", a, b, operation="Sub"), name="difference", binding_id=7)
    graph.output(a, name="same", binding_id=3)
    loaded = reloaded(graph)
    assert [port[1:] for port in loaded.core.inputs] == [(-2, "b"), (7, "ä\0")]
    assert [port.name for port in loaded.outputs] == ["same", "difference"]
    assert nnshim.compile(loaded).run(np.float32([1]), np.float32([10])) == [10, 9]


def test_weights_that_layers_share_are_stored_once(path):
    graph = Graph()
    y, kernel = graph.input("float32", [1, 1, 1, 64]), graph.constant(numbers((64, 1, 1, 64), np.float32))
    for _ in range(10):
        y = graph.add("TransposeConvolution2d", y, kernel, stride_x=1, stride_y=1, layout="NHWC")
    graph.output(y)
    nnshim.save(graph, path)
    nnshim.save(nnshim.load(path), path)
    assert path.stat().st_size < 2 * 64 * 64 * 4


def test_weights_that_are_not_constant_survive_in_a_stand_in(reloaded, path):
    graph = Graph()
    x, kernel = graph.input("float32", [1, 2, 2, 1]), graph.input("float32", [1, 2, 2, 1])
    graph.output(graph.add("TransposeConvolution2d", x, kernel, stride_x=2, stride_y=2, layout="NHWC", name="up"))
    assert contents(reloaded(graph)) == contents(graph)
    assert b"nnshim.TransposeConvolution2d" in path.read_bytes()


def test_a_float_lstm_goes_by_the_scale_of_an_int32_bias(reloaded):
    """That is how Arm NN's TFLite parser keeps an 8-bit sequence LSTM."""
    layer, element = "UnidirectionalSequenceLstm", ElementType("int32", 1 / 64)
    graph = replace(SAMPLES[layer], inputs=lstm(2, bias=element)).add_to(Graph(), layer)
    real = lstm(2)
    for index in [14, 15, 16, 17, 19]:
        real[index] = numbers(real[index].shape, np.float32, index) - np.float32(1 / 64)
    expected = nnshim.compile(replace(SAMPLES[layer], inputs=real).add_to(Graph(), layer)).run(*inputs_for(graph))
    for got, want in zip(nnshim.compile(reloaded(graph)).run(*inputs_for(graph)), expected, strict=True):
        np.testing.assert_allclose(got, want, atol=1e-5)


def test_a_chain_of_200_000_layers_loads_and_runs(reloaded):
    graph = Graph()
    value = graph.input("float32", [2]).index
    for _ in range(200_000):
        [value] = graph.core.add_node("Activation", {"function": "Linear", "a": 1, "b": 1}, [value], [ELEMENTS[0]], "")
    graph.core.add_output(value, "", None)
    assert nnshim.compile(reloaded(graph)).run(np.float32([0, 1]))[0].tolist() == [200_000, 200_001]


def test_a_file_of_the_first_release_still_means_the_same():
    """It holds the samples of the layers that there were then, and must never be written again."""
    old = nnshim.load(Path(__file__).with_name("data") / "version1.armnn")
    graph = Graph()
    for node in old.nodes:
        SAMPLES[node.layer].add_to(graph, node.layer)
    assert len(old.nodes) == 71
    assert contents(old) == contents(graph)


@pytest.mark.parametrize("layer", sorted(set(SAMPLES) - {"StandIn", "Merge", "Switch"}))
def test_every_layer_runs_the_same_from_a_file(layer, reloaded):
    graph = sample(layer)
    expected = nnshim.compile(graph).run(*inputs_for(graph))
    np.testing.assert_equal(nnshim.compile(reloaded(graph)).run(*inputs_for(graph)), expected)
