"""Rules for operators that only move elements."""

from __future__ import annotations

import numpy as np

from nnshim.errors import InvalidError
from nnshim.fixing.protocol import DeclinedError
from nnshim.tflite.edit import moving
from nnshim.tflite.edit.constants import integers, stored
from nnshim.tflite.edit.editor import RESHAPES, Editor
from nnshim.tflite.edit.graph import Node, Tensor
from nnshim.tflite.fixes.rule import axis_of, has_constants, rule
from nnshim.tflite.versions import MAX_RANK

_MIRROR_MODES = ("reflect", "symmetric")


def keeps_element(node: Node, data: int = 0) -> bool:
    return all(y.element == node.input(data).element for y in node.outputs)


def is_high(node: Node) -> bool:
    return any(x.rank > MAX_RANK for x in node.operands)


def _is_detour(node: Node) -> bool:
    x, y = node.input(), node.output
    if not keeps_element(node) or (node.optional(1) and not has_constants(node, 1)):
        return False
    if y.rank == 0 and x.rank:
        return node.name == "RESHAPE"
    has_no_shape = node.name != "RESHAPE" or node.optional(1) is None
    return x.shape == y.shape or has_no_shape or (x.producer is not None and x.rank > MAX_RANK >= y.rank)


@rule("reshape", "reshape in one step, with RESHAPE", RESHAPES, _is_detour)
def reshape(edit: Editor, node: Node) -> Tensor:
    result = edit.reshape(node.input(), node.output.shape)
    made = result.producer
    if made and made.name == node.name and made.given[:1] == [node.input()] and node.optional(1):
        raise DeclinedError("its input has to keep its rank")
    return result


@rule(
    "broadcast", "use TILE to broadcast", "BROADCAST_TO FILL", lambda n: has_constants(n, 0 if n.name == "FILL" else 1)
)
def broadcast(edit: Editor, node: Node) -> Tensor:
    return moving.broadcast(edit, node.input(1 if node.name == "FILL" else 0), node.output.shape)


@rule("pack", "use CONCATENATION for PACK", "PACK", lambda node: node.output.type not in ("int32", "int64", "bool"))
def pack(edit: Editor, node: Node) -> Tensor:
    y = node.output
    axis = axis_of(node.option("axis"), y.rank)
    before, _, after = moving.around(y.shape, axis)
    return edit.reshape(moving.concatenate(edit, [edit.reshape(x, (before, after)) for x in node.given], 1, y), y.shape)


def _splits_at_constants(node: Node) -> bool:
    parameters = {"SPLIT": [0], "SPLIT_V": [1, 2], "UNPACK": []}[node.name]
    return has_constants(node, *parameters) and keeps_element(node, 1 if node.name == "SPLIT" else 0)


@rule("split", "take each part with a SLICE", "SPLIT SPLIT_V UNPACK", _splits_at_constants)
def split(edit: Editor, node: Node) -> list[Tensor]:
    x = node.input(1 if node.name == "SPLIT" else 0)
    given = node.option("axis") if node.name == "UNPACK" else integers(node.input(0 if node.name == "SPLIT" else 2))[0]
    axis = axis_of(given, x.rank)
    sizes = [1 if node.name == "UNPACK" else y.shape[axis] for y in node.outputs]
    return [
        edit.reshape(part, y.shape) for part, y in zip(moving.split(edit, x, axis, sizes), node.outputs, strict=True)
    ]


def _strided_ranges(node: Node) -> list[range]:
    shape, (begins, ends, strides) = node.input().shape, map(integers, node.given[1:])
    masks = {name: node.option(f"{name}_mask") for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")}
    ranges: list[range] = []
    for place, (begin, end, stride) in enumerate(zip(begins, ends, strides, strict=True)):
        has = {name for name, mask in masks.items() if mask >> place & 1}
        if "ellipsis" in has:
            later = sum(not masks["new_axis"] >> other & 1 for other in range(place + 1, len(begins)))
            ranges += map(range, shape[len(ranges) : len(shape) - later])
        elif "new_axis" not in has:
            whole = range(shape[len(ranges)])
            start, stop = None if "begin" in has else begin, None if "end" in has else end
            taken = whole[start : None if "shrink_axis" in has else stop : stride]
            ranges.append(taken[:1] if "shrink_axis" in has else taken)
    return ranges + list(map(range, shape[len(ranges) :]))


def _is_odd_slice(node: Node) -> bool:
    if node.name == "STRIDED_SLICE":
        return (
            has_constants(node, 1, 2, 3) and keeps_element(node) and not node.option("offset") and node.output.size > 0
        )
    return has_constants(node, 1, 2) and keeps_element(node) and (is_high(node) or node.input(1).type == "int64")


@rule("slice", "slice with a plain SLICE or GATHER", "SLICE STRIDED_SLICE", _is_odd_slice)
def slice_(edit: Editor, node: Node) -> Tensor:
    y = node.output
    if node.name == "SLICE":
        ranges = [range(start, start + size) for start, size in zip(integers(node.input(1)), y.shape, strict=True)]
    else:
        ranges = _strided_ranges(node)
    if (taken := moving.take(edit, node.input(), ranges)).size != y.size:
        raise InvalidError("its output has another size")
    return edit.reshape(taken, y.shape)


@rule("reverse", "reverse with GATHER", "REVERSE_V2", lambda node: has_constants(node, 1) and keeps_element(node))
def reverse(edit: Editor, node: Node) -> Tensor:
    x = node.input()
    axes = {axis_of(axis, x.rank) for axis in integers(node.input(1))}
    return moving.take(
        edit, x, [range(size)[:: -1 if axis in axes and size > 1 else 1] for axis, size in enumerate(x.shape)]
    )


@rule("mirror-pad", "pad by mirroring with GATHER", "MIRROR_PAD", lambda n: has_constants(n, 1) and keeps_element(n))
def mirror_pad(edit: Editor, node: Node) -> Tensor:
    x, mode = node.input(), _MIRROR_MODES[node.option("mode")]
    for axis, widths in enumerate(stored(node.input(1))):
        if widths.any():
            x = moving.gather(edit, x, axis, np.pad(np.arange(x.shape[axis]), widths, mode))  # type: ignore[call-overload]
    return x
