"""Between NNAPI's operands and the element types and shapes that the rest of the package speaks in."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from nnshim import _core
from nnshim.codes import OperandCode
from nnshim.errors import InvalidError
from nnshim.tensors import ElementType, Shape

UNKNOWN = -1  # a dimension, as the core writes it


@cache
def _codes() -> dict[tuple[str, bool], int]:
    special = (OperandCode.UINT32, OperandCode.TENSOR_QUANT8_SYMM_PER_CHANNEL, OperandCode.MODEL)
    return {_core.operand_kind(code): code for code in OperandCode if code not in special}


def code_of(element: ElementType, scalar: bool = False) -> int:
    """The operand code for an element type. A type that NNAPI has no scalar of stays a tensor."""
    codes = _codes()
    element.require_known()
    if element.axis is None:
        return codes.get((element.dtype, scalar), codes[element.dtype, False])
    if element.dtype != "qsymm8":
        raise InvalidError(f"NNAPI has scales per channel only for qsymm8, not {element.dtype}")
    return OperandCode.TENSOR_QUANT8_SYMM_PER_CHANNEL


def declare(
    model: _core.Model, code: int, element: ElementType, shape: Sequence[int | None] | None, name: str = ""
) -> int:
    """Add an operand, and return its index."""
    if shape is not None and any(dim is not None and dim < 0 for dim in shape):
        raise InvalidError(f"shape {list(shape)} has a negative dimension; write an unknown one as None")
    dims = None if shape is None else [UNKNOWN if dim is None else dim for dim in shape]
    if element.axis is None:
        return model.add_operand(code, dims, element.single_scale, element.zero_point, name)
    if dims is None or dims[element.axis : element.axis + 1] != [len(element.scales)] or not all(element.scales > 0):
        raise InvalidError(f"expected a positive scale for each index along axis {element.axis} of shape {shape}")
    index = model.add_operand(code, dims, 0, element.zero_point, name)
    model.set_channel_scales(index, element.axis, element.scales)
    return index


def as_shape(dims: Sequence[int] | None) -> Shape:
    return None if dims is None else tuple(None if dim == UNKNOWN else dim for dim in dims)
