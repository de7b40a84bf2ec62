import numpy as np
import pytest
import tflite_writer as tflite
from nnshim import cli


@pytest.fixture
def write_model(tmp_path):
    """Writes graphs as a .tflite file, and returns its path."""

    def write(*graphs, name="model.tflite"):
        path = tmp_path / name
        path.write_bytes(tflite.write(*graphs))
        return path

    return write


@pytest.fixture
def chain(write_model):
    """Writes a file of unary float operators, each reading the one before."""

    def write(*operators, shape=(1, 4), label=None, **options):
        graph = tflite.Graph()
        x = graph.input(tflite.Tensor("float32", shape, name="x"))
        for index, operator in enumerate(operators):
            custom = None if operator.isupper() else b"\0"
            x = graph.add(operator, [x], tflite.Tensor("float32", shape, name=label or f"y{index}"), custom=custom)
        return write_model(graph.output(x), **options)

    return write


@pytest.fixture
def difference(write_model):
    """A file that computes a - b on int8, all with scale 0.5 and zero point -10."""
    graph = tflite.Graph(signature="subtract")
    a, b, y = (tflite.Tensor("int8", [2, 2], 0.5, -10, name=name) for name in ("a", "b", "a/minus:b"))
    graph.add("SUB", [graph.input(a), graph.input(b)], y)
    return write_model(graph.output(y), name="difference.tflite")


@pytest.fixture
def dense(write_model):
    """A file with a flexible batch, whose layer multiplies by 2 and adds 1."""
    graph = tflite.Graph()
    x = graph.input(tflite.Tensor("float32", [1, 4], flexible=(0,), name="x"))
    y = tflite.Tensor("float32", [1, 4], flexible=(0,), name="y")
    graph.add("FULLY_CONNECTED", [x, 2 * np.eye(4, dtype="f4"), np.ones(4, "f4")], y)
    return write_model(graph.output(y), name="dense.tflite")


@pytest.fixture
def command(capsys):
    """Runs the command line in this process, and returns its status, stdout and stderr."""

    def run(*arguments):
        status = cli.main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
