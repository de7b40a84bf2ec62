"""An emitter for formats that give no shapes between operators: it infers them, and folds shape arithmetic."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nnshim import _core
from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, LimitError
from nnshim.importing.emitter import Emitter
from nnshim.importing.formula import Formula, along
from nnshim.importing.shapes import RULES, Known, text
from nnshim.importing.tracing import MOST_ELEMENTS_FOLLOWED, convert
from nnshim.importing.values import INT32, INT64, UNKNOWN, Argument, Operation, Value, from_front, rank

# A number that is known now, or a vector of one element that the core folds for each size of the inputs.
Size: TypeAlias = int | Value
END = 2**31 - 1  # past the end of any axis

_LONGEST_VECTOR_FOLDED = 1 << 18  # a bias, or a scale for each channel
_GAP = -(2**31) + 12345  # stands for an element that is not known, while the others are moved about
_MOVERS = {Code.CAST, Code.CONCATENATION, Code.EXPAND_DIMS, Code.RESHAPE, Code.SQUEEZE}
_PICKERS = {Code.GATHER, Code.STRIDED_SLICE}  # they move their first input, as the others say


@dataclass(slots=True)
class Facts:
    """What has been learnt of the values of one import."""

    outlines: dict[Value, NDArray[Any]] = field(default_factory=dict)  # the elements of lists of sizes, with gaps
    quantized: dict[Value, Value] = field(default_factory=dict)  # what a value was dequantized, or relabelled, from
    transposed: dict[tuple[Value, tuple[int, ...]], Value] = field(default_factory=dict)  # so weights stay shared


def longs(numbers: ArrayLike) -> Value:
    return Value(INT64).constant(numbers)


class Algebra(Emitter):
    """Fills in the shape of each result that comes without one, and makes a small one a constant if it can."""

    def __init__(self, facts: Facts) -> None:
        self.facts, self.operations = facts, []

    @property
    def f(self) -> Formula:
        return Formula(self)

    def add(self, code: int, *inputs: Argument, out: Value | None = None) -> Value:
        out = out or self.output()
        if out.shape is None and code in RULES:
            out.shape = RULES[code](*(self.known(x) if isinstance(x, Value) else x for x in inputs))
        check_shape(out.shape)
        if not self._fold(Operation(code, inputs, (out,))):
            super().add(code, *inputs, out=out)
        return out

    def known(self, x: Value) -> Known:
        outline = self._outline(x) if x.code in (INT32, INT64) else None
        return Known(x.shape, None if outline is None else [None if n == _GAP else n for n in outline.ravel().tolist()])

    def _outline(self, x: Value) -> NDArray[Any] | None:
        if not x.is_static or math.prod(x.shape or ()) > MOST_ELEMENTS_FOLLOWED:
            return None
        if x.data is not None or x.code not in (INT32, INT64):
            return x.data
        return self.facts.outlines.get(x, np.full(x.shape or (), _GAP))

    def _fold(self, operation: Operation) -> bool:
        code, inputs, (out,) = operation
        tensors = [x for x in inputs if isinstance(x, Value)]
        most = _LONGEST_VECTOR_FOLDED if len(out.shape or ()) == 1 else MOST_ELEMENTS_FOLLOWED
        if math.prod(out.shape or ()) > most or any(x.omitted for x in tensors):
            return False
        moved = tensors if code in _MOVERS and code != Code.RESHAPE else tensors[:1]
        variables = [x for x in tensors if x.data is None]
        if variables:
            is_moved = code in _MOVERS | _PICKERS and set(variables) <= set(moved) and out.code in (INT32, INT64)
            if not is_moved or all(x.data is None and x not in self.facts.outlines for x in moved):
                return False
        outlines = {x: self._outline(x) for x in variables}
        if any(outline is None for outline in outlines.values()):
            return False
        filled = {x: x.constant(outline) for x, outline in outlines.items() if outline is not None}
        sampled = tuple(filled.get(x, x) if isinstance(x, Value) else x for x in inputs)
        (found,) = convert([Operation(code, sampled, (out,))], [], [out])
        out.shape = found.shape
        if (data := found.value) is None:
            return False
        if variables and _GAP in data:
            self.facts.outlines[out] = np.array(data)
            return False
        out.data = np.array(data)
        return True

    def shape_of(self, x: Value) -> Value:
        if x.is_static:
            return longs(x.shape or ())
        out = self.add(Code.SHAPE, x, out=Value(INT64, (UNKNOWN if x.shape is None else len(x.shape),)))
        if x.shape is not None:
            self.facts.outlines[out] = np.array([_GAP if size == UNKNOWN else size for size in x.shape])
        return out

    def size(self, x: Value, axis: int) -> Size:
        if x.shape is not None and (size := x.shape[from_front(axis, len(x.shape))]) != UNKNOWN:
            return size
        return self.cut(self.shape_of(x), 0, axis, axis + 1 or END)

    def sizes(self, x: Value) -> list[Size]:
        return [self.size(x, axis) for axis in range(rank(x))]

    def elements(self, vector: Value) -> list[Size]:
        if (numbers := self.known(vector).numbers) is None:
            raise InvalidError(f"expected a few integers, not a tensor of shape {text(vector.shape)}")
        if None in numbers:
            vector = self.reshape(self.f.cast(vector, Value(INT64)), [len(numbers)])
        return [self.cut(vector, 0, i, i + 1) if number is None else number for i, number in enumerate(numbers)]

    def vector(self, sizes: Sequence[Size]) -> Value:
        parts: list[Value] = []
        for is_known, run in groupby(sizes, lambda size: isinstance(size, int)):
            items: list[Any] = list(run)
            parts += [longs(items)] if is_known else items
        return self.concatenate(parts or [longs([])], 0)

    def plus(self, a: Size, b: Size) -> Size:
        return a + b if isinstance(a, int) and isinstance(b, int) else self.f(Code.ADD, a, b)

    def times(self, sizes: Sequence[Size]) -> Size:
        result: Size = math.prod(size for size in sizes if isinstance(size, int))
        for size in sizes:
            if isinstance(size, Value):
                result = size if result == 1 else self.f(Code.MUL, size, result)
        return result

    def concatenate(self, parts: Sequence[Value], axis: int) -> Value:
        return parts[0] if len(parts) == 1 else self.f.move(Code.CONCATENATION, *parts, axis)

    def reshape(self, x: Value, sizes: Sequence[Size]) -> Value:
        if x.is_static and x.shape == tuple(sizes):
            return x
        wanted = self.vector(sizes)
        if x.data is None or wanted.data is None or x.channels:
            return self.f.move(Code.RESHAPE, x, wanted)
        check_shape(shape := RULES[Code.RESHAPE](Known(x.shape), self.known(wanted)))
        if shape is None or UNKNOWN in shape:
            raise InvalidError(f"cannot reshape {text(x.shape)} to {list(sizes)}")
        return replace(x, shape=shape, data=x.data.reshape(shape))

    def unsqueeze(self, x: Value, axis: int) -> Value:
        if x.data is None:
            return self.f.move(Code.EXPAND_DIMS, x, axis)
        axis = from_front(axis, x.data.ndim + 1)
        channels = x.channels and (x.channels[0] + (axis <= x.channels[0]), x.channels[1])
        check_shape(shape := RULES[Code.EXPAND_DIMS](Known(x.shape), axis))
        return replace(x, shape=shape, data=np.expand_dims(x.data, axis), channels=channels)

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        """Weights are transposed here, as they are stored, so that they reach their operation in that type."""
        shape = RULES[Code.TRANSPOSE](Known(x.shape), Known(None, list(order)))
        if list(order) == sorted(order):
            return x
        if x.data is not None:
            if (key := (x, tuple(order))) not in self.facts.transposed:
                channels = x.channels and (list(order).index(x.channels[0]), x.channels[1])
                data = np.ascontiguousarray(x.data.transpose(order))
                self.facts.transposed[key] = replace(x, shape=shape, data=data, channels=channels)
            return self.facts.transposed[key]
        if (stored := self.stored_weights(x)) is not None:
            return self.widen(self.transpose(stored, order), x)
        return self.f.move(Code.TRANSPOSE, x, list(order))

    def stored_weights(self, x: Value) -> Value | None:
        """The constant that `x` is dequantized from, if it is."""
        source = self.facts.quantized.get(x)
        return source if source is not None and source.data is not None else None

    def widen(self, quantized: Value, like: Value) -> Value:
        out = self.dequantize(quantized, like.like(quantized.shape))
        self.facts.quantized[out] = quantized
        return out

    def cut(self, x: Value, axis: int, begin: Size, end: Size, step: Size = 1) -> Value:
        """As `x[begin:end:step]` along one axis."""
        return self.slice(x, {from_front(axis, rank(x)): (begin, end, step)})

    def slice(self, x: Value, cuts: dict[int, tuple[Size, Size, Size]]) -> Value:
        if not cuts:
            return x
        columns = zip(*(cuts.get(axis, (0, END, 1)) for axis in range(rank(x))), strict=True)
        return self.f.move(Code.STRIDED_SLICE, x, *map(self.vector, columns), 0, 0, 0)

    def pad(self, x: Value, margins: Sequence[tuple[Size, Size]], value: Value | None = None) -> Value:
        """A negative margin cuts."""
        table = self.padding_table(margins)
        if table.data is None or table.data.any():
            x = self.f.move(Code.PAD, x, table) if value is None else self.f.move(Code.PAD_V2, x, table, value)
        return self.crop(x, margins)

    def padding_table(self, margins: Sequence[tuple[Size, Size]]) -> Value:
        """With 0 for each margin that is known to be negative."""
        sizes = [max(margin, 0) if isinstance(margin, int) else margin for pair in margins for margin in pair]
        return self.reshape(self.vector(sizes), [len(margins), 2])

    def crop(self, x: Value, margins: Sequence[tuple[Size, Size]]) -> Value:
        """Applies only the margins that are known to be negative."""
        cuts: dict[int, tuple[Size, Size, Size]] = {}
        for axis, pair in enumerate(margins):
            front, back = (max(min(margin, 0), -END) if isinstance(margin, int) else 0 for margin in pair)
            if front or back:
                cuts[axis] = (-front, back or END, 1)
        return self.slice(x, cuts)

    def along(self, vector: Value, axis: int, axes: int) -> Value:
        """A vector, shaped to broadcast along one of `axes` axes."""
        return self.reshape(vector, along(0, axes - from_front(axis, axes), -1, 1))


def check_shape(shape: tuple[int, ...] | None) -> None:
    if shape is None:
        return
    if min(shape, default=0) < UNKNOWN:
        raise InvalidError(f"shape {list(shape)} has a negative size")
    if len(shape) > _core.MAX_RANK or math.prod(max(size, 1) for size in shape) > min(END, _core.MAX_TENSOR_BYTES):
        raise LimitError(f"shape {text(shape)} is past the limits of rank {_core.MAX_RANK} and {END} elements")
