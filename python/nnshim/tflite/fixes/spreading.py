"""NNAPI takes some operators at any rank, but not the reshapes around them. So their rank has to come down too."""

from __future__ import annotations

from contextlib import suppress

from nnshim.fixing.protocol import DeclinedError, Rule
from nnshim.tflite.edit.editor import RESHAPES, Editor
from nnshim.tflite.edit.graph import Graph, Node
from nnshim.tflite.fixes import indexing, movement, ranks
from nnshim.tflite.fixes.rule import rule

_LOWERINGS = (ranks.rank, indexing.gather, movement.pack, movement.slice_, movement.split, movement.reshape)


def _lowering_of(node: Node) -> Rule[Node] | None:
    is_due = movement.is_high(node) and (node.name in RESHAPES or neighbours.id not in node.makers)
    return next((each for each in _LOWERINGS if each.applies(node)), None) if is_due else None


def _lower_all(graph: Graph) -> None:
    for node in list(graph.current_nodes()):
        if lowering := _lowering_of(node):
            node.makers |= {neighbours.id}
            with suppress(DeclinedError):
                lowering.apply(node)


def _has_work(node: Node) -> bool:
    graph = node.graph
    if _lower_all not in graph.shared:
        graph.shared[_lower_all] = any(_lowering_of(other) for other in graph.nodes if other.name not in RESHAPES)
    return bool(graph.shared[_lower_all])


@rule(
    "high-reshape",
    "drop a reshape to a rank above 4, by lowering the operators around it",
    RESHAPES,
    lambda node: movement.is_high(node) and node.output not in node.graph.outputs and _has_work(node),
)
def neighbours(edit: Editor, node: Node) -> None:
    node.graph.afterwards[_lower_all] = None
