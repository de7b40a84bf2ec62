"""What we write means the same to us, and runs in the real Arm NN unless we say that it will not."""

import importlib
import subprocess
import sys

import nnshim
import numpy as np
import pytest
from armnn.samples import (
    CELL,
    FLOAT_CELL,
    IMAGE,
    INTEGER,
    INTEGER_CELL,
    NHWC,
    Q8,
    SAMPLES,
    STRIDES,
    F,
    I,
    Sample,
    inputs_for,
    ints,
    lstm,
    sample,
    weights,
    x,
)
from narrow_products import FORMS, error, product
from nnshim import ElementType, Graph

WIDE = ElementType("qint8", 0.125, -100)
PER_CHANNEL = ElementType("qsymm8", [0.01, 0.02, 0.005, 0.015], axis=0)
BIASED = {"has_bias": True}
PLAIN_CELL = FLOAT_CELL | {"peephole": False, "layer_norm": False}


def one(layer, inputs, fields=None, outputs=None):
    return lambda: Sample(inputs, fields or {}, outputs).add_to(Graph(), layer)


def after_splitting(layer, second, **fields):
    graph = Graph()
    views = {"origins": [[0], [1]], "sizes": [[1], [2]]}
    _, part = graph.add_node("Splitter", graph.input(Q8, [3]), output=[Q8, second], **views)
    graph.output(graph.add(layer, part, **fields))
    return graph


# Each is valid here, but Arm NN refuses it or runs it wrongly unless it is restated.
RESTATED = {
    "scalars": one("ElementwiseBinary", [x(), weights()]),
    "scalar index": one("Gather", [x(2, 3), ints(1)]),
    "stacked scalars": one("Stack", [x(), x()]),
    "reshape to a scalar": one("Reshape", [x(1, 1)]),
    "unequal ranks": one("Comparison", [x(2, 3), x(3)], {"operation": "Less"}, ["bool"]),
    "requantizing move": one("Transpose", [x(2, 3, of=Q8)], {"order": [1, 0]}, [WIDE]),
    "requantizing reshape": one("Reshape", [x(2, 3, of=Q8)], {"shape": [6]}, [WIDE]),
    "stack of a later output": lambda: after_splitting("Stack", Q8),
    "reshape of a later output": lambda: after_splitting("Reshape", WIDE, shape=[2, 1]),
    "split integers": one("Splitter", [x(3, of=I)], {"origins": [[0], [1]], "sizes": [[1], [2]]}, [I, I]),
    "rows of rank 3": one("FullyConnected", [x(2, 2, 3), weights(3, 4)]),
    "weights as an input": one("FullyConnected", [x(2, 3), x(3, 4)]),
    "symmetric weights": one(
        "FullyConnected", [x(2, 3, of=Q8), weights(3, 4, of=ElementType("qsymm8", 0.01))], {}, [WIDE]
    ),
    "weights by channel": one(
        "FullyConnected",
        [x(2, 3, of=Q8), weights(4, 3, of=PER_CHANNEL), ints([9000, -900, 0, 4000])],
        BIASED | {"transpose_weights": True},
        [WIDE],
    ),
    "groups": one(
        "GroupedConvolution2d",
        [x(*IMAGE, of=Q8), weights(4, 3, 3, 2, of=PER_CHANNEL), ints([9000, -900, 0, 4000])],
        STRIDES | NHWC | BIASED | {"groups": 2},
        [WIDE],
    ),
    "groups of inputs": one("GroupedConvolution2d", [x(*IMAGE), x(4, 2, 3, 3), x(4)], STRIDES | BIASED | {"groups": 2}),
    "unscaled projection": one("QLstm", lstm(**INTEGER | {"bias": I}), INTEGER_CELL, [Q8, CELL, Q8]),
    "plain projection": one("Lstm", [*lstm()[:11], None, None, None, *lstm()[14:19]], PLAIN_CELL, [F] * 4),
}
GRAPHS = RESTATED | {layer: lambda layer=layer: SAMPLES[layer].add_to(Graph(), layer) for layer in SAMPLES}


def caveats(graph):
    return nnshim._core.armnn_caveats(graph.core)


def assert_close(actual, expected):
    for got, want in zip(actual, expected, strict=True):
        # The only int16 is a cell state, which CpuRef works out in floats. The test data allows it 32 steps too.
        tolerance = {"int8": 1, "uint8": 1, "int16": 32}.get(want.dtype.name, 1e-5)
        np.testing.assert_allclose(got.astype(float).ravel(), want.astype(float).ravel(), rtol=1e-5, atol=tolerance)


@pytest.mark.parametrize("name", RESTATED)
def test_restated_layers_mean_the_same(name, reloaded):
    graph = RESTATED[name]()
    loaded = reloaded(graph)
    assert caveats(graph) == []
    assert loaded.outputs == graph.outputs
    inputs = inputs_for(graph)
    assert_close(nnshim.compile(loaded).run(*inputs), nnshim.compile(graph).run(*inputs))


