"""Shapes, parameters and omissions that are known only at run time."""

import nnshim
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nnshim import Model
from numpy.testing import assert_allclose, assert_array_equal


def floats(*shape, seed=0):
    return np.random.default_rng(seed).integers(-9, 10, shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int32)


def test_one_compilation_takes_more_shapes_than_the_cache_holds(compile_):
    weights, bias = floats(4, 3), floats(4)
    model = Model()
    model.fully_connected(model.input("float32", [None, 3]), weights, bias, activation="relu")
    compiled = compile_(model)
    for rows in [*range(40), *range(40)]:
        x = floats(rows, 3, seed=rows)
        assert_array_equal(compiled.run(x)[0], np.maximum(x @ weights.T + bias, 0), strict=True)


def test_unknown_rank(compile_):
    model = Model()
    x = model.input("float32", None)
    model.output(model.neg(x), model.rank(x))
    compiled = compile_(model)
    for shape in [(3,), (2, 3), (1, 2, 3, 1), (3,)]:
        negated, rank = compiled.run(floats(*shape))
        assert_array_equal(negated, -floats(*shape), strict=True)
        assert rank == len(shape)


@pytest.mark.parametrize("declared", [[2, 3], [None, 3]])
def test_a_wrong_shape_is_refused_and_does_no_harm(compile_, declared):
    model = Model()
    model.neg(model.input("float32", declared))
    compiled = compile_(model)
    with pytest.raises(nnshim.InvalidError, match=r"input 0.*\[2, 4\]"):
        compiled.run(floats(2, 4))
    with pytest.raises(nnshim.InvalidError, match="omitted, but is not optional"):
        compiled.run(None)
    assert_array_equal(compiled.run(floats(2, 3))[0], -floats(2, 3))


def test_a_parameter_that_is_an_input(compile_):
    model = Model()
    model.transpose(model.neg(model.input("float32", [2, 3, 4])), model.input("int32", [3]))
    compiled = compile_(model)
    x = floats(2, 3, 4)
    for order in [(0, 2, 1), (2, 1, 0), (0, 2, 1)]:
        assert_array_equal(compiled.run(x, ints(*order))[0], -x.transpose(order), strict=True)
    with pytest.raises(nnshim.InvalidError, match=r"operation 1 \(TRANSPOSE\)"):
        compiled.run(x, ints(0, 0, 1))
    assert_array_equal(compiled.run(x, None)[0], -x.T, strict=True)


def test_a_parameter_that_is_computed(compile_):
    model = Model()
    x, shape = model.input("float32", [12]), model.input("int32", [2])
    early = model.neg(x)
    model.output(early, model.abs(model.reshape(early, model.add(shape, ints(1, 1)))))
    compiled = compile_(model)
    for rows, columns in [(3, 4), (2, 6), (3, 4)]:
        negated, reshaped = compiled.run(floats(12), ints(rows - 1, columns - 1))
        assert_array_equal(negated, -floats(12))
        assert_array_equal(reshaped, abs(floats(12)).reshape(rows, columns), strict=True)


def test_a_parameter_that_folds_leaves_the_model_static(compile_):
    model = Model()
    model.reshape(model.input("float32", [12]), model.add(ints(2, 3), ints(1, 1)))
    assert model.to_graph().outputs[0].shape == (3, 4)
    assert compile_(model).run(floats(12))[0].shape == (3, 4)


def test_weights_that_are_inputs_are_read_on_every_run(compile_):
    model = Model()
    model.conv_2d(*(model.input("float32", s) for s in ([1, None, 1, 1], [1, 1, 1, 1], [1])), padding="valid")
    compiled = compile_(model)
    x, bias = np.full((1, 1, 1, 1), 3, np.float32), np.zeros(1, np.float32)
    assert [compiled.run(x, np.full_like(x, weight), bias)[0].item() for weight in (2, 5)] == [6, 15]


def test_an_optional_input_may_be_omitted_in_some_runs(compile_):
    model = Model(extended=True)
    model.fully_connected(model.input("float32", [2, 3]), floats(4, 3), model.input("float32", [4]))
    compiled = compile_(model)
    product = floats(2, 3) @ floats(4, 3).T
    for bias in [None, floats(4), None]:
        assert_array_equal(compiled.run(floats(2, 3), bias)[0], product + (0 if bias is None else bias))


def test_outputs_that_fold_are_delivered(compile_):
    for shape in ([2], [None]):
        model = Model()
        constant = model.neg(floats(2))
        model.output(constant, model.add(model.input("float32", shape), constant))
        compiled = compile_(model)
        for _ in range(2):
            assert_array_equal(compiled.run(floats(2)), [-floats(2), [0, 0]])


