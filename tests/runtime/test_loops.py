"""A loop's body is compiled once, with its weights."""

import nnshim
import numpy as np
import pytest
from tflite_peer import assert_agrees
from tflite_writer import Graph, Tensor, constant, write

WEIGHTS = np.random.default_rng(0).normal(0, 0.2, (32, 32)).astype("float32")


def labels(compiled, *inputs):
    return {step.label.split()[0] for step in compiled.profile(*inputs)}


@pytest.mark.parametrize("is_constant", [True, False])
def test_constant_weights_that_an_nnapi_loop_is_given_are_packed_once(is_constant):
    def subgraph():
        model = nnshim.Model()
        return model, model.input("int32", [1]), model.input("float32", [1, 32]), model.input("float32", [32, 32])

    condition, turn, *_ = subgraph()
    condition.less(turn, [3])
    body, turn, x, weights = subgraph()
    body.output(body.add(turn, [1]), body.fully_connected(x, weights))
    model = nnshim.Model()
    turn, x = model.input("int32", [1]), model.input("float32", [1, 32])
    weights = model.constant(WEIGHTS) if is_constant else model.input("float32", [32, 32])
    model.output(model.while_(condition, body, [turn, x, weights])[1])

    compiled, inputs = nnshim.compile(model), [np.int32([0]), WEIGHTS[:1], *[WEIGHTS] * (not is_constant)]
    np.testing.assert_allclose(compiled.run(*inputs)[0], WEIGHTS[:1] @ np.linalg.matrix_power(WEIGHTS.T, 3), atol=1e-6)
    assert ("pack" not in labels(compiled, *inputs)) == is_constant


def list_loop(gap, turns=4):
    """Fills a list of rows with powers of the weights, as converters write it if `gap` is 1."""

    def ports(graph):
        shapes = ("int32", []), ("float32", [4, 32]), ("float32", [1, 32]), ("float32", [32, 32])
        return [graph.input(Tensor(*shape)) for shape in shapes]

    main, condition, body = Graph(), Graph(), Graph()
    condition.output(condition.add("LESS", [ports(condition)[0], constant(turns)], Tensor("bool", [])))
    i, rows, x, weights = ports(body)

    def vector(first, rest):
        first = body.add("RESHAPE", [first, [1]], Tensor("int32", [1]))
        return body.add("CONCATENATION", [first, [rest]], Tensor("int32", [2]), axis=0)

    def some_rows():
        return Tensor("float32", [1, 32], flexible=[0])

    y = body.add("FULLY_CONNECTED", [x, weights, None], Tensor("float32", [1, 32]))
    following, after = (body.add("ADD", [i, constant(n)], Tensor("int32", [])) for n in (1, gap))
    head = body.add("SLICE", [rows, [0, 0], vector(i, -1)], some_rows())
    tail = body.add("SLICE", [rows, vector(after, 0), [-1, -1]], some_rows())
    body.output(following, body.add("CONCATENATION", [head, y, tail], some_rows(), axis=0), y, weights)

    start = [
        constant(0),
        constant(np.zeros((4, 32), "float32")),
        main.input(Tensor("float32", [1, 32])),
        constant(WEIGHTS),
    ]
    ends = [Tensor(x.dtype, x.shape, flexible=[0] * (x is start[1] and gap != 1)) for x in start]
    main.output(main.add("WHILE", start, ends, cond_subgraph_index=1, body_subgraph_index=2)[1])
    return write(main, condition, body)


@pytest.mark.parametrize("gap", [1, 0])
def test_setting_a_row_of_a_list_needs_no_new_shapes(gap):
    assert_agrees(list_loop(gap), [WEIGHTS[:1]])
    found = labels(nnshim.compile(list_loop(gap)), WEIGHTS[:1])
    assert ("UpdateSlice" in found) == (gap == 1)
    assert "pack" not in found


def test_a_row_past_the_end_of_the_list_fails_the_run():
    with pytest.raises(nnshim.InvalidError, match="4"):
        nnshim.compile(list_loop(1, turns=5)).run(WEIGHTS[:1])