@pytest.mark.parametrize(("dtype", "extensions"), [("int32", 0), ("float32", 1)])
def test_floor_division_of_a_model_is_stored_as_older_layers_where_those_are_exact(dtype, extensions, reloaded):
    model = nnshim.Model(extended=True)
    model.add_operation("FLOOR_DIV", model.input(dtype, [6, 1]), model.input(dtype, [4]))
    loaded = reloaded(model)
    assert len(caveats(loaded)) == extensions
    a, b = np.array([[-7], [-6], [0], [1], [6], [7]], dtype), np.array([-3, -1, 2, 3], dtype)
    np.testing.assert_array_equal(nnshim.compile(loaded).run(a, b)[0], a // b)


@pytest.mark.parametrize("name", GRAPHS)
def test_arm_nn_agrees_or_we_say_why_not(name, armnn, path):
    graph = GRAPHS[name]()
    nnshim.save(graph, path)
    if caveats(graph):
        with pytest.raises(armnn.OracleError):
            armnn.run(path, inputs_for(graph))
        return
    # Arm NN leaves its working in an Lstm's scratch output, and never writes a sequence's states.
    first = {"Lstm": 1, "UnidirectionalSequenceLstm": 2}.get(graph.nodes[0].layer, 0)
    inputs = inputs_for(graph)
    assert_close(armnn.run(path, inputs)[first:], nnshim.compile(graph).run(*inputs)[first:])


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("form", [*FORMS, "float16"])
def test_arm_nn_widens_narrow_weights_to_the_numbers_that_they_stand_for(form, dynamic, armnn, path):
    data, rows, expected = product(form, (5, 64, 20), dynamic=dynamic)
    nnshim.save(data, path)
    assert error(armnn.run(path, [rows])[0], expected) < 1e-6


def lstm_with_a_shared_input():
    graph, layer = nnshim.Graph(), SAMPLES["UnidirectionalSequenceLstm"]
    sequence = graph.input("float32", layer.inputs[0].shape)
    graph.output(sequence)
    return Sample([sequence, *layer.inputs[1:]], layer.fields, layer.outputs).add_to(
        graph, "UnidirectionalSequenceLstm"
    )


@pytest.mark.parametrize(
    ("graph", "reason"),
    [
        (GRAPHS["TopK"], "stored as a StandIn"),
        (lambda: sample("DetectionPostProcess", max_classes_per_detection=2), "wrong scores"),
        (lstm_with_a_shared_input, "transposes a batch-major input in place"),
        (GRAPHS["ScatterNd"], "only after release 23.08"),
        (one("Activation", [x(3)], {"function": "Gelu"}), "reads Gelu as Sigmoid"),
        (one("Floor", [x(1, 1, 1, 1, 1, 1)]), "rank 6"),
        (one("Splitter", [x(3)], {"origins": [[0], [1]], "sizes": [[2], [2]]}, [F, F]), "overlap"),
        (one("Transpose", [x(2, 3, of=I)], {"order": [1, 0]}), "on int32"),
    ],
)
def test_caveats_name_the_layer_and_the_reason(graph, reason):
    layer = graph().nodes[0].layer
    [(named, given)] = caveats(graph())
    assert named == f"{layer} 'a {layer}'"
    assert reason in given


@pytest.mark.parametrize("operation", ["RANK", "SHAPE"])
def test_an_input_of_which_only_the_shape_counts_is_a_caveat(operation, reloaded):
    model = nnshim.Model(extended=True)
    model.add_operation(operation, model.input("float32", [2, 3]))
    assert caveats(reloaded(model)) == [("input 0", "nothing reads it, so Arm NN refuses to be given it")]


def test_an_input_that_only_a_dead_layer_reads_is_a_caveat():
    graph = nnshim.Graph()
    graph.output(graph.add("Floor", graph.input("float32", [3])))
    graph.add("Floor", graph.input("float32", [3]))
    assert [named for named, _ in caveats(graph)] == ["input 1"]


def test_an_extension_survives_being_saved_by_arm_nn(armnn, path):
    graph = GRAPHS["RoiAlign"]()
    nnshim.save(graph, path)
    armnn.call("resave", path, path)
    [node], [original] = nnshim.load(path).nodes, graph.nodes
    assert (node.layer, node.fields, node.name) == (original.layer, original.fields, original.name)


def test_arm_nn_runs_its_own_files_after_we_save_them(shared, oracle_home):
    command = [sys.executable, shared / "tools/armnn_compat.py", "--oracle", oracle_home]
    assert subprocess.run(command, capture_output=True, text=True).stdout.endswith(" passed, 0 failed\n")


MODELS = [
    "deeplabv3_f32", "face_detection_f16", "hand_landmark_f16", "mobilenet_v1_025_f32", "mobilenet_v2_int8",
    "mobilenet_v2_uint8", "movenet_lightning_int8", "selfie_segmentation_f16", "ssd_mobilenet_v1_uint8",
    "tiny_kws_hybrid", "tiny_kws_int8", "tiny_resnet8_f32", "tiny_vww_int8",
]  # fmt: skip


@pytest.mark.parametrize("name", MODELS)
def test_trained_models_run_in_arm_nn_as_in_litert(name, armnn, shared, path, monkeypatch):
    monkeypatch.syspath_prepend(shared / "tools")
    judge = importlib.import_module("peer_bench")
    monkeypatch.setattr(judge, "SAMPLES", 1)  # CpuRef takes many seconds over each
    model = shared / "models" / f"{name}.tflite"
    nnshim.save(model, path)
    assert caveats(nnshim.load(path)) == []
    assert judge.verify(judge.Case(model), lambda: lambda *inputs: armnn.run(path, inputs)) <= 1
