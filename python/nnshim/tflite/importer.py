"""Builds the Model of a file's graph."""

from __future__ import annotations

import mmap
import re
from functools import partial

from nnshim.errors import InvalidError, UnsupportedError
from nnshim.tflite.file import File, Tensor
from nnshim.tflite.operators import find_translator
from nnshim.tflite.result import Delegation, Imported, Operator, Port, State
from nnshim.tflite.scope import Context, Op, Scope
from nnshim.tflite.steps import DTYPES, UNKNOWN, ModelWriter, Value
from nnshim.tflite.tensors import declared_shape


def import_model(data: bytes | memoryview | mmap.mmap, *, signature: str | None = None) -> Imported:
    """Import the graph of `signature`, or the file's first graph. The Model's constants point into `data`.

    Raises:
        Error: The file is damaged or past a limit, or has no such signature.
    """
    file = File(memoryview(data).cast("B"))
    if signature is None:
        signature = next((name for name, entry in file.signatures.items() if entry.graph == 0), None)
    elif signature not in file.signatures:
        raise InvalidError(f"the file has no signature {signature!r}; it has {list(file.signatures) or 'none'}")
    index, input_names, output_names = (0, {}, {}) if signature is None else file.signatures[signature]

    # A Model cannot take an operation back. So if it refuses any, it is built once more with those made opaque.
    build = _Build(file, index, {})
    if build.refused:
        build = _Build(file, index, build.refused)
    scope, graph = build.scope, build.scope.graph
    results, states = scope.results(), scope.states
    model = build.writer.finish(
        scope.inputs + [state.entry for state in states.values()], results + [scope.values[key] for key in states]
    )

    def ports(indices: tuple[int, ...], values: list[Value], aliases: dict[int, str]) -> tuple[Port, ...]:
        return tuple(_port(graph.tensors[i], value, aliases.get(i)) for i, value in zip(indices, values, strict=True))

    return Imported(
        model=model,
        operators=tuple(build.operators),
        inputs=ports(graph.inputs, scope.inputs, input_names),
        outputs=ports(graph.outputs, results, output_names),
        states=tuple(State(state.entry.name, state.initial) for state in states.values()),
        signature=signature,
        signatures=tuple(file.signatures),
        delegations=partial(_delegations, build.ops),
    )


class _Build:
    """One pass over a graph's operators. `failures` are those known beforehand; `refused` are the Model's."""

    def __init__(self, file: File, graph: int, failures: dict[int, str]) -> None:
        self.scope = Scope(Context(file, find_translator), graph)
        self.writer = ModelWriter()
        self.ops: list[Op] = []
        self.operators: list[Operator] = []
        self.refused: dict[int, str] = {}
        for index, node in enumerate(self.scope.graph.nodes):
            op = self.scope.translate(node, failures.get(index))
            try:
                self.operators.append(self._write(index, op))
            except (InvalidError, UnsupportedError) as error:
                if op.failure is not None:
                    raise InvalidError(f"operator {index} ({node.kind.name}): {error}") from None
                if failures:
                    raise
                # The Model's message starts by naming an operation, under a number that means nothing in the file.
                self.refused[index] = re.sub(r"^operation \d+ \(\w+( '.*')?\): ", "", str(error), flags=re.DOTALL)
            self.ops.append(op)

    def _write(self, index: int, op: Op) -> Operator:
        node, writer = op.node, self.writer
        output_name = self.scope.graph.tensors[node.outputs[0]].name if node.outputs else ""
        return Operator(
            index=index,
            name=node.kind.name,
            version=node.kind.version,
            output_name=output_name,
            operations=writer.write(op.steps, output_name if op.failure is None else node.kind.name),
            inputs=writer.variables_among(op.arguments),
            outputs=writer.variables_among(op.results),
            failure=op.failure,
        )


def _port(tensor: Tensor, value: Value, alias: str | None) -> Port:
    return Port(
        name=tensor.name,
        alias=alias,
        dtype=DTYPES[value.code],
        shape=tuple(size if size >= 0 else 1 for size in tensor.shape),
        flexible=tuple(axis for axis, size in enumerate(declared_shape(tensor)) if size == UNKNOWN),
        scale=value.scale if tensor.quantization else 0.0,
        zero_point=value.zero_point,
    )


def _delegations(ops: list[Op]) -> list[Delegation]:
    from nnshim.tflite.delegate import judge  # running a model does not need it

    return [judge(op) for op in ops]
