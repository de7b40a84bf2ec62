"""Attention and the norms, recognised from plain operations, against those operations on `reference`."""

import itertools

import nnshim
import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from tflite_peer import BACKENDS, LiteRt
from tflite_writer import Graph, Tensor, constant, write
from transformer_blocks import attention, mask_for


@pytest.fixture
def model():
    return nnshim.Model(extended=True)


def check(model, inputs=None):
    """Returns the labels of the steps."""
    reference = nnshim.compile(model, backends=["reference"])
    inputs = inputs or reference.sample_inputs()
    expected = reference.run(*inputs)
    for backends in BACKENDS[1:]:
        one, three = (nnshim.compile(model, backends=backends, threads=n).run(*inputs) for n in (1, 3))
        for alone, together, wanted in zip(one, three, expected, strict=True):
            np.testing.assert_array_equal(alone, together)
            np.testing.assert_allclose(alone, wanted, atol=2e-5 * np.nanmax(abs(wanted)))
    assert all(operator.backend == "cpu" for operator in nnshim.check(model).operators)
    return [step.label for step in nnshim.compile(model).profile(*inputs)]


def torch_form(m, x, gain, bias):
    mean = m.mean(x, [0, 2])
    centred = m.sub(x, m.reshape(mean, [1, -1, 1]))
    inverse = m.rsqrt(m.add(m.mean(m.mul(centred, centred), [0, 2]), [1e-5]))
    shift = m.reshape(m.sub(m.constant([0.0]), m.mul(inverse, mean)), [1, -1, 1])
    return m.add(m.mul(m.add(m.mul(x, m.reshape(inverse, [1, -1, 1])), shift), gain), bias)


def keras_form(m, x, gain, bias):
    mean = m.mean(x, [2], True)
    factor = m.mul(m.rsqrt(m.add(m.mean(m.pow(m.sub(x, mean), [2.0]), [2], True), [1e-3])), gain)
    return m.add(m.mul(x, factor), m.sub(m.constant(bias), m.mul(mean, factor)))


def onnx_form(m, x, gain, bias):
    centred = m.sub(x, m.mean(x, [-1], True))
    deviation = m.sqrt(m.add(m.mean(m.pow(centred, [2.0]), [-1], True), [1e-5]))
    return m.add(m.mul(m.div(centred, deviation), gain), bias)


def flax_form(m, x, gain, bias):
    mean = m.mul(m.reduce_sum(x, [2], True), [1 / x.shape[2]])
    variance = m.maximum(m.sub(m.mean(m.mul(x, x), [2], True), m.mul(mean, mean)), [0.0])
    return m.add(m.mul(m.sub(x, mean), m.mul(m.rsqrt(m.add(variance, [1e-2])), gain)), bias)


def rms_form(m, x, gain, _):
    return m.mul(m.mul(x, m.rsqrt(m.add(m.mean(m.mul(x, x), [2], True), [1e-6]))), gain)


@pytest.mark.parametrize("shape", [(1, 5, 7), (1, 9, 64), (1, 70, 1100), (1, 6, 6)])
@pytest.mark.parametrize("form", [torch_form, keras_form, onnx_form, flax_form, rms_form])
def test_each_spelling_of_a_norm_is_one_step(form, shape, model):
    model.output(form(model, model.input("float32", shape), *np.random.default_rng(0).normal(size=(2, shape[2]))))
    assert check(model) == ["RmsNorm" if form is rms_form else "LayerNorm"]


@pytest.mark.parametrize("flaw", ["another axis", "a mean for each column", "another tensor", "a sum"])
def test_what_only_resembles_a_norm_is_left(flaw, model):
    x, other = model.input("float32", [6, 6]), model.input("float32", [6, 6])
    reduce = model.reduce_sum if flaw == "a sum" else model.mean
    moment = reduce(model.mul(x, x), [int(flaw != "another axis")], flaw != "a mean for each column")
    model.output(model.mul(other if flaw == "another tensor" else x, model.rsqrt(model.add(moment, [1e-3]))))
    assert "RmsNorm" not in check(model)


SIZES = [(1, 1, 1), (1, 70, 64), (5, 3, 7), (13, 129, 20), (67, 67, 80), (30, 400, 9)]


@pytest.mark.parametrize(
    ("size", "key_heads", "masking"), list(itertools.product(SIZES, [4, 2], ["none", "causal", "padding"]))
)
def test_attention_is_one_step(size, key_heads, masking, model):
    model.output(attention(model, *size, key_heads=key_heads, mask=mask_for(masking, *size[:2]))[1])
    assert check(model) == ["Attention"]


def test_a_query_that_sees_no_key_gives_nan_as_the_plain_layers_do(model):
    model.output(attention(model, 3, 40, 8, mask=np.where([[0], [1], [1]], np.zeros((3, 40)), -np.inf))[1])
    assert check(model) == ["Attention"]


@pytest.mark.filterwarnings("ignore:All-NaN", "ignore:.*atol")
@pytest.mark.parametrize("term", [0, -np.inf, np.finfo("float32").min])
@pytest.mark.parametrize("rows", [np.s_[:], np.s_[-1:]], ids=["all rows", "the last row"])
@pytest.mark.parametrize("columns", [np.s_[:270], np.s_[100:], np.s_[:]], ids=["early", "late", "all keys"])
def test_a_mask_that_hides_whole_blocks_of_keys(term, rows, columns, model):
    mask = np.zeros((30, 300))
    mask[rows, columns] = term
    model.output(attention(model, 30, 300, 8, mask=mask)[1])
    assert check(model) == ["Attention"]


