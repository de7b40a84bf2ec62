"""The shapes of operations' results, as far as they follow from shapes that are only partly known.

The core infers whole shapes, once it has the inputs'. An importer needs ranks, and what sizes there are, before that.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError
from nnshim.importing.values import UNKNOWN, Shape, from_front
from nnshim.operands import as_shape
from nnshim.tensors import describe


class Known(NamedTuple):
    """What is known of a tensor before running."""

    shape: Shape
    numbers: list[int | None] | None = None  # the elements of a short list of integers; None for one that is not known


def text(shape: Shape) -> str:
    return describe("", as_shape(shape))


def product(sizes: Sequence[int]) -> int:
    return UNKNOWN if UNKNOWN in sizes else math.prod(sizes)


def broadcast(*shapes: Shape) -> Shape:
    known = [shape[::-1] for shape in shapes if shape is not None]
    if len(known) < len(shapes):
        return None
    result = []
    for sizes in zip_longest(*known, fillvalue=1):
        if len(others := set(sizes) - {1, UNKNOWN}) > 1:
            raise InvalidError(f"shapes {' and '.join(map(text, shapes))} do not broadcast")
        result.append(others.pop() if others else min(sizes))
    return tuple(result[::-1])


def either(a: Shape, b: Shape) -> Shape:
    """What is true of both."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(m if m == n else UNKNOWN for m, n in zip(a, b, strict=True))


def with_size(shape: tuple[int, ...], axis: int, *sizes: int) -> tuple[int, ...]:
    """The shape with `sizes` in place of one axis."""
    axis = from_front(axis, len(shape))
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def _listed(sizes: Known, *_: object) -> Shape:
    if sizes.numbers is None:
        return None
    return tuple(UNKNOWN if size is None else size for size in sizes.numbers)


