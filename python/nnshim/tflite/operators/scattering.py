"""Operators that put elements where their indices say."""

from functools import partial

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError
from nnshim.importing.formula import Formula, shape_of
from nnshim.importing.values import BOOL, INT32, Value, from_front, integers, rank
from nnshim.tflite.operators.common import direct
from nnshim.tflite.scope import Op, Translator

_SUM, _MEAN = 0, 1  # EMBEDDING_LOOKUP_SPARSE's combiners. The third divides by the root of the weights' squares


def _segment_sum(op: Op) -> None:
    """The numbers are sorted, so the largest tells how many segments there are."""
    f = Formula(op)
    last = f.move(Code.REDUCE_MAX, f.join([-1], op.input(1)), [0], False)
    op.add(Code.SEGMENT_SUM, op.input(), op.input(1), f(Code.ADD, last, 1))


def _unsorted_segments(code: Code, op: Op) -> None:
    op.add(code, op.input(), op.input(1), op.scalar(2))


def _sparse_to_dense(op: Op) -> None:
    f, shape, default = Formula(op), op.input(1), op.input(3)
    points = f.move(Code.RESHAPE, op.input(), f.join([-1], shape_of(op, shape)))
    count = f.move(Code.SLICE, shape_of(op, points), [0], [1])

    def scatter(values: Value) -> Value:
        updates = f.move(Code.BROADCAST_TO, values, count)
        return op.add(Code.SCATTER_ND, points, updates, shape, True, out=values.like(None))

    op.add(Code.SELECT, scatter(Value(BOOL).constant(True)), scatter(op.input(2)), f.move(Code.RESHAPE, default, []))


def _embedding_lookup_sparse(op: Op) -> None:
    """Adds up weighted rows of a table. All but the last of a lookup's coordinates say where."""
    ids, coordinates, sizes, weights, table = (op.input(index) for index in range(5))
    f, combiner = Formula(op), op.options("EmbeddingLookupSparse").combiner
    places = f.move(Code.STRIDED_SLICE, coordinates, [0, 0], [0, -1], [1, 1], 0, 1, 0)
    bags = f.move(Code.STRIDED_SLICE, sizes, [0], [-1], [1], 0, 0, 0)
    weights = f.move(Code.RESHAPE, weights, [-1] + [1] * (rank(table) - 1))

    def total(rows: Value) -> Value:
        shape = f.join(bags, f.move(Code.SLICE, shape_of(op, rows), [1], [-1]))
        return op.add(Code.SCATTER_ND, places, rows, shape, out=rows.like(None))

    sums = total(f(Code.MUL, f.move(Code.GATHER, table, 0, ids), weights))
    if combiner != _SUM:
        divisor = total(weights) if combiner == _MEAN else f(Code.SQRT, total(f(Code.MUL, weights, weights)))
        is_empty = f(Code.EQUAL, total(f.move(Code.BROADCAST_TO, weights.constant(1), shape_of(op, weights))), 0)
        sums = f(Code.SELECT, is_empty, sums, f(Code.DIV, sums, divisor))
    op.add(Code.CAST, sums)


def _is_diagonal(f: Formula, rows: Value, columns: Value) -> Value:
    return f(Code.EQUAL, f.move(Code.EXPAND_DIMS, f.count_up(rows), 1), f.count_up(columns))


def diagonal_matrices(op: Op, x: Value, out: Value | None = None) -> Value:
    """With `x` on their diagonals."""
    f = Formula(op)
    size = f.size(x, -1)
    return f(Code.SELECT, _is_diagonal(f, size, size), f.move(Code.EXPAND_DIMS, x, -1), 0, out=out)


def _matrix_set_diag(op: Op) -> None:
    x, diagonal, f = op.input(0), op.input(1), Formula(op)
    rows, last = f.size(x, -2), f(Code.SUB, f.size(diagonal, -1), 1)
    by_row = f.move(Code.GATHER, diagonal, -1, f(Code.MINIMUM, f.count_up(rows), last))
    op.add(Code.SELECT, _is_diagonal(f, rows, f.size(x, -1)), f.move(Code.EXPAND_DIMS, by_row, -1), x)


def _reverse_sequence(op: Op) -> None:
    options, x, f = op.options("ReverseSequence"), op.input(), Formula(op)
    batch, time = (from_front(axis, rank(x)) for axis in (options.batch_dim, options.seq_dim))
    if batch == time:
        raise InvalidError(f"axis {time} is that of both the batch and the sequence")
    order = [batch, time, *(axis for axis in range(rank(x)) if axis not in (batch, time))]
    steps, lengths = f.count_up(f.size(x, time)), f.move(Code.EXPAND_DIMS, f.cast(op.input(1), Value(INT32)), 1)
    sources = f(Code.SELECT, f(Code.LESS, steps, lengths), f(Code.SUB, f(Code.SUB, lengths, 1), steps), steps)
    gathered = f.move(Code.GATHER, f.move(Code.TRANSPOSE, x, order), 1, sources, 1)
    op.add(Code.TRANSPOSE, gathered, integers([order.index(axis) for axis in range(len(order))]))


TRANSLATORS: dict[str, Translator] = {
    **{name: direct(Code[name]) for name in ("DYNAMIC_UPDATE_SLICE", "SCATTER_ND")},
    **{
        f"UNSORTED_SEGMENT_{name}": partial(_unsorted_segments, Code[f"SEGMENT_{name}"])
        for name in ("MAX", "MIN", "PROD", "SUM")
    },
    "EMBEDDING_LOOKUP_SPARSE": _embedding_lookup_sparse,
    "MATRIX_DIAG": lambda op: diagonal_matrices(op, op.input(), op.output()),
    "MATRIX_SET_DIAG": _matrix_set_diag,
    "REVERSE_SEQUENCE": _reverse_sequence,
    "SEGMENT_SUM": _segment_sum,
    "SPARSE_TO_DENSE": _sparse_to_dense,
}
