"""Operators that index one tensor by another, or make a tensor from a shape."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnshim.codes import OperandCode
from nnshim.codes import OperationCode as Code
from nnshim.importing.formula import NO_ACTIVATION, Formula, reshape, shape_of
from nnshim.importing.values import (
    BOOL,
    CODES,
    FLOAT32,
    FLOATS,
    INT4,
    INT8,
    INT32,
    INT64,
    QUANTIZED,
    UINT8,
    UNKNOWN,
    Value,
    from_front,
    integers,
    omitted,
    rank,
)
from nnshim.tflite.operators.common import direct, symmetric
from nnshim.tflite.scope import Op, Translator

_TFLITE_SPARSE_PROJECTION, _NNAPI_SPARSE_PROJECTION = 1, 3


def _gather(op: Op) -> None:
    options, indices = op.options("Gather"), op.input(1)
    batch_dims = options.batch_dims + (rank(indices) if options.batch_dims < 0 else 0)
    op.add(Code.GATHER, op.input(), options.axis, indices, *([batch_dims] if batch_dims else []))


def _embedding_lookup(op: Op) -> None:
    """A quantized table stays quantized: only the rows that are looked up become floats."""
    ids, table, output = op.input(0), op.input(1), op.output()
    if table.code not in QUANTIZED or output.code not in FLOATS:
        op.add(Code.EMBEDDING_LOOKUP, ids, table)
    elif table.code == INT4 or table.block_size:
        _look_up_packed(op, ids, table)
    elif table.channels is None or table.data is None or table.channels[0] != 0:
        table = symmetric(table)
        op.add(Code.DEQUANTIZE, op.add(Code.EMBEDDING_LOOKUP, ids, table, out=table.like(output.shape)))
    else:
        row_scales = table.channels[1].reshape([-1] + [1] * (rank(table) - 1))
        scales = Value(FLOAT32, row_scales.shape, data=row_scales)
        stored = op.stored(table)
        rows = op.real(op.add(Code.EMBEDDING_LOOKUP, ids, stored, out=stored.like(output.shape)))
        factors = op.add(Code.EMBEDDING_LOOKUP, ids, scales, out=scales.like(scales.unknown_sizes()))
        op.add(Code.MUL, rows, factors, NO_ACTIVATION)


def _look_up_packed(op: Op, ids: Value, table: Value) -> None:
    """Rows of 4-bit weights are looked up as bytes, and each byte in a table of its two numbers."""
    rows, *row_shape = table.shape or (1,)
    length, f = math.prod(row_shape), Formula(op)
    if table.data is None or not rows * length or length % 2 or (table.channels and table.channels[0] != 0):
        op.add(Code.EMBEDDING_LOOKUP, ids, op.real(table))
        return

    def look_up(code: OperandCode, data: NDArray[Any], scale: float = 0.0) -> Value:
        source = Value(code, data.shape, scale, data=data)
        return op.add(Code.EMBEDDING_LOOKUP, ids, source, out=source.like((UNKNOWN, *data.shape[1:])))

    stored = table.data.reshape(rows, -1)
    if table.code == INT4:
        every = np.arange(256).astype(np.int8)
        pairs = Value(FLOAT32).constant(np.stack([every << 4 >> 4, every >> 4], axis=1))
        steps = f.move(Code.GATHER, pairs, 0, f.cast(look_up(UINT8, stored.view(np.uint8), 1.0), Value(INT32)))
    else:
        steps = op.real(look_up(INT8, stored, 1.0))
    scales = (table.channels[1] if table.channels else np.full(rows, table.scale, np.float32)).reshape(rows, -1, 1)
    factors = f.cast(look_up(CODES[scales.dtype.name], scales), steps)
    blocks = f.move(Code.RESHAPE, steps, [-1, scales.shape[1], length // scales.shape[1]])
    op.add(Code.RESHAPE, f(Code.MUL, blocks, factors), integers([-1, *row_shape]))


def _lsh_projection(op: Op) -> None:
    kind = op.options("LSHProjection").type
    kind = _NNAPI_SPARSE_PROJECTION if kind == _TFLITE_SPARSE_PROJECTION else kind
    op.add(Code.LSH_PROJECTION, op.input(0), op.input(1), op.optional(2) or omitted(), kind)


def _fill(op: Op) -> None:
    shape, value = op.input(0), op.input(1)
    if shape.code == INT64 and (sizes := op.integers(0)) is not None:
        shape = integers(sizes)  # as the delegate does, since NNAPI has no int64
    if value.data is not None and (value.code == INT32 or value.code in FLOATS):
        op.add(Code.FILL, shape, op.scalar(1))
    else:
        op.add(Code.BROADCAST_TO, value, shape)


def _zeros_like(op: Op) -> None:
    op.add(Code.BROADCAST_TO, op.output().constant(0), shape_of(op, op.input()))


def _broadcast_args(op: Op) -> None:
    """The shape of a sum that nothing reads, and that is therefore never computed."""
    f = Formula(op)
    blanks = (f.move(Code.BROADCAST_TO, Value(BOOL).constant(0), op.input(index)) for index in range(2))
    op.add(Code.SHAPE, f(Code.LOGICAL_AND, *blanks))


def _one_hot(op: Op) -> None:
    indices, depth, output = op.input(0), op.input(1), op.output()
    axes = rank(indices) + 1
    axis = from_front(op.options("OneHot").axis, axes)
    classes = op.add(Code.RANGE, integers(0), depth, integers(1), out=depth.like((UNKNOWN,)))
    classes = op.add(Code.CAST, classes, out=indices.like(classes.shape))
    classes = reshape(op, classes, [UNKNOWN] + [1] * (axes - axis - 1))
    indices = op.add(Code.EXPAND_DIMS, indices, axis, out=indices.like(indices.unknown_sizes(1)))
    is_hot = op.add(Code.EQUAL, indices, classes, out=Value(BOOL, output.shape))
    op.add(Code.SELECT, is_hot, op.input(2), op.input(3))


TRANSLATORS: dict[str, Translator] = {
    **{
        name: direct(Code[name])
        for name in ("GATHER_ND", "HASHTABLE_LOOKUP", "RANGE", "RANK", "SHAPE", "UNIQUE", "WHERE")
    },
    "BROADCAST_ARGS": _broadcast_args,
    "EMBEDDING_LOOKUP": _embedding_lookup,
    "FILL": _fill,
    "GATHER": _gather,
    "LSH_PROJECTION": _lsh_projection,
    "ONE_HOT": _one_hot,
    "ZEROS_LIKE": _zeros_like,
}
