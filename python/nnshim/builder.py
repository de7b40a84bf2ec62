"""Matches the arguments of a Model's method with an operation's operands, by the core's table of signatures."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from nnshim import _core
from nnshim.codes import OperandCode
from nnshim.errors import InvalidError, about
from nnshim.operands import code_of, declare
from nnshim.tensors import ElementType, Tensor, as_element, as_numbers, as_stored

if TYPE_CHECKING:
    from nnshim.model import Model

# The words that stand for NNAPI's numbers.
CHOICES = {
    "activation": {"none": 0, "relu": 1, "relu1": 2, "relu6": 3, "tanh": 4, "sigmoid": 6},
    "padding": {"same": 1, "valid": 2},
}


@cache
def _signatures() -> dict[str, _core.Signature]:
    return {signature.name: signature for signature in _core.signatures()}


def find_signature(name: str) -> _core.Signature:
    if name not in _signatures():
        close = difflib.get_close_matches(name, _signatures())
        raise InvalidError("there is no such operation" + (f"; did you mean {' or '.join(close)}?" if close else ""))
    return _signatures()[name]


def is_required(parameter: _core.Parameter) -> bool:
    return parameter.default is None and parameter.presence != "omittable"


def pairs_of(form: _core.Form) -> list[str]:
    """The shorthands for a height and a width together: "stride" for stride_height and stride_width."""
    names = [parameter.name for parameter in form.inputs]
    stems = [name.removesuffix("_width") for name in names if name.endswith("_width")]
    return [stem for stem in stems if f"{stem}_height" in names and stem not in names]


def plan_operation(
    model: Model, draft: _core.Model, name: str, operands: Sequence[Any], named: dict[str, Any]
) -> tuple[int, list[int], list[tuple[int, ElementType]]]:
    """The operation's code, its input operands, and the code and element type of each output."""
    signature = find_signature(name)
    output = named.pop("output", None)
    form, arguments = _choose_form(signature, operands, named)
    call = _Call(model, draft, form, arguments)
    wanted = [] if output is None else [as_element(e) for e in (output if isinstance(output, list) else [output])]
    data = call.data_code(signature, wanted)
    inputs = [index for parameter in call.parameters() for index in call.operands(parameter, data)]
    return signature.code, inputs, call.output_types(data, wanted, counted=isinstance(output, list))


def _choose_form(
    signature: _core.Signature, operands: Sequence[Any], named: dict[str, Any]
) -> tuple[_core.Form, dict[str, Any]]:
    """The shortest form that the arguments fit, and the arguments by its parameters' names."""
    complaints = []
    for form in sorted(signature.forms, key=lambda form: len(form.inputs)):
        try:
            return form, _bind(form, operands, named)
        except InvalidError as error:
            complaints.append(f"with {form.name}, {error}" if form.name else str(error))
    raise InvalidError("; ".join(complaints))


def _bind(form: _core.Form, operands: Sequence[Any], named: dict[str, Any]) -> dict[str, Any]:
    names = [parameter.name for parameter in form.inputs]
    if len(operands) > len(names):
        raise InvalidError(f"it takes at most {len(names)} operands, not {len(operands)}")
    given = list(zip(names, operands, strict=False))
    for name, value in named.items():
        if name in names:
            given.append((name, value))
        elif name in pairs_of(form):
            pair = value if isinstance(value, Sequence) else (value, value)
            if len(pair) != 2:
                raise InvalidError(f"{name} is a number or (height, width), not {value!r}")
            given += [(f"{name}_height", pair[0]), (f"{name}_width", pair[1])]
        else:
            close = difflib.get_close_matches(name, names + pairs_of(form), n=1)
            raise InvalidError(f"it has no parameter {name!r}" + (f" (did you mean {close[0]!r}?)" if close else ""))
    arguments = dict(given)
    if len(arguments) < len(given):
        twice = next(name for name in arguments if sum(name == other for other, _ in given) > 1)
        raise InvalidError(f"{twice} is given twice")
    arguments = {name: value for name, value in arguments.items() if value is not None}
    missing = [p.name for p in _shortest(form, arguments) if is_required(p) and p.name not in arguments]
    if missing:
        raise InvalidError(f"it needs {', '.join(missing)}")
    return arguments


