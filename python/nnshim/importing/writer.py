"""Writes operations into a Model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from nnshim import _core
from nnshim.codes import OperandCode, OperationCode
from nnshim.importing.values import Argument, Operation, Value

_SCALAR_CODES = {
    bool: OperandCode.BOOL,
    int: OperandCode.INT32,
    float: OperandCode.FLOAT32,
    np.float16: OperandCode.FLOAT16,
}


class ModelWriter:
    """Adds operations to a new Model, and each operand when it is first named."""

    def __init__(self) -> None:
        self.model = _core.Model("imported")
        self._tensors: dict[Value, int] = {}
        self._others: dict[object, int] = {}

    def write(self, operations: Iterable[Operation], name: str) -> range:
        """Returns the indices of the new operations."""
        first, operand = self.model.operation_count, self.operand
        for code, inputs, outputs in operations:
            self.model.add_operation(code, [*map(operand, inputs)], [*map(operand, outputs)], name)
        return range(first, self.model.operation_count)

    def write_needed(self, operations: Sequence[Operation], results: Iterable[Value], name: str) -> None:
        """Writes those that the results depend on."""
        needed, kept = set[object](results), []
        for operation in reversed(operations):
            if not needed.isdisjoint(operation.outputs):
                needed.update(x for x in operation.inputs if isinstance(x, Value))
                kept.append(operation)
        self.write(reversed(kept), name)

    def finish(self, inputs: list[Value], outputs: list[Value]) -> _core.Model:
        """NNAPI wants each output written by an operation of its own, so an input, a constant or a repeat is copied."""
        taken = set(inputs)
        results = []
        for value in outputs:
            own = value
            if value in taken or value.data is not None:
                own = value.like(value.shape)
                own.name = value.name
                code = OperationCode.OPAQUE if value.problem else OperationCode.CAST
                self.write([Operation(code, (value,), (own,))], str(value.problem or value.name))
            taken.add(own)
            results.append(self.operand(own))
        self.model.identify([self.operand(value) for value in inputs], results)
        self.model.finish()
        return self.model

    def operand(self, argument: Argument) -> int:
        if isinstance(argument, Value):
            if (index := self._tensors.get(argument)) is None:
                index = self._tensors[argument] = self._add_tensor(argument)
            return index
        key = type(argument), argument  # True, 1 and 1.0 are equal as keys
        if (index := self._others.get(key)) is None:
            index = self._others[key] = self._add_other(argument)
        return index

    def variables_among(self, values: Iterable[Value | None]) -> tuple[int, ...]:
        """The operands of those values that are in the Model and are not constants."""
        variables = [value for value in values if value and (value.data is None or value.parts)]
        parts = [part for value in variables for part in value.parts or (value,)]
        return tuple([self._tensors[part] for part in parts if part in self._tensors])

    def _add_tensor(self, value: Value) -> int:
        model = self.model
        index = model.add_operand(value.code, value.shape, value.scale, value.zero_point, value.name)
        if value.channels is not None:
            model.set_channel_scales(index, *value.channels, value.block_size)
        if value.data is not None:
            model.set_constant(index, value.data)
        elif value.omitted:
            model.set_omitted(index)
        return index

    def _add_other(self, argument: _core.Model | float | np.float16) -> int:
        if not isinstance(argument, _core.Model):
            return self.model.add_scalar(_SCALAR_CODES[type(argument)], float(argument))
        index = self.model.add_operand(OperandCode.MODEL, ())
        self.model.set_subgraph(index, argument)
        return index
