"""ONNX's element types, and the reading of constants from the file or from beside it."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from onnx import SparseTensorProto, TensorProto, TypeProto, helper, numpy_helper

from nnshim import _core
from nnshim.errors import FileError, InvalidError, UnsupportedError, about
from nnshim.importing.algebra import check_shape
from nnshim.importing.values import CODES, QUANTIZED, UNKNOWN, Shape, Value, placeholder
from nnshim.tensors import Array


class TensorType(NamedTuple):
    dtype: str  # NumPy's name, or else a word such as "sequence"
    shape: Shape


def dtype_name(code: int) -> str:
    if code == TensorProto.STRING:
        return "string"
    return str(helper.tensor_dtype_to_np_dtype(code)) if code in helper.get_all_tensor_dtypes() else f"type {code}"


def type_code(dtype: str) -> int:
    return next((code for code in helper.get_all_tensor_dtypes() if dtype_name(code) == dtype), TensorProto.UNDEFINED)


def read_type(declared: TypeProto) -> TensorType:
    if (kind := declared.WhichOneof("value")) != "tensor_type":
        return TensorType((kind or "untyped").removesuffix("_type"), None)
    tensor = declared.tensor_type
    sizes = (max(dim.dim_value, UNKNOWN) if dim.HasField("dim_value") else UNKNOWN for dim in tensor.shape.dim)
    return TensorType(dtype_name(tensor.elem_type), tuple(sizes) if tensor.HasField("shape") else None)


def write_type(type_: TensorType) -> TypeProto:
    sizes = None if type_.shape is None else [None if size == UNKNOWN else size for size in type_.shape]
    return helper.make_tensor_type_proto(type_code(type_.dtype), sizes)


def new_value(type_: TensorType, name: str = "") -> Value:
    """ONNX's narrow integers are plain numbers, which to NNAPI are quantized with a scale of 1."""
    if (code := CODES.get(type_.dtype)) is None:
        subject = f'tensor "{name}"' if name else "its result"
        value = placeholder(UnsupportedError(f"{subject} is {type_.dtype}, which nnshim does not compute in"))
        value.name = name
        return value
    check_shape(type_.shape)
    return Value(code, type_.shape, float(code in QUANTIZED), name=name)


def constant_value(data: Array, name: str = "") -> Value:
    value = new_value(TensorType(data.dtype.name, data.shape), name)
    if not value.problem:
        value.data = data
    return value


class Weights:
    """Reads constants. An external one comes from the model's own folder, or one below it, and from nowhere else."""

    def __init__(self, model: Path | None) -> None:
        self._model = model
        self._files: dict[str, memoryview] = {}

    def read(self, tensor: TensorProto) -> Array:
        with about(f"tensor {tensor.name!r:.80}"):
            if tensor.data_type not in helper.get_all_tensor_dtypes() or min(tensor.dims, default=0) < 0:
                raise InvalidError(f"it is damaged, with type {tensor.data_type} and shape {list(tensor.dims)}")
            check_shape(tuple(tensor.dims))
            if tensor.data_location == TensorProto.EXTERNAL or tensor.external_data:
                tensor = TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=self.external(tensor))
            try:
                return np.asarray(numpy_helper.to_array(tensor), order="C")
            except (ValueError, TypeError, OverflowError) as error:
                raise InvalidError(f"its data does not fit shape {list(tensor.dims)}: {error}") from None

    def read_sparse(self, tensor: SparseTensorProto) -> Array:
        values, indices, shape = self.read(tensor.values), self.read(tensor.indices), tuple(tensor.dims)
        check_shape(shape)
        try:
            dense = np.zeros(shape, values.dtype)
            where: Any = np.unravel_index(indices, shape) if indices.ndim == 1 else tuple(indices.T)
            dense[where] = values
        except (ValueError, TypeError, IndexError) as error:
            raise InvalidError(f"the sparse tensor {tensor.values.name!r:.80} is damaged: {error}") from None
        return dense

    def external(self, tensor: TensorProto) -> bytes:
        entries = {entry.key: str(entry.value) for entry in tensor.external_data}
        location = entries.get("location", "")
        if location not in self._files:
            self._files[location] = memoryview(_core.read_file(self._locate(location)))
        contents = self._files[location]
        size = math.prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        span = entries.get("offset", "0"), entries.get("length", "")
        if not all(number.isdecimal() and len(number) < 20 for number in (span[0], span[1] or "0")):
            raise InvalidError(f"its offset and length in {location!r} are {span!r:.80}")
        offset = int(span[0])
        length = int(span[1]) if span[1] else min(size, max(len(contents) - offset, 0))
        if offset + length > len(contents):
            raise InvalidError(f"{location!r} has {len(contents)} bytes, but its data ends at byte {offset + length}")
        return bytes(contents[offset : offset + length])

    def _locate(self, location: str) -> Path:
        if self._model is None:
            raise InvalidError(f"its data is in the file {location!r:.80}, so load the model by its path")
        outside = InvalidError(f"its data is at {location!r:.80}; nnshim reads weights only from the model's folder")
        if "\0" in location or Path(location).is_absolute() or ".." in Path(location).parts:
            raise outside
        try:
            path = (self._model.parent / location).resolve(strict=True)
        except (OSError, RuntimeError) as error:
            reason = getattr(error, "strerror", "its links form a loop")
            raise FileError(f"cannot read its data from {location!r:.80}, beside the model: {reason}") from None
        # A download cache links both the model and its weights into one other folder.
        if not (path.is_relative_to(self._model.parent.resolve()) or path.parent == self._model.resolve().parent):
            raise outside
        if not path.is_file():
            raise InvalidError(f"its data is at {location!r:.80}, which is not a regular file")
        return path
