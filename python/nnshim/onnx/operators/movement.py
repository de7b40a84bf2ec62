"""Operators that rearrange elements, or make a tensor from a shape."""

from __future__ import annotations

from itertools import accumulate, pairwise

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError
from nnshim.importing.algebra import END, Size, check_shape, longs
from nnshim.importing.shapes import broadcast, with_size
from nnshim.importing.values import FLOAT16, FLOAT32, INT64, UNKNOWN, Value, dimension, from_front
from nnshim.onnx.scope import NeedsShapesError, Op, Translator

_CONSTANT_TYPES = {"value_float": "f4", "value_floats": "f4", "value_int": "i8", "value_ints": "i8"}


def _required(op: Op, name: str, index: int) -> list[Size]:
    if (found := op.parameter(name, index)) is None:
        raise InvalidError(f"it lacks its {name}")
    return found


def _constant(op: Op) -> Value:
    for name, found in op.node.attributes.items():
        if isinstance(found, np.ndarray):
            return op.scope.context.constant(found)
        numbers = found if isinstance(found, list) else [found]
        if name in _CONSTANT_TYPES and all(isinstance(x, int if "int" in name else float) for x in numbers):
            return op.scope.context.constant(np.array(found, _CONSTANT_TYPES[name]))
    raise InvalidError("it holds no numbers")


def _constant_of_shape(op: Op) -> Value:
    data = op.node.attribute("value", np.ndarray, np.zeros(1, np.float32))
    if data.size != 1 or (value := op.scope.context.constant(data.reshape(()))).problem:
        raise InvalidError(
            f"its value is {data.dtype}{list(data.shape)}; expected one number of a type that nnshim has"
        )
    return op.f.move(Code.BROADCAST_TO, value, op.input())


def _range(op: Op) -> Value:
    bounds = [op.reshape(op.input(index), []) for index in range(3)]
    wide = [op.f.cast(x, Value(FLOAT32)) if x.code == FLOAT16 else x for x in bounds]
    start, limit, step = wide
    # A range that leads away from its limit is empty, which RANGE would refuse.
    ends = op.f(Code.MAXIMUM, start, limit), op.f(Code.MINIMUM, start, limit)
    limit = op.f(Code.SELECT, op.f(Code.GREATER, step, 0), *ends)
    return op.f.cast(op.add(Code.RANGE, start, limit, step, out=start.like((UNKNOWN,))), bounds[0])


def _shape(op: Op) -> Value:
    sizes = op.shape_of(op.input())
    if not op.node.attributes:
        return sizes
    return op.cut(sizes, 0, op.node.attribute("start", int, 0), op.node.attribute("end", int, END))


def _size(op: Op) -> Value:
    return op.f.move(Code.REDUCE_PROD, op.shape_of(op.input()), [0], False)


def _reshape(op: Op) -> Value:
    x, sizes = op.input(), _required(op, "shape", 1)
    if op.node.integer("allowzero", 0):
        return op.reshape(x, sizes)
    for axis, size in enumerate(sizes):
        if size == 0:
            sizes[axis] = op.size(x, axis)
        elif isinstance(size, Value) and axis < len(x.shape or ()):
            sizes[axis] = op.f(Code.SELECT, op.f(Code.EQUAL, size, 0), op.vector([op.size(x, axis)]), size)
    return op.reshape(x, sizes)


def as_matrix(op: Op, x: Value, axis: int) -> Value:
    """With the axes before `axis` as its rows."""
    axis = axis if axis == op.rank(x) else from_front(axis, op.rank(x))
    sizes = op.sizes(x)
    return op.reshape(x, [op.times(sizes[:axis]), op.times(sizes[axis:])])


def _squeeze(op: Op) -> Value:
    x = op.input()
    axes = op.constants("axes", 1) or [axis for axis, size in enumerate(op.fixed(x)) if size == 1]
    return op.f.move(Code.SQUEEZE, x, axes) if axes else x


