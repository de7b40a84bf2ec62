"""NNSHIM_RANDOM_GRAPHS=5000 tries more seeds."""

import os

import pytest
from random_graphs.generator import RandomGraph
from random_graphs.judge import faults


@pytest.mark.parametrize("seed", range(int(os.environ.get("NNSHIM_RANDOM_GRAPHS", "120"))))
def test_a_whole_graph_agrees_with_its_operations_alone(seed):
    graph = RandomGraph(seed)
    assert not list(faults(graph)), graph
