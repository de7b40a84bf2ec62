"""Rules for tensors of rank above 4, or of rank 0. Each operator reshapes for itself, and the reshapes cancel out."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from itertools import groupby

from nnshim.tflite.edit import moving
from nnshim.tflite.edit.constants import integers, stored
from nnshim.tflite.edit.editor import COMPARISONS, RESHAPES, Editor
from nnshim.tflite.edit.graph import Graph, Node, Shape, Tensor
from nnshim.tflite.fixes.movement import is_high, keeps_element
from nnshim.tflite.fixes.rule import axis_of, has_constants, rule
from nnshim.tflite.versions import MAX_RANK

ELEMENTWISE = (
    *COMPARISONS,
    *[
        "ABS",
        "ADD",
        "CAST",
        "COS",
        "DEQUANTIZE",
        "DIV",
        "ELU",
        "EXP",
        "FLOOR",
        "HARD_SWISH",
        "LEAKY_RELU",
        "LOG",
        "LOGICAL_AND",
        "LOGICAL_NOT",
        "LOGICAL_OR",
        "LOGISTIC",
        "MAXIMUM",
        "MINIMUM",
        "MUL",
        "NEG",
        "POW",
        "PRELU",
        "QUANTIZE",
        "RELU",
        "RELU6",
        "RELU_N1_TO_1",
        "RSQRT",
        "SELECT",
        "SIN",
        "SQRT",
        "SQUARED_DIFFERENCE",
        "SUB",
        "TANH",
    ],
)
REDUCTIONS = ("MEAN", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM")


def _runs(shape: Shape, role: Callable[[int], Hashable]) -> list[list[int]]:
    """Neighbouring axes that have the same role, but for those of size 1."""
    return [list(axes) for _, axes in groupby((axis for axis, size in enumerate(shape) if size != 1), role)]


def _merged(shape: Shape, runs: Sequence[Sequence[int]]) -> Shape:
    return tuple(math.prod(shape[axis] for axis in run) for run in runs) or (1,)


def _elementwise(edit: Editor, node: Node, operands: Sequence[Tensor]) -> Tensor:
    y = node.output
    shapes = [(1,) * (y.rank - x.rank) + x.shape for x in operands]
    runs = _runs(y.shape, lambda axis: tuple(shape[axis] == 1 for shape in shapes))
    if len(runs) > MAX_RANK:
        return _elementwise(edit, node, [moving.broadcast(edit, x, y.shape) for x in operands])
    views = [edit.reshape(x, _merged(shape, runs)) for x, shape in zip(operands, shapes, strict=True)]
    return edit.reshape(edit.again(views, [y.like(_merged(y.shape, runs))])[0], y.shape)


def _reduction(edit: Editor, node: Node) -> Tensor:
    x, y = node.input(), node.output
    axes = {axis_of(axis, x.rank) for axis in integers(node.input(1))}
    if not axes and x.element == y.element:
        return x
    runs = _runs(x.shape, axes.__contains__)
    if len(runs) > MAX_RANK:  # with the reduced axes last, two runs are left
        order = sorted(range(x.rank), key=axes.__contains__)
        x, axes = moving.transpose(edit, x, order), set(range(x.rank - len(axes), x.rank))
        runs = _runs(x.shape, axes.__contains__)
    shape, reduced = _merged(x.shape, runs), [place for place, run in enumerate(runs) if run[0] in axes]
    if not reduced:
        shape, reduced = (x.size, 1), [1]
    kept = tuple(1 if place in reduced else size for place, size in enumerate(shape))
    return edit.reshape(edit.again([edit.reshape(x, shape), reduced], [y.like(kept)], keep_dims=True)[0], y.shape)


def _along_last_axis(edit: Editor, node: Node) -> list[Tensor]:
    rows = edit.reshape(node.input(), (-1, node.input().shape[-1]))
    results = edit.again([rows, *node.inputs[1:]], [y.like((rows.shape[0], y.shape[-1])) for y in node.outputs])
    return [edit.reshape(result, y.shape) for result, y in zip(results, node.outputs, strict=True)]


def _arg_extreme(edit: Editor, node: Node) -> Tensor:
    x, y = node.input(), node.output
    before, size, after = moving.around(x.shape, axis_of(integers(node.input(1))[0], x.rank))
    return edit.reshape(edit.again([edit.reshape(x, (before, size, after)), 1], [y.like((before, after))])[0], y.shape)


def _pad(edit: Editor, node: Node) -> Tensor:
    x = node.input()
    for axis, (before, after) in enumerate(stored(node.input(1)).tolist()):
        x = moving.pad(edit, x, axis, before, after, node.optional(2))
    return x


def _concatenation(edit: Editor, node: Node) -> Tensor:
    return moving.concatenate(edit, node.given, axis_of(node.option("axis"), node.output.rank), node.output)


_LOWERINGS: dict[str, Callable[[Editor, Node], Tensor | list[Tensor]]] = {
    **dict.fromkeys(ELEMENTWISE, lambda edit, node: _elementwise(edit, node, node.given)),
    **dict.fromkeys(REDUCTIONS, _reduction),
    **dict.fromkeys(("L2_NORMALIZATION", "LOG_SOFTMAX", "SOFTMAX", "TOPK_V2"), _along_last_axis),
    **dict.fromkeys(("ARG_MAX", "ARG_MIN"), _arg_extreme),
    **dict.fromkeys(("PAD", "PADV2"), _pad),
    "CONCATENATION": _concatenation,
    "TILE": lambda edit, node: moving.tile(edit, node.input(), integers(node.input(1))),
    "TRANSPOSE": lambda edit, node: moving.transpose(
        edit, node.input(), [axis_of(axis, node.output.rank) for axis in integers(node.input(1))]
    ),
}


def _can_lower(node: Node) -> bool:
    if any(x.is_by_channel for x in node.operands):
        return False
    if node.name == "CONCATENATION":
        return not node.option("activation")
    moves = node.name in ("PAD", "PADV2", "TILE", "TRANSPOSE")
    return node.name in ELEMENTWISE or (
        has_constants(node, *range(1, min(len(node.inputs), 2))) and (not moves or keeps_element(node))
    )


@rule("rank", "merge dimensions down to rank 4", _LOWERINGS, lambda node: is_high(node) and _can_lower(node))
def rank(edit: Editor, node: Node) -> Tensor | list[Tensor]:
    return _LOWERINGS[node.name](edit, node)


def _has_odd_parameter(node: Node) -> bool:
    if not _can_lower(node) or not (parameter := node.input(1)).is_constant:
        return False
    if node.name == "TILE" and node.input().type == "int8":
        return max(integers(parameter)) <= moving.MOST_COPIES_JOINED
    return parameter.type == "int64" or (node.name == "TRANSPOSE" and min(integers(parameter)) < 0)


@rule(
    "parameters",
    "repeat, pad or transpose in a form that the delegate takes",
    "PAD PADV2 TILE TRANSPOSE",
    _has_odd_parameter,
)
def parameters(edit: Editor, node: Node) -> Tensor | list[Tensor]:
    return _LOWERINGS[node.name](edit, node)


def _has_scalar(node: Node) -> bool:
    if node.name in REDUCTIONS and not node.input(1).size:
        return True
    data = node.operands if node.name in ELEMENTWISE else [node.input(), node.output]
    # The delegate itself gives arithmetic its constants at rank 1.
    return any(x.rank == 0 and (not x.is_constant or x.type == "bool") for x in data) and _can_lower(node)


@rule("scalar", "give a scalar the shape [1]", (*ELEMENTWISE, *REDUCTIONS, "ARG_MAX", "ARG_MIN"), _has_scalar)
def scalar(edit: Editor, node: Node) -> Tensor | list[Tensor]:
    return _LOWERINGS[node.name](edit, node)


def _reads_reshaped_scalar(node: Node) -> bool:
    return any(x.rank == 0 and (made := x.made_by(*RESHAPES)) and made.makers for x in node.given)


def sink_scalars(graph: Graph) -> None:
    """Few operators take a scalar on every Android, so whatever reads one that a rule has made takes it at rank 1."""
    for node in list(graph.current_nodes()) if graph.is_settled else ():
        if node.is_custom or node.is_pinned or len(node.outputs) != 1 or not _reads_reshaped_scalar(node):
            continue
        if not all(x.is_static and not x.is_by_channel for x in node.operands):
            continue
        edit = Editor(node, scalar.id)
        if node.name in ELEMENTWISE:
            edit.finish([_elementwise(edit, node, node.given)])
        elif node.name in RESHAPES and keeps_element(node):
            edit.finish([edit.reshape(node.input(), node.output.shape)])
        elif node.name == "PACK" and node.output.rank == 1 and node.output.type == "float32":
            edit.finish([moving.concatenate(edit, [edit.reshape(x, (1,)) for x in node.given], 0)])
