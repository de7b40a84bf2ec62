"""Gives each of the file's tensors an NNAPI type, and a constant its data."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnshim import _core
from nnshim.errors import Error, InvalidError, LimitError, UnsupportedError
from nnshim.importing.values import (
    BOOL,
    CODES,
    DTYPES,
    INT4,
    INT8,
    INT16,
    PER_CHANNEL,
    QUANTIZED,
    UINT8,
    UINT16,
    UNKNOWN,
    Shape,
    Value,
    placeholder,
)
from nnshim.tflite.file import ABSENT, Blocks, Quantization, Tensor
from nnshim.tflite.sparse import densify

# Ends the name of the FLOOR(x + 0.5) with which `fix` spells out how a dynamic-range operator rounds its data.
ROUNDED_DATA = "/nnshim_rounded_data"

# Sparse weights, and 4-bit ones of integer operators, are expanded in memory.
# Pruning 99% of a model's weights stays well within this.
_MAX_EXPANSION = 256
_FREE_EXPANSION = 1 << 26
_MAX_ELEMENTS = 2**31 - 1
_MODEST_ELEMENTS = _core.MAX_TENSOR_BYTES // 8  # within the limits whatever the type
_ZERO_POINTS = {UINT8: (0, 255), INT8: (-128, 127), UINT16: (0, 65535), INT16: (-32768, 32767)}

_read_scale, _read_zero_point = struct.Struct("<f").unpack, struct.Struct("<q").unpack_from


def declared_shape(tensor: Tensor) -> tuple[int, ...]:
    signature = tensor.signature if len(tensor.signature) == len(tensor.shape) else tensor.shape
    if not signature or min(signature + tensor.shape) >= 0:
        return tensor.shape
    return tuple(UNKNOWN if min(size, free) < 0 else size for size, free in zip(tensor.shape, signature, strict=True))


def tensor_value(tensor: Tensor, shape: Shape) -> Value:
    """A new operand for the tensor, without its data."""
    code = INT8 if tensor.type == "int4" and tensor.data else CODES.get(tensor.type)
    if code is None:
        return _stand_in(tensor, f"has type {tensor.type}")
    is_modest = len(tensor.shape) <= _core.MAX_RANK and 0 < math.prod(tensor.shape) <= _MODEST_ELEMENTS
    if not is_modest and (excess := _excess(tensor.shape, DTYPES[code].itemsize)):
        return _stand_in(tensor, excess, LimitError)
    if tensor.is_external:
        return _stand_in(tensor, "keeps its data in another file")
    value = Value(code, shape, name=tensor.name)
    if code in QUANTIZED:
        value.scale = 1.0  # NNAPI has no plain 8-bit or 16-bit integers
        if tensor.quantization and (problem := _quantize(value, tensor.quantization)):
            return _stand_in(tensor, problem)
    return value


def scale_and_zero_point(tensor: Tensor) -> tuple[float, int]:
    """Of a tensor that has one of each."""
    quantization = tensor.quantization
    if quantization is None or len(quantization.scales) != 4 or not 0 < _read_scale(quantization.scales)[0] < math.inf:
        raise InvalidError(f'tensor "{tensor.name}" needs one positive scale')
    zero_points = quantization.zero_points
    return _read_scale(quantization.scales)[0], _read_zero_point(zero_points)[0] if zero_points else 0


def _stand_in(tensor: Tensor, problem: str, kind: type[Error] = UnsupportedError) -> Value:
    return Value(BOOL, name=tensor.name, problem=kind(f'tensor "{tensor.name}" {problem}'))


def _excess(shape: tuple[int, ...], item_size: int) -> str | None:
    """The limit that a tensor is past, if there is one."""
    if len(shape) > _core.MAX_RANK:
        return f"has rank {len(shape)}, and the limit is {_core.MAX_RANK}"
    elements = abs(math.prod(shape) or math.prod(filter(None, shape)))  # the core limits an empty one's strides too
    if elements > _MAX_ELEMENTS:
        return f"has shape {list(shape)}, and the limit is {_MAX_ELEMENTS:,} elements"
    if elements * item_size > _core.MAX_TENSOR_BYTES and 0 not in shape:
        return f"takes {elements * item_size:,} bytes, and the limit is {_core.MAX_TENSOR_BYTES:,}"
    return None


def _quantize(value: Value, quantization: Quantization) -> str | None:
    """Returns what keeps NNAPI's types from holding this quantization, if anything does."""
    scales, zero_points, axis = quantization.scales, quantization.zero_points, quantization.axis
    if not quantization.is_affine:
        return "has blockwise or custom quantization"
    if len(scales) == 4:
        value.scale = _read_scale(scales)[0] or 1.0
        value.zero_point = _read_zero_point(zero_points)[0] if zero_points else 0
        low, high = _ZERO_POINTS[value.code]
        if not (0 < value.scale < math.inf and low <= value.zero_point <= high):
            return f"has scale {value.scale:g} and zero point {value.zero_point}"
        return None

    channel_scales = np.frombuffer(scales, np.float32)
    if value.code not in (INT8, UINT8):
        return "is quantized by channel, but does not have 8 bits"
    if not value.shape or not 0 <= axis < len(value.shape) or value.shape[axis] != channel_scales.size:
        return f"has {channel_scales.size} scales for axis {axis} of shape {list(value.shape or ())}"
    if not (channel_scales.min() > 0 and channel_scales.max() < math.inf):
        return "has a scale that is not a positive number"
    if len(zero_points) not in (0, 8, 8 * channel_scales.size):
        return f"has {len(zero_points) // 8} zero points for {channel_scales.size} scales"
    if value.code == UINT8 or bytes(zero_points).strip(b"\0"):
        given = np.frombuffer(zero_points, np.int64) if zero_points else 0
        value.zero_points = np.broadcast_to(given, channel_scales.shape) - (128 if value.code == UINT8 else 0)
    value.code, value.scale, value.channels = PER_CHANNEL, 0.0, (axis, channel_scales)
    return None


