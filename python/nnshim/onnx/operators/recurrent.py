"""LSTM, as NNAPI's own; GRU and RNN, unrolled."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.importing.shapes import text
from nnshim.importing.values import FLOAT32, UNKNOWN, Value, dimension, omitted
from nnshim.onnx.operators.products import fully_connected
from nnshim.onnx.scope import Op, Translator

_TANH, _TIME_MAJOR = 4, True
_OPERATIONS_PER_STEP = 20


class _Pass(NamedTuple):
    """One direction of a layer. Each list has an entry for each gate, in the file's order."""

    x: Value  # [time, batch, features]
    weights: list[Value]
    recurrences: list[Value]
    biases: list[Value]  # the input's, and then the recurrence's
    states: list[Value]
    peepholes: list[Value]


def _lstm(op: Op, cell: _Pass) -> list[Value]:
    order, absent = (0, 2, 3, 1), omitted()  # ONNX has input, output, forget, cell
    matrices = [group[gate] for group in (cell.weights, cell.recurrences) for gate in order]
    peepholes = [cell.peepholes[gate] for gate in order if gate < 3] if cell.peepholes else [absent] * 3
    biases = [op.f(Code.ADD, cell.biases[gate], cell.biases[4 + gate]) for gate in order]
    state = cell.states[0].shape or (UNKNOWN, UNKNOWN)
    outputs = [cell.x.like((dimension(cell.x, 0), *state)), cell.x.like(state), cell.x.like(state)]
    tensors = [cell.x, *matrices, *peepholes, *biases, absent, absent, *cell.states]
    op.add_many(Code.UNIDIRECTIONAL_SEQUENCE_LSTM, [*tensors, _TANH, 0.0, 0.0, _TIME_MAJOR, *[absent] * 4], outputs)
    return outputs


def _gru_step(op: Op, cell: _Pass, inputs: list[Value], state: Value) -> Value:
    f = op.f

    def recur(gate: int, x: Value = state) -> Value:
        return fully_connected(op, x, cell.recurrences[gate], cell.biases[3 + gate])

    update, reset = (f(Code.LOGISTIC, f(Code.ADD, inputs[gate], recur(gate))) for gate in (0, 1))
    is_reset_late = op.node.integer("linear_before_reset", 0)
    carried = f(Code.MUL, reset, recur(2)) if is_reset_late else recur(2, f(Code.MUL, reset, state))
    candidate = f(Code.TANH, f(Code.ADD, inputs[2], carried))
    return f(Code.ADD, candidate, f(Code.MUL, update, f(Code.SUB, state, candidate)))


def _rnn_step(op: Op, cell: _Pass, inputs: list[Value], state: Value) -> Value:
    return op.f(Code.TANH, op.f(Code.ADD, inputs[0], fully_connected(op, state, cell.recurrences[0], cell.biases[1])))


def _time_steps(op: Op, x: Value, count: int) -> list[Value]:
    """By one operation, since a slice for each would cost as much as a small cell does."""
    parts = [x.like((1, dimension(x, 1), dimension(x, 2))) for _ in range(count)]
    op.add_many(Code.SPLIT, [x, 0, count], parts)
    return [op.f.move(Code.SQUEEZE, part, [0]) for part in parts]


def _unrolled(step: Callable[[Op, _Pass, list[Value], Value], Value], op: Op, cell: _Pass) -> list[Value]:
    (steps,) = op.fixed(cell.x, [0])
    if not steps:
        raise UnsupportedError("its sequence is empty")
    op.scope.context.spend(steps * _OPERATIONS_PER_STEP)
    projected = [fully_connected(op, cell.x, *pair) for pair in zip(cell.weights, cell.biases, strict=False)]
    state, history = cell.states[0], []
    for inputs in zip(*(_time_steps(op, x, steps) for x in projected), strict=True):
        state = step(op, cell, list(inputs), state)
        history.append(op.unsqueeze(state, 0))
    return [op.concatenate(history, 0), state]


def _require_plain(op: Op, x: Value, activations: list[str], directions: int) -> None:
    node = op.node
    if node.attribute("activations", list, activations * directions) not in (activations * directions, activations * 2):
        raise UnsupportedError(f"its activations are not {', '.join(activations)}")
    if "clip" in node.attributes or node.integer("input_forget", 0):
        raise UnsupportedError("it clips its gates, or couples them")
    if op.optional(4) is not None and (op.data(4) != op.fixed(x, [0])[0]).any():
        raise UnsupportedError("its sequences differ in length")


def _layer(run: Callable[[Op, _Pass], list[Value]], gates: int, activations: list[str], op: Op) -> list[Value]:
    f, like = op.f, op.floats()
    direction = op.node.word("direction", "forward", "reverse", "bidirectional")
    backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    order = [1, 0, 2] if op.node.integer("layout", 0) else [0, 1, 2]
    x, shape = op.transpose(f.cast(like, Value(FLOAT32)), order), op.fixed(op.input(2))
    if len(shape) != 3 or shape != [len(backwards), gates * shape[2], shape[2]] or not shape[2]:
        raise InvalidError(f"its recurrent weights have shape {shape}")
    units = shape[2]
    _require_plain(op, x, activations, len(backwards))

    def parts(index: int, side: int, count: int, rank: int) -> list[Value]:
        whole = op.floats(index)
        if op.rank(whole) != rank or op.fixed(whole)[:2] != [len(backwards), count * units]:
            raise InvalidError(f"its input {index} has shape {text(whole.shape)}, for {units} units")
        if whole.data is not None:
            return list(map(x.constant, np.split(whole.data[side], count)))
        own = f.move(Code.SQUEEZE, op.cut(f.cast(whole, x), 0, side, side + 1), [0])
        return [op.cut(own, 0, gate * units, (gate + 1) * units) for gate in range(count)]

    def first_state(index: int, side: int) -> Value:
        if (given := op.optional(index)) is None:
            return f.move(Code.BROADCAST_TO, x.constant(0), op.vector([op.size(x, 1), units]))
        whole = op.reshape(op.transpose(f.cast(given, x), order), [len(backwards), -1, units])
        return op.reshape(op.cut(whole, 0, side, side + 1), [op.size(x, 1), units])

    passes = []
    for side, is_backward in enumerate(backwards):
        cell = _Pass(
            f.move(Code.REVERSE, x, [0]) if is_backward else x,
            parts(1, side, gates, 3),
            parts(2, side, gates, 3),
            parts(3, side, 2 * gates, 2) if op.optional(3) else [x.constant(np.zeros(units))] * 2 * gates,
            [first_state(index, side) for index in (5, 6)[: 1 + (run is _lstm)]],
            parts(7, side, 3, 2) if op.optional(7) else [],
        )
        y, *states = run(op, cell)
        y = f.move(Code.REVERSE, y, [0]) if is_backward else y
        passes.append([op.unsqueeze(y, 1), *(op.unsqueeze(state, 0) for state in states)])
    y, *states = (
        f.cast(op.concatenate(sides, int(not index)), like) for index, sides in enumerate(zip(*passes, strict=True))
    )
    return [op.transpose(y, [2, 0, 1, 3]) if order[0] else y, *(op.transpose(state, order) for state in states)]


TRANSLATORS: dict[str, Translator] = {
    "GRU": partial(_layer, partial(_unrolled, _gru_step), 3, ["Sigmoid", "Tanh"]),
    "LSTM": partial(_layer, _lstm, 4, ["Sigmoid", "Tanh", "Tanh"]),
    "RNN": partial(_layer, partial(_unrolled, _rnn_step), 1, ["Tanh"]),
}
