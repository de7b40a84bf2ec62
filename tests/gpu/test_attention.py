"""Attention in one dispatch, against its plain layers on `reference`."""

import os

import nnshim
import numpy as np
import pytest
from gpu.checks import dispatches
from transformer_blocks import attention, mask_for

HAS_SPARE_SLOT = os.environ.get("NNSHIM_GPU_FEATURES") != "none"


@pytest.fixture
def model():
    return nnshim.Model(extended=True)


def layers_run(model, relaxed=False):
    reference = nnshim.compile(model, backends=["reference"])
    compiled = nnshim.compile(model, backends=["gpu"], relaxed=relaxed)
    inputs = reference.sample_inputs()
    for ours, theirs in zip(compiled.run(*inputs), reference.run(*inputs), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=(5e-3 if relaxed else 2e-5) * np.nanmax(abs(theirs)))
    return [step.label.split()[0] for step in dispatches(compiled.profile(*inputs))]


@pytest.mark.parametrize("masking", ["none", "causal", "padding"])
@pytest.mark.parametrize("key_heads", [4, 2])
@pytest.mark.parametrize("size", [(1, 1, 4), (1, 700, 64), (13, 129, 20), (67, 67, 80), (70, 300, 8), (8, 8, 200)])
def test_attention_is_one_dispatch(size, key_heads, masking, model):
    model.output(attention(model, *size, key_heads=key_heads, mask=mask_for(masking, *size[:2]))[1])
    assert (layers_run(model) == ["Attention"]) == (masking == "none" or HAS_SPARE_SLOT)


def test_heads_that_do_not_fall_on_quads_stay_plain_layers(model):
    model.output(attention(model, 5, 3, 7)[1])
    assert "Softmax" in layers_run(model)


def test_the_first_chunks_of_keys_may_all_be_masked(model):
    model.output(attention(model, 3, 600, 8, mask=np.where(np.arange(600) > 550, 0.0, -np.inf))[1])
    layers_run(model)


def test_a_query_that_sees_no_key_gives_nan_as_the_plain_layers_do(model):
    model.output(attention(model, 3, 40, 8, mask=np.where([[0], [1], [1]], np.zeros((3, 40)), -np.inf))[1])
    layers_run(model)


@pytest.mark.parametrize("relaxed", [False, True])
def test_keys_and_values_may_be_transposed_and_computed(model, relaxed):
    q, k, v = (model.tanh(model.input("float32", shape)) for shape in ([3, 12, 8], [1, 8, 20], [3, 16, 20]))
    weights = model.softmax(model.batch_matmul(q, k), 0.7)
    model.tanh(model.batch_matmul(weights, v, False, True))
    assert "Attention" in layers_run(model, relaxed)
