"""Counts multiply-accumulates from the file itself, for what nnshim's own survey does not see into."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from nnshim import _core
from nnshim.clients.tflite_delegate.graph import Graph, Node, Tensor
from nnshim.errors import Error
from nnshim.tflite.variables import callees

_CELLS = ("LSTM", "RNN", "SVDF")


class Work:
    """Each count is None where it is not known."""

    def __init__(self, graphs: Sequence[Graph], counts: Callable[[int, int], bool] = lambda graph, node: True) -> None:
        """`counts` chooses the operators, by subgraph and index. Those that run subgraphs are always looked into."""
        self._graphs, self._counts = graphs, counts
        self._of_graphs: dict[int, int | None] = {}

    def of_node(self, node: Node, depth: int = 0) -> int | None:
        try:
            return self._of_call(node, depth) if callees(node.stored) else _own_macs(node)
        except Error:
            return None

    def _of_call(self, node: Node, depth: int) -> int | None:
        called = callees(node.stored)
        parts = [macs for index in called if (macs := self._of_graph(index, depth + 1)) is not None]
        if len(parts) < len(called):
            return None
        if node.name != "WHILE" or not any(parts):
            return max(parts)
        trips = _trip_count(node, self._graphs[called[0]], self._graphs[called[1]])
        return None if trips is None else trips * sum(parts)

    def _of_graph(self, index: int, depth: int) -> int | None:
        if not 0 <= index < len(self._graphs) or depth > _core.MAX_SUBGRAPH_DEPTH:
            return None
        if index not in self._of_graphs:
            self._of_graphs[index] = None  # for a graph that calls itself
            nodes = (n for n in self._graphs[index].nodes if self._counts(index, n.index) or callees(n.stored))
            counts = [self.of_node(node, depth) for node in nodes]
            self._of_graphs[index] = None if None in counts else sum(filter(None, counts))
        return self._of_graphs[index]


def _own_macs(node: Node) -> int | None:
    name = node.name
    if not name or name.startswith("BUILTIN_") or name in ("STABLEHLO_CONVOLUTION", "STABLEHLO_DOT_GENERAL"):
        return None
    if name in ("CONV_2D", "FULLY_CONNECTED"):
        return _product(*node.output().shape, *node.input(1).shape[1:])
    if name in ("CONV_3D", "DEPTHWISE_CONV_2D"):
        return _product(*node.output().shape, *node.input(1).shape[:-1])
    if name in ("CONV_3D_TRANSPOSE", "TRANSPOSE_CONV"):
        return _product(*node.input(2).shape, *node.input(1).shape[:-1])
    if name == "BATCH_MATMUL":
        return _product(*node.output().shape, node.input().size(-2 if node.options("BatchMatMul").adj_x else -1))
    if name.endswith(_CELLS):
        weights = sum(math.prod(x.shape) for x in node.inputs[1:] if x and x.rank == 2 and not x.stored.is_variable)
        return _product(*node.input().shape[:-1], weights)
    return 0


def _product(*sizes: int) -> int | None:
    return None if min(sizes, default=0) < 0 else math.prod(sizes)


def _trip_count(loop: Node, condition: Graph, body: Graph) -> int | None:
    """Converters write a counted loop as `counter < limit`, or as several of those joined by LOGICAL_AND."""

    def first_value(tensor: Tensor, graph: Graph) -> float | None:
        source = loop.optional(graph.inputs.index(tensor)) if tensor in graph.inputs else tensor
        return source.numbers()[0] if source and source.is_constant and source.type in ("int32", "int64") else None

    def fixed_value(tensor: Tensor, graph: Graph) -> float | None:
        if tensor in graph.inputs and body.outputs[at := graph.inputs.index(tensor)] is not body.inputs[at]:
            return None
        return first_value(tensor, graph)

    def count(test: Node) -> int | None:
        if test.name != "LESS" or test.input() not in condition.inputs:
            return None
        at = condition.inputs.index(test.input())
        increment = body.writers.get(body.outputs[at])
        if increment is None or increment.name != "ADD" or body.inputs[at] not in increment.inputs:
            return None
        step = fixed_value(increment.input(int(increment.input() is body.inputs[at])), body)
        start, limit = first_value(test.input(), condition), fixed_value(test.input(1), condition)
        if start is None or limit is None or step is None or step <= 0:
            return None
        return max(math.ceil((limit - start) / step), 0)

    if not len(condition.inputs) == len(body.inputs) == len(body.outputs) or len(condition.outputs) != 1:
        return None
    counts, needed = [], {condition.outputs[0]}
    for node in reversed(condition.nodes):
        if node.outputs and node.output() in needed:
            needed.remove(node.output())
            if node.name == "LOGICAL_AND":
                needed |= {node.input(), node.input(1)}
            else:
                counts.append(count(node))
    return None if needed or None in counts else min(n for n in counts if n is not None)
