"""NNAPI models, and the building of one by hand."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from nnshim import _core
from nnshim.clients.nnapi import DirectClient
from nnshim.clients.protocol import Client
from nnshim.errors import InvalidError, about
from nnshim.graph import Graph
from nnshim.importing.result import SourceOperator
from nnshim.operands import as_shape, code_of, declare
from nnshim.operations import Operations
from nnshim.options import Shapes, expected_shapes, make_options, shape_advice
from nnshim.tensors import Array, ElementLike, ElementType, Port, Tensor, as_constant, as_element

_OPERATION_NAMES = {code: name for name, code in _core.OPERATION_CODES.items()}


class Model(Operations):
    """An NNAPI model. It has a method for each operation, which infers the outputs and raises on a mistake.

    >>> model = Model()
    >>> x = model.input("float32", [1, 8, 8, 3])
    >>> model.max_pool_2d(x, filter=2, stride=2, padding="valid")
    <Tensor 7: float32[1, 4, 4, 3]>

    Unless `output` names them, the outputs are the results that no operation reads. With `extended`, it also takes
    the operations, types and ranks that nnshim runs and NNAPI refuses. With `relaxed`, a driver may compute float32
    in float16.
    """

    def __init__(self, name: str = "model", *, extended: bool = False, relaxed: bool = False) -> None:
        self.name = name
        self._draft = _core.Model("extended" if extended else "nnapi")
        self._draft.relax(relaxed)
        self._finished: _core.Model | None = None
        # Ordered sets of operands.
        self._inputs: dict[int, None] = {}
        self._outputs: dict[int, None] = {}
        self._unread: dict[int, None] = {}

    def input(self, element: ElementLike, shape: Sequence[int | None] | None, name: str = "") -> Tensor:
        """Add an input. None is an unknown dimension, or as the whole shape an unknown rank; `()` is a scalar."""
        element = as_element(element)
        code = code_of(element, scalar=shape is not None and len(shape) == 0)
        index = declare(self._edit(), code, element, shape, name)
        self._inputs[index] = None
        return self._tensor(index)

    def constant(self, values: ArrayLike, element: ElementLike | None = None, name: str = "") -> Tensor:
        """Add a copy of `values`. For a quantized type, integers are taken as stored and floats are quantized."""
        array, element = as_constant(values, element)
        index = declare(self._edit(), code_of(element, scalar=array.ndim == 0), element, array.shape, name)
        self._draft.set_constant(index, array)
        return self._tensor(index)

    def output(self, *tensors: Tensor) -> None:
        """Make each of `tensors` an output."""
        for tensor in tensors:
            index = tensor.index_in(self)
            if index in self._outputs:
                raise InvalidError(f"{tensor!r} is an output already")
            if index in self._inputs or self._edit().operand(index).lifetime == "constant":
                raise InvalidError(f"{tensor!r} cannot be an output: no operation computes it")
            self._outputs[index] = None

    def add_operation(self, operation: str, /, *operands: Any, **named: Any) -> tuple[Tensor, ...]:
        """Add an operation by its name, as its method would, and return all of its outputs."""
        from nnshim.builder import plan_operation

        name = named.pop("name", "")
        with about(operation.upper()):
            draft = self._edit()
            code, inputs, types = plan_operation(self, draft, operation.upper(), operands, named)
            try:
                shapes = _core.infer_shapes(draft, code, inputs, types)
            except InvalidError as error:
                raise InvalidError(error.reason) from None
        outputs = [declare(draft, *type_, shape, name) for type_, shape in zip(types, shapes, strict=True)]
        draft.add_operation(code, inputs, outputs, name)
        for index in inputs:
            self._unread.pop(index, None)
        self._unread.update(dict.fromkeys(outputs))
        return tuple(map(self._tensor, outputs))

    @property
    def core(self) -> _core.Model:
        """The finished model as it stands. Building may go on afterwards."""
        if self._finished is None:
            model = self._draft.copy()
            model.identify(list(self._inputs), list(self._outputs or self._unread))
            model.finish()
            self._finished = model
        return self._finished

    @property
    def inputs(self) -> tuple[Port, ...]:
        return tuple(map(self._port, self._inputs))

    @property
    def outputs(self) -> tuple[Port, ...]:
        return tuple(map(self._port, self._outputs or self._unread))

    @property
    def operators(self) -> tuple[SourceOperator, ...]:
        """What its author wrote, in an order in which it can run. Here, that is the operations themselves."""
        variables, operators = set(self._inputs), []
        for index in range(self._draft.operation_count):
            operation = self._draft.operation(index)
            inputs, outputs = tuple([i for i in operation.inputs if i in variables]), tuple(operation.outputs)
            variables.update(outputs)
            name = _OPERATION_NAMES[operation.code]
            operators.append(
                SourceOperator(index, name, operation.name, range(index, index + 1), inputs, outputs, None)
            )
        return tuple(operators)

    @property
    def states(self) -> Mapping[Hashable, Array]:
        """What each variable holds before the first run."""
        return {}

    @property
    def signatures(self) -> tuple[str, ...]:
        """The names that `nnshim.load` takes as `signature` for this model's file."""
        return ()

    def client(self) -> Client:
        """The program through which an app would run it on NNAPI."""
        return DirectClient()

    def operators_by_operation(self) -> dict[int, int]:
        """The index of the operator behind each operation, where the two may differ."""
        return {}

    def require_whole(self) -> None:
        """Raises UnsupportedError or LimitError, with the reason, if a part of a file could not be imported."""

    def resized(self, shapes: Shapes | None) -> Model:
        """Only a file's model can be resized."""
        return self

    def expected_shapes(self, shapes: Shapes | None = None) -> list[tuple[int, ...]]:
        """The shapes to prepare for: those of the inputs, then of the state. Empty if one of them is unknown."""
        return expected_shapes(self.inputs, shapes)

    def to_graph(self, shapes: Shapes | None = None) -> Graph:
        """The model as layers, with constants folded. A recurrent model's state becomes further inputs and outputs.

        Raises:
            UnsupportedError: It has control flow, or shapes or parameters that are known only at run time.
        """
        model = self.resized(shapes)
        model.require_whole()
        options = make_options(shapes=model.expected_shapes(shapes))
        try:
            return Graph(_core.to_graph(model.core, options), self.name)
        except InvalidError as error:
            if advice := shape_advice(self.inputs, shapes):
                raise InvalidError(f"{error}; {advice}") from None
            raise

    def _edit(self) -> _core.Model:
        self._finished = None
        return self._draft

    def _tensor(self, index: int) -> Tensor:
        operand = self._draft.operand(index)
        return Tensor(index, ElementType(*operand.element), as_shape(operand.shape), self)

    def _port(self, index: int) -> Port:
        tensor = self._tensor(index)
        return Port(self._draft.operand(index).name, tensor.element, tensor.shape, tensor.shape)

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {self._draft.operation_count} operators>"
