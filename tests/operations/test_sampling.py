import nnshim
import numpy as np
import pytest
from nnshim import ElementType
from operations.harness import F32, FLOATS, I32, U8, data
from tflite_peer import LiteRt
from tflite_writer import Graph, Tensor, write

SPARSE_DEPRECATED, DENSE, SPARSE = 1, 2, 3


def litert_bits(seeds, items, weights):
    graph = Graph()
    inputs = [seeds.stored, graph.input(Tensor(items.stored.dtype.name, items.stored.shape))]
    inputs += [weights.stored] if weights else []
    return LiteRt(write(graph.output(graph.add("LSH_PROJECTION", inputs, Tensor("int32"), type=DENSE)))).run(
        items.stored
    )[0]


# With the seed's four bytes, these lengths lie on both sides of each of the hash's cases.
@pytest.mark.parametrize("length", [1, 3, 4, 12, 13, 28, 29, 60, 61, 124, 125, 300])
def test_lsh_projection_hashes_as_litert_does(ops, length):
    seeds, items = ops.random(F32, [3, 8]), ops.random(U8, [5, length])
    for weights in (None, ops.random(F32, [5])):
        ops.check_stored(litert_bits(seeds, items, weights), "LSH_PROJECTION", seeds, items, weights, DENSE)


def test_lsh_signatures(ops):
    seeds, items = ops.random(F32, [4, 30]), ops.random(I32, [3, 2])
    signatures = litert_bits(seeds, items, None).reshape(4, 30) @ (1 << np.arange(30))[::-1]
    ops.check_stored(signatures, "LSH_PROJECTION", seeds, items, None, SPARSE_DEPRECATED)
    ops.check_stored((signatures + (np.arange(4) << 30)).astype(np.int32), "LSH_PROJECTION", seeds, items, None, SPARSE)
    with pytest.raises(nnshim.Error, match="5 hash functions of 30 bits do not fit"):
        ops.run("LSH_PROJECTION", ops.random(F32, [5, 30]), items, None, SPARSE)


@pytest.mark.parametrize("element", FLOATS)
def test_multinomial_draws_by_the_softmax(ops, element):
    logits = data([[1000, 1001, 999, -np.inf], [np.nan, 0, 0, 2]], element)
    [draws] = ops.run("RANDOM_MULTINOMIAL", logits, 20000, [3, 4])
    for row, odds in zip(draws.stored, np.exp([[0, 1, -1, -np.inf], [-np.inf, 0, 0, 2]]), strict=True):
        np.testing.assert_allclose(np.bincount(row, minlength=4) / 20000, odds / odds.sum(), rtol=0.06)


def test_multinomial_repeats_unless_both_seeds_are_zero(ops):
    def two_runs(seeds):
        model = nnshim.Model()
        model.random_multinomial(model.constant(np.zeros([1, 100], np.float32)), 20, seeds)
        compiled = nnshim.compile(model, backends=ops.backends)
        return [compiled.run()[0].tolist() for _ in range(2)]

    assert two_runs([0, 7]) == [two_runs([0, 7])[0]] * 2 != two_runs([7, 0])
    first, second = two_runs([0, 0])
    assert first != second


def test_multinomial_needs_a_finite_logit(ops):
    with pytest.raises(nnshim.Error, match="row 1 has no finite logit"):
        ops.run("RANDOM_MULTINOMIAL", data([[0, 1], [np.nan, -np.inf]]), 1, [1, 1])


@pytest.mark.parametrize("element", [F32, I32, U8])
def test_hashtable_lookup(ops, element):
    keys, values = data([-(2**31), -5, 2**31 - 1], I32), ops.random(element, [3, 2, 2])
    lookups, types = data([2**31 - 1, 7, -(2**31), -5], I32), [element, ElementType("quint8", 1.0)]
    rows, hits = ops.run("HASHTABLE_LOOKUP", lookups, keys, values, output=types)
    assert hits.stored.tolist() == [1, 0, 1, 1]
    np.testing.assert_array_equal(rows.stored, values.stored[[2, 0, 0, 1]] * hits.stored[:, None, None])
    with pytest.raises(nnshim.Error, match="not in ascending order"):
        ops.run("HASHTABLE_LOOKUP", lookups, data([3, 1, 2], I32), values, output=types)
