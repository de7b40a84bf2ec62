"""NNAPI operations as Python data, and the writing of them into a Model."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nnshim import _core, operands
from nnshim.codes import OperandCode, OperationCode
from nnshim.errors import Error, InvalidError

UNKNOWN = operands.UNKNOWN
Shape: TypeAlias = tuple[int, ...] | None

FLOAT32, FLOAT16 = OperandCode.TENSOR_FLOAT32, OperandCode.TENSOR_FLOAT16
INT32, INT64, BOOL = OperandCode.TENSOR_INT32, OperandCode.TENSOR_INT64, OperandCode.TENSOR_BOOL8
UINT8, INT8 = OperandCode.TENSOR_QUANT8_ASYMM, OperandCode.TENSOR_QUANT8_ASYMM_SIGNED
UINT16, INT16 = OperandCode.TENSOR_QUANT16_ASYMM, OperandCode.TENSOR_QUANT16_SYMM
SYMMETRIC_INT8, PER_CHANNEL = OperandCode.TENSOR_QUANT8_SYMM, OperandCode.TENSOR_QUANT8_SYMM_PER_CHANNEL

FLOATS = frozenset({FLOAT32, FLOAT16})
QUANTIZED = frozenset({UINT8, INT8, UINT16, INT16, SYMMETRIC_INT8, PER_CHANNEL})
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
DTYPES[SYMMETRIC_INT8] = DTYPES[PER_CHANNEL] = DTYPES[INT8]


@dataclass(eq=False, slots=True)
class Value:
    """A tensor operand. Each object is an operand of its own."""

    code: OperandCode
    shape: Shape = None
    scale: float = 0.0
    zero_point: int = 0
    channels: tuple[int, NDArray[np.float32]] | None = None  # the axis and the scales of PER_CHANNEL
    zero_points: NDArray[np.int64] | None = None  # of those channels, unless all are 0. The Model never sees them
    data: NDArray[Any] | None = None  # of a constant
    name: str = ""
    omitted: bool = False
    problem: Error | None = None  # why no operation can take the file's tensor, for which this only stands in
    variable: str | None = None  # the resource variable that it is the handle of
    parts: list[Value] | None = None  # the real and imaginary parts, if that tensor is complex

    def like(self, shape: Shape) -> Value:
        """A new temporary with the same kind of element."""
        return Value(self.code, shape, self.scale, self.zero_point, self.channels)

    @property
    def is_static(self) -> bool:
        return self.shape is not None and UNKNOWN not in self.shape

    def blurred(self, more_axes: int = 0) -> Shape:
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
_SCALAR_CODES = {
    bool: OperandCode.BOOL,
    int: OperandCode.INT32,
    float: OperandCode.FLOAT32,
    np.float16: OperandCode.FLOAT16,
}


class Step(NamedTuple):
    code: int
    inputs: tuple[Argument, ...]
    outputs: tuple[Value, ...]


class ModelWriter:
    """Adds steps to a new Model, and each operand when it is first named."""

    def __init__(self) -> None:
        self.model = _core.Model("imported")
        self._tensors: dict[Value, int] = {}
        self._others: dict[object, int] = {}

    def write(self, steps: Iterable[Step], name: str) -> range:
        """Returns the indices of the new operations."""
        first, operand = self.model.operation_count, self.operand
        for code, inputs, outputs in steps:
            self.model.add_operation(code, [*map(operand, inputs)], [*map(operand, outputs)], name)
        return range(first, self.model.operation_count)

    def finish(self, inputs: list[Value], outputs: list[Value]) -> _core.Model:
        """NNAPI wants each output written by an operation of its own, so an input, a constant or a repeat is copied."""
        taken = set(inputs)
        results = []
        for value in outputs:
            own = value
            if value in taken or value.data is not None:
                own = value.like(value.shape)
                own.name = value.name
                code = OperationCode.OPAQUE if value.problem else OperationCode.CAST
                self.write([Step(code, (value,), (own,))], str(value.problem or value.name))
            taken.add(own)
            results.append(self.operand(own))
        self.model.identify([self.operand(value) for value in inputs], results)
        self.model.finish()
        return self.model

    def operand(self, argument: Argument) -> int:
        if isinstance(argument, Value):
            if (index := self._tensors.get(argument)) is None:
                index = self._tensors[argument] = self._add_tensor(argument)
            return index
        key = type(argument), argument  # True, 1 and 1.0 are equal as keys
        if (index := self._others.get(key)) is None:
            index = self._others[key] = self._add_other(argument)
        return index

    def variables_among(self, values: Iterable[Value | None]) -> tuple[int, ...]:
        """The operands of those values that are in the Model and are not constants."""
        variables = [value for value in values if value and (value.data is None or value.parts)]
        parts = [part for value in variables for part in value.parts or (value,)]
        return tuple([self._tensors[part] for part in parts if part in self._tensors])

    def _add_tensor(self, value: Value) -> int:
        model = self.model
        index = model.add_operand(value.code, value.shape, value.scale, value.zero_point, value.name)
        if value.channels is not None:
            model.set_channel_scales(index, *value.channels)
        if value.data is not None:
            model.set_constant(index, value.data)
        elif value.omitted:
            model.set_omitted(index)
        return index

    def _add_other(self, argument: _core.Model | float | np.float16) -> int:
        if not isinstance(argument, _core.Model):
            return self.model.add_scalar(_SCALAR_CODES[type(argument)], float(argument))
        index = self.model.add_operand(OperandCode.MODEL, ())
        self.model.set_subgraph(index, argument)
        return index
