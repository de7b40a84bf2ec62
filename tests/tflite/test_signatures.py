"""Variables, across signatures and inside subgraphs."""

import nnshim
import numpy as np
import pytest
from tflite_peer import BACKENDS, assert_agrees
from tflite_writer import Graph, Tensor, write


def number():
    return Tensor("float32", [1])


def handle(graph):
    return graph.add("VAR_HANDLE", [], Tensor("resource", []), container="", shared_name="v")


def start_at(value):
    graph = Graph()
    graph.add("ASSIGN_VARIABLE", [handle(graph), [value]], [])
    return graph


def setter_and_getter(initializes):
    setter, getter = Graph("set"), Graph("get")
    if initializes:
        setter.add("CALL_ONCE", [], [], init_subgraph_index=2)
    x = setter.input(number())
    setter.add("ASSIGN_VARIABLE", [handle(setter), x], [])
    setter.output(setter.add("NEG", [x], number()))
    getter.output(getter.add("READ_VARIABLE", [handle(getter)], number()))
    return write(setter, getter, start_at(2.0))


@pytest.mark.parametrize("backends", BACKENDS)
@pytest.mark.parametrize(("initializes", "first"), [(True, 2), (False, 0)])
def test_signatures_that_are_compiled_together_share_variables(backends, initializes, first):
    compiled = nnshim.compile_signatures(setter_and_getter(initializes), backends=backends)
    assert compiled["get"].run()[0] == first
    compiled["set"].run([5])
    assert compiled["get"].run()[0] == 5
    compiled["get"].reset()
    assert compiled["get"].run()[0] == first


def test_the_report_says_that_a_signature_alone_has_its_own_variables():
    assert "compile_signatures" in str(nnshim.check(setter_and_getter(True), signature="get"))


def test_an_unknown_signature_is_named():
    with pytest.raises(nnshim.InvalidError, match="no signature 'put'"):
        nnshim.compile_signatures(setter_and_getter(True), shapes={"put": {}})


@pytest.mark.parametrize("passes_handle", [False, True])
def test_a_loop_assigns_to_a_variable(passes_handle):
    def arguments(graph):
        count = graph.input(number())
        return count, graph.input(Tensor("resource", [])) if passes_handle else handle(graph)

    main, condition, body = Graph(), Graph(), Graph()
    condition.output(condition.add("LESS", [arguments(condition)[0], [3.0]], Tensor("bool", [1])))
    count, variable = arguments(body)
    total = body.add("ADD", [body.add("READ_VARIABLE", [variable], number()), count], number())
    body.add("ASSIGN_VARIABLE", [variable, total], [])
    body.output(body.add("ADD", [count, [1.0]], number()), *[variable] * passes_handle)

    main.add("CALL_ONCE", [], [], init_subgraph_index=3)
    variable, results = handle(main), [number(), *[Tensor("resource", [])] * passes_handle]
    inputs = [main.input(number()), *[variable] * passes_handle]
    main.add("WHILE", inputs, results, cond_subgraph_index=1, body_subgraph_index=2)
    main.output(results[0], main.add("READ_VARIABLE", [variable], number()))
    assert_agrees(write(main, condition, body, start_at(10.0)), [np.float32([0])], [np.float32([2])])
