"""Converters write 1 as the default of each flexible dimension, which a model may be unable to take."""

import nnshim
import numpy as np
import pytest
from tflite_cases.graphs import floats
from tflite_peer import assert_agrees
from tflite_writer import Graph

ADVICE = "input 'x' is flexible: give its shape with --shape x=NxNxNx1 or shapes={'x': [N, N, N, 1]}"


def unwrapped(text):
    return " ".join(str(text).split())


def image():
    return floats(1, 1, 1, 1, flexible=(0, 1, 2), name="x")


@pytest.fixture
def convolution(write_model):
    def write(window):
        graph, options = Graph(), {"padding": 1, "stride_h": 1, "stride_w": 1}
        inputs = [graph.input(image()), np.ones((1, window, window, 1), "f4"), [0.0]]
        return write_model(graph.output(graph.add("CONV_2D", inputs, image(), **options)))

    return write


@pytest.fixture
def only_7_by_7(write_model):
    graph = Graph()
    return write_model(graph.output(graph.add("RESHAPE", [graph.input(image()), [1, 49]], floats(1, 49))))


@pytest.mark.parametrize(("window", "size"), [(2, 2), (5, 8)], ids=["an empty output", "a refusal"])
def test_a_default_that_is_too_small_is_grown(convolution, command, window, size):
    path = convolution(window)
    report = nnshim.check(path, verify=True)
    assert report
    assert report.shapes == ((1, size, size, 1),)
    assert report.macs == (window * (size - window + 1)) ** 2
    assert f"Judged at [1, {size}, {size}, 1], as the file's default is too small; {ADVICE}" in unwrapped(report)
    assert nnshim.compile(path).sample_inputs()[0].shape == (1, size, size, 1)
    assert command("run", path)[0] == command("bench", path, "--seconds", 0)[0] == 0
    assert_agrees(path.read_bytes(), [np.ones((2, 9, 6, 1), "f4")])


def test_a_default_that_works_is_mentioned_unless_only_the_batch_is_flexible(convolution, dense):
    assert "Judged at [1, 1, 1, 1], the file's default" in str(nnshim.check(convolution(1)))
    assert "Judged" not in str(nnshim.check(dense))


def test_a_shape_that_is_given_is_kept(convolution):
    report = nnshim.check(convolution(5), shapes={"x": [1, 2, 2, 1]})
    assert (report.runs, report.notes) == (False, ())


def test_a_flexible_first_axis_is_grown_if_it_is_the_only_one(write_model):
    graph = Graph()
    x = graph.input(floats(1, flexible=(0,)))
    path = write_model(graph.output(graph.add("RESHAPE", [x, [-1, 4]], floats(1, 4, flexible=(0,)))))
    assert nnshim.check(path).shapes == ((4,),)
    assert nnshim.compile(path).sample_inputs()[0].shape == (4,)


@pytest.mark.parametrize("name", ["check", "run", "bench", "convert", "inspect"])
def test_each_command_says_how_to_give_a_shape_that_it_cannot_guess(only_7_by_7, command, tmp_path, name):
    options = {"bench": ["--seconds", 0], "convert": ["-o", tmp_path / "m.armnn"], "inspect": ["--layers"]}
    arguments = [name, only_7_by_7, *options.get(name, [])]
    status, out, err = command(*arguments)
    assert status != 0
    assert ADVICE in unwrapped(out + err)
    assert command(*arguments, "--shape", "x=1x7x7x1")[0] == 0
