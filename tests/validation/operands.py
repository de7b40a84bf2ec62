"""Builds operations from bare lists of operand types, as a client of the C API does."""

import contextlib
from typing import NamedTuple

import nnshim
from nnshim import OperandCode as Code
from nnshim import _core

SIGNATURES = {signature.name: signature for signature in _core.signatures()}


class Type(NamedTuple):
    code: int
    shape: tuple | None = None
    scale: float = 0.0
    zero_point: int = 0


def type_of(code, shape=None):
    """A valid type with this code."""
    dtype, is_scalar = _core.operand_kind(code)
    has_scale = dtype.startswith("q") and code != Code.TENSOR_QUANT8_SYMM_PER_CHANNEL
    return Type(code, () if is_scalar else shape, 0.125 if has_scale else 0.0)


def build(name, inputs, outputs, extended=False):
    model = _core.Model("extended" if extended else "nnapi")
    indices = [[model.add_operand(*type_) for type_ in types] for types in (inputs, outputs)]
    model.add_operation(SIGNATURES[name].code, *indices)
    return model


def accepts(name, inputs, outputs, extended=False):
    with contextlib.suppress(nnshim.InvalidError):
        return bool(build(name, inputs, outputs, extended))
    return False


def findings(name, inputs, outputs):
    return build(name, inputs, outputs, extended=True).validate(0)
