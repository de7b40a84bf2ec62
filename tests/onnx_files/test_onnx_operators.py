"""Operators against ONNX Runtime, with fixed shapes and with flexible ones, and against ONNX's own node tests."""

import re
import warnings

import nnshim
import numpy as np
import pytest
from nnshim.onnx.operators import TRANSLATORS
from onnx_cases import CASES, GROUPS, ROWS
from onnx_peer import assert_same, layers, model, noise, onnx, peer_run, sample, weighted

GELU = "a = Div(x, root); e = Erf(a); g = Add(e, one);"
GELU_CONSTANTS = {"root": 2**0.5, "one": 1.0, "half": 0.5}
ATTENTION = "s = MatMul(x, x); m = Add(s, mask); p = Softmax(m); n = IsNaN(p); y = Where(n, zero, p)"


@pytest.mark.parametrize("case", CASES)
def test_fixed_shapes(case):
    inputs, body, constants = CASES[case]
    data = model(inputs, body, **constants)
    arrays = sample(data)
    expected = peer_run(data, arrays)
    assert_same(nnshim.compile(data).run(**arrays), expected)
    assert nnshim.load(data).outputs[0].admits(expected[0].shape)


@pytest.mark.parametrize("case", CASES)
def test_one_compilation_takes_every_size(case):
    inputs, body, constants = CASES[case]
    sizes = list(map(int, re.findall(r"\d+", inputs)))
    flexible = [0, 1] if inputs == ROWS else [0, *range(2, len(sizes))]
    dims = ",".join(f"n{axis}" if axis in flexible else str(size) for axis, size in enumerate(sizes))
    data = model(f"float[{dims}] x", body, **constants)
    compiled = nnshim.compile(data, shapes={"x": sizes})
    for more in (0, 1, 4):
        x = noise(*(size + more * (axis in flexible) for axis, size in enumerate(sizes)))
        assert_same(compiled.run(x), peer_run(data, {"x": x}))


def test_a_flexible_image_with_its_channels_last_is_resized_along_both_axes():
    data = model("float[1,h,w,3] x", 'h = Shape(x); s = Mul(h, k); y = Resize<mode="linear">(x, , , s)', k=[1, 2, 3, 1])
    x = noise(1, 4, 5, 3)
    assert_same(nnshim.compile(data).run(x), peer_run(data, {"x": x}))


def test_what_needs_sizes_gets_them_from_shapes():
    data = model("float[1,2,h,w] x", 'y = Resize<mode="cubic">(x, , s)', s=np.float32([1, 1, 1.5, 1.5]))
    with pytest.raises(nnshim.UnsupportedError, match=r"Resize.*must be known.*--shape"):
        nnshim.compile(data)
    x = noise(1, 2, 6, 5)
    assert_same(nnshim.compile(data, shapes={"x": x.shape}).run(x), peer_run(data, {"x": x}))


@pytest.mark.parametrize("case", GROUPS)
def test_a_group_is_one_quantized_layer(case):
    arrays = sample(data := GROUPS[case])
    assert_same(nnshim.compile(data).run(**arrays), peer_run(data, arrays), within=1)
    assert "Dequantize" not in layers(data)


def test_a_group_whose_result_is_read_as_floats_too_stays_in_floats():
    data = weighted("t = Conv(r, w, b); u = Neg(t)", (5, 4, 3, 3), outputs="y, u")
    arrays = sample(data)
    (y, u), expected = nnshim.compile(data).run(**arrays), peer_run(data, arrays)
    assert_same([y], expected[:1], within=1)
    assert_same([u], expected[1:])
    assert layers(data).count("Convolution2d") == 1


def test_what_scales_each_channel_is_folded_into_the_weights():
    inputs, body, constants = CASES["folded"]
    assert [layer for layer in layers(model(inputs, body, **constants)) if layer != "Transpose"] == ["Convolution2d"]


