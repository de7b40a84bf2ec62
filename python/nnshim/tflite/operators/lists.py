"""Converters write `rows[i] = row` in a loop as `concatenate(rows[:i], row, rows[i + 1:])`, in which two shapes change
at every turn. Recognised, the loop's body has fixed shapes, and is compiled once."""

from __future__ import annotations

from nnshim.codes import OperationCode as Code
from nnshim.importing.formula import Formula
from nnshim.importing.values import INT32, Value, integers
from nnshim.tflite.scope import Op


def as_list_update(op: Op) -> tuple[Value, Value, Value] | None:
    """If a CONCATENATION along axis 0 is that: the rows, the new one, and where it starts."""
    if len(op.arguments) != 3:
        return None
    head, row, tail = op.inputs()
    before, after = _operands(op, head, "SLICE"), _operands(op, tail, "SLICE")
    if len(before) != 3 or len(after) != 3:
        return None
    rows = before[0]
    if rows is not after[0] or not rows.shape or not rows.is_static or row.shape != (1, *rows.shape[1:]):
        return None
    others = len(rows.shape) - 1
    if not (_holds(before[1], [0] * (others + 1)) and _holds(after[2], [-1] * (others + 1))):
        return None
    index, following = _leading(op, before[2], [-1] * others), _leading(op, after[1], [0] * others)
    addends = _operands(op, following, "ADD") if following else []
    is_next = len(addends) == 2 and any(a is index and _holds(b, [1]) for a, b in (addends, addends[::-1]))
    encodings = {(x.code, x.scale, x.zero_point) for x in (rows, row, op.output())}
    if not is_next or index is None or index.code != INT32 or len(encodings) > 1:
        return None
    # Gathering the start fails the run if the index is out of range, as the slices would.
    starts = integers([[i] + [0] * others for i in range(rows.shape[0])])
    f = Formula(op)
    return rows, row, f.move(Code.GATHER, starts, 0, f.move(Code.RESHAPE, index, []))


def _operands(op: Op, value: Value, name: str) -> list[Value]:
    """The inputs of the operator that computes the value, if it has this name."""
    maker = op.scope.makers.get(value)
    return maker.inputs() if maker and maker.node.kind.name == name and not maker.failure else []


def _holds(value: Value, numbers: list[int]) -> bool:
    return value.data is not None and value.data.size == len(numbers) and value.data.reshape(-1).tolist() == numbers


def _leading(op: Op, vector: Value, rest: list[int]) -> Value | None:
    """The scalar that a vector starts with, if these constants follow it."""
    parts = _operands(op, vector, "CONCATENATION")
    reshaped = _operands(op, parts[0], "RESHAPE") if len(parts) == 2 and _holds(parts[1], rest) else []
    return reshaped[0] if reshaped else None
