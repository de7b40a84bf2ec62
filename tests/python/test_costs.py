"""Memory stays in proportion to the job, and the report knows the limits that compiling does."""

import subprocess
import sys
import textwrap

import nnshim
import numpy as np
import pytest
import tflite_writer as tflite


def peak_megabytes(script, *arguments):
    """How far a fresh process's peak rises while it runs the script's second paragraph."""
    setup, work = textwrap.dedent(script).split("\n\n")
    peak = "int(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"
    program = f"import sys, nnshim, numpy as np\n{setup}\nbefore = {peak}\n{work}\nprint({peak} - before)"
    return (
        int(subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, check=True).stdout) / 1024
    )


def test_checking_does_not_make_a_range(write_model):
    graph = tflite.Graph()
    hot = tflite.Tensor("float32", [1, 2**26])
    graph.add("ONE_HOT", [graph.input(tflite.Tensor("int32", [1])), 2**26, 1.0, 0.0], hot, axis=-1)
    script = "from nnshim import check\n\nassert check(sys.argv[1])"
    assert peak_megabytes(script, write_model(graph.output(hot))) < 20


def test_an_image_of_one_channel_is_not_padded_to_whole_vectors():
    script = """
        model, image = nnshim.Model(), np.ones((1, 2048, 2048, 1), "f4")
        x = model.conv_2d(model.input("float32", image.shape), np.ones((1, 3, 3, 1)), padding="same")
        model.add(x, model.depthwise_conv_2d(x, np.ones((1, 3, 3, 1)), padding="same"))

        nnshim.compile(model).run(image)
    """
    assert peak_megabytes(script) < 4 * 16


def test_signatures_that_are_compiled_together_share_their_weights(tmp_path):
    weights, graphs = tflite.constant(np.ones((2048, 2048), "f4")), [tflite.Graph(f"rows{n}") for n in range(1, 5)]
    for rows, graph in enumerate(graphs, 1):
        x = graph.input(tflite.Tensor("float32", [rows, 2048]))
        graph.output(graph.add("FULLY_CONNECTED", [x, weights, None], tflite.Tensor("float32", [rows, 2048])))
    (path := tmp_path / "m.tflite").write_bytes(tflite.write(*graphs))
    assert peak_megabytes("model = nnshim.load(sys.argv[1])\n\nnnshim.compile_signatures(model)", path) < 2 * 16


def test_a_model_past_the_memory_limit_is_not_said_to_run():
    model = nnshim.Model()
    x = model.input("float32", [1000, 1000, 1000])
    parts = [model.transpose(x, order) for order in ([0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0])]
    total = model.reverse(x, [0])
    for part in parts:
        total = model.reverse(model.add(total, part), [0])
    with pytest.raises(nnshim.LimitError, match="at once"):
        nnshim.compile(model)
    report = nnshim.check(model)
    assert not report.runs
    assert "at once" in str(report)


def test_the_builder_raises_a_limit_as_one():
    model = nnshim.Model()
    image, boxes = model.input("float32", [1, 4, 4, 1]), model.input("float32", [1, 4])
    with pytest.raises(nnshim.LimitError, match="sampling points"):
        model.roi_align(image, boxes, [0], 2, 2, 1.0, 1.0, 300, 300, False)
