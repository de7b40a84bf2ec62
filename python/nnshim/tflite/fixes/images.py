"""Rules for resizing, pooling, and moving blocks of an image."""

from __future__ import annotations

import struct

import numpy as np
from numpy.typing import NDArray

from nnshim.tflite.edit.constants import integers
from nnshim.tflite.edit.editor import Editor
from nnshim.tflite.edit.graph import Node, Tensor
from nnshim.tflite.edit.moving import broadcast, concatenate, gather, resized, split, take
from nnshim.tflite.fixes.linear import VALID
from nnshim.tflite.fixes.rule import has_constants, is_float, rule

_SAMPLING_FROM_LEVEL = 4
_LONG_SUM = 4096  # terms. Added one by one, that many float32 values lose a decimal digit
_POSITION_MARGIN = 0.1  # MediaPipe adds it to a position, which it holds as a float


def _has_new_sampling(node: Node) -> bool:
    is_new = node.option("align_corners") or node.option("half_pixel_centers")
    return is_new and node.graph.model.level < _SAMPLING_FROM_LEVEL and has_constants(node, 1)


def _places(node: Node, axis: int) -> NDArray[np.float32]:
    """Where in the input each of the output's pixels has its centre, in TFLite's float32."""
    have, want = node.input().shape[axis], node.output.shape[axis]
    ends = int(node.option("align_corners") and want > 1)
    offset = np.float32(0.5 if node.option("half_pixel_centers") else 0)
    return (np.arange(want, dtype=np.float32) + offset) * (np.float32(have - ends) / np.float32(want - ends))


@rule("nearest", "resize by GATHER, which needs no newer option", "RESIZE_NEAREST_NEIGHBOR", _has_new_sampling)
def nearest(edit: Editor, node: Node) -> Tensor:
    x = node.input()
    for axis in (2, 1):
        places = np.floor(_places(node, axis).astype(np.float64) + (0.5 if node.option("align_corners") else 0))
        x = gather(edit, x, axis, places.clip(0, x.shape[axis] - 1))
    return x


@rule("bilinear", "resize by GATHER, MUL and ADD", "RESIZE_BILINEAR", lambda n: is_float(n) and _has_new_sampling(n))
def bilinear(edit: Editor, node: Node) -> Tensor:
    x = node.input()
    for axis in (2, 1):
        last = x.shape[axis] - 1
        places = (_places(node, axis) - np.float32(0.5 if node.option("half_pixel_centers") else 0)).clip(0, last)
        share = (places - np.floor(places)).reshape(resized((1, 1, 1, 1), axis, -1))
        low, high = (gather(edit, x, axis, rounded(places)) for rounded in (np.floor, np.ceil))
        x = edit.map("ADD", edit.map("MUL", low, edit.tensor(1 - share)), edit.map("MUL", high, edit.tensor(share)))
    return x


def _is_odd_block_move(node: Node) -> bool:
    crops = node.name == "BATCH_TO_SPACE_ND" and node.input(2).is_constant and any(integers(node.input(2)))
    return has_constants(node, 1, 2) and (crops or node.input().rank == 3)


@rule(
    "blocks-of-image",
    "move whole blocks of an image, and crop it after",
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND",
    _is_odd_block_move,
)
def blocks_of_image(edit: Editor, node: Node) -> Tensor:
    x, y, block, margins = node.input(), node.output, integers(node.input(1)), integers(node.input(2))
    shape = y.shape
    if x.rank == 3:
        x, shape = edit.reshape(x, resized(x.shape, 2, 1, x.shape[2])), resized(shape, 2, 1, shape[2])
        block, margins = [*block, 1], [*margins, 0, 0]
    if node.name == "SPACE_TO_BATCH_ND":
        return edit.reshape(edit.again([x, block, [margins[:2], margins[2:]]], [y.like(shape)])[0], y.shape)
    whole = (shape[0], x.shape[1] * block[0], x.shape[2] * block[1], shape[3])
    (moved,) = edit.again([x, block, [[0, 0], [0, 0]]], [y.like(whole)])
    kept = [range(start, start + size) for start, size in zip((0, margins[0], margins[2], 0), shape, strict=True)]
    return edit.reshape(take(edit, moved, kept), y.shape)


def _square_window(node: Node) -> int:
    """The side of a window that tiles the image, or else 0."""
    if node.stored is None or len(node.stored.custom_options) < 24 or not is_float(node):
        return 0
    _, *sizes, activation = struct.unpack_from("<6i", node.stored.custom_options)
    small, large = sorted((node.input().shape, node.output.shape))
    is_tiled = len(set(sizes)) == 1 and [size * sizes[0] for size in small[1:3]] == list(large[1:3])
    return int(sizes[0]) if is_tiled and not activation else 0


def _select(edit: Editor, condition: Tensor, *choices: Tensor) -> Tensor:
    return edit.op(
        "SELECT", [condition, *(broadcast(edit, x, condition.shape) for x in choices)], choices[0], condition.shape
    )


@rule("pool-with-argmax", "spell MediaPipe's pooling with positions out", "MaxPoolingWithArgmax2D", _square_window)
def pool_with_argmax(edit: Editor, node: Node) -> list[Tensor]:
    x, y, side = node.input(), node.output, _square_window(node)
    window = dict.fromkeys(("stride_w", "stride_h", "filter_width", "filter_height"), side)
    largest = edit.op("MAX_POOL_2D", [x], y, y.shape, padding=VALID, **window)
    deep = edit.op("SPACE_TO_DEPTH", [x], x, (*y.shape[:3], side * side * y.shape[3]), block_size=side)
    taps = split(edit, deep, 3, [y.shape[3]] * side * side)
    position = edit.tensor(len(taps) - 1 + _POSITION_MARGIN)
    for index in reversed(range(len(taps) - 1)):
        position = _select(
            edit, edit.map("EQUAL", taps[index], largest), edit.tensor(index + _POSITION_MARGIN), position
        )
    return [largest, broadcast(edit, position, y.shape)]


@rule("unpool", "spell MediaPipe's unpooling out", "MaxUnpooling2D", _square_window)
def unpool(edit: Editor, node: Node) -> Tensor:
    x, positions, side = node.input(), edit.map("FLOOR", node.input(1)), _square_window(node)
    taps = [_select(edit, edit.map("EQUAL", positions, index), x, edit.tensor(0.0)) for index in range(side * side)]
    return edit.op("DEPTH_TO_SPACE", [concatenate(edit, taps, 3)], x, node.output.shape, block_size=side)


def _is_wide(node: Node) -> bool:
    height, width = node.option("filter_height"), node.option("filter_width")
    return is_float(node) and min(height, width) > 1 and height * width >= _LONG_SUM


@rule(
    "wide-pool",
    "average rows and then columns, which keeps more digits",
    "AVERAGE_POOL_2D",
    _is_wide,
    follows=("transpose-conv", "pool-with-argmax", "unpool"),
)
def wide_pool(edit: Editor, node: Node) -> list[Tensor]:
    """LiteRT runs MediaPipe's operators only with XNNPACK. Without them, a file also meets kernels that add a whole
    window term by term: LiteRT's own, which NNAPI's CPU device shares."""
    x, y = node.input(), node.output
    rows = edit.again([x], [x.like(resized(x.shape, 2, y.shape[2]))], filter_height=1, stride_h=1, activation=0)
    return edit.again(rows, [y], filter_width=1, stride_w=1)
