"""Gives a tensor's numbers in another type, going back to where they already had it if it can."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from nnshim.tflite.edit.constants import integers, is_readable, stored, widened
from nnshim.tflite.edit.editor import FLOAT, INT32, RESHAPES, Editor
from nnshim.tflite.edit.graph import Node, Tensor
from nnshim.tflite.edit.moving import broadcast
from nnshim.tflite.versions import data_index

Bounds = tuple[float, float]

EXACT_IN_FLOAT = 2**24
# Their outputs hold only elements of their data.
MOVERS = (
    *RESHAPES,
    *[
        "BROADCAST_TO",
        "GATHER",
        "GATHER_ND",
        "MIRROR_PAD",
        "REDUCE_MAX",
        "REDUCE_MIN",
        "REVERSE_V2",
        "SLICE",
        "SPLIT",
        "SPLIT_V",
        "STRIDED_SLICE",
        "TILE",
        "TRANSPOSE",
        "UNPACK",
    ],
)
_CHOOSERS = ("CONCATENATION", "MAXIMUM", "MINIMUM", "PACK", "SELECT", "SELECT_V2")
_FINDERS = ("ARG_MAX", "ARG_MIN", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")  # of positions
_MOST_STEPS_BACK = 64
_INT16_VERSIONS = {"DEQUANTIZE": 3, "QUANTIZE": 2}


def as_float(edit: Editor, x: Tensor) -> Tensor:
    x = x.source
    if x.type == "float32":
        return x
    if is_readable(x):
        return widened(edit.model, x)
    if earlier := _earlier(x):
        return as_float(edit, earlier)
    if x.type == "bool":
        one, zero = (broadcast(edit, edit.tensor(number), x.shape) for number in (1.0, 0.0))
        return edit.op("SELECT", [x, one, zero], FLOAT, x.shape)
    return _convert(edit, "DEQUANTIZE" if x.quantization else "CAST", x, FLOAT)


def as_int32(edit: Editor, x: Tensor) -> Tensor:
    """For whole numbers that are known to fit."""
    x = x.source
    if x.type == "int32":
        return x
    if is_readable(x):
        return edit.tensor(stored(x).astype(np.int32))
    if earlier := _earlier(x):
        return as_int32(edit, earlier)
    return _convert(edit, "CAST", as_float(edit, x) if x.type == "bool" else x, INT32, keeps_values=True)


def restored(edit: Editor, x: Tensor, like: Tensor, *, keeps_values: bool = True) -> Tensor:
    """Back in the type of `like`. With `keeps_values`, a later reader may take `x` in its place."""
    if x.element == like.element:
        return x
    if like.type == "bool":
        result = edit.map("NOT_EQUAL", x, 0)
        assert result.producer
        result.producer.keeps_values |= keeps_values
        return result
    if like.quantization:
        return _convert(edit, "QUANTIZE", x, like, keeps_values)
    if like.type == "int64" and x.type == "float32":
        x = as_int32(edit, x)
    return _convert(edit, "CAST", x, like, keeps_values)


def _convert(edit: Editor, name: str, x: Tensor, like: Tensor, keeps_values: bool = False) -> Tensor:
    result = edit.op(name, [x], like, x.shape)
    assert result.producer
    result.producer.keeps_values |= keeps_values
    if "int16" in (x.type, like.type):
        result.producer.version = _INT16_VERSIONS.get(name, 1)
    return result


def _earlier(x: Tensor) -> Tensor | None:
    """A tensor with the same numbers, from which this one was converted."""
    if x.producer and x.producer.keeps_values:
        return x.producer.input()
    cast = x.made_by("CAST")
    return cast.input() if cast and x.type == "int64" and cast.input().type in ("int32", "bool") else None


def is_within(x: Tensor, limit: int) -> bool:
    """Whether no element of an integer tensor can lie outside [-limit, limit)."""
    low, high = _bounds(x, {}, _MOST_STEPS_BACK)
    return -limit <= low and high < limit


def _bounds(x: Tensor, known: dict[Tensor, Bounds], steps: int) -> Bounds:
    if (x := x.source) not in known:
        low, high = _range_of_type(x.type)
        found = _inferred(x, known, steps - 1) if steps else None
        known[x] = found if found and low <= found[0] and found[1] <= high else (low, high)
    return known[x]


def _range_of_type(name: str) -> Bounds:
    if name in ("int8", "uint8", "int16", "int32", "int64"):
        limits = np.iinfo(name)
        return limits.min, limits.max
    return (0, 1) if name == "bool" else (-math.inf, math.inf)


def _inferred(x: Tensor, known: dict[Tensor, Bounds], steps: int) -> Bounds | None:
    if is_readable(x):
        values = stored(x)
        return (values.min().item(), values.max().item()) if values.size else (0, 0)
    node = x.producer
    if node is None or node.is_custom or x.quantization or (x.type == "float32" and not _is_whole(node)):
        return None
    if node.name in _FINDERS or (node.name == "TOPK_V2" and x is node.outputs[1]):
        return (0, _searched_size(node)) if node.input().is_static else None

    def of(tensors: list[Tensor]) -> Iterator[Bounds]:
        return (_bounds(tensor, known, steps) for tensor in tensors)

    if node.name in (*MOVERS, "CAST") and not node.input(data_index(node)).quantization:
        return next(of([node.input(data_index(node))]))
    if node.name in ("PAD", "PADV2"):
        lows, highs = zip((0, 0), *of(node.given[::2]), strict=True)
        return min(lows), max(highs)
    if node.name in _CHOOSERS:
        lows, highs = zip(*of([y for y in node.given if y.type == x.type]), strict=True)
        return (max if node.name == "MAXIMUM" else min)(lows), (min if node.name == "MINIMUM" else max)(highs)
    if node.name in ("ADD", "SUB", "MUL", "FLOOR_DIV", "FLOOR_MOD"):
        (a, b), (c, d) = of(node.given)
        ends = {"ADD": [a + c, b + d], "SUB": [a - d, b - c], "MUL": [a * c, a * d, b * c, b * d]}
        ends |= {"FLOOR_DIV": [a, b, -a, -b], "FLOOR_MOD": [c, d]}
        return min(0, *ends[node.name]), max(0, *ends[node.name])  # 0 is for a fused activation
    return None


def _is_whole(node: Node) -> bool:
    """Whether a float result holds only numbers that it was given, so that their bounds hold for it."""
    return node.name in (*MOVERS, *_CHOOSERS, "CAST", "PAD", "PADV2")


def _searched_size(node: Node) -> int:
    x = node.input()
    if node.name.startswith("ARG") and node.input(1).is_constant:
        return x.shape[integers(node.input(1))[0]]
    return max(x.shape)