def test_a_shape_that_depends_on_the_data(compile_):
    model = Model()
    boxes = np.array([[0, 0, 1, 1] * 2, [2, 2, 3, 3] * 2, [4, 4, 5, 5] * 2], np.float32)
    scores = model.input("float32", [3, 2])
    kept, *_ = model.box_with_nms_limit(scores, boxes, ints(0, 0, 0), 0.5, -1, 0, 0.5, 1.0, 0.5)
    model.output(kept, model.neg(kept))
    compiled = compile_(model)
    for column in [[0.9, 0.1, 0.8], [0.1, 0.1, 0.1], [0.9, 0.8, 0.7]]:
        expected = [score for score in column if score > 0.5]
        found, negated = compiled.run(np.array([[0, score] for score in column], np.float32))
        assert_allclose(found, expected)
        assert_array_equal(negated, -found, strict=True)


def test_a_large_fill_is_left_to_run_time(compile_):
    model = Model()
    model.add(model.input("float32", [1]), model.fill(ints(1000, 1000), 2.0))
    compiled = compile_(model)
    assert {operator for step in compiled.profile([1.0]) for operator in step.operators} == {0, 1}
    assert_array_equal(compiled.run([1.0])[0], np.full((1000, 1000), 3, np.float32), strict=True)


def test_a_run_past_the_memory_limit_is_refused():
    model = Model()
    x = model.input("float32", [1])
    parts = [model.tile(x, ints(1_000_000_000)) for _ in range(5)]
    for part in parts:
        model.reduce_max(part, [0])
    with pytest.raises(nnshim.LimitError, match="at once"):
        nnshim.compile(model, backends=["reference"])


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [(([None], [1]), "input 0 is TENSOR_FLOAT32"), (([4], [1]), r"operation 0 \(RESHAPE\) needs the value")],
)
def test_what_keeps_a_model_from_being_one_graph_is_named(shapes, cause):
    model = Model()
    model.reshape(model.input("float32", shapes[0]), model.input("int32", shapes[1]))
    with pytest.raises(nnshim.UnsupportedError, match=cause):
        model.to_graph()


STEPS = {
    "add": (lambda model, a, b, shape: model.add(a, b), np.add),
    "maximum": (lambda model, a, b, shape: model.maximum(a, b), np.maximum),
    "negate": (lambda model, a, b, shape: model.neg(a), lambda a, b: -a),
    "view": (lambda model, a, b, shape: model.reshape(a, [-1]), lambda a, b: a),
    "new stage": (lambda model, a, b, shape: model.reshape(a, model.maximum(shape, shape)), lambda a, b: a),
}


@given(st.data(), st.booleans())
def test_random_graphs_agree_with_numpy(data, flexible):
    model = Model()
    shape = model.input("int32", [1])
    tensors = [model.input("float32", [None if flexible else 5]), model.constant(floats(5, seed=9))]
    program = []
    for _ in range(data.draw(st.integers(1, 20))):
        build, compute = STEPS[data.draw(st.sampled_from(list(STEPS)))]
        a, b = (data.draw(st.integers(0, len(tensors) - 1)) for _ in range(2))
        tensors.append(build(model, tensors[a], tensors[b], shape))
        program.append((compute, a, b))
    outputs = data.draw(st.lists(st.integers(2, len(tensors) - 1), min_size=1, unique=True))
    model.output(*(tensors[index] for index in outputs))
    compiled = nnshim.compile(model)

    for seed, length in enumerate([5, 1 if flexible else 5, 5]):
        values = [floats(length, seed=seed), floats(5, seed=9)]
        for compute, a, b in program:
            values.append(compute(values[a], values[b]))
        for actual, index in zip(compiled.run(ints(-1), values[0]), outputs, strict=True):
            assert_array_equal(actual, values[index], strict=True)


@pytest.mark.parametrize("rows", [2, None])
def test_a_folded_value_lasts_as_long_as_anything_reads_it(rows):
    model, values = nnshim.Model(extended=True), np.float32([1, 2, 3])
    x, constant = model.input("float32", [rows, 3]), model.constant(values)
    doubled = model.add(constant, constant)
    from_aliases = model.mul(model.neg(model.reshape(doubled, [3])), model.neg(model.reshape(constant, [3])))
    early = model.add(x, from_aliases)
    output = model.neg(from_aliases)
    model.output(model.add(model.add(model.add(early, doubled), constant), model.neg(output)), output)
    y, z = nnshim.compile(model).run(np.zeros((2, 3), "float32"))
    np.testing.assert_array_equal(y, [4 * values**2 + 3 * values] * 2)
    np.testing.assert_array_equal(z, -2 * values**2)
