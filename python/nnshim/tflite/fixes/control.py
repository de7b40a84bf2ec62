"""Rules that put a subgraph's operators in place of the operator that calls it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace

from nnshim.fixing.protocol import DeclinedError
from nnshim.tflite.edit.constants import integers, is_readable
from nnshim.tflite.edit.editor import Editor
from nnshim.tflite.edit.graph import COPY, Graph, Node, Tensor
from nnshim.tflite.edit.tidying import has_effects
from nnshim.tflite.fixes.lists import collect_lists
from nnshim.tflite.fixes.rule import rule

_MOST_TRIPS = 4096

# All that a loop does to its counters.
_ON_COUNTERS: dict[str, Callable[..., int]] = {
    "ADD": operator.add,
    "SUB": operator.sub,
    "MUL": operator.mul,
    "MAXIMUM": max,
    "MINIMUM": min,
    "EQUAL": operator.eq,
    "NOT_EQUAL": operator.ne,
    "LESS": operator.lt,
    "LESS_EQUAL": operator.le,
    "GREATER": operator.gt,
    "GREATER_EQUAL": operator.ge,
    "LOGICAL_AND": operator.and_,
    "LOGICAL_OR": operator.or_,
    "LOGICAL_NOT": operator.not_,
    **dict.fromkeys(("CAST", "RESHAPE", "SQUEEZE"), lambda number, *_: number),
}


def _is_counter(x: Tensor) -> bool:
    return x.type in ("bool", "int32", "int64") and x.size == 1


def _counter(x: Tensor) -> int | None:
    return integers(x)[0] if _is_counter(x) and is_readable(x) else None


def _follower(graph: Graph) -> Callable[[Sequence[int | None]], list[int | None]]:
    """Runs a subgraph on its counters alone. None stands for anything else."""
    steps = [
        n
        for n in graph.nodes
        if n.name in _ON_COUNTERS and not n.is_custom and len(n.outputs) == 1 and _is_counter(n.output)
    ]
    steps = [n for n in steps if (n.name != "CAST" or n.output.type != "bool") and not _has_activation(n)]
    constants = {x: _counter(x) for x in (*(x for node in steps for x in node.given), *graph.outputs)}

    def run(arguments: Sequence[int | None]) -> list[int | None]:
        known = constants | dict(zip(graph.inputs, arguments, strict=True))
        for node in steps:
            numbers = [known.get(x) for x in (node.given[:1] if node.name == "RESHAPE" else node.given)]
            result = None if None in numbers else _ON_COUNTERS[node.name](*numbers)
            known[node.output] = result if result is not None and abs(result) < 2**31 else None
        return [known[y] for y in graph.outputs]

    return run


def _has_activation(node: Node) -> bool:
    return node.name in ("ADD", "SUB", "MUL") and bool(node.option("activation"))


def _trips(node: Node) -> int | None:
    """How often a WHILE runs its body, if constants decide that."""
    if any(map(has_effects, node.callees[0].nodes)):
        return None
    condition, body = map(_follower, node.callees)
    counters = [_counter(x) for x in node.given]
    for trips in range(_MOST_TRIPS + 1):
        if not (goes_on := condition(counters)[0]):
            return None if goes_on is None else trips
        counters = body(counters)
    return None


def _inline(edit: Editor, graph: Graph, arguments: Sequence[Tensor]) -> list[Tensor]:
    if graph is edit.graph:
        raise DeclinedError("it calls its own graph")
    mapped = dict(zip(graph.inputs, arguments, strict=True))
    for node in graph.current_nodes():
        inputs = [x and mapped.get(x, x) for x in node.inputs]
        mapped.update((y, replace(y)) for y in node.outputs)
        edit.add(replace(node, inputs=inputs, outputs=[mapped[y] for y in node.outputs], is_stale=node.name == COPY))
    if any(x.shape != given.shape for x, given in zip(graph.inputs, arguments, strict=True)):
        edit.graph.afterwards[edit.model.settle] = None
    return [mapped.get(y, y) for y in graph.outputs]


@rule("composite", "put a composite's decomposition in its place", "STABLEHLO_COMPOSITE", needs_shapes=False)
def composite(edit: Editor, node: Node) -> list[Tensor]:
    return _inline(edit, node.callees[0], node.given)


@rule(
    "branch",
    "put the branch that a constant condition takes in place of its IF",
    "IF",
    lambda node: _counter(node.input()) is not None,
    needs_shapes=False,
)
def branch(edit: Editor, node: Node) -> list[Tensor]:
    return _inline(edit, node.callees[0 if _counter(node.input()) else 1], node.given[1:])


@rule("unroll", "unroll a loop of a constant count", "WHILE", lambda node: _trips(node) is not None, needs_shapes=False)
def unroll(edit: Editor, node: Node) -> list[Tensor]:
    body, trips, carried = node.callees[1], _trips(node) or 0, node.given
    edit.model.require_room(operators=trips * len(body.nodes))
    for _ in range(trips):
        carried = _inline(edit, body, carried)
    edit.graph.afterwards |= dict.fromkeys((edit.model.settle, collect_lists))
    return carried
