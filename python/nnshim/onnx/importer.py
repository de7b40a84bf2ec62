"""Builds the Model of a file's graph."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from nnshim import _core
from nnshim.errors import Error, InvalidError, LimitError, UnsupportedError
from nnshim.importing.build import Translated, build, live_operations
from nnshim.importing.result import Imported
from nnshim.importing.values import UNKNOWN, Value
from nnshim.onnx.file import File, Node
from nnshim.onnx.fusions import translate
from nnshim.onnx.scope import Context, NeedsShapesError, Scope
from nnshim.onnx.tensors import TensorType
from nnshim.operands import as_shape
from nnshim.tensors import Array, ElementType, Port, describe


@dataclass(frozen=True)
class Source:
    """The file's graph, with the type of each tensor, and the data of those that are known."""

    file: File
    types: dict[str, TensorType]
    data: dict[str, Array]
    faulty: set[Node]  # those that break one of ONNX's rules

    @property
    def nodes(self) -> list[Node]:
        return self.file.graph.nodes

    def resized(self, shapes: Sequence[tuple[int, ...]]) -> Source:
        """With these shapes for its first inputs."""
        return _Walk(self.file, dict(enumerate(shapes)), {}).source()


def import_model(contents: memoryview, path: Path | None = None, *, signature: str | None = None) -> Imported:
    """External weights are read from beside `path`.

    Raises:
        Error: The file is damaged, or its external weights are missing or lie elsewhere.
    """
    return _import_graph(File(contents, path), signature, {})


def _import_graph(file: File, signature: str | None, input_shapes: Mapping[int, tuple[int, ...]]) -> Imported:
    if signature is not None:
        raise InvalidError(f"an ONNX file has no signatures, so none named {signature!r}")
    if not file.graph.inputs:
        raise UnsupportedError("the graph has no inputs, and a Model needs one")
    walk, writer, operators = build(partial(_Walk, file, input_shapes))
    context, graph, values = walk.scope.context, file.graph, walk.scope.values
    model = writer.finish(walk.inputs, walk.outputs)
    ends = (*walk.inputs, *walk.outputs)

    def ports(names: list[str], operands: list[int]) -> tuple[Port, ...]:
        types = [context.type_of(values[name]) for name in names]
        held = [None if values[name].problem else model.operand(i) for name, i in zip(names, operands, strict=True)]
        return tuple(map(_port, names, types, held))

    foreign = {writer.operand(x): context.type_of(x) for x in ends if x.problem}
    return Imported(
        model=model,
        operators=operators,
        inputs=ports(graph.inputs, model.inputs),
        outputs=ports(graph.outputs, model.outputs),
        states={},
        stand_ins={operand: describe(dtype, as_shape(shape)) for operand, (dtype, shape) in foreign.items()},
        obstacle=next((value.problem for value in ends if value.problem), None),
        signatures=(),
        notes=(),
        again=partial(_import_graph, file, signature=None),
        source=walk.source(),
        needs_shapes=any(isinstance(operator.failure, NeedsShapesError) for operator in operators),
    )


class _Walk:
    """One pass over the nodes, of which those in `failures` are known beforehand to fail."""

    def __init__(self, file: File, input_shapes: Mapping[int, tuple[int, ...]], failures: Mapping[int, Error]) -> None:
        graph, context = file.graph, Context(file, translate)
        self.inputs = []
        for position, name in enumerate(graph.inputs):
            dtype, shape = graph.types[name]
            self.inputs.append(value := context.value(TensorType(dtype, input_shapes.get(position, shape)), name))
            value.data = None  # a stand-in has some
        self.scope = Scope(context, graph, dict(zip(graph.inputs, self.inputs, strict=True)), file.opset)
        self._ops = [self.scope.translate(node, failures.get(index)) for index, node in enumerate(graph.nodes)]
        self.outputs = self.scope.results()
        self._is_flexible = not all(value.is_static for value in self.inputs)

    def source(self) -> Source:
        context, values = self.scope.context, self.scope.values
        data = {name: x.data for name, x in values.items() if x.data is not None and not x.problem}
        faulty = {op.node for op in self._ops if isinstance(op.failure, InvalidError | LimitError)}
        return Source(context.file, {name: context.type_of(value) for name, value in values.items()}, data, faulty)

    def __iter__(self) -> Iterator[Translated]:
        """A fusion leaves the operations that it replaces unread, and they are dropped here."""
        failed = [x for op in self._ops if op.failure for x in op.operations[0].inputs if isinstance(x, Value)]
        live = live_operations([operation for op in self._ops for operation in op.operations], self.outputs + failed)
        kept = set(map(id, live))
        stands_for: dict[Value | None, Value] = {}  # what the report shows in place of a tensor that is fused away
        for op in self._ops:
            operations = [operation for operation in op.operations if op.failure or id(operation) in kept]
            arguments = [self.scope.values[name] for name in op.node.reads]
            arguments = [stands_for.get(value, value) for value in arguments]
            made = [value for operation in operations for value in operation.outputs]
            for value in (x for x in op.results if x.data is None and x not in made):
                stands_for[value] = (made[-1:] or [x for x in arguments if x.data is None] or [value])[0]
            failure = op.failure
            if isinstance(failure, NeedsShapesError) and self._is_flexible:
                failure = NeedsShapesError(f"{failure}; give the flexible inputs' shapes with --shape or shapes=")
            results = [stands_for.get(value, value) for value in op.results]
            yield Translated(op.node.kind, next(iter(op.node.outputs), ""), arguments, results, operations, failure)


def _port(name: str, type_: TensorType, operand: _core.Operand | None) -> Port:
    """Without an operand, the port is of a tensor that NNAPI cannot hold, and has the file's name for its type."""
    element = ElementType(*operand.element) if operand else ElementType(type_.dtype)
    default = None if type_.shape is None else tuple(1 if size == UNKNOWN else size for size in type_.shape)
    return Port(name, element, as_shape(type_.shape), default)
