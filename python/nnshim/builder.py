"""Matches the arguments of a Model's method with an operation's operands, by the core's table of signatures."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from nnshim import _core
from nnshim.errors import InvalidError, about
from nnshim.operands import code_of, declare
from nnshim.tensors import ElementType, Tensor, as_element, as_numbers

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
        longer = [known for known in _signatures() if known.endswith(f"_{name}") or known.startswith(f"{name}_")]
        close = longer[:3] or difflib.get_close_matches(name, _signatures())
        raise InvalidError("there is no such operation" + (f"; did you mean {' or '.join(close)}?" if close else ""))
    return _signatures()[name]


def is_required(parameter: _core.Parameter) -> bool:
    return parameter.default is None and parameter.presence != "omittable"


def pairs_of(form: _core.Form) -> list[str]:
    """The shorthands for a height and a width together: "stride" for stride_height and stride_width."""
    names = [parameter.name for parameter in form.inputs]
    stems = [name.removesuffix("_width") for name in names if name.endswith("_width")]
    return [stem for stem in stems if f"{stem}_height" in names and stem not in (*names, "output")]


def plan_operation(
    model: Model, draft: _core.Model, name: str, operands: Sequence[Any], named: dict[str, Any]
) -> tuple[int, list[int], list[tuple[int, ElementType]]]:
    """The operation's code, its input operands, and the code and element type of each output."""
    signature = find_signature(name)
    output = named.pop("output", None)
    form, arguments = _choose_form(signature, operands, named)
    call = _Call(model, draft, form, arguments)
    wanted = [] if output is None else [as_element(e) for e in (output if isinstance(output, list) else [output])]
    data = call.data_type(wanted)
    inputs = call.inputs(data)
    elements = call.output_types(data)
    if isinstance(output, list):
        elements = wanted
    elif wanted:
        elements = [wanted[0] if element == elements[0] else element for element in elements]
    elif name == "QUANTIZE":
        raise InvalidError("it needs the output's type, as in output=ElementType('quint8', 0.5, 128)")
    scalar = all(parameter.kind != "tensor" for parameter in form.outputs)
    return signature.code, inputs, [(code_of(element, scalar), element) for element in elements]


def usual_element(parameter: _core.Parameter, data: ElementType) -> ElementType:
    """The type that the table gives an operand, where the data has type `data`."""
    code = parameter.usual_code(code_of(data))
    element = ElementType(_core.operand_kind(code)[0])
    if not element.quantized:
        return element
    like = data if data.dtype == element.dtype and data.axis is None else ElementType(element.dtype, 1.0)
    return ElementType(*parameter.required_element(code, like.single_scale, like.zero_point))


def _choose_form(
    signature: _core.Signature, operands: Sequence[Any], named: dict[str, Any]
) -> tuple[_core.Form, dict[str, Any]]:
    """The shortest form that the arguments fit, and the arguments by its parameters' names."""
    complaints = []
    for form in sorted(signature.forms, key=lambda form: len(form.inputs)):
        try:
            arguments = _bind(form, operands, named)
            if not arguments.get("merge_outputs") or form.name == "merged outputs":
                return form, arguments
        except InvalidError as error:  # noqa: PERF203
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
        if value is not None and not (np.isscalar(value) and value == parameter.default):
            break
        if parameter.may_stop_before:
            end = position
    return parameters[:end]


class _Call:
    """One call's arguments, on their way to becoming operands."""

    def __init__(self, model: Model, draft: _core.Model, form: _core.Form, arguments: dict[str, Any]) -> None:
        self._model, self._draft, self._form, self._arguments = model, draft, form, arguments

    def data_type(self, outputs: list[ElementType]) -> ElementType:
        """The type of the operand that decides the others'."""
        for parameter in self._form.inputs:
            if parameter.is_data:
                with about(parameter.name):
                    tensors = [self._as_tensor(value) for value in self._values(parameter)]
                self._arguments[parameter.name] = tensors if parameter.presence == "repeated" else tensors[0]
                return tensors[0].element
        return outputs[0] if outputs else ElementType("float32")

    def inputs(self, data: ElementType) -> list[int]:
        indices: list[int] = []
        for parameter in _shortest(self._form, self._arguments):
            with about(parameter.name):
                if parameter.quantization == "bias" and not isinstance(self._arguments.get(parameter.name), Tensor):
                    indices.append(self._bias(parameter, data, self._draft.operand(indices[1])))
                else:
                    indices += [self._operand(parameter, data, value) for value in self._values(parameter)]
        return indices

    def output_types(self, data: ElementType) -> list[ElementType]:
        """What the outputs' types are unless the caller says otherwise."""
        if subgraph := self._arguments.get("then_branch") or self._arguments.get("body"):
            return [port.element for port in subgraph.outputs]
        types = []
        for parameter in takewhile(lambda parameter: not parameter.may_stop_before, self._form.outputs):
            # A cell's next state, and its output, are quantized as its state is.
            state = self._arguments.get("output_state" if parameter.name == "output" else parameter.name)
            if isinstance(state, Tensor) and parameter.quantization == "free":
                types.append(state.element)
            else:
                types.append(usual_element(parameter, data))
        splits = self._arguments.get("num_splits", 1)
        return types * (min(splits, _core.MAX_OPERATIONS) if isinstance(splits, int | np.integer) else 1)

    def _values(self, parameter: _core.Parameter) -> Sequence[Any]:
        value = self._arguments.get(parameter.name, parameter.default)
        if parameter.presence != "repeated" or isinstance(value, Tensor):
            return [value]
        if not isinstance(value, list | tuple) or not value:
            raise InvalidError("expected a list of one or more tensors")
        return value

    def _as_tensor(self, value: Any) -> Tensor:
        if not isinstance(value, Tensor):
            value = self._model.constant(value if as_numbers(value).ndim else [value])
        value.index_in(self._model)
        return cast(Tensor, value)

    def _bias(self, parameter: _core.Parameter, data: ElementType, weights: _core.Operand) -> int:
        """A bias takes its scale from the input's and the weights', and defaults to zeros."""
        values = self._arguments.get(parameter.name)
        if values is None:
            channels = (weights.shape or ())[self._form.inputs[1].channel_axis or 0 :][:1]
            values = np.zeros(max((*channels, 1)))
        element = usual_element(parameter, data)._replace(scale=data.single_scale * weights.scale)
        return self._model.constant(np.atleast_1d(as_numbers(values)), element).index

    def _operand(self, parameter: _core.Parameter, data: ElementType, value: Any) -> int:
        if isinstance(value, Tensor):
            return value.index_in(self._model)
        code = parameter.usual_code(code_of(data))
        if parameter.kind == "subgraph":
            if not isinstance(value, type(self._model)):
                raise InvalidError(f"expected a Model, not {type(value).__name__}")
            index = self._draft.add_operand(code, ())
            self._draft.set_subgraph(index, value.core)
            return index

        element, scalar = usual_element(parameter, data), _core.operand_kind(code)[1]
        if value is None:
            index = declare(self._draft, code, element, () if scalar else [None])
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
        if element.quantized and parameter.quantization == "free":
            raise InvalidError("a quantized constant needs a scale: pass model.constant(values, ElementType(...))")
        return self._model.constant(numbers if scalar else np.atleast_1d(numbers), element).index