def rounded_attention(size, mask, key_bias=0, *, first=True, last=True):
    """Attention between two products, which are dynamic-range ones that add no error worth the name."""
    (length, depth), graph = size, Graph()

    def add(name, inputs, *shape, **options):
        return graph.add(name, inputs, Tensor("float32", shape), **options)

    def product(x, is_dynamic):
        weights = Tensor("int8", [depth, depth], [1.0], [0], data=np.eye(depth, dtype="int8"))
        weights = weights if is_dynamic else constant(np.eye(depth, dtype="float32"))
        return add("FULLY_CONNECTED", [x, weights, None], 2, length, depth, version=12, keep_num_dims=True)

    q, k, v = (graph.input(Tensor("float32", [2, length, depth])) for _ in range(3))
    scores = add("BATCH_MATMUL", [q, k], 2, length, length, adj_y=True)
    weights = add("SOFTMAX", [add("ADD", [scores, constant(mask, "float32")], *scores.shape)], *scores.shape, beta=1.0)
    graph.output(product(add("BATCH_MATMUL", [weights, product(v, first)], 2, length, depth), last))
    inputs = np.random.default_rng(size).normal(size=(3, 2, length, depth)).astype("float32")
    inputs[1] += key_bias
    return write(graph), inputs


@pytest.mark.parametrize("key_bias", [0, 100])
@pytest.mark.parametrize("masking", ["none", "causal", "sink"])
@pytest.mark.parametrize("size", [(24, 16), (61, 33), (300, 64), (131, 80)])
def test_16_bit_attention_adds_nothing_to_the_error_of_8_bit_products(size, masking, key_bias):
    keys = np.arange(size[0])
    mask = {"none": 0 * keys, "causal": np.where(np.tri(size[0]), 0, -np.inf), "sink": 20 * (keys == 0)}[masking]
    data, inputs = rounded_attention(size, mask, key_bias)
    (exact,) = nnshim.compile(data, backends=["reference"]).run(*inputs)
    theirs = np.linalg.norm(LiteRt(data, OpResolverType.AUTO).run(*inputs)[0] - exact)
    for backends in BACKENDS[1:]:
        one, three = (nnshim.compile(data, backends=backends, threads=n).run(*inputs)[0] for n in (1, 3))
        assert one.tobytes() == three.tobytes()
        assert np.linalg.norm(one - exact) < 1.02 * theirs


def test_the_sums_of_16_bit_attention_hold_equal_keys_and_values():
    data, inputs = rounded_attention((256, 128), np.zeros(256))
    inputs[:] = -3
    inputs[1, :, 0] = 3
    for backends in BACKENDS[1:]:
        np.testing.assert_allclose(nnshim.compile(data, backends=backends).run(*inputs)[0], -3, rtol=1e-3)


@pytest.mark.parametrize(("first", "last"), list(itertools.product([False, True], repeat=2)))
def test_attention_rounds_only_between_dynamic_range_products(first, last):
    data, inputs = rounded_attention((32, 16), np.zeros(32), first=first, last=last)
    labels = [step.label for step in nnshim.compile(data).profile(*inputs)]
    assert ("Attention (16-bit)" in labels) == (first and last and "cpu:neon" not in nnshim.backends())


def test_attention_whose_weights_are_an_output_is_not_fused(model):
    model.output(*attention(model, 5, 6, 8))
    assert "Attention" not in check(model)


def test_a_scale_after_the_mask_is_not_taken_for_one_before_it(model):
    q, k, v, mask = (model.input("float32", [2, 5, 5]) for _ in range(4))
    model.batch_matmul(model.softmax(model.mul(model.add(model.batch_matmul(q, k), mask), [4.0])), v)
    assert "Attention" not in check(model)


def test_keys_and_values_may_be_slices_of_one_product_and_shared_by_all_heads(model):
    both, q = model.input("float32", [1, 9, 24]), model.input("float32", [3, 8, 4])
    k, v = model.slice(both, [0, 0, 0], [1, 9, 8]), model.slice(both, [0, 0, 8], [1, 9, 16])
    model.batch_matmul(model.softmax(model.batch_matmul(q, k, True, True), 0.7), v)
    assert check(model) == ["Attention"]


@pytest.mark.parametrize("case", ["updated", "read later", "read-only", "passed twice"])
def test_a_cache_is_updated_in_place_only_where_that_is_safe(case):
    graph, like = Graph(), lambda: Tensor("float32", [4, 2])
    cache, other, row = graph.input(like()), graph.input(like()), graph.input(Tensor("float32", [1, 2]))
    updated = graph.add("DYNAMIC_UPDATE_SLICE", [cache, row, [2, 0]], like())
    graph.output(updated, graph.add("SUB", [updated, cache if case == "read later" else other], like()))
    compiled, given = nnshim.compile(write(graph)), np.zeros((4, 2), "float32")
    given.flags.writeable = case != "read-only"
    inputs = given, given if case == "passed twice" else given.copy(), np.float32([[1, 2]])
    expected, results = compiled.run(*inputs), compiled.run_in_place(*inputs)
    np.testing.assert_array_equal(results, expected)
    assert (results[0] is given) == given.any() == (case == "updated")
