"""Expands TFLite's sparse tensors, in which each dimension, and each dimension of a block, is dense or compressed."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnshim.errors import InvalidError
from nnshim.tflite.flatbuffer import Table

_DENSE = 0
_INDEX_TYPES: dict[int, np.dtype[Any]] = {1: np.dtype("<i4"), 2: np.dtype("<u2"), 3: np.dtype("u1")}


def densify(stored: NDArray[Any], shape: tuple[int, ...], sparsity: Table) -> NDArray[Any]:
    order, blocked_axes, levels = sparsity.numbers(0), sparsity.numbers(1), sparsity.tables(2)
    rank = len(shape)
    _require(sorted(order) == list(range(rank + len(blocked_axes))), "its traversal order is no permutation")
    _require(len(levels) == len(order), "it describes too few or too many dimensions")
    _require(len(set(blocked_axes) & set(range(rank))) == len(blocked_axes), "its block map is out of range")

    # The tensor's axes, counted in blocks, and then the block's own.
    sizes, strides = list(shape), [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    for block_axis, axis in enumerate(blocked_axes):
        size = levels[order.index(rank + block_axis)].scalar(1, "i")
        _require(size > 0 and shape[axis] % size == 0, f"its block size {size} does not divide {shape[axis]}")
        sizes.append(size)
        strides.append(strides[axis])
        sizes[axis] //= size
        strides[axis] *= size

    dense = np.zeros(shape, stored.dtype)
    if dense.size:
        positions = np.zeros(1, np.int64)
        for axis, level in zip(order, levels, strict=True):
            positions = _descend(positions, level, sizes[axis], strides[axis])
        _require(positions.size == stored.size, f"it indexes {positions.size} elements and stores {stored.size}")
        dense.reshape(-1)[positions] = stored
    return dense


def _descend(positions: NDArray[np.int64], level: Table, size: int, stride: int) -> NDArray[np.int64]:
    """From where each stored slice starts, to where each of the slices within them starts."""
    if level.scalar(0, "b") == _DENSE:
        return (positions[:, np.newaxis] + np.arange(size) * stride).reshape(-1)
    segments, indices = _read_indices(level, 2), _read_indices(level, 4)
    counts = np.diff(segments)
    _require(
        segments.size == positions.size + 1
        and segments[0] == 0
        and segments[-1] == indices.size
        and bool(np.all((counts >= 0) & (counts <= size))),
        "its segments do not match its indices",
    )
    _require(bool(np.all((indices >= 0) & (indices < size))), "an index is out of range")
    return np.repeat(positions, counts) + indices * stride


def _read_indices(level: Table, type_field: int) -> NDArray[np.int64]:
    dtype, vector = _INDEX_TYPES.get(level.scalar(type_field, "B")), level.table(type_field + 1)
    if dtype is None or vector is None:
        raise InvalidError("a sparse tensor is damaged: a compressed dimension has no indices")
    return np.frombuffer(vector.view(0, dtype.itemsize), dtype).astype(np.int64)


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise InvalidError(f"a sparse tensor is damaged: {fault}")
