"""Compiling a model, and running it."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnshim import _core
from nnshim.errors import InvalidError, about
from nnshim.files import Source, as_model
from nnshim.flexible import is_more_than_batch, workable_shapes
from nnshim.graph import Graph
from nnshim.imported_model import ImportedModel
from nnshim.model import Model
from nnshim.options import DEFAULT_BACKENDS, InputIndex, Shapes, list_inputs, make_options, shape_advice
from nnshim.tensors import Array, Port, as_numbers, as_stored
from nnshim.text import count


@dataclass(frozen=True)
class Step:
    """One kernel's turn in a run."""

    label: str
    backend: str
    operators: tuple[int, ...]  # the model's, as `check` numbers them; several where layers were fused
    macs: int
    seconds: float


class Compiled(_core.Runner):
    """A model that is ready to run, from many threads at once.

    `run(*inputs, **named)` takes an array for each of `inputs` and returns a fresh one for each of `outputs`.
    A recurrent model keeps its state from run to run, until `reset()`.
    """

    def __init__(
        self,
        model: Model | Graph,
        program: _core.Program,
        shapes: list[tuple[int, ...]],
        advice: str,
        timeout: float,
        variables: dict[Hashable, Array],
    ) -> None:
        self.inputs, self.outputs = model.inputs, model.outputs
        states = model.states if isinstance(model, Model) else {}
        self._variables, self._initial = variables, {key: np.array(first, order="C") for key, first in states.items()}
        self.reset()
        inputs, outputs = ([port.dtype for port in ports] for ports in (self.inputs, self.outputs))
        carried = [array.dtype for array in self._initial.values()]
        super().__init__(program, inputs + carried, outputs + carried, variables, list(states), timeout)
        self._name = model.name
        self._owners = model.operators_by_operation() if isinstance(model, Model) else {}
        self._shapes, self._advice = shapes, advice

    def reset(self) -> None:
        """Put the model's state back to what it was before the first run."""
        self._variables.update(self._initial)

    def run_float(self, /, *inputs: ArrayLike, **named: ArrayLike) -> list[Array]:
        """Run on real numbers: inputs are quantized as the model needs, and quantized outputs come back as float32."""
        arrays = []
        for index, (port, value) in enumerate(zip(self.inputs, self._in_order(inputs, named), strict=True)):
            with about(_label(index, port)):
                numbers = as_numbers(value)
                quantized = port.element.quantized
                arrays.append(port.element.quantize(numbers) if quantized else as_stored(numbers, port.element))
        return [port.element.dequantize(array) for port, array in zip(self.outputs, self.run(*arrays), strict=True)]

    def profile(self, /, *inputs: ArrayLike | None, **named: ArrayLike | None) -> list[Step]:
        """Run once, and return the time of each step."""
        owner = self._owners.get
        return [
            Step(label, backend, tuple(sorted({owner(i, i) for i in operations if i >= 0})), macs, seconds)
            for label, backend, operations, macs, seconds in self._time_steps(*inputs, **named)
        ]

    def sample_inputs(self, seed: int = 0) -> list[Array]:
        """Random inputs: floats in [-1, 1], quantized values over their whole range, and integers of 0 or 1."""
        rng = np.random.default_rng(seed)
        if len(self._shapes) < len(self.inputs):
            raise InvalidError(f"random inputs need known shapes; {self._advice}")
        arrays = []
        for port, shape in zip(self.inputs, self._shapes, strict=False):
            if port.element.quantized:
                limits = np.iinfo(port.dtype)
                arrays.append(rng.integers(limits.min, limits.max, shape, port.dtype, endpoint=True))
            else:
                numbers = rng.random(math.prod(shape), np.float32).reshape(shape)
                arrays.append(np.asarray(2 * numbers - 1 if port.dtype.kind == "f" else numbers > 0.5, port.dtype))
        return arrays

    @cached_property
    def _index(self) -> InputIndex:
        return InputIndex(self.inputs)

    def _in_order(self, inputs: Sequence[Any], named: dict[str, Any]) -> list[Any]:
        given = dict(enumerate(inputs))
        for name, value in named.items():
            index = self._index[name]
            if index in given:
                raise InvalidError(f"{_label(index, self.inputs[index])} is given twice")
            given[index] = value
        if len(given) != len(self.inputs):
            raise InvalidError(
                f"expected {count(len(self.inputs), 'input')}, got {len(given)}; {list_inputs(self.inputs)}"
            )
        return [given[index] for index in range(len(given))]

    def _arrange(self, inputs: Sequence[Any], named: dict[str, Any]) -> tuple[Array | None, ...]:
        """What `run` calls unless it was given contiguous arrays of the right types, in order."""
        arrays: list[Array | None] = []
        for index, (port, value) in enumerate(zip(self.inputs, self._in_order(inputs, named), strict=True)):
            with about(_label(index, port)):
                arrays.append(None if value is None else _as_input(value, port))
        return tuple(arrays)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, ports)) for ports in (self.inputs, self.outputs))
        return f"<Compiled {self._name!r}: {inputs} -> {outputs}>"


