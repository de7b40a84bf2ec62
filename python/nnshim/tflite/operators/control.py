"""Operators that call subgraphs, and resource variables."""

from __future__ import annotations

from nnshim import _core
from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.tflite.scope import Carried, Op, Scope, Translator
from nnshim.tflite.steps import UNKNOWN, ModelWriter, Value, placeholder


def _callee(op: Op, index: int, arguments: list[Value]) -> Scope:
    return Scope(op.scope.context, index, op.scope.depth + 1, arguments)


def _subgraph(op: Op, index: int, role: str, inputs: list[Value]) -> _core.Model:
    """As in TFLite, a subgraph's inputs take the shapes that it is given, not those that it declares."""
    scope, writer = _callee(op, index, [value.like(value.shape) for value in inputs]), ModelWriter()
    writer.write(scope.translate_all(role), role)
    return writer.finish(scope.inputs, scope.results())


def _if(op: Op) -> None:
    options, condition, inputs = op.options("If"), op.input(), op.inputs()[1:]
    then_branch = _subgraph(op, options.then_graph, "then branch", inputs)
    else_branch = _subgraph(op, options.else_graph, "else branch", inputs)
    op.add_many(Code.IF, [condition, then_branch, else_branch, *inputs], op.outputs())


def _while(op: Op) -> None:
    options, inputs, outputs = op.options("While"), op.inputs(), op.outputs()
    if len(inputs) != len(outputs):
        raise InvalidError(f"it has {len(inputs)} inputs and {len(outputs)} outputs")
    carried = [_throughout(start, end) for start, end in zip(inputs, outputs, strict=True)]
    condition = _subgraph(op, options.cond_graph, "condition", carried)
    op.add_many(Code.WHILE, [condition, _subgraph(op, options.body_graph, "body", carried), *inputs], outputs)


def _throughout(start: Value, end: Value) -> Value:
    """A loop's variable may change size, so it keeps only the dimensions on which its start and its end agree."""
    if start.shape is None or end.shape is None or len(start.shape) != len(end.shape):
        return start.like(start.blurred())
    return start.like(tuple(a if a == b else UNKNOWN for a, b in zip(start.shape, end.shape, strict=True)))


def _composite(op: Op) -> None:
    """An operator that brings its own definition as a subgraph."""
    scope = _callee(op, op.options("StableHLOComposite").decomposition_graph, op.inputs())
    op.steps += scope.translate_all("decomposition")
    if len(scope.graph.outputs) != len(op.results):
        raise InvalidError(f"its decomposition has {len(scope.graph.outputs)} outputs; expected {len(op.results)}")
    op.results = scope.results()


def _var_handle(op: Op) -> None:
    options = op.options("VarHandle")
    for index in op.node.outputs:
        op.scope.handles[index] = f"{options.container}/{options.shared_name}".lstrip("/")
    op.results = [placeholder(UnsupportedError(f'tensor "{x.name}" is a resource variable')) for x in op.results]


def _variable(op: Op) -> str:
    name = op.scope.handles.get(op.node.inputs[0]) if op.node.inputs else None
    if name is None:
        raise UnsupportedError("its variable does not come from a VAR_HANDLE in the same graph")
    return name


def _call_once(op: Op) -> None:
    """Converters use it to give variables their first values."""
    scope = _callee(op, op.options("CallOnce").init_graph, [])
    scope.translate_all("subgraph")
    for name, value in scope.values.items():
        if isinstance(name, str):
            if value.data is None:
                raise UnsupportedError(f'it computes the first value of "{name}", which must be a constant')
            op.scope.first_values[name] = value


def _read_variable(op: Op) -> None:
    name, scope = _variable(op), op.scope
    op.output()
    if name not in scope.values:
        first = scope.first_values.get(name)
        if first is None or first.data is None:
            raise UnsupportedError(f'nothing gives the variable "{name}" a first value')
        scope.values[name] = entry = first.like(first.shape)
        entry.name = name
        scope.states[name] = Carried(entry, first.data)
    op.results[0] = scope.values[name]


def _assign_variable(op: Op) -> None:
    if op.scope.depth and op.scope.graph.outputs:
        raise UnsupportedError("only the main graph may assign to a variable")
    op.updates[_variable(op)] = op.input(1)


TRANSLATORS: dict[str, Translator] = {
    "ASSIGN_VARIABLE": _assign_variable,
    "CALL_ONCE": _call_once,
    "IF": _if,
    "READ_VARIABLE": _read_variable,
    "STABLEHLO_COMPOSITE": _composite,
    "VAR_HANDLE": _var_handle,
    "WHILE": _while,
}
