"""Builds the Model of a file's graph."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from nnshim import _core
from nnshim.errors import Error, InvalidError, about
from nnshim.operands import as_shape
from nnshim.tensors import ElementType, Port, describe
from nnshim.text import count, without_operation
from nnshim.tflite.file import File, Tensor
from nnshim.tflite.operators import find_translator
from nnshim.tflite.result import Delegation, Imported, Operator
from nnshim.tflite.scope import Context, Op, Scope
from nnshim.importing.values import ModelWriter, Value
from nnshim.tflite.tensors import declared_shape

Ports = tuple[Port, ...]


def import_model(data: bytes | memoryview, *, signature: str | None = None) -> Imported:
    """Import the graph of `signature`, or the file's first graph. The Model's constants point into `data`.

    Raises:
        Error: The file is damaged, or too large as a whole, or has no such signature.
    """
    return _import_graph(File(memoryview(data).cast("B")), signature, {})


def _import_graph(file: File, signature: str | None, input_shapes: Mapping[int, tuple[int, ...]]) -> Imported:
    if signature is None:
        signature = next((name for name, entry in file.signatures.items() if entry.graph == 0), None)
    elif signature not in file.signatures:
        raise InvalidError(f"the file has no signature {signature!r}; it has {list(file.signatures) or 'none'}")
    index, input_names, output_names = (0, {}, {}) if signature is None else file.signatures[signature]

    # A Model cannot take an operation back. So if it refuses any, it is built once more with those made opaque.
    build = _Build(file, index, input_shapes, {})
    if build.refused:
        build = _Build(file, index, input_shapes, build.failures)
    scope, graph = build.scope, build.scope.graph
    results, states = scope.results(), scope.states
    model = build.writer.finish(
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
        operators=tuple(build.operators),
        inputs=ports(graph.inputs, scope.inputs, model.inputs, input_names),
        outputs=ports(graph.outputs, results, model.outputs, output_names),
        states={key if isinstance(key, str) else (index, key): state.initial for key, state in states.items()},
        stand_ins=build.stand_ins,
        obstacle=next((value.problem for value in (*scope.inputs, *results) if value.problem), None),
        signatures=tuple(file.signatures),
        notes=_sharing_notes(scope),
        again=partial(_import_graph, file, signature=signature),
        delegations=partial(_delegations, build.ops),
    )


class _Build:
    """One pass over a graph's operators, of which those in `failures` are known beforehand to fail."""

    def __init__(
        self, file: File, graph: int, input_shapes: Mapping[int, tuple[int, ...]], failures: dict[int, Error]
    ) -> None:
        self.scope = scope = Scope(Context(file, find_translator, graph, input_shapes), graph)
        self.writer = ModelWriter()
        self.ops: list[Op] = []
        self.operators: list[Operator] = []
        self.stand_ins: dict[int, str] = {}
        self.failures: dict[int, Error] = {}
        self.refused = False  # whether the Model turned down an operator that was translated
        self._note_stand_ins(scope.graph.inputs, scope.inputs)
        for index, node in enumerate(scope.graph.nodes):
            op = scope.translate(node, failures.get(index))
            self.ops.append(op)
            try:
                self.operators.append(self._write(index, op))
            except Error as error:
                if op.failure or failures:
                    with about(f"operator {index} ({node.kind.name})"):
                        raise
                self.failures[index], self.refused = type(error)(without_operation(str(error))), True
            if op.failure:
                self.failures[index] = op.failure
                self._note_stand_ins(node.outputs, op.results)

    def _note_stand_ins(self, tensors: tuple[int, ...], values: list[Value]) -> None:
        for index, value in zip(tensors, values, strict=True):
            if value.problem:
                tensor = self.scope.graph.tensors[index]
                self.stand_ins[self.writer.operand(value)] = describe(tensor.type, tensor.shape)

    def _write(self, index: int, op: Op) -> Operator:
        node, writer = op.node, self.writer
        output_name = self.scope.graph.tensors[node.outputs[0]].name if node.outputs else ""
        return Operator(
            index=index,
            name=node.kind.name,
            output_name=output_name,
            operations=writer.write(op.steps, output_name if op.failure is None else node.kind.name),
            inputs=writer.variables_among(op.arguments),
            outputs=writer.variables_among(op.results),
            failure=op.failure,
        )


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
        "Compiled apart, each "
        "has its own copy; nnshim.compile_signatures() shares them.",
    )


def _delegations(ops: list[Op]) -> list[Delegation]:
    from nnshim.clients.tflite_delegate import judge  # running a model does not need it

    return [judge(op) for op in ops]
