"""Shorthands for the groups of operations that importers add again and again."""

from __future__ import annotations

from collections.abc import Sequence

from nnshim.codes import OperationCode as Code
from nnshim.importing.emitter import Emitter
from nnshim.importing.values import BOOL, INT32, UNKNOWN, Argument, Shape, Value, from_front, integers, rank

NO_ACTIVATION = 0


def reshape(op: Emitter, value: Value, shape: Sequence[int]) -> Value:
    return op.add(Code.RESHAPE, value, integers(shape), out=value.like(tuple(shape)))


def shape_of(op: Emitter, value: Value) -> Value:
    return op.add(Code.SHAPE, value, out=Value(INT32, (UNKNOWN if value.shape is None else len(value.shape),)))


def cut(op: Emitter, value: Value, begin: Sequence[int], size: Sequence[int]) -> Value:
    """A SLICE, in which a size of -1 takes the rest of its axis."""
    return op.add(Code.SLICE, value, integers(begin), integers(size), out=value.like(tuple(size)))


def along(axis: int, axes: int, there: int, elsewhere: int) -> list[int]:
    return [there if index == axis else elsewhere for index in range(axes)]


class Formula:
    """Adds operations whose shapes are left to the core. A number stands for a constant of the other operands' type."""

    _FUSED = frozenset({Code.ADD, Code.SUB, Code.MUL, Code.DIV})
    _TESTS = frozenset({Code.EQUAL, Code.NOT_EQUAL, Code.GREATER, Code.GREATER_EQUAL, Code.LESS, Code.LESS_EQUAL})

    def __init__(self, op: Emitter, shape: Shape = None) -> None:
        """With a `shape`, all the results have it."""
        self._op, self._shape = op, shape

    def __call__(self, code: Code, *inputs: Value | float, out: Value | None = None) -> Value:
        """An element-wise operation."""
        typed = next(x for x in inputs[code == Code.SELECT :] if isinstance(x, Value))
        operands = [x if isinstance(x, Value) else typed.constant([x] if self._shape else x) for x in inputs]
        result = Value(BOOL, self._shape) if code in self._TESTS else typed.like(self._shape)
        fused = [NO_ACTIVATION] if code in self._FUSED else []
        return self._op.add(code, *operands, *fused, out=out or result)

    def move(self, code: Code, x: Value, *parameters: Argument | list[int]) -> Value:
        """Any operation whose result has the type of its first input. A list is a constant of integers."""
        return self._op.add(code, x, *(integers(p) if isinstance(p, list) else p for p in parameters), out=x.like(None))

    def cast(self, x: Value, like: Value) -> Value:
        return x if x.code == like.code else self._op.add(Code.CAST, x, out=like.like(self._shape))

    def size(self, x: Value, axis: int) -> Value:
        """A scalar."""
        return self.move(Code.GATHER, shape_of(self._op, x), 0, integers(from_front(axis, rank(x))))

    def count_up(self, count: Value) -> Value:
        return self._op.add(Code.RANGE, count.constant(0), count, count.constant(1), out=count.like((UNKNOWN,)))

    def join(self, *parts: Value | list[int]) -> Value:
        """A vector of sizes, from scalars, vectors and lists of them."""
        vectors = [integers(part) if isinstance(part, list) else self.move(Code.RESHAPE, part, [-1]) for part in parts]
        return self.move(Code.CONCATENATION, *vectors, 0)


def cosine(f: Formula, x: Value, out: Value | None = None) -> Value:
    """As 1 - 2 sin(x / 2) ** 2, because sin(pi / 2 - x) loses digits when x is large."""
    sine = f(Code.SIN, f(Code.MUL, x, 0.5))
    square = f(Code.MUL, sine, sine)
    return f(Code.SUB, 1, f(Code.ADD, square, square), out=out)


def sign(f: Formula, x: Value, out: Value | None = None) -> Value:
    return f(Code.SUB, f.cast(f(Code.GREATER, x, 0), x), f.cast(f(Code.LESS, x, 0), x), out=out)


def round_half_even(f: Formula, x: Value, out: Value | None = None) -> Value:
    """The fraction must pass a half if the floor is even, and need only reach it if that is odd."""
    floor = f(Code.FLOOR, x)
    fraction, half_floor = f(Code.SUB, x, floor), f(Code.MUL, floor, 0.5)
    is_odd = f(Code.GREATER, half_floor, f(Code.FLOOR, half_floor))
    rises = f(Code.SELECT, is_odd, f(Code.GREATER_EQUAL, fraction, 0.5), f(Code.GREATER, fraction, 0.5))
    return f(Code.ADD, floor, f.cast(rises, x), out=out)
