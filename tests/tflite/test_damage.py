"""Damaged and hostile files end in an `nnshim.Error` that names the cause."""

import collections
import itertools

import flatbuffers
import nnshim
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from fuzz.tflite_mutations import exercise, mutants, operator_file
from tflite_cases import CASES
from tflite_cases.graphs import GRAPHS, floats
from tflite_writer import Graph, Tensor, constant, write


def test_altered_files():
    originals = [operator_file(*key) for key in list(CASES)[::3]] + [make() for make in GRAPHS] * 3
    outcomes = collections.Counter(map(exercise, itertools.islice(mutants(originals, seed=0), 1000)))
    assert min(outcomes[stage] for stage in ("refused by load", "refused by compile", "ran")) > 50


def test_every_cut_of_a_file_whose_end_is_weights():
    graph = Graph()
    y = graph.add("ADD", [graph.input(floats(2)), [1.0, 2.0]], floats(2), activation=0)
    data = write(graph.output(y), buffers_outside=True)
    for size in range(8, len(data)):
        with pytest.raises(nnshim.InvalidError, match="cut short"):
            nnshim.load(data[:size])


def adding(weights):
    graph = Graph()
    return write(graph.output(graph.add("ADD", [graph.input(floats(1)), weights], Tensor("float32"), activation=0)))


def test_a_constant_with_too_little_data():
    with pytest.raises(nnshim.InvalidError, match=r'"w", float32\[1000, 1000\], needs 4000000 bytes and has 4'):
        nnshim.load(adding(floats(1000, 1000, data=np.float32([1]), name="w")))


def test_a_size_beyond_int32():
    graph = Graph()
    inputs = [graph.input(floats(4)), constant([2**40, -1], "int64"), 0]
    with pytest.raises(nnshim.Error, match="out of range"):
        nnshim.compile(write(graph.output(*graph.add("SPLIT_V", inputs, [floats(2), floats(2)], num_splits=2))))


def test_tables_that_share_one_long_vector():
    builder = flatbuffers.Builder()
    tensor = schema.TensorT(name="x" * 100_000).Pack(builder)

    def vector(tables):
        builder.StartVector(4, len(tables), 4)
        for table in tables:
            builder.PrependUOffsetTRelative(table)
        return builder.EndVector()

    tensors = vector([tensor] * 20_000)
    schema.SubGraphStart(builder)
    schema.SubGraphAddTensors(builder, tensors)
    subgraphs = vector([schema.SubGraphEnd(builder)])
    schema.ModelStart(builder)
    schema.ModelAddVersion(builder, 3)
    schema.ModelAddSubgraphs(builder, subgraphs)
    builder.Finish(schema.ModelEnd(builder), b"TFL3")
    with pytest.raises(nnshim.InvalidError, match="same data over and over"):
        nnshim.load(builder.Output())
