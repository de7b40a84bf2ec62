"""What `make bench` relies on: it times no engine that gives wrong outputs, and rewrites only what it measured."""

from pathlib import Path

import figures
import numpy as np
import pytest
from peers import tables
from peers.agreement import Judge
from peers.measure import Pair, Result
from peers.workload import Workload
from random_network import Network


@pytest.fixture(params=[False, True], ids=["float32", "int8"])
def workload(request, tmp_path):
    network = Network(seed=0, int8=request.param)
    x = network.conv(network.input(network.normal(1, 8, 8, 3)), 8, 3, 1, "RELU6")
    (tmp_path / "small.tflite").write_bytes(network.serialize(network.depthwise(x, 3, 2, "NONE")))
    return Workload(tmp_path / "small.tflite")


def test_only_right_outputs_pass(workload):
    judge, run = Judge(workload), workload.nnshim()()
    assert judge.mismatch(workload.nnshim()) is None
    assert "output 0" in judge.mismatch(lambda: lambda x: [np.flip(run(x)[0])])
    assert "expected" in judge.mismatch(lambda: lambda x: [run(x)[0].ravel()])


def test_a_summary_gives_the_mean_the_median_the_worst_and_the_failures():
    results = [Result(Path(name), latency_ms={1: Pair(ms, 1)}) for name, ms in {"a": 16, "b": 0.5, "c": 1}.items()]
    results.append(Result(Path("d"), "refused"))
    assert tables.summary(results) == "geometric mean 2.00, median 1.00, worst 0.50 (b), over 3 models; 1 more failed"


def test_only_measured_figures_are_replaced():
    page = "A <!-- bench: a -->{}<!-- end -->.\n<!-- bench: b -->\n{}\n<!-- end -->\n<!-- bench: c -->kept<!-- end -->"
    assert figures.replace_figures(page.format("old", "old\nrows"), {"a": r"\1", "b": "x"}) == page.format(r"\1", "x")


@pytest.mark.parametrize("name", [*figures.SUITES, "decode", *figures.PROGRAMS])
def test_the_page_has_a_place_for_each_section(name):
    assert f"<!-- bench: {name} -->" in (figures.ROOT / "docs/performance.md").read_text("utf-8")
