"""A method of `nnshim.Model` for each operation in the core's table of signatures.

operations.pyi spells out their parameters for editors and type checkers. `python -m nnshim.stubs` writes it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nnshim import _core


class Operations:
    pass


def method_name(operation: str) -> str:
    return operation.lower() + ("_" if operation in ("IF", "WHILE") else "")


def has_one_output(signature: _core.Signature) -> bool:
    return all([output.presence for output in form.outputs] == ["required"] for form in signature.forms)


def _method(signature: _core.Signature) -> Callable[..., Any]:
    def add(self: Any, *operands: Any, **named: Any) -> Any:
        outputs = self.add_operation(signature.name, *operands, **named)
        return outputs[0] if has_one_output(signature) else outputs

    add.__name__ = method_name(signature.name)
    add.__doc__ = f"Add {signature.name}. `nnshim ops {signature.name}` lists its operands."
    return add


for _signature in _core.signatures():
    setattr(Operations, method_name(_signature.name), _method(_signature))
