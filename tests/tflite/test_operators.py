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

        # A converter writes the outputs' shapes. Old ones did not mark their ranks, and older ones left some out.
        for tensor, array in zip(draw.graph.outputs, expected[0], strict=True):
            tensor.shape = tensor.shape if trial == 3 else array.shape
        model = nnshim.load(write(draw.graph, marks_ranks=trial % 2 == 0))
        assert model.imported.operators[0].failure is None
        nnshim.check(model, backends=["reference"])
        for backends in BACKENDS:
            compiled = nnshim.compile(model, backends=backends)
            for inputs, outputs in zip(runs, expected, strict=True):
                note = f"trial {trial} on {backends[0]}: {draw.graph.operators[0][-1]}"
                assert_close(compiled.run(*inputs), outputs, steps=draw.steps, share=draw.share, note=note)


@pytest.mark.parametrize(("name", "variant"), sorted(key for key in CASES if key[1] in ("uint8", "int8")))
def test_rounding_has_no_bias(name, variant):
    """One step of tolerance would hide results that are rounded the other way at every tie."""
    errors = {backends[0]: [] for backends in BACKENDS}
    for trial in range(12):
        draw = Draw(name, variant, trial)
        data, runs = write(draw.graph), [[source() for source in draw.sources] for _ in range(12)]
        peer = LiteRt(data, draw.kernels)
        expected = [peer.run(*inputs)[0] for inputs in runs]
        if name == "SQRT":  # LiteRT's kernel truncates
            x, y = draw.graph.inputs[0], draw.graph.outputs[0]
            roots = (np.sqrt((stored - np.float64(x.zero_point)) * x.scale) for [stored] in runs)
            expected = [np.rint(root / y.scale + y.zero_point).clip(-128, 127) for root in roots]
        for backends in BACKENDS:
            compiled = nnshim.compile(data, backends=backends)
            for inputs, theirs in zip(runs, expected, strict=True):
                errors[backends[0]].append((compiled.run(*inputs)[0] - theirs.astype(np.float64)).ravel())
    for backend, parts in errors.items():
        steps = np.concatenate(parts)
        assert abs(steps.mean()) <= 0.01 + 3 * steps.std() / np.sqrt(steps.size), backend


@pytest.mark.parametrize("name", [*IGNORE_QUANTIZATION, "AVERAGE_POOL_2D", "MAX_POOL_2D"])
@pytest.mark.parametrize("trial", range(3))
def test_a_kernel_that_ignores_quantization_keeps_the_stored_values(name, trial):
    draw = Draw(name, "uint8" if (name, "uint8") in CASES else "int8", trial)
    inputs, output = [source() for source in draw.sources], draw.graph.outputs[0]
    output.shape = LiteRt(write(draw.graph)).run(*inputs)[0].shape
    output.scale, output.zero_point = output.scale * 3, 7
    assert_agrees(write(draw.graph), inputs, steps=draw.steps)


# How many of an operator's first inputs have a row for each row of its data.
INDICES_FIRST = {"SCATTER_ND": 1, "EMBEDDING_LOOKUP_SPARSE": 2}


def empty_along(draw, axis):
    """Empties the case's data along an axis, and with the first axis whatever has to match it."""
    name, _, operands, *_, options = draw.graph.operators[0]
    if "time_major" in options:
        options["time_major"] = False
        for tensor in draw.graph.inputs:
            tensor.shape[0] = next(x.shape[0] for x in operands if x and x.is_variable)
    for tensor in filter(None, operands):
        follows = axis == 0 and (tensor.is_variable or tensor in operands[: INDICES_FIRST.get(name, 0)])
        if tensor.shape and (follows or (tensor in draw.graph.inputs and tensor.dtype == draw.dtype)):
            tensor.shape = [0 if i == axis % len(tensor.shape) else n for i, n in enumerate(tensor.shape)]


@pytest.mark.parametrize("name", sorted({name for name, variant in CASES if variant == "float32"}))
def test_the_backends_agree_on_empty_tensors(name):
    """LiteRT cannot return one. Whether a size of 0 is an error is up to the operator, but not to the backend."""
    compared = 0
    for variant, trial in itertools.product(["float32", "int8"], range(8)):
        if (name, variant) not in CASES:
            continue
        draw = Draw(name, variant, trial)
        empty_along(draw, trial % 4)
        inputs = [np.resize(source(), x.shape) for source, x in zip(draw.sources, draw.graph.inputs, strict=True)]
        if name == "CONV_3D_TRANSPOSE":  # whose first input is the output's shape
            sizes = draw.graph.operators[0][2][0]
            (inputs[0] if sizes.data is None else sizes.data)[:1] = 0
        data = write(draw.graph)
        try:
            expected = nnshim.compile(data, backends=BACKENDS[0]).run(*inputs)
        except nnshim.Error as error:
            with pytest.raises(type(error)):
                nnshim.compile(data).run(*inputs)
        else:
            assert_close(nnshim.compile(data).run(*inputs), expected, steps=1)
            compared += 1
    assert compared > 0


@pytest.mark.parametrize("name", sorted({name for name, variant in CASES if variant == "float32"}))
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
def test_the_backends_agree_on_where_special_values_spread(name, special):
    for trial in range(4):
        draw = Draw(name, "float32", trial)
        inputs = [np.array(source()) for source in draw.sources]
        data = next((x for x in inputs if x.dtype == np.float32 and x.size > 1), np.zeros(1))
        data.flat[draw.int(0, data.size - 1)] = special
        expected, *others = (nnshim.compile(write(draw.graph), backends=names).run(*inputs) for names in BACKENDS)
        for actual in others:
            assert_close(actual, expected, share=1e-4, note=f"trial {trial}")
