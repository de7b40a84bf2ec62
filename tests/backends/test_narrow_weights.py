"""Float layers whose weights are stored in 4, 8 or 16 bits, against NumPy and LiteRT."""

import nnshim
import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from narrow_products import FORMS, error, narrow, product
from tflite_peer import BACKENDS, LiteRt
from tflite_writer import Graph, Tensor, constant, write

SIZES = [(1, 64, 5), (2, 96, 70), (7, 32, 129), (53, 160, 96), (301, 64, 40), (3, 1024, 300)]
each_backend = pytest.mark.parametrize("backends", BACKENDS, ids=lambda names: names[0])


@each_backend
@pytest.mark.parametrize("form", [*FORMS, "float16"])
def test_dequantized_weights_keep_the_float_tolerance(form, backends):
    for size in SIZES:
        data, x, expected = product(form, size, dynamic=False)
        assert error(nnshim.compile(data, backends=backends).run(x)[0], expected) < 1e-6, size


@pytest.mark.parametrize("form", FORMS)
def test_a_dynamic_range_product_rounds_to_8_bits_whatever_the_threads(form):
    for size in SIZES:
        data, x, expected = product(form, size, dynamic=True)
        step = np.ptp(x, axis=1).max() / 255
        for backends in BACKENDS[1:]:
            one, three = (nnshim.compile(data, backends=backends, threads=n).run(x)[0] for n in (1, 3))
            assert one.tobytes() == three.tobytes()
            assert 1e-5 * (size[0] > 1) < error(one, expected) < step / 2, (size, backends)


@each_backend
@pytest.mark.parametrize("form", FORMS)
def test_a_lone_row_keeps_more_than_8_bits(form, backends):
    for depth in (32, 96, 1024):
        data, x, expected = product(form, (1, depth, 70), dynamic=True)
        assert error(nnshim.compile(data, backends=backends).run(x)[0], expected) < 2e-4, depth


@pytest.mark.parametrize("form", FORMS[:3])
def test_the_spikiest_row_of_each_24_keeps_more_than_8_bits(form):
    data, x, _ = product(form, (250, 320, 70), dynamic=True)
    x[[0, 30, 31, 249], [5, 6, 7, 319]] = 300, 25, -300, 100
    (expected,) = nnshim.compile(data, backends=["reference"]).run(x)
    for backends in BACKENDS[1:]:
        one, three = (nnshim.compile(data, backends=backends, threads=n).run(x)[0] for n in (1, 3))
        assert one.tobytes() == three.tobytes()
        assert [row for row in range(250) if error(one[row], expected[row]) < 1e-3] == [0, 31, 249]


@pytest.mark.parametrize("rows", [1, 50])
def test_products_of_the_same_rows_share_a_step_and_keep_their_results(rows):
    def model(chosen):
        graph, rng = Graph(), np.random.default_rng(0)
        x = graph.input(Tensor("float32", [rows, 256]))
        for index, (form, channels) in enumerate([(FORMS[1], 70), (FORMS[2], 200), (FORMS[0], 5), (FORMS[3], 9)]):
            weights, like = narrow(form, (channels, 256), rng)[0], Tensor("float32", [rows, channels])
            if index in chosen:
                options = {"version": 12, "fused_activation_function": index % 2}
                graph.output(graph.add("FULLY_CONNECTED", [x, weights, None], like, **options))
        return write(graph)

    given = np.random.default_rng(0).normal(size=(rows, 256)).astype("float32")
    given[0, 0] = 100
    together = nnshim.compile(model(range(4)), threads=3)
    assert len(together.profile(given)) == 2  # the weights in blocks stay apart
    for index, result in enumerate(together.run(given)):
        np.testing.assert_array_equal(result, nnshim.compile(model([index])).run(given)[0])


@each_backend
@pytest.mark.parametrize("sign", [-1, 1])
def test_the_sum_of_a_long_lone_row_does_not_overflow(sign, backends):
    graph, depth = Graph(), 40_001
    weights = Tensor("int8", [1, depth], [1.0], [0], data=np.full((1, depth), -128, "int8"))
    inputs = [graph.input(Tensor("float32", [1, depth])), weights, None]
    graph.output(graph.add("FULLY_CONNECTED", inputs, Tensor("float32", [1, 1]), version=12))
    (y,) = nnshim.compile(write(graph), backends=backends).run(np.full((1, depth), sign, "float32"))
    np.testing.assert_allclose(y, -128 * sign * depth, rtol=1e-4)


