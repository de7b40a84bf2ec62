"""How the delegate describes TFLite's tensors to NNAPI."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nnshim.clients.tflite_delegate.graph import Tensor
from nnshim.codes import OperandCode
from nnshim.errors import UnsupportedError
from nnshim.importing.values import BOOL, FLOAT16, FLOAT32, INT8, INT16, INT32, PER_CHANNEL, UINT8

_CODES = {"float32": FLOAT32, "float16": FLOAT16, "uint8": UINT8, "int32": INT32, "bool": BOOL, "int16": INT16}
_SCALAR_CODES = {bool: OperandCode.BOOL, int: OperandCode.INT32, float: OperandCode.FLOAT32}
# A longer list of integers is data, on which no rule depends.
_MOST_PARAMETERS = 16


class Operand(NamedTuple):
    """All that NNAPI's verdict depends on. Weights are left out, so that like operations are equal."""

    code: OperandCode
    shape: tuple[int, ...] | None
    scale: float = 0.0
    zero_point: int = 0
    channels: tuple[int, int, bool] | None = None  # the axis, the number of scales, and whether all are positive
    value: tuple[float, ...] | None = None  # of a parameter; empty if the operand is omitted

    def with_shape(self, shape: Sequence[int]) -> Operand:
        """For a result that stays within NNAPI."""
        if not shape:
            raise BuildError("scalar", "an intermediate result", "rank 0", "the delegate declares it wrongly")
        return Operand(self.code, open_shape(shape), self.scale, self.zero_point)


class Operation(NamedTuple):
    name: str
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]


class BuildError(UnsupportedError):
    """The delegate gives up on an operator that it has already accepted."""

    def __init__(self, rule_id: str, operand: Tensor | str, value: str, rule: str) -> None:
        super().__init__(rule)
        self.rule_id, self.operand, self.value = rule_id, operand, value


@lru_cache(maxsize=1024, typed=True)
def scalar(value: float) -> Operand:
    return Operand(_SCALAR_CODES[type(value)], (), value=(value,))


def vector(numbers: Sequence[float]) -> Operand:
    return Operand(INT32, (len(numbers),), value=tuple(numbers)) if numbers else omitted(INT32)


def omitted(code: OperandCode = FLOAT32) -> Operand:
    return Operand(code, (-1,), 0.0 if code in (FLOAT32, INT32) else 1.0, value=())


def open_shape(shape: Sequence[int]) -> tuple[int, ...] | None:
    """NNAPI reads rank 0 as an unknown rank, and size 0 as an unknown size."""
    return tuple([size or -1 for size in shape]) or None


def describe(
    tensor: Tensor, int8: OperandCode, *, hybrid: bool, as_vector: bool, widen: bool, by_channel: bool
) -> Operand:
    """`int8` is the type for an int8 tensor with one scale; `widen` is for float16, and `as_vector` for rank 0."""
    kind = "int8" if hybrid and tensor.type == "uint8" else tensor.type
    if kind != "int8" and kind not in _CODES:
        raise BuildError(f"type/{kind}", tensor, kind, "the delegate accepts the operator, but NNAPI lacks the type")
    shape = open_shape(tensor.shape) or ((1,) if as_vector else None)
    if tensor.is_constant and shape is None:
        raise BuildError("scalar", tensor, "a constant of rank 0", "the delegate hands it over without a shape")
    if tensor.is_constant and 0 in tensor.shape:
        raise BuildError(
            "empty", tensor, "an empty constant", "the delegate hands it over, and NNAPI has no such thing"
        )
    if tensor.stored.sparsity:
        raise BuildError("sparse", tensor, "sparse", "the delegate hands it over as if it were dense")

    if kind == "int8":
        quantization = tensor.stored.quantization
        if quantization and (tensor.scale_count > 1 or (by_channel and tensor.scale_count)):
            are_positive = bool(np.frombuffer(quantization.scales, np.float32).min() > 0)
            return Operand(PER_CHANNEL, shape, channels=(quantization.axis, tensor.scale_count, are_positive))
        return Operand(int8, shape, tensor.scale or 1.0, tensor.zero_point + 128 * (int8 == UINT8))
    code = FLOAT32 if widen and kind == "float16" else _CODES[kind]
    if code in (FLOAT32, FLOAT16, BOOL):
        return Operand(code, shape)
    is_parameter = code == INT32 and 0 < len(tensor.stored.data) <= 4 * _MOST_PARAMETERS and not tensor.scale_count
    scale = tensor.scale or float(code == UINT8)
    return Operand(code, shape, scale, tensor.zero_point, value=tensor.numbers() if is_parameter else None)


def intermediate(like: Tensor, shape: Sequence[int], int8: OperandCode = INT8) -> Operand:
    """A result that stays within NNAPI."""
    if like.type not in ("float32", "uint8", "int8"):
        raise BuildError(f"type/{like.type}", like, like.type, "the delegate cannot make an intermediate of it")
    code = int8 if like.type == "int8" else _CODES[like.type]
    shift = 128 if like.type == "int8" and int8 == UINT8 else 0
    return Operand(code, None, like.scale, like.zero_point + shift).with_shape(shape)
