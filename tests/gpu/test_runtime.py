"""The backend among the others, in whole models."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nnshim
import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from gpu.checks import Net, dispatches
from random_graphs.generator import RandomGraph
from random_graphs.judge import faults
from tflite_peer import LiteRt, assert_close, take_apart

BACKENDS = ["gpu", "cpu", "reference"]
MACS = 3 * 64 * 64


def two_products():
    """Two partitions for the GPU, of MACS and twice that."""
    model, weights = nnshim.Model(), np.full((64, 64), 1 / 64, np.float32)

    def dense(x):
        return model.fully_connected(x, model.constant(weights), model.constant(weights[0]))

    dense(dense(model.sin(dense(model.input("float32", (3, 64))))))
    return model


@pytest.mark.parametrize(("least", "on_gpu"), [(0, 3), (MACS, 3), (MACS + 1, 2), (2 * MACS + 1, 0), ("", 0)])
def test_small_partitions_stay_on_the_processor_in_the_report_too(monkeypatch, least, on_gpu):
    monkeypatch.setenv("NNSHIM_GPU_MIN_MACS", str(least))
    compiled = nnshim.compile(two_products(), backends=BACKENDS)
    ran = {i for step in compiled.profile(*compiled.sample_inputs()) if step.backend == "gpu" for i in step.operators}
    report = nnshim.check(two_products(), backends=BACKENDS)
    assert ran == {i for i, operator in enumerate(report.operators) if operator.backend == "gpu"}
    assert len(ran) == on_gpu


def test_a_small_partition_stays_if_nothing_else_would_run_it(monkeypatch):
    monkeypatch.delenv("NNSHIM_GPU_MIN_MACS")
    net = Net()
    net.check(net.add("Floor", net.random([3])))


def test_a_wrong_threshold_is_an_error(monkeypatch):
    monkeypatch.setenv("NNSHIM_GPU_MIN_MACS", "5e6")
    with pytest.raises(nnshim.InvalidError, match="NNSHIM_GPU_MIN_MACS is '5e6'"):
        nnshim.compile(two_products(), backends=BACKENDS)


def test_runs_overlap():
    compiled = nnshim.compile(two_products(), backends=BACKENDS)
    inputs = [compiled.sample_inputs(seed) for seed in range(100)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda arrays: compiled.run(*arrays), inputs))
    np.testing.assert_array_equal(together, [compiled.run(*arrays) for arrays in inputs])


def test_a_profile_gives_each_dispatch_its_operators_and_its_time():
    profile = nnshim.compile(two_products(), backends=BACKENDS).profile(np.ones((3, 64), np.float32))
    lines = [(step.label.split()[0], step.operators, step.macs) for step in profile if step.backend == "gpu"]
    products = [("FullyConnected", (operator,), MACS) for operator in (0, 2, 3)]
    assert lines == [products[0], ("Partition", (), 0), *products[1:], ("Partition", (), 0)]
    assert all(step.seconds > 0 for step in profile if step.macs)


def test_a_layer_norm_is_one_dispatch():
    net = Net()
    x = net.random([2, 5, 300])
    centred = net.binary("Sub", x, net.add("Reduce", x, axes=[2], keep_dims=True, operation="Mean"))
    variance = net.add("Reduce", net.binary("Mul", centred, centred), axes=[2], keep_dims=True, operation="Mean")
    scale = net.add(
        "ElementwiseUnary", net.binary("Add", variance, net.given([1e-5], constant=True)), operation="Rsqrt"
    )
    scaled = net.binary("Mul", net.binary("Mul", centred, scale), net.random([300], constant=True))
    assert net.check(net.binary("Add", scaled, net.random([300], constant=True))) == 1


@pytest.mark.parametrize("seed", range(int(os.environ.get("NNSHIM_RANDOM_GRAPHS", "2"))))
def test_random_graphs(seed):
    graph = RandomGraph(seed)
    assert not list(faults(graph)), graph


# With the dispatches that LiteRT 2.4's GPU accelerator needs.
@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("face_detection_f16", 50),
        ("hand_landmark_f16", 58),
        ("selfie_segmentation_f16", 80),
        ("deeplabv3_f32", 61),
        ("mobilenet_v2_int8", 58),
    ],
)
def test_a_trained_model_is_one_step(shared, name, most):
    data = (shared / "models" / f"{name}.tflite").read_bytes()
    compiled = nnshim.compile(data, backends=["gpu"])
    inputs = compiled.sample_inputs()
    profile = compiled.profile(*inputs)
    assert len(dispatches(profile)) == len(profile) - 1 <= most
    if inputs[0].dtype.kind == "f":
        assert_close(compiled.run(*inputs), LiteRt(data, OpResolverType.AUTO).run(*inputs), share=1e-3)
    else:  # roundings add up through a network, so each operator gets LiteRT's own input
        data, inputs, expected = take_apart(data, *inputs)
        assert_close(nnshim.compile(data, backends=["gpu"]).run(*inputs), expected, steps=1)


def test_16_bit_activations():
    net, words = Net(), nnshim.ElementType("qsymm16", 1 / 4096)
    weights = net.random([5, 9], nnshim.ElementType("qsymm8", 1 / 500), constant=True)
    bias = net.given(np.arange(5) * 99999, nnshim.ElementType("int64"), constant=True)
    y = net.add("FullyConnected", net.random([3, 9], words), weights, bias, has_bias=True, transpose_weights=True)
    net.check(net.add("Activation", y, function="Sigmoid"))


def test_the_device_passes_conformance_cases(cts):
    """A sample. `make test-gpu-conformance` runs them all."""
    command = [sys.executable, "-m", "conformance", nnshim.library_path(), cts / "V1_0", "--op", "ADD"]
    command += ["--device", "nnshim-gpu", "--json"]
    result = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]
    assert json.loads(result.stdout)["passed"] > 0
