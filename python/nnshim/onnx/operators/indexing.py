"""Operators that index one tensor by another."""

from __future__ import annotations

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.importing.algebra import Size, longs
from nnshim.importing.values import BOOL, INT32, INT64, UNKNOWN, Value, from_front
from nnshim.onnx.scope import Op, Translator


def _indices(op: Op) -> Value:
    if (indices := op.input(1)).code not in (INT32, INT64):
        raise InvalidError("its indices are not integers")
    return indices


def _from_front(op: Op, indices: Value, sizes: list[Size]) -> Value:
    """ONNX counts a negative index from the end. `sizes` has one entry, or one for each coordinate."""
    if indices.data is not None and indices.data.min(initial=0) >= 0:
        return indices
    f, ends = op.f, op.f.cast(op.vector(sizes), indices)
    ends = op.reshape(ends, []) if len(sizes) == 1 else ends
    return f(Code.SELECT, f(Code.LESS, indices, 0), f(Code.ADD, indices, ends), indices)


def _count_up(op: Op, count: Size) -> Value:
    limit = op.reshape(op.vector([count]), [])
    length = count if isinstance(count, int) else UNKNOWN
    return op.add(Code.RANGE, longs(0), limit, longs(1), out=Value(INT64, (length,)))


def _gather(op: Op) -> Value:
    x, axis = op.input(), op.node.integer("axis", 0)
    return op.f.move(Code.GATHER, x, axis, _from_front(op, _indices(op), [op.size(x, axis)]))


def _coordinates(op: Op, shape: list[Size], given: dict[int, Value], count: int) -> list[Value]:
    """A column for each of the first `count` axes: what is `given`, or else each element's own place along it."""
    columns = []
    for axis in range(count):
        column = given.get(axis) or op.along(_count_up(op, shape[axis]), axis, len(shape))
        columns.append(op.unsqueeze(op.f.move(Code.BROADCAST_TO, op.f.cast(column, longs(0)), op.vector(shape)), -1))
    return columns


def _element_points(op: Op) -> Value:
    x, indices = op.input(), _indices(op)
    axis = from_front(op.node.integer("axis", 0), op.rank(x))
    if op.rank(indices) != op.rank(x):
        raise InvalidError("its indices and its data differ in rank")
    given = {axis: _from_front(op, indices, [op.size(x, axis)])}
    return op.concatenate(_coordinates(op, op.sizes(indices), given, op.rank(x)), -1)


def _points(op: Op) -> Value:
    x, indices, batches = op.input(), _indices(op), op.node.integer("batch_dims", 0)
    if not 0 <= batches < op.rank(indices) or not 0 < op.fixed(indices, [-1])[0] <= op.rank(x) - batches:
        raise InvalidError(f"its indices do not fit data of rank {op.rank(x)} with {batches} batch dimensions")
    depth = op.fixed(indices, [-1])[0]
    points = _from_front(op, indices, op.sizes(x)[batches : batches + depth])
    if not batches:
        return points
    return op.concatenate([*_coordinates(op, op.sizes(indices)[:-1], {}, batches), op.f.cast(points, longs(0))], -1)


def _scatter(op: Op, points: Value) -> Value:
    x, updates, f = op.input(), op.input(2), op.f
    reduction = op.node.attribute("reduction", str, "none")

    def scattered(values: Value, replaces: bool) -> Value:
        return op.add(Code.SCATTER_ND, points, values, op.shape_of(x), replaces, out=values.like(x.shape))

    if reduction == "add":
        return f(Code.ADD, x, scattered(updates, False))
    if reduction != "none":
        raise UnsupportedError(f"nnshim scatters by replacing or adding, not by {reduction!r:.40}")
    is_hit = scattered(f.move(Code.BROADCAST_TO, Value(BOOL).constant(True), op.shape_of(updates)), True)
    return f(Code.SELECT, is_hit, scattered(updates, True), x)


def _non_zero(op: Op) -> Value:
    x = op.input()
    return op.transpose(op.add(Code.WHERE, x, out=Value(INT64, (UNKNOWN, op.rank(x)))), [1, 0])


def _trilu(op: Op) -> Value:
    x, f = op.input(), op.f
    rows, columns = (_count_up(op, op.size(x, axis)) for axis in (-2, -1))
    offsets = f(Code.SUB, columns, op.unsqueeze(rows, 1))
    test = Code.GREATER_EQUAL if op.node.integer("upper", 1) else Code.LESS_EQUAL
    return f(Code.SELECT, f(test, offsets, op.optional(1) or 0), x, 0)


TRANSLATORS: dict[str, Translator] = {
    "Gather": _gather,
    "GatherElements": lambda op: op.f.move(Code.GATHER_ND, op.input(), _element_points(op)),
    "GatherND": lambda op: op.f.move(Code.GATHER_ND, op.input(), _points(op)),
    "NonZero": _non_zero,
    "ScatterElements": lambda op: _scatter(op, _element_points(op)),
    "ScatterND": lambda op: _scatter(op, _points(op)),
    "Trilu": _trilu,
}