def _shortest(form: _core.Form, arguments: dict[str, Any]) -> list[_core.Parameter]:
    """The form's inputs, less a tail that only repeats defaults and would raise the feature level."""
    parameters = form.inputs
    end = len(parameters)
    for position, parameter in reversed(list(enumerate(parameters))):
        value = arguments.get(parameter.name)
        if value is not None and not (isinstance(value, int | float) and value == parameter.default):
            break
        if parameter.may_stop_before:
            end = position
    return parameters[:end]


class _Call:
    """One call's arguments, on their way to becoming operands."""

    def __init__(self, model: Model, draft: _core.Model, form: _core.Form, arguments: dict[str, Any]) -> None:
        self._model, self._draft, self._form, self._arguments = model, draft, form, arguments
        self._data: Tensor | None = None

    def parameters(self) -> list[_core.Parameter]:
        return _shortest(self._form, self._arguments)

    def data_code(self, signature: _core.Signature, outputs: list[ElementType]) -> int:
        """The code of the operand that decides the others' types."""
        for parameter in self._form.inputs:
            if parameter.is_data and parameter.name in self._arguments:
                with about(parameter.name):
                    values = [self._as_tensor(value) for value in self._values(parameter)]
                self._arguments[parameter.name] = values if parameter.presence == "repeated" else values[0]
                self._data = values[0]
                return self._draft.operand(self._data.index).code
        if outputs:
            return code_of(outputs[0])
        return signature.types[0][0] if signature.types else OperandCode.TENSOR_FLOAT32

    def operands(self, parameter: _core.Parameter, data: int) -> list[int]:
        code = parameter.usual_code(data)
        with about(parameter.name):
            return [self._operand(parameter, code, value) for value in self._values(parameter)]

    def output_types(self, data: int, wanted: list[ElementType], counted: bool) -> list[tuple[int, ElementType]]:
        """A list of wanted types also says how many outputs there are; a single one replaces the data's."""
        if counted:
            return [(code_of(element), element) for element in wanted]
        types = []
        for parameter in self._form.outputs:
            if parameter.may_stop_before:
                break
            code = parameter.usual_code(data)
            element = wanted[0] if wanted and not types else self._element_like_data(code)
            count = self._arguments.get("num_splits", 1) if parameter.presence == "repeated" else 1
            types += [(code_of(element, _core.operand_kind(code)[1]), element)] * count
        return types

    def _values(self, parameter: _core.Parameter) -> Sequence[Any]:
        value = self._arguments.get(parameter.name, parameter.default)
        if parameter.presence != "repeated" or isinstance(value, Tensor):
            return [value]
        if not isinstance(value, list | tuple) or not value:
            raise InvalidError("expected a list of one or more tensors")
        return value

    def _as_tensor(self, value: Any) -> Tensor:
        tensor = value if isinstance(value, Tensor) else self._model.constant(np.atleast_1d(value))
        tensor.index_in(self._model)
        return tensor

    def _element_like_data(self, code: int) -> ElementType:
        dtype = _core.operand_kind(code)[0]
        return self._data.element if self._data and self._data.element.dtype == dtype else ElementType(dtype)

    def _operand(self, parameter: _core.Parameter, code: int, value: Any) -> int:
        if isinstance(value, Tensor):
            return value.index_in(self._model)
        if parameter.kind == "subgraph":
            if not isinstance(value, type(self._model)):
                raise InvalidError(f"expected a Model, not {type(value).__name__}")
            index = self._draft.add_operand(code, ())
            self._draft.set_subgraph(index, value.core)
            return index
        dtype, scalar = _core.operand_kind(code)
        element = ElementType(dtype, 1.0) if ElementType(dtype).quantized else ElementType(dtype)
        if value is None:
            index = declare(self._draft, code, element, () if scalar else None)
            self._draft.set_omitted(index)
            return index
        if isinstance(value, str) and parameter.kind in CHOICES:
            choices = CHOICES[parameter.kind]
            if value.lower() not in choices:
                raise InvalidError(f"{value!r} is not one of {', '.join(choices)}")
            value = choices[value.lower()]
        numbers = as_numbers(value)
        if scalar and numbers.ndim != 0:
            raise InvalidError(f"expected one number, not {value!r}")
        if element.quantized:
            raise InvalidError("a quantized constant needs a scale: pass model.constant(values, ElementType(...))")
        stored = as_stored(numbers if scalar else np.atleast_1d(numbers), element)
        index = declare(self._draft, code, element, stored.shape)
        self._draft.set_constant(index, stored)
        return index