def _unsqueeze(op: Op) -> Value:
    x, axes = op.input(), op.constants("axes", 1) or []
    if len(axes) > 1 and min(axes) < 0:
        axes = [from_front(axis, op.rank(x) + len(axes)) for axis in axes]
    for axis in sorted(axes):
        x = op.unsqueeze(x, max(min(axis, END), -END))
    return x


def _transpose(op: Op) -> Value:
    x = op.input()
    return op.transpose(x, op.node.integers("perm", ()) or range(op.rank(x))[::-1])


def _concat(op: Op) -> Value:
    first, *others = op.inputs()
    return op.compute(Code.CONCATENATION, first, *others, op.node.integer("axis", 1)) if others else first


def _split(op: Op) -> list[Value]:
    x, count = op.input(), len(op.node.outputs)
    axis = from_front(op.node.integer("axis", 0), op.rank(x))
    size, lengths = dimension(x, axis), op.parameter("split", 1)
    if not lengths and (size != UNKNOWN or "num_outputs" in op.node.attributes) and count:
        (size,) = op.fixed(x, [axis])
        part = -(-size // count)
        lengths = [max(min(part, size - index * part), 0) for index in range(count)]
    known = [length for length in lengths or () if isinstance(length, int)]
    if lengths and (
        len(lengths) != count or min(known, default=0) < 0 or (size not in (UNKNOWN, sum(known)) and known == lengths)
    ):
        raise InvalidError(f"parts of {known} do not make {count} outputs from an axis of size {size}")
    if not lengths or (known == lengths and len(set(known)) == 1 and x.data is None):
        parts = [x.like(with_size(x.shape or (), axis, known[0] if known else UNKNOWN)) for _ in range(count)]
        op.add_many(Code.SPLIT, [x, axis, count], parts)
        return parts
    ends: list[Size] = [0, *accumulate(lengths, op.plus)]
    return [op.cut(x, axis, begin, end) for begin, end in pairwise(ends)]


def _slice(op: Op) -> Value:
    x, starts, ends = op.input(), _required(op, "starts", 1), _required(op, "ends", 2)
    axes = [from_front(axis, op.rank(x)) for axis in op.constants("axes", 3) or range(len(starts))]
    steps = op.parameter("steps", 4) or [1] * len(starts)
    if not len(starts) == len(ends) == len(set(axes)) == len(axes) == len(steps):
        raise InvalidError("its starts, ends, axes and steps differ in number")
    return op.slice(x, dict(zip(axes, zip(starts, ends, steps, strict=True), strict=True)))


def _expand(op: Op) -> Value:
    x, wanted = op.input(), _required(op, "shape", 1)
    extra = len(wanted) - op.rank(x)
    pairs = zip([1] * extra + op.sizes(x), [1] * -extra + wanted, strict=True)
    sizes: list[Size] = []
    for have, want in pairs:
        if isinstance(have, int) and isinstance(want, int):
            sizes += broadcast((have,), (want,)) or ()
        elif have == 1 or want == 1:
            sizes.append(want if have == 1 else have)
        elif isinstance(have, Value) and isinstance(want, Value):
            sizes.append(op.f(Code.SELECT, op.f(Code.EQUAL, want, 1), have, want))
        else:
            sizes.append(have if isinstance(have, int) else want)
    return x if x.is_static and x.shape == tuple(sizes) else op.f.move(Code.BROADCAST_TO, x, op.vector(sizes))


def _pad(op: Op) -> Value:
    x, pads = op.input(), _required(op, "pads", 1)
    axes = [from_front(axis, op.rank(x)) for axis in op.constants("axes", 3) or range(op.rank(x))]
    if len(pads) != 2 * len(axes):
        raise InvalidError(f"it has {len(pads)} pads for {len(axes)} axes")
    given = dict(zip(axes, zip(pads, pads[len(axes) :], strict=False), strict=True))
    margins = [given.get(axis, (0, 0)) for axis in range(op.rank(x))]
    mode = op.node.word("mode", "constant", "reflect", "edge", "wrap")
    if mode == "constant":
        value = op.optional(2) or x.constant(op.node.real("value", 0.0))
        return op.pad(x, margins, None if value.data is not None and not value.data.any() else value)
    x, table = op.crop(x, margins), op.padding_table(margins)
    fits = table.data is None or all(
        n == UNKNOWN or max(row) < n for n, row in zip(x.shape or (), table.data, strict=True)
    )
    if mode == "reflect" and fits:
        return op.f.move(Code.MIRROR_PAD, x, table, 0)
    if table.data is None:
        raise NeedsShapesError("its pads must be constants, or follow from the inputs' shapes")
    for axis, (before, after) in enumerate(table.data.tolist()):
        if before or after:
            x = op.f.move(Code.GATHER, x, axis, _padded_indices(op, x, axis, (before, after), mode))
    return x


def _padded_indices(op: Op, x: Value, axis: int, margins: tuple[int, int], mode: str) -> Value:
    f, size = op.f, op.reshape(op.vector([op.size(x, axis)]), [])
    check_shape((sum(margins),))
    end = f(Code.ADD, size, margins[1])
    places = op.add(Code.RANGE, longs(-margins[0]), end, longs(1), out=Value(INT64, (UNKNOWN,)))
    last = f(Code.SUB, size, 1)
    if mode == "edge":
        return f(Code.MINIMUM, f(Code.MAXIMUM, places, 0), last)
    if mode == "wrap":
        return f(Code.FLOOR_MOD, places, size)
    phase = f(Code.FLOOR_MOD, places, f(Code.MAXIMUM, f(Code.ADD, last, last), 1))
    return f(Code.SUB, last, f(Code.ABS, f(Code.SUB, phase, last)))


def _image_and_block(op: Op) -> tuple[Value, list[Size], int]:
    x, block = op.input(), op.node.integer("blocksize")
    if op.rank(x) != 4 or block < 1:
        raise InvalidError(f"it has blocks of {block} on a tensor of rank {op.rank(x)}")
    return x, op.sizes(x), block


def _depth_to_space(op: Op) -> Value:
    x, (batch, _, height, width), block = _image_and_block(op)
    channels, left = divmod(op.fixed(x, [1])[0], block**2)
    if left:
        raise InvalidError(f"its channels do not divide into blocks of {block} by {block}")
    if op.node.word("mode", "DCR", "CRD") == "CRD" and channels > 1:
        x = op.add(Code.CHANNEL_SHUFFLE, x, channels, 1, out=x.like(x.shape))
    sizes = (batch, channels, op.times([height, block]), op.times([width, block]))
    return op.add(
        Code.DEPTH_TO_SPACE, x, block, True, out=x.like(tuple(n if isinstance(n, int) else UNKNOWN for n in sizes))
    )


def _space_to_depth(op: Op) -> Value:
    x, _, block = _image_and_block(op)
    batch, channels, *pixels = x.shape or ()
    shape = (batch, max(channels * block**2, UNKNOWN), *(size // block for size in pixels))
    y = op.add(Code.SPACE_TO_DEPTH, x, block, True, out=x.like(shape))
    is_shuffled = op.node.word("mode", "DCR", "CRD") == "CRD"
    return op.add(Code.CHANNEL_SHUFFLE, y, block**2, 1, out=x.like(shape)) if is_shuffled else y


TRANSLATORS: dict[str, Translator] = {
    "Concat": _concat,
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "DepthToSpace": _depth_to_space,
    "Expand": _expand,
    "Flatten": lambda op: as_matrix(op, op.input(), op.node.integer("axis", 1)),
    "Pad": _pad,
    "Range": _range,
    "Reshape": _reshape,
    "Shape": _shape,
    "Size": _size,
    "Slice": _slice,
    "SpaceToDepth": _space_to_depth,
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": lambda op: op.f.move(Code.TILE, op.input(), op.input(1)),
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