def _label(index: int, port: Port) -> str:
    return f"input {index} ({port.name})" if port.name else f"input {index}"


def _as_input(value: ArrayLike, port: Port) -> Array:
    numbers = as_numbers(value)
    if not hasattr(value, "dtype"):  # Python's own numbers have no type to disagree with
        return as_stored(numbers, port.element)
    if numbers.dtype.newbyteorder("=") != port.dtype:
        is_real = numbers.dtype.kind == "f" and (port.element.quantized or port.dtype.kind == "f")
        hint = f"; run_float() or --float {'quantizes' if port.element.quantized else 'converts'}" if is_real else ""
        raise InvalidError(f"expected {port.dtype} for {port}, got {numbers.dtype.name}{hint}")
    return np.asarray(numbers, port.dtype, order="C")


def backends() -> list[str]:
    """The backends that this processor can run. "cpu" is the fastest of those named after an instruction set."""
    return _core.backend_names()


def compile(
    source: Source | Model | Graph,
    *,
    backends: Sequence[str] = DEFAULT_BACKENDS,
    threads: int = 1,
    shapes: Shapes | None = None,
    signature: str | None = None,
    loop_timeout: float = 2.0,
    relaxed: bool = False,
) -> Compiled:
    """Prepare a model to run, giving each layer to the first backend that accepts it.

    Flexible inputs are prepared for `shapes`, or else for the file's own, grown if the model needs it; they still take
    others. Any other input of a file is resized to `shapes`. A WHILE loop that lasts longer than `loop_timeout` seconds
    raises LimitError. With `relaxed`, float32 may be computed with the range and precision of float16.

    Raises:
        UnsupportedError: No backend accepts some layer. The message gives each backend's reason.
    """
    return _Compiler(backends, threads, loop_timeout, relaxed).compile(as_model(source, signature), shapes)


def compile_signatures(
    source: Source | Model,
    *,
    backends: Sequence[str] = DEFAULT_BACKENDS,
    threads: int = 1,
    shapes: Mapping[str, Shapes] | None = None,
    loop_timeout: float = 2.0,
    relaxed: bool = False,
) -> dict[str, Compiled]:
    """Compile every signature of a file, so that they share its variables and their packed weights.

    `shapes` has an entry for each signature that needs one. The other options are those of `compile`.
    """
    first = as_model(source)
    if not isinstance(first, ImportedModel) or not first.signatures:
        raise InvalidError(f"{first.name} has no signatures; use compile()")
    # Each weight is known by where it lies, so all the models must last until the last is compiled.
    models = {name: first.of_signature(name) for name in (*first.signatures, *(shapes or ()))}
    compiler = _Compiler(backends, threads, loop_timeout, relaxed)
    return {name: compiler.compile(model, (shapes or {}).get(name)) for name, model in models.items()}


class _Compiler:
    """What it compiles shares weights and variables."""

    def __init__(self, backends: Sequence[str], threads: int, loop_timeout: float, relaxed: bool) -> None:
        self._backends, self._threads, self._loop_timeout, self._relaxed = backends, threads, loop_timeout, relaxed
        self._weights = make_options(backends, threads)
        self._variables: dict[Hashable, Array] = {}

    def compile(self, model: Model | Graph, shapes: Shapes | None) -> Compiled:
        model = model.resized(shapes)
        expected, advice = model.expected_shapes(shapes), shape_advice(model.inputs, shapes)

        def prepare(for_shapes: list[tuple[int, ...]]) -> Compiled:
            options = make_options(self._backends, self._threads, for_shapes, self._relaxed)
            options.share_weights_with(self._weights)
            program = _core.compile(model.core, options)
            return Compiled(model, program, for_shapes, advice, self._loop_timeout, self._variables)

        if isinstance(model, Model):
            model.require_whole()
            if advice and expected:
                # A batch of 1 nearly always works, so that is tried without a survey.
                searches_first = is_more_than_batch(model.inputs, shapes)
                workable = workable_shapes(model, shapes) if searches_first else None
                with suppress(InvalidError):
                    return prepare(model.expected_shapes(workable or shapes))
                if not searches_first:
                    workable = workable_shapes(model, shapes)
                expected = model.expected_shapes(workable) if workable else []
        return prepare(expected)
