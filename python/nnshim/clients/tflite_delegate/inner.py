"""The delegate's verdict on a subgraph that an operator calls, of which a report shows only the sum."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from nnshim.clients.tflite_delegate.dynamic import dynamic_outputs
from nnshim.clients.tflite_delegate.graph import Graph
from nnshim.clients.tflite_delegate.planning import Planner
from nnshim.tflite.file import File


def left_out(file: File, subgraphs: Iterable[int], level: int) -> Iterator[tuple[int, int, bool]]:
    """Each operator that NNAPI does not get: its subgraph, its index, and whether it fails the model."""
    graphs = [Graph(file.subgraph(index), {}) for index in range(file.subgraph_count)]
    for number in subgraphs:
        planner = Planner(graphs[number], max_partitions=0, nnapi_cpu=False)
        found = [(index, finding) for index, refusals in enumerate(planner.refusals) for finding in refusals]
        found += [*planner.plans([level])[level].findings, *dynamic_outputs(graphs[number], graphs)]
        barring = [(index, finding.fatal) for index, finding in found if finding.bars(level)]
        yield from ((number, index, fatal) for index, fatal in dict(sorted(barring)).items())
