"""Operators that rearrange elements."""

from __future__ import annotations

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError
from nnshim.importing.formula import NO_ACTIVATION, Formula, along, shape_of
from nnshim.importing.values import INT32, UNKNOWN, Argument, Value, dimension, from_front, integers, omitted, rank
from nnshim.tflite.operators.common import NHWC, activation, direct
from nnshim.tflite.operators.lists import as_list_update
from nnshim.tflite.scope import Op, Translator


def _reshape(op: Op) -> None:
    # Early converters gave the shape as an option, with at most a placeholder for the second input.
    shape = op.arguments[1] if len(op.arguments) > 1 else None
    if shape is None or shape.code != INT32 or (shape.shape is not None and len(shape.shape) != 1):
        sizes = op.options("Reshape").new_shape
        shape = integers(() if sizes == (0,) else sizes)
    op.add(Code.RESHAPE, op.input(), shape)


def _squeeze(op: Op) -> None:
    axes = op.options("Squeeze").squeeze_dims
    op.add(Code.SQUEEZE, op.input(), integers(axes) if axes else omitted(INT32))


def _axis(axis: int, x: Value, more_axes: int = 0) -> int:
    """Counted from the front if it can be, as the older feature levels need."""
    return axis if x.shape is None else from_front(axis, len(x.shape) + more_axes)


def _concatenation(op: Op) -> None:
    options = op.options("Concatenation")
    activation(options.activation, highest=NO_ACTIVATION)
    if options.axis == 0 and (update := as_list_update(op)):
        op.add(Code.DYNAMIC_UPDATE_SLICE, *update)
        return
    op.add(Code.CONCATENATION, *op.inputs(), _axis(options.axis, op.input()))


def _pack(op: Op) -> None:
    op.add(Code.PACK, _axis(op.options("Pack").axis, op.input(), more_axes=1), *op.inputs())


def _unpack(op: Op) -> None:
    x, outputs = op.input(), op.outputs()
    axis = _axis(op.options("Unpack").axis, x)
    slices = [x.like(x.unknown_sizes()) for _ in outputs]
    op.add_many(Code.SPLIT, [x, axis, len(outputs)], slices)
    axes = integers([axis])
    for piece, output in zip(slices, outputs, strict=True):
        op.add(Code.SQUEEZE, piece, axes, out=output)


def _split(op: Op) -> None:
    op.add_many(Code.SPLIT, [op.input(1), op.scalar(0), len(op.results)], op.outputs())


def _split_v(op: Op) -> None:
    x, sizes, axes, outputs = op.input(), op.integers(1), op.integers(2), op.outputs()
    if sizes is None or axes is None:
        return _split_v_at_run_time(op)
    if len(axes) != 1 or len(sizes) != len(outputs):
        raise InvalidError(f"it has {len(axes)} axes, and {len(sizes)} sizes for {len(outputs)} outputs")
    axis = from_front(axes[0], rank(x))
    if UNKNOWN in sizes[:-1]:
        if dimension(x, axis) == UNKNOWN:
            return _split_v_at_run_time(op)
        sizes[sizes.index(UNKNOWN)] = dimension(x, axis) - (sum(sizes) - UNKNOWN)
    start = 0
    for size, output in zip(sizes, outputs, strict=True):
        begin, extent = along(axis, rank(x), start, 0), along(axis, rank(x), size, UNKNOWN)
        op.add(Code.SLICE, x, integers(begin), integers(extent), out=output)
        start += size
    return None


def _split_v_at_run_time(op: Op) -> None:
    x, f = op.input(), Formula(op)
    whole, sizes = shape_of(op, x), f.cast(op.input(1), Value(INT32))
    is_axis = f(Code.EQUAL, integers(range(rank(x))), f(Code.FLOOR_MOD, f.move(Code.RESHAPE, op.input(2), []), rank(x)))
    length = f.move(Code.REDUCE_SUM, f(Code.SELECT, is_axis, whole, 0), [0], False)
    rest = f(Code.SUB, length, f.move(Code.REDUCE_SUM, f(Code.MAXIMUM, sizes, 0), [0], False))
    sizes = f(Code.SELECT, f(Code.LESS, sizes, 0), rest, sizes)
    starts = f.move(Code.CUMSUM, sizes, 0, True, False)
    for index, output in enumerate(op.outputs()):
        start, size = (f.move(Code.GATHER, vector, 0, integers(index)) for vector in (starts, sizes))
        op.add(Code.SLICE, x, f(Code.SELECT, is_axis, start, 0), f(Code.SELECT, is_axis, size, whole), out=output)


def _strided_slice(op: Op) -> None:
    options = op.options("StridedSlice")
    begin, end = op.input(1), op.input(2)
    if options.offset:
        end = op.add(Code.ADD, begin, end, NO_ACTIVATION, out=end.like(end.shape))
    masks = [options.begin_mask, options.end_mask, options.shrink_axis_mask]
    if options.ellipsis_mask or options.new_axis_mask:
        masks += [options.ellipsis_mask, options.new_axis_mask]
    op.add(Code.STRIDED_SLICE, op.input(), begin, end, op.input(3), *masks)


def _pad(op: Op) -> None:
    if op.optional(2) is None:
        op.add(Code.PAD, op.input(), op.input(1))
    else:
        op.add(Code.PAD_V2, op.input(), op.input(1), op.scalar(2))


def _transpose(op: Op) -> None:
    x, order = op.input(), op.integers(1)
    if order is None or min(order, default=0) >= 0:
        op.add(Code.TRANSPOSE, x, op.input(1))
    else:
        op.add(Code.TRANSPOSE, x, integers([from_front(axis, len(order)) for axis in order]))


def _reverse(op: Op) -> None:
    """NNAPI reverses one axis at a time."""
    x, axes = op.input(), op.integers(1)
    if not axes:
        op.add(Code.REVERSE, x, op.input(1))
        return
    for axis in axes[:-1]:
        x = op.add(Code.REVERSE, x, integers([_axis(axis, x)]), out=x.like(x.shape))
    op.add(Code.REVERSE, x, integers([_axis(axes[-1], x)]))


def _batch_to_space(op: Op) -> None:
    crops = op.integers(2)
    rest: list[Argument] = [NHWC, op.input(2)] if crops is None or any(crops) else []
    op.add(Code.BATCH_TO_SPACE_ND, op.input(), op.input(1), *rest)


TRANSLATORS: dict[str, Translator] = {
    **{name: direct(Code[name]) for name in ("BROADCAST_TO", "SLICE", "SPACE_TO_BATCH_ND", "TILE")},
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "CONCATENATION": _concatenation,
    "DEPTH_TO_SPACE": lambda op: op.add(Code.DEPTH_TO_SPACE, op.input(), op.options("DepthToSpace").block_size),
    "EXPAND_DIMS": lambda op: op.add(Code.EXPAND_DIMS, op.input(), op.scalar(1)),
    "MIRROR_PAD": lambda op: op.add(Code.MIRROR_PAD, op.input(), op.input(1), op.options("MirrorPad").mode),
    "PACK": _pack,
    "PAD": _pad,
    "PADV2": _pad,
    "RESHAPE": _reshape,
    "REVERSE_V2": _reverse,
    "SPACE_TO_DEPTH": lambda op: op.add(Code.SPACE_TO_DEPTH, op.input(), op.options("SpaceToDepth").block_size),
    "SPLIT": _split,
    "SPLIT_V": _split_v,
    "SQUEEZE": _squeeze,
    "STRIDED_SLICE": _strided_slice,
    "TRANSPOSE": _transpose,
    "UNPACK": _unpack,
}