@pytest.mark.parametrize("form", FORMS[1:4])
def test_it_is_no_farther_from_the_float_result_than_litert(form):
    data, x, expected = product(form, (200, 256, 200), dynamic=True)
    theirs = error(LiteRt(data, OpResolverType.AUTO).run(x)[0], expected)
    # Both round alike, so they differ only by where a few ties fall.
    assert error(nnshim.compile(data).run(x)[0], expected) <= theirs * 1.001


@each_backend
def test_rows_of_zeros_and_rows_that_are_not_finite(backends):
    data, x, expected = product("int8 by channel", (4, 64, 20), dynamic=True)
    x[1], x[2, 5], x[3, 63] = 0, np.nan, np.inf
    (y,) = nnshim.compile(data, backends=backends).run(x)
    assert error(y[0], expected[0]) < 0.02
    np.testing.assert_allclose(y[1], nnshim.compile(data, backends=["reference"]).run(x)[0][1], rtol=1e-6)
    assert not np.isfinite(y[2:]).any()


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_they_survive_a_file_and_a_flexible_batch(form, dynamic, tmp_path):
    data, x, _ = product(form, (5, 512, 256), dynamic=dynamic, flexible=[0])
    nnshim.save(data, path := tmp_path / "model.armnn", shapes={0: x.shape})
    assert path.stat().st_size < 1.2 * len(data)
    assert nnshim.compile(path).run(x)[0].tobytes() == nnshim.compile(data).run(x)[0].tobytes()


@each_backend
@pytest.mark.parametrize("form", FORMS)
def test_an_embedding_table(form, backends):
    graph, (table, reals) = Graph(), narrow(form, (50, 64), np.random.default_rng(0))
    graph.output(graph.add("EMBEDDING_LOOKUP", [graph.input(Tensor("int32", [3])), table], Tensor("float32", [3, 64])))
    (rows,) = nnshim.compile(write(graph), backends=backends).run(np.int32([49, 0, 7]))
    np.testing.assert_allclose(rows, reals[[49, 0, 7]], rtol=1e-6)


@pytest.mark.parametrize(("channels", "rounds"), [(128, True), (8, False)])
@pytest.mark.parametrize("form", FORMS[1:3])
def test_a_dynamic_range_convolution_rounds_where_that_pays(form, channels, rounds):
    graph, (weights, _) = Graph(), narrow(form, (channels, 3, 2, 18), np.random.default_rng(0))
    options = {
        "stride_w": 2,
        "stride_h": 1,
        "dilation_w_factor": 1,
        "dilation_h_factor": 2,
        "fused_activation_function": 1,
    }
    inputs = [graph.input(Tensor("float32", [2, 7, 9, 18])), weights, constant([0.5] * channels)]
    data = write(graph.output(graph.add("CONV_2D", inputs, Tensor("float32", [2, 7, 5, channels]), **options)))
    compiled = nnshim.compile(data)
    x = compiled.sample_inputs()
    assert [step.label.endswith("(8-bit)") for step in compiled.profile(*x)] == [rounds]
    assert error(compiled.run(*x)[0], nnshim.compile(data, backends=["reference"]).run(*x)[0]) < (
        0.01 if rounds else 1e-6
    )


@each_backend
@pytest.mark.parametrize(("is_shared", "count"), [(False, 1), (True, 2)])
def test_a_product_takes_its_scaling_gelu_and_residual(is_shared, count, backends):
    rng, model = np.random.default_rng(0), nnshim.Model(extended=True)
    x = model.input("float32", [9, 40])
    y = model.add(
        model.mul(model.fully_connected(x, rng.normal(size=(40, 40))), rng.normal(size=40)), rng.normal(size=40)
    )
    activated = model.gelu(y)
    model.output(model.add(activated, x), *[activated] * is_shared)
    compiled = nnshim.compile(model, backends=backends)
    given = compiled.sample_inputs()
    assert error(compiled.run(*given)[0], nnshim.compile(model, backends=["reference"]).run(*given)[0]) < 1e-6
    assert backends == BACKENDS[0] or len(compiled.profile(*given)) == count


