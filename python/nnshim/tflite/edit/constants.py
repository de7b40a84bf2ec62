"""The numbers in a constant, and new constants."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nnshim.errors import InvalidError
from nnshim.tflite.edit.graph import Model, Quantization, Tensor
from nnshim.tflite.sparse import densify

Array = NDArray[Any]

_PLAIN_TYPES = ("bool", "float16", "float32", "int8", "uint8", "int16", "int32", "int64")


def constant(values: ArrayLike, type_: str | None = None, quantization: Quantization | None = None) -> Tensor:
    """Python's integers become int32, and its floats float32."""
    array = np.asarray(values)
    if type_ is None and not isinstance(values, np.ndarray):
        type_ = {"b": "bool", "i": "int32", "f": "float32"}[array.dtype.kind]
    flat = np.ascontiguousarray(array, type_).reshape(-1)
    return Tensor(flat.dtype.name, array.shape, "", quantization, flat.view(np.uint8).data)


def address(data: memoryview) -> Hashable:
    """Equal for two views of the same bytes."""
    return np.frombuffer(data, np.uint8).ctypes.data, len(data)


def is_readable(tensor: Tensor) -> bool:
    return tensor.is_constant and tensor.type in (*_PLAIN_TYPES, "int4")


def stored(tensor: Tensor) -> Array:
    """A constant's elements, dense, and with four bits widened to eight."""
    if tensor.data is None or not is_readable(tensor):
        raise InvalidError(f'tensor "{tensor.name}" is no constant of a common type')
    if tensor.type == "int4":
        pairs = np.frombuffer(tensor.data, np.int8)
        both = np.empty((pairs.size, 2), np.int8)
        both[:, 0], both[:, 1] = pairs << 4 >> 4, pairs >> 4
        return both.reshape(-1)[: tensor.size].reshape(tensor.shape)
    if tensor.stored and tensor.stored.sparsity:
        return densify(np.frombuffer(tensor.data, tensor.type), tensor.shape, tensor.stored.sparsity)
    return np.frombuffer(tensor.data, tensor.type, tensor.size).reshape(tensor.shape)


def integers(tensor: Tensor) -> list[int]:
    return [int(number) for number in stored(tensor).reshape(-1)]


def unpacked_from(tensor: Tensor) -> Tensor | None:
    """The constant that it is, or that DEQUANTIZE and DENSIFY make it from."""
    while unpacking := tensor.made_by("DEQUANTIZE", "DENSIFY"):
        tensor = unpacking.input()
    return tensor.source if is_readable(tensor.source) else None


def scaling(tensor: Tensor) -> tuple[tuple[int, ...], Array, Array]:
    """A shape in which to see quantized weights, and the scales and zero points that broadcast against it."""
    if tensor.blocks:
        scales = stored(tensor.blocks.scales).astype(np.float32).reshape(-1, 1)
        zero_points = stored(tensor.blocks.zero_points).reshape(-1, 1) if tensor.blocks.zero_points else np.zeros(1)
        return (tensor.size // tensor.blocks.size, tensor.blocks.size), scales, zero_points
    if tensor.quantization is None:
        raise InvalidError(f'tensor "{tensor.name}" has no scale of a known kind')
    scales, zero_points, axis = tensor.quantization
    along = [-1 if other == axis % max(tensor.rank, 1) else 1 for other in range(tensor.rank)]
    return tensor.shape, scales.reshape(along), zero_points.reshape(along)


def real(tensor: Tensor, *, is_signed: bool = False) -> Array:
    """A constant's values as float32. Old converters gave signed weights the type uint8."""
    numbers = stored(tensor)
    values = (numbers.view(np.int8) if is_signed and tensor.type == "uint8" else numbers).astype(np.float32)
    if tensor.type.startswith("float") or not (tensor.quantization or tensor.is_blockwise):
        return values
    shape, scales, zero_points = scaling(tensor)
    values = values.reshape(shape)
    if zero_points.any():
        values -= zero_points.astype(np.float32)
    values *= scales
    return values.reshape(tensor.shape)


def derived(model: Model, tensor: Tensor, how: Hashable, item_size: int, make: Callable[[], Array]) -> Tensor:
    """Another form of some weights, whose bytes all who derive it share. It has no quantization yet."""
    assert tensor.data is not None
    blocks = tensor.blocks and tensor.blocks.scales.data
    key = how, address(tensor.data), tensor.shape, tensor.element, blocks and address(blocks)
    # The entry holds the weights too, so that no others come to lie at their address.
    array, _ = model.once(key, max(tensor.size * item_size - len(tensor.data), 0), lambda: (_whole(make()), tensor))
    made = constant(array)
    made.name = tensor.name
    return made


def widened(model: Model, tensor: Tensor, *, is_signed: bool = False) -> Tensor:
    """The float32 constant that a constant stands for."""
    return derived(model, tensor, ("float32", is_signed), 4, lambda: real(tensor, is_signed=is_signed))


def as_int8(model: Model, tensor: Tensor) -> Tensor:
    """Weights of four or eight bits, dense, as int8 that shares no tensor with their other readers."""
    if tensor.type == "int8" and not tensor.is_sparse:
        return Tensor("int8", tensor.shape, tensor.name, tensor.quantization, tensor.data)
    made = derived(model, tensor, "int8", 1, lambda: stored(tensor))
    made.quantization = tensor.quantization
    return made


def _whole(array: Array) -> Array:
    return np.asarray(array, order="C")
