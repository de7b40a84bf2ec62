"""Each imported operator against LiteRT's reference kernel, over its options and types."""

import os

import nnshim
import pytest
from nnshim.tflite.operators import BUILTINS, control, spectral
from tflite_cases import CASES, Draw
from tflite_peer import BACKENDS, LiteRt, assert_close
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
