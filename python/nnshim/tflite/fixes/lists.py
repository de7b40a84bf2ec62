"""A loop sets one item of a list by cutting the list in two and joining it again. Unrolled, one join is enough."""

from __future__ import annotations

from nnshim.tflite.edit.constants import integers
from nnshim.tflite.edit.editor import Editor
from nnshim.tflite.edit.graph import COPY, Graph, Node, Tensor
from nnshim.tflite.edit.moving import concatenate, take_along

Pieces = list[tuple[Tensor, range]]  # runs of rows, one after the other


def collect_lists(graph: Graph) -> None:
    pieces: dict[Tensor, Pieces] = {}
    needed = set(graph.outputs)
    nodes = list(graph.current_nodes())
    for node in nodes:
        if (found := _pieces_of(node, pieces)) is not None:
            pieces[node.output] = found
        elif node.name != COPY:
            needed.update(node.given)
    needed = {x.source for x in needed}
    for node in nodes:
        if node.outputs and node.output in needed and pieces.get(node.output) and "unroll" in node.makers:
            edit = Editor(node, "unroll")
            parts = [take_along(edit, x, 0, rows) for x, rows in pieces[node.output]]
            edit.finish([concatenate(edit, parts, 0)])


def _pieces_of(node: Node, known: dict[Tensor, Pieces]) -> Pieces | None:
    if (
        "unroll" not in node.makers
        or node.name not in ("CONCATENATION", "SLICE", "CAST")
        or node.is_custom
        or not node.outputs
    ):
        return None
    data, y = node.given if node.name == "CONCATENATION" else [node.input()], node.output
    if not all(x.is_static and x.rank and x.shape[1:] == y.shape[1:] and x.element == y.element for x in (*data, y)):
        return None
    joined = [piece for x in data for piece in known.get(x, [(x, range(x.shape[0]))]) if piece[1]]
    if node.name == "CONCATENATION":
        return joined if node.option("axis") % y.rank == 0 and not node.option("activation") else None
    if node.name == "CAST":
        return joined
    return _cut(joined, integers(node.input(1))[0], y.shape[0]) if node.input(1).is_constant else None


def _cut(pieces: Pieces, start: int, count: int) -> Pieces:
    kept = []
    for x, rows in pieces:
        if part := rows[max(start, 0) : max(start + count, 0)]:
            kept.append((x, part))
        start -= len(rows)
    return kept
