"""The types of tensors, and the handles by which models and graphs refer to them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nnshim import _core
from nnshim.errors import InvalidError

Array: TypeAlias = NDArray[Any]
# None stands for an unknown dimension, or as the whole shape for an unknown rank.
Shape: TypeAlias = tuple[int | None, ...] | None


class ElementType(NamedTuple):
    """How stored elements map to numbers. A quantized one stands for `scale * (stored - zero_point)`.

    `dtype` is float32, float16, int32, int64 or bool; quint8, qint8 or quint16; or qsymm8 or qsymm16, which have no
    zero point. With an `axis`, `scale` has an entry for each index along it. Where a type needs no scale, its name
    alone will do.
    """

    dtype: str
    scale: float | Sequence[float] = 0.0
    zero_point: int = 0
    axis: int | None = None

    @property
    def storage(self) -> np.dtype[Any]:
        """The NumPy type of arrays that hold it."""
        self.require_known()
        return _core.DTYPES[self.dtype]

    def require_known(self) -> None:
        if self.dtype not in _core.DTYPES:
            raise InvalidError(f"dtype {self.dtype!r} is not one of {', '.join(_core.DTYPES)}")

    @property
    def quantized(self) -> bool:
        return self.dtype.startswith("q")

    @property
    def scales(self) -> Array:
        """The scale, or the scales along `axis`, as a flat array."""
        return np.asarray(self.scale, np.float32).reshape(-1)

    @property
    def single_scale(self) -> float:
        """The scale of a type that has no axis."""
        if self.scales.size != 1:
            raise InvalidError(f"{self.scales.size} scales need an axis")
        return float(self.scales[0])

    def quantize(self, reals: ArrayLike) -> Array:
        """The stored values nearest to `reals`, rounded half away from zero and saturated."""
        if not self.quantized:
            return np.asarray(reals).astype(self.storage)
        limits = np.iinfo(self.storage)
        # In place, since touching a new array costs more than the arithmetic.
        steps = np.array(reals, np.float64, order="C")
        steps /= self._scales_over(steps.shape)
        steps[np.isnan(steps)] = 0
        steps.clip(limits.min - self.zero_point, limits.max - self.zero_point, out=steps)
        steps += (steps > 0) - np.float32(0.5)
        np.trunc(steps, out=steps)
        steps += self.zero_point
        return steps.astype(self.storage)

    def dequantize(self, stored: Array) -> Array:
        """The float32 numbers that quantized values stand for. Other arrays are returned as they are."""
        if not self.quantized:
            return stored
        return np.asarray((stored.astype(np.float32) - self.zero_point) * self._scales_over(stored.shape))

    def _scales_over(self, shape: tuple[int, ...]) -> Array:
        scales = self.scales
        if not (scales > 0).all():
            raise InvalidError(f"{self.dtype} needs a positive scale, not {self.scale}")
        if self.axis is None:
            return np.asarray(self.single_scale, np.float32)
        if shape[self.axis : self.axis + 1] != scales.shape:
            raise InvalidError(f"{scales.size} scales along axis {self.axis} do not fit shape {list(shape)}")
        return scales.reshape(-1, *[1] * (len(shape) - 1 - self.axis))

    def __str__(self) -> str:
        if not self.quantized:
            return self.dtype
        if self.axis is not None:
            return f"{self.dtype}(per channel, axis {self.axis})"
        return f"{self.dtype}({self.scale:g}, {self.zero_point})"


ElementLike: TypeAlias = ElementType | str


@dataclass(frozen=True, repr=False)
class Tensor:
    """A value in the Model or Graph that made it."""

    index: int
    element: ElementType
    shape: Shape
    owner: object = field(hash=False)

    def index_in(self, owner: object) -> int:
        if owner is not self.owner:
            raise InvalidError(f"{self!r} belongs to another {type(self.owner).__name__}")
        return self.index

    def __repr__(self) -> str:
        return f"<Tensor {self.index}: {describe(self.element, self.shape)}>"


@dataclass(frozen=True)
class Port:
    """An input or an output."""

    name: str
    element: ElementType
    shape: Shape
    default_shape: Shape  # what the file suggests where `shape` is flexible
    alias: str | None = None  # its name in the file's signature

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.element.storage

    @property
    def is_flexible(self) -> bool:
        return self.shape is None or None in self.shape

    def admits(self, shape: Sequence[int]) -> bool:
        """Whether an array of this shape fits."""
        if self.shape is None:
            return True
        return len(shape) == len(self.shape) and all(a in (None, b) for a, b in zip(self.shape, shape, strict=True))

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "alias": self.alias, "shape": self.shape, **self.element._asdict()}

    def __str__(self) -> str:
        return describe(self.element, self.shape)


def describe(element: ElementLike, shape: Shape) -> str:
    """As in `qint8(0.5, -10)[1, ?, 3]`."""
    dims = "..." if shape is None else ", ".join("?" if dim is None else str(dim) for dim in shape)
    return f"{element}[{dims}]"


def as_element(element: ElementLike) -> ElementType:
    if isinstance(element, ElementType):
        return element
    if isinstance(element, str):
        return ElementType(element)
    raise InvalidError(f"expected an ElementType or a dtype's name such as 'float32', not {element!r}")


def as_numbers(values: ArrayLike) -> Array:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InvalidError(f"expected an array: {error}") from None
    if array.dtype.kind not in "biuf":
        found = f"an array of {array.dtype}" if isinstance(values, np.ndarray) else type(values).__name__
        raise InvalidError(f"expected numbers, not {found}")
    return array


def as_stored(numbers: Array, element: ElementType) -> Array:
    """The numbers in the element's storage type. Raises unless that type is a float or holds them exactly."""
    with np.errstate(invalid="ignore"):
        stored = numbers.astype(element.storage, order="C")
    if stored.dtype.kind != "f" and not np.array_equal(stored, numbers):
        raise InvalidError(f"{numbers[stored != numbers].flat[0]} does not fit {stored.dtype}")
    return stored


def as_constant(values: ArrayLike, element: ElementLike | None) -> tuple[Array, ElementType]:
    """A private copy of a constant's values. Floats that are given for a quantized type are quantized."""
    numbers = as_numbers(values)
    if element is None:
        keeps_type = isinstance(values, np.ndarray | np.generic) and numbers.dtype.name in _core.DTYPES
        if numbers.dtype.kind in "iu" and numbers.itemsize < 4:
            raise InvalidError(f"a {numbers.dtype} constant needs an ElementType that gives its scale")
        element = numbers.dtype.name if keeps_type else {"b": "bool", "f": "float32"}.get(numbers.dtype.kind, "int32")
    element = as_element(element)
    if element.quantized and numbers.dtype.kind == "f":
        numbers = element.quantize(numbers)
    return as_stored(numbers, element), element
