"""Rules that index with a plain GATHER. Positions are worked out as floats, which every Android can add and reshape."""

from __future__ import annotations

import math

import numpy as np

from nnshim.tflite.edit import moving
from nnshim.tflite.edit.constants import integers, stored
from nnshim.tflite.edit.converting import EXACT_IN_FLOAT, as_float, as_int32
from nnshim.tflite.edit.editor import FLOAT, RESHAPES, Editor
from nnshim.tflite.edit.graph import Node, Tensor
from nnshim.tflite.fixes.movement import is_high, keeps_element
from nnshim.tflite.fixes.rule import axis_of, has_constants, rule


def _flat(edit: Editor, indices: Tensor, rows: int) -> Tensor:
    if indices.is_constant or indices.rank == 1 or rows > EXACT_IN_FLOAT:
        return edit.reshape(as_int32(edit, indices), (-1,))
    return as_int32(edit, edit.reshape(as_float(edit, indices), (-1,)))


def _is_odd_gather(node: Node) -> bool:
    is_odd = node.option("batch_dims") or is_high(node) or node.input(1).rank == 0 or node.input(1).type != "int32"
    return is_odd and keeps_element(node) and (not node.option("batch_dims") or node.input().size <= EXACT_IN_FLOAT)


@rule("gather", "give GATHER a plain list of int32 indices", "GATHER", _is_odd_gather)
def gather(edit: Editor, node: Node) -> Tensor:
    x, indices, y = node.input(), node.input(1), node.output
    axis, batch_axes = axis_of(node.option("axis"), x.rank), node.option("batch_dims")
    if not batch_axes:
        if indices.is_constant and indices.size == 1 and 0 <= (only := integers(indices)[0]) < x.shape[axis]:
            return edit.reshape(moving.take_along(edit, x, axis, range(only, only + 1)), y.shape)
        if indices.rank and not is_high(node):
            return edit.again([x, as_int32(edit, indices)], [y])[0]
        return edit.reshape(moving.gather(edit, x, axis, _flat(edit, indices, x.shape[axis])), y.shape)
    batches = math.prod(x.shape[: batch_axes + indices.rank if batch_axes < 0 else batch_axes])
    before, size, after = moving.around(x.shape, axis)
    firsts = edit.tensor(size * np.arange(before, dtype=np.float32).reshape(batches, -1, 1))
    rows = edit.map("ADD", edit.reshape(as_float(edit, indices), (batches, 1, -1)), firsts)
    return edit.reshape(moving.gather(edit, edit.reshape(x, (-1, after)), 0, _flat(edit, rows, 0)), y.shape)


def _is_flat_enough(node: Node) -> bool:
    return keeps_element(node) and math.prod(node.input().shape[: node.input(1).shape[-1]]) <= EXACT_IN_FLOAT


@rule("gather-nd", "use GATHER with flat indices for GATHER_ND", "GATHER_ND", _is_flat_enough)
def gather_nd(edit: Editor, node: Node) -> Tensor:
    x, indices = node.given
    depth = indices.shape[-1]
    strides = np.array([math.prod(x.shape[axis + 1 : depth]) for axis in range(depth)])
    if indices.is_constant:
        rows = edit.tensor((stored(indices).reshape(-1, depth) @ strides).astype(np.int32))
    else:
        steps = edit.map(
            "MUL", edit.reshape(as_float(edit, indices), (-1, depth)), edit.tensor(strides.astype(np.float32))
        )
        rows = as_int32(edit, edit.op("SUM", [steps, [1]], FLOAT, steps.shape[:1], keep_dims=False))
    table = edit.reshape(x, (math.prod(x.shape[:depth]), math.prod(x.shape[depth:])))
    return edit.reshape(moving.gather(edit, table, 0, rows), node.output.shape)


def _start(edit: Editor, starts: Tensor, axis: int, most: int) -> Tensor:
    """One of the starts, as a float of shape [1], moved so that the update lies within the tensor."""
    if (joined := starts.made_by("PACK", "CONCATENATION")) and len(joined.given) == starts.size:
        starts, axis = joined.input(axis), 0
    while starts.size == 1 and (reshape := starts.made_by(*RESHAPES)):
        starts = reshape.input()
    start = moving.take_along(edit, edit.reshape(as_float(edit, starts), (-1,)), 0, range(axis, axis + 1))
    return edit.map("MINIMUM", edit.map("RELU", start), most)


def _updated(edit: Editor, x: Tensor, update: Tensor, starts: Tensor) -> Tensor:
    """Along one axis, each row comes either from the tensor or from the update, which is put after it."""
    axis = next((axis for axis in range(x.rank) if x.shape[axis] != update.shape[axis]), None)
    if axis is None:
        return update
    size, count = x.shape[axis], update.shape[axis]
    start, own = _start(edit, starts, axis, size - count), edit.tensor(np.arange(size, dtype=np.float32))
    if x.shape[axis + 1 :] != update.shape[axis + 1 :]:
        covered = edit.map("ADD", start, edit.tensor(np.arange(count, dtype=np.float32)))
        update = _updated(edit, moving.gather(edit, x, axis, as_int32(edit, covered)), update, starts)
    offsets = edit.map("SUB", own, start)
    is_new = edit.map("LOGICAL_AND", edit.map("GREATER", offsets, -0.5), edit.map("LESS", offsets, count - 0.5))
    rows = edit.op("SELECT", [is_new, edit.map("ADD", offsets, size), own], FLOAT, (size,))
    return moving.gather(edit, moving.concatenate(edit, [x, update], axis), axis, as_int32(edit, rows))


@rule(
    "update-slice",
    "use CONCATENATION and GATHER for DYNAMIC_UPDATE_SLICE",
    "DYNAMIC_UPDATE_SLICE",
    lambda node: keeps_element(node) and keeps_element(node, 1) and 2 * max(node.input().shape) <= EXACT_IN_FLOAT,
)
def update_slice(edit: Editor, node: Node) -> Tensor:
    return _updated(edit, *node.given)


@rule("one-hot", "spell ONE_HOT out with EQUAL and SELECT", "ONE_HOT", lambda node: has_constants(node, 1))
def one_hot(edit: Editor, node: Node) -> Tensor:
    indices, _, on, off = node.given
    y = node.output
    before, depth, after = moving.around(y.shape, axis_of(node.option("axis"), y.rank))
    places = edit.tensor(np.arange(depth, dtype=np.float32).reshape(depth, 1))
    is_hot = edit.map("EQUAL", edit.reshape(as_float(edit, indices), (before, 1, after)), places)
    choices = (moving.broadcast(edit, x, is_hot.shape) for x in (on, off))
    return edit.reshape(edit.op("SELECT", [is_hot, *choices], y, is_hot.shape), y.shape)
