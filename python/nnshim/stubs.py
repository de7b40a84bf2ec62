"""Prints operations.pyi, from the core's table: `python -m nnshim.stubs > python/nnshim/operations.pyi`."""

from __future__ import annotations

from collections.abc import Iterator

from nnshim import _core
from nnshim.builder import CHOICES, is_required, pairs_of
from nnshim.operations import has_one_output, method_name

_TYPES = {
    "tensor": "_Data",
    "integers": "_Data",
    "integer": "_Integer",
    "real": "_Real",
    "flag": "_Flag",
    "activation": "_Activation",
    "padding": "_Padding",
    "subgraph": "Model",
}

_HEADER = f"""\
# Written by `python -m nnshim.stubs` from the core's table of signatures.
# fmt: off
# ruff: noqa: E501
from collections.abc import Sequence
from typing import Literal, TypeAlias

from numpy.typing import ArrayLike

from nnshim import _core
from nnshim.model import Model
from nnshim.tensors import ElementLike, Tensor

_Data: TypeAlias = Tensor | ArrayLike
_Integer: TypeAlias = Tensor | int
_Real: TypeAlias = Tensor | float
_Flag: TypeAlias = Tensor | bool
_Pair: TypeAlias = int | tuple[int, int]
_Activation: TypeAlias = Tensor | int | Literal{list(CHOICES["activation"])}
_Padding: TypeAlias = Tensor | int | Literal{list(CHOICES["padding"])}
_Output: TypeAlias = ElementLike | list[ElementLike] | None

def method_name(operation: str) -> str: ...
def has_one_output(signature: _core.Signature) -> bool: ...

class Operations:
"""


def _parameters(signature: _core.Signature) -> Iterator[str]:
    """Those that start every form go by position too. One that some form can do without has a default."""
    forms = [form.inputs for form in signature.forms]
    pairs = list(dict.fromkeys(pair for form in signature.forms for pair in pairs_of(form)))
    by_name = {parameter.name: parameter for form in forms for parameter in form}
    positional, after_default = True, False
    for position, (name, parameter) in enumerate(by_name.items()):
        shared = all(position < len(form) and form[position].name == name for form in forms)
        optional = not is_required(parameter) or name.rpartition("_")[0] in pairs
        optional |= any(p.may_stop_before for p in forms[0][: position + 1]) or not all(
            name in (p.name for p in form) for form in forms
        )
        if positional and (not shared or (after_default and not optional)):
            positional = False
            yield "*"
        after_default |= optional
        type_ = _TYPES[parameter.kind]
        if parameter.presence != "required":
            type_ = f"Sequence[{type_}]" if parameter.presence == "repeated" else f"{type_} | None"
        yield f"{name}: {type_}{' = ...' if optional else ''}"
    if positional:
        yield "*"
    yield from (f"{pair}: _Pair = ..." for pair in pairs)
    yield from ("output: _Output = ...", "name: str = ...")


def stub() -> str:
    methods = [
        f"    def {method_name(signature.name)}(self, {', '.join(_parameters(signature))})"
        f" -> {'Tensor' if has_one_output(signature) else 'tuple[Tensor, ...]'}: ...\n"
        for signature in _core.signatures()
    ]
    return _HEADER + "".join(methods)


if __name__ == "__main__":
    print(stub(), end="")
