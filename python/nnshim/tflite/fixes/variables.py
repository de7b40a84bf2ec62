"""Rules for resource variables, which stay on the CPU."""

from __future__ import annotations

from nnshim.fixing.protocol import DeclinedError, Stage
from nnshim.tflite.edit.editor import Editor
from nnshim.tflite.edit.graph import Graph, Node
from nnshim.tflite.edit.tidying import has_effects
from nnshim.tflite.fixes.rule import rule
from nnshim.tflite.variables import variable_of

_READ, _ASSIGN = _ACCESSES = ("READ_VARIABLE", "ASSIGN_VARIABLE")


def _is(node: Node, *names: str) -> bool:
    return node.name in names and not node.is_custom


def _variable(access: Node) -> str | None:
    """None if the handle comes from a caller."""
    handle = access.input().made_by("VAR_HANDLE")
    return variable_of(handle.stored) if handle and handle.stored else None


def _is_opaque(node: Node) -> bool:
    """Whether it may use a variable in a way that cannot be seen here."""
    if _is(node, *_ACCESSES):
        return _variable(node) is None
    return any(x.type == "resource" for x in node.given)


def _in_order(graph: Graph) -> list[Node] | None:
    """Handles and reads first, and assignments last. None if anything could notice."""
    first, others, last = list[Node](), list[Node](), list[Node]()
    assigned = set[str | None]()
    for node in graph.nodes:
        if _is_opaque(node) or (_is(node, _READ) and _variable(node) in assigned):
            return None
        if node.callees and has_effects(node) and (assigned or not _is(node, "CALL_ONCE")):
            return None
        if _is(node, _ASSIGN):
            assigned.add(_variable(node))
        (last if _is(node, _ASSIGN) else first if _is(node, "CALL_ONCE", "VAR_HANDLE", _READ) else others).append(node)
    return first + others + last


def _is_out_of_order(node: Node) -> bool:
    graph = node.graph
    if _in_order not in graph.shared:
        graph.shared[_in_order] = _in_order(graph) not in (None, graph.nodes)
    return bool(graph.shared[_in_order])


def _put_in_order(graph: Graph) -> None:
    graph.nodes = _in_order(graph) or graph.nodes


@rule(
    "variables",
    "read all variables first, and assign them last",
    _ACCESSES,
    _is_out_of_order,
    needs_shapes=False,
    stage=Stage.ARRANGE,
)
def order(edit: Editor, node: Node) -> None:
    node.graph.afterwards[_put_in_order] = None


def _widen_scalars(graph: Graph) -> None:
    """In every graph, as they share the variables."""
    accesses = [node for each in graph.model.graphs for node in each.current_nodes() if _is(node, *_ACCESSES)]
    names = {_variable(node) for node in accesses if _is(node, _READ) and node.output.rank == 0}
    for node in (node for node in accesses if _variable(node) in names):
        node.graph.shared.clear()
        edit = Editor(node, scalar.id)
        if _is(node, _READ):
            edit.finish([edit.reshape(edit.again(node.inputs, [node.output.like((1,))])[0], node.output.shape)])
        else:
            edit.finish(edit.again([node.input(), edit.reshape(node.input(1), (1,))], []))


@rule(
    "scalar-variable",
    "give a scalar variable the shape [1], as TFLite would size it at run time",
    _READ,
    lambda node: node.output.rank == 0 and node.output.stored and node.output.stored.has_rank,
    needs_shapes=False,
)
def scalar(edit: Editor, node: Node) -> None:
    if _widen_scalars not in node.graph.afterwards:
        if any(_is_opaque(other) for graph in edit.model.graphs for other in graph.current_nodes()):
            raise DeclinedError("a variable is passed to a subgraph")
        node.graph.afterwards[_widen_scalars] = None
