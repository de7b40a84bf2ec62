"""Makes an edited graph one that a file can hold: replacements in place, no copies, nothing that is not needed."""

from __future__ import annotations

from collections.abc import Hashable

from nnshim.tflite.edit.constants import address, constant
from nnshim.tflite.edit.graph import COPY, Graph, Node, Tensor

_WITH_EFFECTS = frozenset(
    [
        "ASSIGN_VARIABLE",
        "CALL_ONCE",
        "HASHTABLE",
        "HASHTABLE_FIND",
        "HASHTABLE_IMPORT",
        "HASHTABLE_SIZE",
        "MULTINOMIAL",
        "RANDOM_STANDARD_NORMAL",
        "RANDOM_UNIFORM",
        "READ_VARIABLE",
        "VAR_HANDLE",
    ]
)


def has_effects(node: Node) -> bool:
    """Whether it does more than compute its outputs from its inputs, or may."""
    if node.is_custom or node.name in _WITH_EFFECTS or any(x.is_variable for x in node.given):
        return True
    return any(map(_graph_has_effects, node.callees))


def _graph_has_effects(graph: Graph) -> bool:
    """A call within a call is taken to have some."""
    return any(node.callees or has_effects(node) for node in graph.current_nodes())


def tidy(graph: Graph) -> None:
    graph.nodes = _needed(graph, _without_copies(graph))
    graph.shared.clear()
    _merge_constants(graph)
    for node in graph.nodes:
        for tensor in node.outputs:
            tensor.producer = node


def _without_copies(graph: Graph) -> list[Node]:
    """A copy into one of the graph's outputs stays as a RESHAPE, unless its source can be that output itself."""
    outputs, ports = set(graph.outputs), {*graph.inputs, *graph.outputs}
    same: dict[Tensor, Tensor] = {}
    renamed: dict[Tensor, Tensor] = {}
    nodes = []
    for node in graph.current_nodes():
        node.inputs = [x and same.get(x, x) for x in node.inputs]
        source = node.inputs[0] if node.name == COPY else None
        if source is None:
            nodes.append(node)
        elif node.output not in outputs:
            same[node.output] = source
        elif source.producer and source not in ports and source not in renamed:
            renamed[source] = node.output
        else:
            nodes += _as_reshape(node, source)
    for node in nodes if renamed else ():
        node.inputs = [x and renamed.get(x, x) for x in node.inputs]
        node.outputs = [renamed.get(y, y) for y in node.outputs]
    return nodes


def _as_reshape(copy: Node, source: Tensor) -> list[Node]:
    graph, known = copy.graph, source if source.is_static else copy.output
    shape = constant(known.shape, "int32") if known.is_static else Tensor("int32", (known.rank,))
    reshape = Node(graph, "RESHAPE", [source, shape], copy.outputs, makers=copy.makers)
    return [reshape] if known.is_static else [Node(graph, "SHAPE", [source], [shape], {"out_type": "int32"}), reshape]


def _merge_constants(graph: Graph) -> None:
    """Each step of an unrolled loop derives the same weights, and a driver would copy them for each tensor."""
    first: dict[Hashable, Tensor] = {}
    for node in graph.nodes:
        for position, x in enumerate(node.inputs):
            if x and x.data is not None and x.origin is None and not x.is_variable:
                node.inputs[position] = first.setdefault((address(x.data), x.shape, x.element), x)


def _needed(graph: Graph, nodes: list[Node]) -> list[Node]:
    read: set[Tensor | None] = set(graph.outputs)
    kept = []
    for node in reversed(nodes):
        if not read.isdisjoint(node.outputs) or has_effects(node):
            kept.append(node)
            read.update(node.inputs)
        else:
            node.replacement, node.is_stale = [], True
    return kept[::-1]
