"""A Model that was read from a file."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

from nnshim import _core
from nnshim.clients.protocol import Client
from nnshim.errors import InvalidError, LimitError, UnsupportedError
from nnshim.formats import Format
from nnshim.importing.result import Imported, SourceOperator
from nnshim.model import Model
from nnshim.options import Shapes, shapes_by_position
from nnshim.tensors import Array, Port


class ImportedModel(Model):
    def __init__(self, name: str, format_: Format, imported: Imported) -> None:
        super().__init__(name)
        self.format, self.imported = format_, imported

    @property
    def core(self) -> _core.Model:
        return self.imported.model

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self.imported.inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self.imported.outputs

    @property
    def operators(self) -> tuple[SourceOperator, ...]:
        return self.imported.operators

    @property
    def states(self) -> Mapping[Hashable, Array]:
        return self.imported.states

    @property
    def signatures(self) -> tuple[str, ...]:
        return self.imported.signatures

    def client(self) -> Client:
        return self.format.client(self.imported)

    def operators_by_operation(self) -> dict[int, int]:
        return {operation: operator.index for operator in self.operators for operation in operator.operations}

    def require_whole(self) -> None:
        for operator in self.operators:
            if operator.failure:
                kind = LimitError if isinstance(operator.failure, LimitError) else UnsupportedError
                raise kind(str(operator.failure), context=f"operator {operator.index} ({operator.name})")
        if obstacle := self.imported.obstacle:
            raise type(obstacle)(str(obstacle))

    def of_signature(self, name: str) -> ImportedModel:
        """Another graph of the same file."""
        return ImportedModel(self.name, self.format, self.imported.again(signature=name, input_shapes={}))

    def resized(self, shapes: Shapes | None) -> Model:
        """The file's model with those of `shapes` that its inputs do not take as they are, as an app can have it."""
        inputs = self.inputs
        given = shapes_by_position(inputs, shapes)
        others = {i: shape for i, shape in given.items() if self.imported.needs_shapes or not inputs[i].admits(shape)}
        return ImportedModel(self.name, self.format, self.imported.again(input_shapes=others)) if others else self

    def expected_shapes(self, shapes: Shapes | None = None) -> list[tuple[int, ...]]:
        imported, found = self.imported, super().expected_shapes(shapes)
        if len(found) < len(imported.inputs):
            return found
        found += [state.shape for state in imported.states.values()]
        return [() if i in imported.stand_ins else shape for i, shape in zip(imported.model.inputs, found, strict=True)]

    def _edit(self) -> _core.Model:
        raise InvalidError("a model that was read from a file cannot be changed")

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {len(self.operators)} operators>"
