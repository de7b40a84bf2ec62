"""Moves the elements of a tensor of any rank with operators of rank 4 or less."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from nnshim.tflite.edit.constants import constant, is_readable, stored
from nnshim.tflite.edit.editor import Editor
from nnshim.tflite.edit.graph import Shape, Tensor
from nnshim.tflite.versions import MAX_RANK

_MOST_ELEMENTS_SPELLED = 4096  # a constant is repeated in the file up to this size, and by TILE beyond
MOST_COPIES_JOINED = 16


def resized(shape: Sequence[int], axis: int, *sizes: int) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def around(shape: Sequence[int], axis: int) -> Shape:
    """The sizes before the axis as one, its own, and those after it as one."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def viewed(edit: Editor, x: Tensor, axis: int) -> tuple[Tensor, int]:
    """The tensor at a rank that NNAPI takes, and where the axis is then."""
    return (x, axis) if x.rank <= MAX_RANK else (edit.reshape(x, around(x.shape, axis)), 1)


def gather(edit: Editor, x: Tensor, axis: int, indices: Tensor | ArrayLike) -> Tensor:
    """The indices are of rank 1."""
    positions = edit.tensor(indices if isinstance(indices, Tensor) else np.asarray(indices, np.int32))
    view, at = viewed(edit, x, axis)
    taken = edit.op("GATHER", [view, positions], x, resized(view.shape, at, positions.size), axis=at)
    return edit.reshape(taken, resized(x.shape, axis, positions.size))


def concatenate(edit: Editor, parts: Sequence[Tensor], axis: int, like: Tensor | None = None) -> Tensor:
    like, total = like or parts[0], sum(part.shape[axis] for part in parts)
    if len(parts) == 1 and parts[0].element == like.element:
        return parts[0]
    views, axes = zip(*(viewed(edit, part, axis) for part in parts), strict=True)
    joined = edit.op("CONCATENATION", views, like, resized(views[0].shape, axes[0], total), axis=axes[0])
    return edit.reshape(joined, resized(parts[0].shape, axis, total))


def take(edit: Editor, x: Tensor, ranges: Sequence[range]) -> Tensor:
    """A range of each axis."""
    runs = [r if r.step == 1 or len(r) == 1 else range(size) for r, size in zip(ranges, x.shape, strict=True)]
    cut = [axis for axis, run in enumerate(runs) if len(run) != x.shape[axis]]
    if x.rank <= MAX_RANK and cut:
        sizes = [len(run) for run in runs]
        x = edit.op("SLICE", [x, [run.start for run in runs], sizes], x, sizes)
    elif cut:
        for axis in cut:
            x = take_along(edit, x, axis, runs[axis])
    for axis, (wanted, run) in enumerate(zip(ranges, runs, strict=True)):
        if wanted != run:
            x = gather(edit, x, axis, wanted)
    return x


def take_along(edit: Editor, x: Tensor, axis: int, wanted: range) -> Tensor:
    view, at = viewed(edit, x, axis)
    part = take(edit, view, [wanted if other == at else range(size) for other, size in enumerate(view.shape)])
    return edit.reshape(part, resized(x.shape, axis, len(wanted)))


def split(edit: Editor, x: Tensor, axis: int, sizes: Sequence[int]) -> list[Tensor]:
    ends = np.cumsum(sizes).tolist()
    return [take_along(edit, x, axis, range(end - size, end)) for end, size in zip(ends, sizes, strict=True)]


def transpose(edit: Editor, x: Tensor, order: Sequence[int]) -> Tensor:
    """Axes that move together are merged. If that leaves too many, they are put in place one at a time."""
    result = [x.shape[axis] for axis in order]
    long = [axis for axis in range(x.rank) if x.shape[axis] != 1]
    groups: list[list[int]] = []
    for axis in (axis for axis in order if axis in long):
        if groups and long.index(axis) == long.index(groups[-1][-1]) + 1:
            groups[-1].append(axis)
        else:
            groups.append([axis])
    now = sorted(groups)
    if now == groups:
        return edit.reshape(x, result)
    if x.rank <= MAX_RANK:
        return edit.op("TRANSPOSE", [x, list(order)], x, result)

    def size(of: Sequence[list[int]]) -> int:
        return math.prod(x.shape[axis] for group in of for axis in group)

    if len(groups) <= MAX_RANK:
        merged = edit.reshape(x, [size([group]) for group in now])
        return edit.reshape(transpose(edit, merged, [now.index(group) for group in groups]), result)
    moved = x
    for place, group in enumerate(groups):
        if (at := now.index(group)) != place:
            view = edit.reshape(moved, [size(now[:place]), size(now[place:at]), size([group]), size(now[at + 1 :])])
            moved = transpose(edit, view, (0, 2, 1, 3))
            now.insert(place, now.pop(at))
    return edit.reshape(moved, result)


def tile(edit: Editor, x: Tensor, multiples: Sequence[int]) -> Tensor:
    shape = [size * times for size, times in zip(x.shape, multiples, strict=True)]
    repeated = [axis for axis, times in enumerate(multiples) if times != 1]
    if repeated and is_readable(x) and math.prod(shape) <= _MOST_ELEMENTS_SPELLED:
        spelled = np.tile(stored(x), multiples)
        return edit.tensor(constant(spelled, quantization=x.quantization) if x.quantization else spelled)
    # The delegate takes no TILE of int8, as that needs a later version.
    joins = x.type == "int8" and max(multiples, default=1) <= MOST_COPIES_JOINED
    if repeated and x.rank <= MAX_RANK and not joins:
        return edit.op("TILE", [x, list(multiples)], x, shape)
    for axis in reversed(repeated):
        if joins:
            x = concatenate(edit, [x] * multiples[axis], axis)
        else:
            tiled = tile(edit, edit.reshape(x, around(x.shape, axis)), (1, multiples[axis], 1))
            x = edit.reshape(tiled, resized(x.shape, axis, shape[axis]))
    return x


def broadcast(edit: Editor, x: Tensor, shape: Sequence[int]) -> Tensor:
    x = edit.reshape(x, (1,) * (len(shape) - x.rank) + x.shape)
    return tile(edit, x, [wanted if size == 1 else 1 for size, wanted in zip(x.shape, shape, strict=True)])


def pad(edit: Editor, x: Tensor, axis: int, before: int, after: int, value: Tensor | None = None) -> Tensor:
    if not before and not after:
        return x
    (view, at), size = viewed(edit, x, axis), before + x.shape[axis] + after
    widths = [[before, after] if other == at else [0, 0] for other in range(view.rank)]
    name, rest = ("PADV2", [value]) if value else ("PAD", [])
    padded = edit.op(name, [view, widths, *rest], x, resized(view.shape, at, size))
    return edit.reshape(padded, resized(x.shape, axis, size))
