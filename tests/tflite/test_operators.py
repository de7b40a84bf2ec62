"""Each imported operator against LiteRT's reference kernel, over its options and types."""

import itertools
import os

import nnshim
import numpy as np
import pytest
from nnshim.tflite.operators import BUILTINS, control, spectral
from nnshim.tflite.operators.relabel import IGNORE_QUANTIZATION
from tflite_cases import CASES, Draw
from tflite_peer import BACKENDS, LiteRt, assert_agrees, assert_close
from tflite_writer import write

TRIALS = int(os.environ.get("NNSHIM_TRIALS", "5"))


def test_every_operator_has_a_case():
    in_graphs = control.TRANSLATORS.keys() | spectral.TRANSLATORS.keys()
    assert {name for name, _ in CASES} == BUILTINS.keys() - in_graphs


@pytest.mark.parametrize(("name", "variant"), sorted(CASES))
def test_agrees_with_litert(name, variant):
    for trial in range(TRIALS):
        draw = Draw(name, variant, trial)
        runs = [[source() for source in draw.sources] for _ in range(draw.runs)]
        peer = LiteRt(write(draw.graph), draw.kernels)
        expected = [peer.run(*inputs) for inputs in runs]

        # A converter writes the outputs' shapes; before 2022 it did not mark their ranks.
        for tensor, array in zip(draw.graph.outputs, expected[0], strict=True):
            tensor.shape = array.shape
        model = nnshim.load(write(draw.graph, marks_ranks=trial % 2 == 0))
        assert model.imported.operators[0].failure is None
        model.imported.delegations()
        for backends in BACKENDS:
            compiled = nnshim.compile(model, backends=backends)
            for inputs, outputs in zip(runs, expected, strict=True):
                note = f"trial {trial} on {backends[0]}: {draw.graph.operators[0][-1]}"
                assert_close(compiled.run(*inputs), outputs, steps=draw.steps, share=draw.share, note=note)


@pytest.mark.parametrize("name", IGNORE_QUANTIZATION)
def test_a_kernel_that_ignores_quantization_keeps_the_stored_values(name):
    draw = Draw(name, "uint8", 0)
    draw.graph.operators[0][-1].pop("activation", None)  # nnshim would clamp at the input's scale, not the output's
    inputs, output = [source() for source in draw.sources], draw.graph.outputs[0]
    output.shape = LiteRt(write(draw.graph)).run(*inputs)[0].shape
    output.scale, output.zero_point = output.scale * 3, 7
    assert_agrees(write(draw.graph), inputs, steps=draw.steps)


def outcome(data, inputs, backends):
    try:
        return nnshim.compile(data, backends=backends).run(*inputs)
    except nnshim.Error:
        return []


@pytest.mark.parametrize("name", sorted({name for name, variant in CASES if variant == "float32"}))
def test_the_backends_agree_on_empty_tensors(name):
    """LiteRT cannot return one. Whether a size of 0 is an error is up to the operator."""
    for variant, axis in itertools.product(["float32", "int8"], range(4)):
        if (name, variant) in CASES:
            draw = Draw(name, variant, axis)
            for tensor in draw.graph.inputs:
                if tensor.dtype == variant and tensor.shape:
                    tensor.shape = [0 if i == axis % len(tensor.shape) else n for i, n in enumerate(tensor.shape)]
            inputs = [np.resize(source(), x.shape) for source, x in zip(draw.sources, draw.graph.inputs, strict=True)]
            plain, tuned = (outcome(write(draw.graph), inputs, backends) for backends in BACKENDS)
            assert_close(tuned, plain, steps=1)
