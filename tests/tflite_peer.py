"""Runs a `.tflite` file on LiteRT's kernels, and holds nnshim to the results."""

import copy

import nnshim
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_writer import pack

BACKENDS = (["reference"], *([name, "reference"] for name in nnshim.backends() if name.startswith("cpu:")))


class LiteRt:
    """Like nnshim's `Compiled`. By default it uses the reference kernels, and no delegate."""

    def __init__(self, data, resolver=OpResolverType.BUILTIN_REF, **options):
        self.interpreter = Interpreter(model_content=data, experimental_op_resolver_type=resolver, **options)
        self._is_allocated = False

    def run(self, *inputs):
        interpreter = self.interpreter
        ports = list(zip(interpreter.get_input_details(), inputs, strict=True))
        for port, array in ports:
            if tuple(port["shape"]) != array.shape:
                interpreter.resize_tensor_input(port["index"], array.shape)
                self._is_allocated = False
        if not self._is_allocated:
            interpreter.allocate_tensors()
            self._is_allocated = True
        for port, array in ports:
            interpreter.set_tensor(port["index"], array)
        interpreter.invoke()
        return [np.asarray(interpreter.get_tensor(port["index"])) for port in interpreter.get_output_details()]


def take_apart(data, *inputs):
    """The file with its operators side by side, and what each of them read and wrote in LiteRT's run of the whole."""
    peer = LiteRt(data, experimental_preserve_all_tensors=True)
    peer.run(*inputs)
    model = schema.ModelT.InitFromPackedBuf(data)
    graph, model.signatureDefs = model.subgraphs[0], None
    written = [int(index) for operator in graph.operators for index in operator.outputs]
    copies = {index: len(graph.tensors) + n for n, index in enumerate([*map(int, graph.inputs), *written])}
    graph.tensors += [copy.copy(graph.tensors[index]) for index in copies]
    for operator in graph.operators:
        operator.inputs = [copies.get(index, index) for index in operator.inputs]
    graph.inputs, graph.outputs = list(copies.values()), written
    for index in copies:  # a custom operator's shapes are not in the file
        graph.tensors[copies[index]].shape = peer.interpreter.get_tensor(index).shape
    arrays = ([np.asarray(peer.interpreter.get_tensor(index)) for index in side] for side in (copies, written))
    return pack(model), *arrays


def assert_close(actual, expected, *, steps=0, share=1e-5, note=""):
    """Integers may differ by `steps`, and floats by `share` of the largest one, or of 1."""
    assert [(x.dtype, x.shape) for x in actual] == [(x.dtype, x.shape) for x in expected], note
    for ours, theirs in zip(actual, expected, strict=True):
        if theirs.dtype.kind == "f":
            largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=share * largest, err_msg=note)
        else:
            difference = np.abs(ours.astype(np.int64) - theirs.astype(np.int64)).max(initial=0)
            assert difference <= steps, f"{note}\n{ours}\n{theirs}"


def assert_agrees(data, *runs, **tolerance):
    """On every backend, over these runs in turn, each a list of inputs."""
    peer = LiteRt(data)
    expected = [peer.run(*inputs) for inputs in runs]
    for backends in BACKENDS:
        compiled = nnshim.compile(data, backends=backends)
        for inputs, outputs in zip(runs, expected, strict=True):
            assert_close(compiled.run(*inputs), outputs, **tolerance)