def _quantize_blocks(value: Value, blocks: Blocks, tensors: Sequence[Tensor]) -> str | None:
    """Returns what is wrong with the blocks, if anything is."""
    shape = value.shape or ()
    if value.code != INT8 or len(shape) < 2 or blocks.size <= 0 or shape[-1] % blocks.size or blocks.size % 2:
        return f"has blocks of {blocks.size}; they must be even, of signed weights, and divide the rows of {shape}"
    if not 0 <= blocks.scales < len(tensors) or (scales := tensors[blocks.scales]).type not in ("float16", "float32"):
        return "has blocks without float scales"
    if blocks.zero_points != ABSENT and (
        not 0 <= blocks.zero_points < len(tensors) or bytes(tensors[blocks.zero_points].data).strip(b"\0")
    ):
        return "has blocks with zero points"
    count = math.prod(shape) // blocks.size
    if len(scales.data) < count * np.dtype(scales.type).itemsize:
        return f"has {count} blocks, and fewer scales"
    value.code, value.scale, value.block_size = PER_CHANNEL, 0.0, blocks.size
    value.channels = 0, np.frombuffer(scales.data, scales.type, count)
    return None


def _element_count(tensor: Tensor) -> int:
    if tensor.shape and min(tensor.shape) < 0:
        raise InvalidError(f'tensor "{tensor.name}" has the impossible shape {list(tensor.shape)}')
    return math.prod(tensor.shape)


class Constants:
    """Reads constants: in place, unless they have to be expanded."""

    def __init__(self, file_size: int) -> None:
        self._allowance = _FREE_EXPANSION + _MAX_EXPANSION * file_size

    def read(self, tensor: Tensor, tensors: Sequence[Tensor]) -> Value:
        """A constant, or what a variable holds before the first run. `tensors` are those of its graph."""
        blocks = tensor.quantization.blocks if tensor.quantization else None
        value = tensor_value(replace(tensor, quantization=None) if blocks else tensor, tensor.shape)
        if blocks and not value.problem and (problem := _quantize_blocks(value, blocks, tensors)):
            value = _stand_in(tensor, problem)
        if value.problem:
            return placeholder(value.problem)
        try:
            value.data = self._blank(tensor, value) if tensor.is_variable else self._data(tensor, DTYPES[value.code])
        except LimitError as error:
            return placeholder(error)
        if tensor.type == "uint8" and value.channels:  # held as int8, like its zero points
            value.data = value.data ^ np.int8(-128)
        if tensor.type != "int4" or tensor.sparsity or tensor.is_variable:
            return value
        is_symmetric = not value.zero_point and value.zero_points is None
        packed = replace(value, code=INT4, scale=value.scale or 1.0)
        return packed if is_symmetric and math.prod(tensor.shape) % 2 == 0 else self.unpacked(packed)

    def unpacked(self, value: Value) -> Value:
        """4-bit weights as 8-bit ones."""
        shape, pairs = value.shape or (), np.asarray(value.data)
        try:
            self.reserve(f'tensor "{value.name}"', 2 * pairs.size)
        except LimitError as error:
            return placeholder(error)
        data = np.stack([pairs << 4 >> 4, pairs >> 4], axis=1).reshape(-1)[: math.prod(shape)].reshape(shape)
        if value.channels:
            return replace(value, code=PER_CHANNEL, scale=0.0, data=data)
        return replace(value, code=INT8, data=data)

    def _blank(self, tensor: Tensor, value: Value) -> NDArray[Any]:
        """TFLite heeds the zero point of int8 alone."""
        dtype = DTYPES[value.code]
        self.reserve(f'tensor "{tensor.name}"', _element_count(tensor) * dtype.itemsize)
        return np.full(tensor.shape, value.zero_point if value.code == INT8 else 0, dtype)

    def _data(self, tensor: Tensor, dtype: np.dtype[Any]) -> NDArray[Any]:
        count = _element_count(tensor)
        if tensor.sparsity:
            self.reserve(f'tensor "{tensor.name}"', count * dtype.itemsize)
            stored = np.frombuffer(tensor.data, dtype, len(tensor.data) // dtype.itemsize)
            return densify(stored, tensor.shape, tensor.sparsity)

        size = (count + 1) // 2 if tensor.type == "int4" else count * dtype.itemsize
        if len(tensor.data) < size:
            raise InvalidError(
                f'the constant "{tensor.name}", {tensor.type}{list(tensor.shape)}, '
                f"needs {size} bytes and has {len(tensor.data)}"
            )
        return np.ndarray(size if tensor.type == "int4" else tensor.shape, dtype, tensor.data)

    def reserve(self, what: str, size: int) -> None:
        """Call before making a constant that the file does not hold."""
        if size > self._allowance:
            raise LimitError(f"{what} would make the model over {_MAX_EXPANSION} times its file")
        self._allowance -= size
