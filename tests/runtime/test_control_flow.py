"""IF and WHILE."""

import nnshim
import numpy as np
import pytest
from nnshim import Model
from numpy.testing import assert_array_equal

MAX_DEPTH = 32


def function(*inputs):
    """A decorator that makes a Model from a function of that model and its inputs."""

    def build(body):
        model = Model()
        results = body(model, *(model.input(*declared) for declared in inputs))
        model.output(*(results if isinstance(results, tuple) else [results]))
        return model

    return build


FLAG, COUNTER, VECTOR = ("bool", [1]), ("int32", [1]), ("float32", [None])


def counted_loop(step, state=VECTOR):
    """A model of (x, n) that applies `step` to x n times."""
    signature = function(state, COUNTER, COUNTER)
    condition = signature(lambda m, x, i, n: m.less(i, n))
    body = signature(lambda m, x, i, n: (step(m, x), m.add(i, np.int32([1]))))
    return function(state, COUNTER)(lambda m, x, n: m.while_(condition, body, [x, m.constant(np.int32([0])), n])[0])


def test_if_runs_one_branch_between_other_operations(compile_):
    doubled = function(VECTOR)(lambda m, x: m.concatenation([x, x], 0))
    negated = function(VECTOR)(lambda m, x: m.neg(x))
    model = function(FLAG, VECTOR)(lambda m, flag, x: m.add(m.if_(flag, doubled, negated, [m.abs(x)])[0], [1.0]))
    compiled = compile_(model)
    for flag, expected in [(True, [2, 3, 2, 3]), (False, [0, -1]), (True, [2, 3, 2, 3])]:
        assert_array_equal(compiled.run([flag], [-1.0, 2.0])[0], expected)
    assert {step.operators for step in compiled.profile([False], [1.0])} == {(0,), (1,), (2,)}


@pytest.mark.parametrize("state", [VECTOR, ("float32", [2])])
def test_while_runs_any_number_of_times(compile_, state):
    compiled = compile_(counted_loop(lambda m, x: m.add(x, x), state))
    for count in [3, 0, 1, 10]:
        assert_array_equal(compiled.run([1.0, -2.0], [count])[0], np.array([1, -2]) * 2**count)


def test_the_state_of_a_loop_may_grow(compile_):
    compiled = compile_(counted_loop(lambda m, x: m.concatenation([m.neg(x), [7.0]], 0)))
    expected = [1]
    for count in range(25):
        assert_array_equal(compiled.run([1.0], [count])[0], expected)
        expected = [-value for value in expected] + [7]


def test_two_states_may_swap(compile_):
    number = ("int32", [1])
    condition = function(number, number)(lambda m, a, b: m.less(b, np.int32([100])))
    body = function(number, number)(lambda m, a, b: (m.reshape(b, [1]), m.add(a, b)))
    model = function(number, number)(lambda m, a, b: m.while_(condition, body, [a, b]))
    assert_array_equal(compile_(model).run([0], [1]), [[89], [144]])


def test_loops_nest(compile_):
    signature = function(VECTOR, COUNTER)
    condition = signature(lambda m, x, i: m.less(i, np.int32([3])))
    body = signature(lambda m, x, i: (m.add(x, [1.0]), m.add(i, np.int32([1]))))
    model = counted_loop(lambda m, x: m.while_(condition, body, [x, m.constant(np.int32([0]))])[0])
    assert_array_equal(compile_(model).run([0.5], [4])[0], [12.5])


def test_a_loop_that_outlasts_its_timeout_is_stopped(compile_):
    compiled = compile_(counted_loop(lambda m, x: m.neg(x)), loop_timeout=0.05)
    with pytest.raises(nnshim.LimitError, match=r"operation 0 \(WHILE\).*timeout of 0.05 s"):
        compiled.run([1.0], [2**31 - 1])
    assert_array_equal(compiled.run([1.0], [0])[0], [1])


def test_an_error_in_a_subgraph_names_the_way_to_it(compile_):
    compiled = compile_(counted_loop(lambda m, x: m.gather(x, 0, np.int32([1]))))
    with pytest.raises(nnshim.InvalidError, match=r"operation 0 \(WHILE\): operation 0 \(Gather"):
        compiled.run([1.0, 2.0], [2])


def test_a_subgraph_that_is_named_many_times_is_compiled_once():
    def wrap(inner):
        return function(FLAG, VECTOR)(lambda m, flag, x: m.if_(flag, inner, inner, [flag, x])[0])

    model = function(FLAG, VECTOR)(lambda m, flag, x: m.neg(x))
    for _ in range(MAX_DEPTH):
        model = wrap(model)
    assert_array_equal(nnshim.compile(model).run([True], [1.0])[0], [-1])
    with pytest.raises(nnshim.LimitError, match=str(MAX_DEPTH)):
        wrap(model)
