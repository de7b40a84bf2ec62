"""Builds the Model of a file's graph."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial

from nnshim import _core
from nnshim.errors import Error, InvalidError
from nnshim.importing.build import Translated, build
from nnshim.importing.result import Imported
from nnshim.importing.values import Value
from nnshim.operands import as_shape
from nnshim.tensors import ElementType, Port, describe
from nnshim.text import count
from nnshim.tflite.file import File, Tensor
from nnshim.tflite.operators import find_translator
from nnshim.tflite.scope import Context, Op, Scope
from nnshim.tflite.tensors import declared_shape

Ports = tuple[Port, ...]


def import_model(data: bytes | memoryview, *, signature: str | None = None) -> Imported:
    """Import the graph of `signature`, or the file's first graph. The Model's constants point into `data`.

    Raises:
        Error: The file is damaged, or too large as a whole, or has no such signature.
    """
    return _import_graph(File(memoryview(data).cast("B")), signature, {})


def _import_graph(
    file: File, signature: str | None, input_shapes: Mapping[int, tuple[int, ...]], rounds_data: bool = True
) -> Imported:
    if signature is None:
        signature = next((name for name, entry in file.signatures.items() if entry.graph == 0), None)
    elif signature not in file.signatures:
        raise InvalidError(f"the file has no signature {signature!r}; it has {list(file.signatures) or 'none'}")
    index, input_names, output_names = (0, {}, {}) if signature is None else file.signatures[signature]

    walk, writer, operators = build(partial(_Walk, file, index, input_shapes, rounds_data))
    scope, graph = walk.scope, walk.scope.graph
    results, states = scope.results(), scope.states
    model = writer.finish(
        scope.inputs + [state.entry for state in states.values()], results + [scope.values[key] for key in states]
    )

    def ports(tensors: tuple[int, ...], values: list[Value], operands: list[int], aliases: dict[int, str]) -> Ports:
        return tuple(
            _port(
                graph.tensors[i], None if value.problem else model.operand(operand), aliases.get(i), bool(input_shapes)
            )
            for i, value, operand in zip(tensors, values, operands, strict=False)  # the states' operands come last
        )

    return Imported(
        model=model,
        operators=operators,
        inputs=ports(graph.inputs, scope.inputs, model.inputs, input_names),
        outputs=ports(graph.outputs, results, model.outputs, output_names),
        states={key if isinstance(key, str) else (index, key): state.initial for key, state in states.items()},
        stand_ins={writer.operand(value): type_ for value, type_ in walk.stand_ins.items()},
        obstacle=next((value.problem for value in (*scope.inputs, *results) if value.problem), None),
        signatures=tuple(file.signatures),
        notes=_sharing_notes(scope),
        again=partial(_import_graph, file, signature=signature, rounds_data=rounds_data),
        unrounded=partial(_import_graph, file, signature, input_shapes, rounds_data=False),
        source=walk.ops,
        signature=signature,
    )


class _Walk:
    """One pass over a graph's operators, of which those in `failures` are known beforehand to fail."""

    def __init__(
        self,
        file: File,
        graph: int,
        input_shapes: Mapping[int, tuple[int, ...]],
        rounds_data: bool,
        failures: Mapping[int, Error],
    ) -> None:
        self.scope = Scope(Context(file, find_translator, graph, input_shapes), graph)
        self.scope.context.rounds_data = rounds_data
        self.ops: list[Op] = []
        self.stand_ins: dict[Value, str] = {}
        self._failures = failures

    def __iter__(self) -> Iterator[Translated]:
        graph = self.scope.graph
        self._note_stand_ins(graph.inputs, self.scope.inputs)
        for index, node in enumerate(graph.nodes):
            self.ops.append(op := self.scope.translate(node, self._failures.get(index)))
            if op.failure:
                self._note_stand_ins(node.outputs, op.results)
            output_name = graph.tensors[node.outputs[0]].name if node.outputs else ""
            yield Translated(node.kind.name, output_name, op.arguments, op.results, op.operations, op.failure)

    def _note_stand_ins(self, tensors: tuple[int, ...], values: list[Value]) -> None:
        for index, value in zip(tensors, values, strict=True):
            if value.problem:
                tensor = self.scope.graph.tensors[index]
                self.stand_ins[value] = describe(tensor.type, tensor.shape)


def _port(tensor: Tensor, operand: _core.Operand | None, alias: str | None, is_resized: bool) -> Port:
    """Without an operand, the port is of a tensor that NNAPI cannot hold, and has the file's name for its type."""
    element = ElementType(*operand.element) if operand else ElementType(tensor.type)
    shape = as_shape(operand.shape if operand and (is_resized or not tensor.shape) else declared_shape(tensor))
    is_fixed = shape is not None and None not in shape
    return Port(
        tensor.name, element, shape, shape if is_fixed else tuple(max(n, 1) if n else 0 for n in tensor.shape), alias
    )


def _sharing_notes(scope: Scope) -> tuple[str, ...]:
    shared = [name for name in scope.states if isinstance(name, str) and scope.context.is_shared(name)]
    if not shared:
        return ()
    return (
        f"Other signatures use {count(len(shared), 'variable')} of this one, such as {shared[0]!r}. "
        "Compiled apart, each has its own copy; nnshim.compile_signatures() shares them.",
    )
