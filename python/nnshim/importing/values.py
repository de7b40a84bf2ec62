"""NNAPI operands and operations as Python data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nnshim import _core, operands
from nnshim.codes import OperandCode
from nnshim.errors import Error, InvalidError, UnsupportedError

UNKNOWN = operands.UNKNOWN
Shape: TypeAlias = tuple[int, ...] | None

FLOAT32, FLOAT16 = OperandCode.TENSOR_FLOAT32, OperandCode.TENSOR_FLOAT16
INT32, INT64, BOOL = OperandCode.TENSOR_INT32, OperandCode.TENSOR_INT64, OperandCode.TENSOR_BOOL8
UINT8, INT8 = OperandCode.TENSOR_QUANT8_ASYMM, OperandCode.TENSOR_QUANT8_ASYMM_SIGNED
UINT16, INT16 = OperandCode.TENSOR_QUANT16_ASYMM, OperandCode.TENSOR_QUANT16_SYMM
SYMMETRIC_INT8, PER_CHANNEL = OperandCode.TENSOR_QUANT8_SYMM, OperandCode.TENSOR_QUANT8_SYMM_PER_CHANNEL
INT4 = OperandCode.TENSOR_QUANT4_SYMM  # its data is bytes, two elements to each

FLOATS = frozenset({FLOAT32, FLOAT16})
QUANTIZED = frozenset({UINT8, INT8, UINT16, INT16, SYMMETRIC_INT8, PER_CHANNEL, INT4})
CODES = {
    "float32": FLOAT32,
    "float16": FLOAT16,
    "int32": INT32,
    "int64": INT64,
    "bool": BOOL,
    "uint8": UINT8,
    "int8": INT8,
    "uint16": UINT16,
    "int16": INT16,
}
DTYPES: dict[OperandCode, np.dtype[Any]] = {code: np.dtype(name) for name, code in CODES.items()}
DTYPES[SYMMETRIC_INT8] = DTYPES[PER_CHANNEL] = DTYPES[INT4] = DTYPES[INT8]


@dataclass(eq=False, slots=True)
class Value:
    """A tensor operand. Each object is an operand of its own."""

    code: OperandCode
    shape: Shape = None
    scale: float = 0.0
    zero_point: int = 0
    channels: tuple[int, NDArray[Any]] | None = None  # the axis and the scales of PER_CHANNEL or INT4
    zero_points: NDArray[np.int64] | None = None  # of those channels, unless all are 0. The Model never sees them
    data: NDArray[Any] | None = None  # of a constant
    name: str = ""
    omitted: bool = False
    problem: Error | None = None  # why no operation can take the file's tensor, for which this only stands in
    variable: str | None = None  # the resource variable that it is the handle of
    parts: list[Value] | None = None  # the real and imaginary parts, if that tensor is complex
    block_size: int = 0  # if set, `channels` has a scale for each run of this many elements

    def like(self, shape: Shape) -> Value:
        """A new temporary with the same kind of element."""
        return Value(self.code, shape, self.scale, self.zero_point, self.channels)

    @property
    def is_static(self) -> bool:
        return self.shape is not None and UNKNOWN not in self.shape

    def unknown_sizes(self, more_axes: int = 0) -> Shape:
        """A shape of this rank, or of one that differs by `more_axes`, whose dimensions the core is to work out."""
        return None if self.shape is None else (UNKNOWN,) * max(len(self.shape) + more_axes, 0)

    def constant(self, stored: ArrayLike) -> Value:
        """A constant with the same kind of element."""
        try:
            data = np.array(stored, DTYPES[self.code])
        except OverflowError as error:
            raise InvalidError(f"a parameter is out of range: {error}") from None
        return Value(self.code, data.shape, self.scale, self.zero_point, data=data)


def integers(numbers: ArrayLike) -> Value:
    return Value(INT32).constant(numbers)


def placeholder(problem: Error) -> Value:
    """Stands in for a tensor that NNAPI has no type for, and that no operation writes."""
    return Value(BOOL, (1,), data=np.zeros(1, bool), problem=problem)


def omitted(code: OperandCode = FLOAT32) -> Value:
    return Value(code, (UNKNOWN,), 1.0 if code in QUANTIZED else 0.0, omitted=True)


# Python's own scalars stand for constant BOOL, INT32 and FLOAT32 operands, and NumPy's float16 for FLOAT16.
Argument: TypeAlias = Value | _core.Model | bool | int | float | np.float16


class Operation(NamedTuple):
    code: int
    inputs: tuple[Argument, ...]
    outputs: tuple[Value, ...]


def rank(value: Value) -> int:
    if value.shape is None:
        raise UnsupportedError(f'the file does not give the rank of "{value.name}"')
    return len(value.shape)


def dimension(value: Value, axis: int) -> int:
    """UNKNOWN if the file does not say."""
    return UNKNOWN if value.shape is None else value.shape[from_front(axis, len(value.shape))]


def from_front(axis: int, axes: int) -> int:
    if not -axes <= axis < axes:
        raise InvalidError(f"axis {axis} is out of range for rank {axes}")
    return axis % axes