def _reshape(x: Known, sizes: Known) -> Shape:
    shape = _listed(sizes)
    if shape is None or x.shape is None or UNKNOWN in x.shape or shape.count(UNKNOWN) > 1:
        return shape
    elements, given = math.prod(x.shape), math.prod(size for size in shape if size != UNKNOWN)
    if given == 0 and None in (sizes.numbers or ()):
        return shape
    result = tuple(elements // (given or 1) if size == UNKNOWN else size for size in shape)
    if math.prod(result) != elements:
        raise InvalidError(f"cannot reshape {text(x.shape)} to {list(shape)}")
    return result


def _whole(numbers: Known, count: int | None = None) -> list[int]:
    found = [number for number in numbers.numbers or () if number is not None]
    if found != numbers.numbers or count not in (None, len(found)):
        raise InvalidError(f"expected {count or 'some'} constant integers, not {numbers.numbers}")
    return found


def _each(shape: tuple[int, ...], numbers: Known, per_axis: int = 1) -> list[int | None]:
    count = len(shape) * per_axis
    if numbers.numbers is not None and len(numbers.numbers) != count:
        raise InvalidError(f"shape {text(shape)} calls for {count} parameters, not {len(numbers.numbers)}")
    return numbers.numbers or [None] * count


def _expand_dims(shape: tuple[int, ...], axis: int) -> Shape:
    axis = from_front(axis, len(shape) + 1)
    return (*shape[:axis], 1, *shape[axis:])


def _reduce(shape: tuple[int, ...], axes: Known, keeps: bool = False) -> Shape:
    reduced = {from_front(axis, len(shape)) for axis in _whole(axes)}
    return tuple(1 if axis in reduced else size for axis, size in enumerate(shape) if keeps or axis not in reduced)


def _transpose(shape: tuple[int, ...], order: Known) -> Shape:
    if sorted(axes := _whole(order)) != list(range(len(shape))):
        raise InvalidError(f"{axes} is not an order of the axes of {text(shape)}")
    return tuple(shape[axis] for axis in axes)


def _concatenation(*inputs: Any) -> Shape:
    *parts, axis = inputs
    shapes = [part.shape for part in parts if part.shape is not None]
    if not shapes:
        return None
    if len(set(map(len, shapes))) > 1:
        raise InvalidError(f"cannot join shapes {' and '.join(map(text, shapes[:8]))}")
    lengths = [shape[from_front(axis, len(shape))] for shape in shapes]
    length = UNKNOWN if UNKNOWN in lengths or len(shapes) < len(parts) else sum(lengths)
    return with_size(tuple(map(max, zip(*shapes, strict=True))), axis, length)


def _strided_slice(shape: tuple[int, ...], begin: Known, end: Known, strides: Known, *_: int) -> Shape:
    bounds = list(zip(shape, _each(shape, begin), _each(shape, end), _each(shape, strides), strict=True))
    if any(stride == 0 for *_, stride in bounds):
        raise InvalidError("a slice's step is 0")
    return tuple(UNKNOWN if size == UNKNOWN or None in cut else len(range(size)[slice(*cut)]) for size, *cut in bounds)


def _pad(shape: tuple[int, ...], margins: Known, *_: object) -> Shape:
    numbers = _each(shape, margins, 2)
    triples = zip(shape, numbers[::2], numbers[1::2], strict=True)
    return tuple(UNKNOWN if n == UNKNOWN or a is None or b is None else n + a + b for n, a, b in triples)


def _tile(shape: tuple[int, ...], multiples: Known) -> Shape:
    pairs = zip(shape, _each(shape, multiples), strict=True)
    return tuple(UNKNOWN if times is None else product([size, times]) for size, times in pairs)


def _gather(shape: tuple[int, ...], axis: int, indices: Known, batches: int = 0) -> Shape:
    return None if indices.shape is None else with_size(shape, axis, *indices.shape[batches:])


def _gather_nd(shape: tuple[int, ...], indices: Known) -> Shape:
    if not indices.shape or indices.shape[-1] == UNKNOWN:
        return None
    return (*indices.shape[:-1], *shape[indices.shape[-1] :])


def _batch_matmul(a: tuple[int, ...], other: Known, swaps_a: bool, swaps_b: bool) -> Shape:
    if (b := other.shape) is None:
        return None
    if min(len(a), len(b)) < 2:
        raise InvalidError(f"shapes {text(a)} and {text(b)} are not those of matrices")
    return (*(broadcast(a[:-2], b[:-2]) or ()), a[-1 if swaps_a else -2], b[-2 if swaps_b else -1])


def _elementwise(*inputs: object) -> Shape:
    return broadcast(*(x.shape for x in inputs if isinstance(x, Known)))


def _ranked(rule: Callable[..., Shape]) -> Callable[..., Shape]:
    """For a rule that takes the shape of the first input, and tells nothing without its rank."""
    return lambda x, *others: None if x.shape is None else rule(x.shape, *others)


_ELEMENTWISE = """
    ABS ADD CAST CEIL CUMSUM DEQUANTIZE DIV ELU EQUAL EXP FLOOR FLOOR_DIV FLOOR_MOD GELU GREATER GREATER_EQUAL
    HARD_SWISH LESS LESS_EQUAL LOG LOG_SOFTMAX LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC MAXIMUM MINIMUM MUL NEG
    NOT_EQUAL POW PRELU QUANTIZE RELU RELU1 RELU6 RSQRT SELECT SIN SOFTMAX SQRT SUB TANH TRUNCATE_DIV
"""
_REDUCERS = "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_SUM SQUEEZE"
# Each takes the operation's inputs, with a Known for each tensor.
RULES: dict[int, Callable[..., Shape]] = {
    **{Code[name]: _elementwise for name in _ELEMENTWISE.split()},
    **{Code[name]: _ranked(_reduce) for name in _REDUCERS.split()},
    **dict.fromkeys((Code.ARGMAX, Code.ARGMIN), _ranked(with_size)),
    **dict.fromkeys((Code.PAD, Code.PAD_V2, Code.MIRROR_PAD), _ranked(_pad)),
    Code.BATCH_MATMUL: _ranked(_batch_matmul),
    Code.BROADCAST_TO: lambda _, sizes: _listed(sizes),
    Code.CONCATENATION: _concatenation,
    Code.EXPAND_DIMS: _ranked(_expand_dims),
    Code.GATHER: _ranked(_gather),
    Code.GATHER_ND: _ranked(_gather_nd),
    Code.RESHAPE: _reshape,
    Code.REVERSE: lambda x, _: x.shape,
    Code.STRIDED_SLICE: _ranked(_strided_slice),
    Code.TILE: _ranked(_tile),
    Code.TRANSPOSE: _ranked(_transpose),
}