@pytest.mark.parametrize("centred", [0, 1])
def test_non_max_suppression(centred):
    body = f"y = NonMaxSuppression<center_point_box={centred}>(boxes, scores, most, overlap, least)"
    data = model("float[2,n,4] boxes, float[2,3,n] scores", body, most=[2**63 - 1], overlap=0.1, least=0.2)
    arrays = {"boxes": abs(noise(2, 30, 4)), "scores": noise(2, 3, 30)}
    assert_same(nnshim.compile(data).run(**arrays), peer_run(data, arrays))


def test_ties_round_to_even():
    data = model("float[6] x", "y = QuantizeLinear(x, s, z)", s=2.0, z=np.int8(1))
    assert nnshim.compile(data).run([1, 3, 5, -1, -3, -5])[0].tolist() == [1, 3, 3, 1, -1, -1]


@pytest.mark.parametrize(
    ("ending", "is_gelu"),
    [
        ("m = Mul(x, g); y = Mul(m, half)", True),
        ("m = Mul(half, x); y = Mul(g, m)", True),
        ("m = Mul(g, half); y = Mul(x, m)", True),
        ("m = Mul(a, g); y = Mul(m, half)", False),
        ("m = Mul(x, g); y = Mul(m, root)", False),
    ],
)
def test_gelu_is_recognised(ending, is_gelu):
    data = model(ROWS, GELU + ending, **GELU_CONSTANTS)
    arrays = sample(data)
    assert_same(nnshim.compile(data).run(**arrays), peer_run(data, arrays))
    assert (len(layers(data)) == 1) == is_gelu


@pytest.mark.parametrize("masked", [-1e30, -np.inf])
def test_the_guard_after_softmax_stays_only_if_a_row_can_be_empty(masked):
    data = model("float[2,3,3] x", ATTENTION, mask=np.float32([[0], [0], [masked]]), zero=0.0)
    arrays = sample(data)
    assert_same(nnshim.compile(data).run(**arrays), peer_run(data, arrays))
    assert any(operator.layers for operator in nnshim.check(data).operators if operator.name == "Where") == np.isinf(
        masked
    )


def test_a_dynamic_range_product_is_not_taken_on_int32():
    body = """q, s, z = DynamicQuantizeLinear(x); i = MatMulInteger(q, w, z, wz); f = Cast<to=1>(i)
              k = Mul(s, ws); y = Mul(f, k)"""
    data = model(ROWS, body, w=noise(8, 6, dtype=np.int8), wz=np.zeros(6, np.int8), ws=np.float32(np.arange(1, 7)))
    arrays = sample(data)
    assert_same(nnshim.compile(data).run(**arrays), peer_run(data, arrays), within=0.02)
    names = layers(data)
    assert (names.count("FullyConnected"), names.count("BatchMatMul")) == (1, 0)


def node_cases():
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [case for case in load_model_tests(kind="node") if "_expanded" not in case.name]


def test_no_node_test_of_onnx_gets_a_wrong_answer():
    """Each passes, or is refused with a reason. All but the first input are made constants, as in real models."""
    passed, wrong = set(), []
    for case in node_cases():
        graph, (given, expected) = case.model.graph, case.data_sets[0]
        given, expected = (
            [onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in side]
            for side in (given, expected)
        )
        if not all(isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "biuf" for x in (*given, *expected)):
            continue
        graph.initializer.extend(
            map(onnx.numpy_helper.from_array, map(np.asarray, given[1:]), (x.name for x in graph.input[1:]))
        )
        try:
            actual = nnshim.compile(case.model.SerializeToString()).run(*given[:1])
        except nnshim.Error:
            continue
        for got, wanted in zip(actual, expected, strict=True):
            near = max(case.atol, 8 * np.finfo(wanted.dtype).eps) if wanted.dtype.kind == "f" else 0
            if (got.dtype, got.shape) != (wanted.dtype, wanted.shape) or not np.allclose(
                got, wanted, case.rtol * bool(near), near, True
            ):
                wrong.append(case.name)
        passed.update(node.op_type for node in graph.node)
    assert not wrong
    # Constant's test has no inputs, Einsum's are in float64, and Loop's stacks a value of unknown shape.
    assert {kind for kind in TRANSLATORS if "." not in kind} - passed <= {"Constant", "Einsum", "Loop"}
