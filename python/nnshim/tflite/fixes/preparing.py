"""Rules that remove what a converter left in by accident. They come first, since they often leave nothing to do."""

from __future__ import annotations

from nnshim.fixing.protocol import DeclinedError, Rule
from nnshim.tflite.edit.editor import Editor
from nnshim.tflite.edit.graph import Node
from nnshim.tflite.fixes.rule import rule


def _is_foldable(node: Node) -> bool:
    return node.is_stale or (not node.graph.is_folded and any(x.is_foldable for x in node.operands))


def _fold(node: Node) -> None:
    """The whole graph is folded at once, so all but the first operator find the work done."""
    if not node.graph.is_folded:
        node.graph.model.settle(node.graph)
    if not node.is_stale:
        raise DeclinedError("what it reads is known only at run time")
    node.makers |= {fold.id}


fold = Rule("fold", "compute now what depends only on shapes and constants", _is_foldable, _fold)


@rule(
    "version",
    "give it the lowest version that has what it uses",
    None,
    lambda node: (node.lowest_version or node.version) < node.version,
    needs_shapes=False,
)
def version(edit: Editor, node: Node) -> None:
    node.version = node.lowest_version or node.version


def _is_flexible(node: Node) -> bool:
    return not node.graph.is_settled and not node.input().is_static


@rule(
    "shapes",
    "fix the input shapes, as TFLite would size its output at run time",
    "SLICE TOPK_V2",
    _is_flexible,
    needs_shapes=False,
)
def shapes(edit: Editor, node: Node) -> None:
    edit.model.settle(edit.graph)