@each_backend
@pytest.mark.parametrize("ending", ["swish", "hard swish", "gated swish", "clamped residual", "steeper swish"])
def test_a_product_takes_each_ending(ending, backends):
    graph, like = Graph(), lambda: Tensor("float32", [500, 21])
    x, other = graph.input(like()), graph.input(like())
    weights = graph.add("DEQUANTIZE", [constant(np.eye(21), "float16")], Tensor("float32", [21, 21]))
    y = graph.add("FULLY_CONNECTED", [x, weights, None], like())
    if ending == "hard swish":
        y = graph.add("HARD_SWISH", [y], like())
    elif ending == "clamped residual":
        y = graph.add("ADD", [other, y], like(), fused_activation_function=3)
    else:
        logit = graph.add("MUL", [y, constant([1.7])], like()) if "steeper" in ending else y
        y = graph.add("MUL", [y, graph.add("LOGISTIC", [logit], like())], like())
        y = graph.add("MUL", [y, other], like()) if "gated" in ending else y
    data = write(graph.output(y))
    given = [np.linspace(-top, top, 10500, dtype="float32").reshape(500, 21) for top in (40, -1)]
    compiled = nnshim.compile(data, backends=backends)
    np.testing.assert_allclose(compiled.run(*given)[0], LiteRt(data).run(*given)[0], rtol=5e-7, atol=4e-6)
    if backends != BACKENDS[0] and backends[0] != "cpu:sse4":  # which has no dense kernel for float16
        assert (len(compiled.profile(*given)) == 1) == ("steeper" not in ending)


def spelled_gelu(m, x, cubed):
    inner = m.mul(m.add(x, m.mul(m.pow(x, [3.0]), [cubed])), [(2 / np.pi) ** 0.5])
    return m.mul(m.mul(x, [0.5]), m.add(m.tanh(inner), [1.0])), inner


@each_backend
@pytest.mark.parametrize("spelling", ["exact", "approximate", "spelled", "another constant", "a part is read"])
def test_a_product_takes_each_gelu(spelling, backends):
    model = nnshim.Model(extended=True)
    y = model.fully_connected(model.input("float32", [999, 20]), np.eye(20))
    spelled = spelling not in ("exact", "approximate") and spelled_gelu(
        model, y, 0.045 if "const" in spelling else 0.044715
    )
    model.output(*spelled[: 1 + ("read" in spelling)] if spelled else [model.gelu(y, spelling == "approximate")])
    compiled, x = nnshim.compile(model, backends=backends), np.linspace(-9, 9, 19980, dtype="float32").reshape(999, 20)
    expected = nnshim.compile(model, backends=["reference"]).run(x)[0]
    np.testing.assert_allclose(compiled.run(x)[0], expected, atol=3e-6)
    assert backends == BACKENDS[0] or (len(compiled.profile(x)) == 1) == (" " not in spelling)


@pytest.mark.parametrize("seed", range(24))
def test_a_dynamic_range_convolution_of_a_wide_image(seed):
    rng, graph = np.random.default_rng(seed), Graph()
    (down, across, rate), window = rng.integers(1, 3, 3).tolist(), [int(rng.integers(3, 6)), int(rng.integers(3, 5))]
    depth = 16 if seed % 2 else int(rng.integers(3, 20))
    weights, _ = narrow(FORMS[1 + seed % 2], (int(rng.integers(1, 150)), *window, depth), rng)
    x = graph.input(Tensor("float32", [1 + seed % 3, int(rng.integers(22, 40)), int(rng.integers(20, 55)), depth]))
    options = {"stride_h": down, "stride_w": across, "dilation_h_factor": rate, "dilation_w_factor": 1}
    y = graph.add("CONV_2D", [x, weights, None], Tensor("float32", None), padding=seed // 12, **options)
    data, given = write(graph.output(y)), rng.normal(0.5, 1, x.shape).astype("float32")
    (expected,) = nnshim.compile(data, backends=["reference"]).run(given)
    for backends in BACKENDS[1:]:
        one, three = (nnshim.compile(data, backends=backends, threads=n).run(given)[0] for n in (1, 3))
        assert one.tobytes() == three.tobytes()
        assert 1e-5 < error(one, expected) < np.ptp(given) / 255 / 2
