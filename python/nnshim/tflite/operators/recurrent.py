"""Operators that carry state. TFLite updates a variable in place, where NNAPI gives its next value as an output."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from types import SimpleNamespace

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.importing.formula import NO_ACTIVATION, cut
from nnshim.importing.values import (
    FLOAT32,
    FLOATS,
    INT8,
    INT16,
    INT32,
    SYMMETRIC_INT8,
    UNKNOWN,
    Argument,
    Value,
    dimension,
    omitted,
    placeholder,
)
from nnshim.tflite.operators.common import TANH, activation, symmetric, weights_for
from nnshim.tflite.operators.scattering import diagonal_matrices
from nnshim.tflite.scope import Op, Translator
from nnshim.tflite.tensors import tensor_value

# Places in an LSTM's list of inputs.
_GATE_WEIGHTS, _PEEPHOLES, _GATE_BIASES = range(1, 9), range(9, 12), range(12, 16)
_PROJECTION, _PROJECTION_BIAS, _OUTPUT_STATE, _CELL_STATE = 16, 17, 18, 19
_RECURRENT = slice(5, 9)
_LAYER_NORMS = range(20, 24)
_BASIC_KERNEL = 1


def _floats(op: Op, indices: Iterable[int]) -> list[Value]:
    """These inputs of a float or hybrid operator, all as floats."""
    x = op.input()
    if x.code not in FLOATS:
        raise UnsupportedError(f"its input is {x.code.name}; nnshim takes only floats")
    return [weights_for(op, x, value) if (value := op.optional(index)) else omitted(x.code) for index in indices]


def _cell_options(options: SimpleNamespace) -> list[Argument]:
    return [activation(options.activation, highest=TANH), options.cell_clip, options.proj_clip]


def _rnn(op: Op) -> None:
    fused = activation(op.options("RNN").activation, highest=TANH)
    op.add_many(Code.RNN, [*_floats(op, range(5)), fused], [op.next_state(4), op.output()])


def _sequence_rnn(op: Op) -> None:
    options = op.options("SequenceRNN")
    inputs = _floats(op, range(5))
    scalars = activation(options.activation, highest=TANH), int(options.time_major)
    op.add_many(Code.UNIDIRECTIONAL_SEQUENCE_RNN, [*inputs, *scalars], [op.output(), op.next_state(4)])


def _bidirectional_rnn(op: Op) -> None:
    options = op.options("BidirectionalSequenceRNN")
    scalars = activation(options.activation, highest=TANH), options.time_major, options.merge_outputs
    outputs = [*op.outputs(), op.next_state(4), op.next_state(8)]
    op.add_many(Code.BIDIRECTIONAL_SEQUENCE_RNN, [*_floats(op, range(12)), *scalars], outputs)


def _svdf(op: Op) -> None:
    options = op.options("SVDF")
    if op.input().code == INT8:
        _quantized_svdf(op, options.rank)
    else:
        scalars = options.rank, activation(options.activation, highest=TANH)
        op.add_many(Code.SVDF, [*_floats(op, range(5)), *scalars], [op.next_state(4), op.output()])


def _quantized_svdf(op: Op, svd_rank: int) -> None:
    """In floats, since NNAPI has no quantized form. TFLite's integer kernel applies no activation."""
    x, feature_weights, time_weights, state = (op.real(op.input(index)) for index in (0, 1, 2, 4))
    bias = omitted()
    if stored := op.optional(3):
        step = x.constant([op.input(2).scale * op.input(4).scale])
        bias = op.add(Code.CAST, stored, out=x.like(stored.shape))
        bias = op.add(Code.MUL, bias, step, NO_ACTIVATION, out=x.like(stored.shape))
    results = [x.like(state.shape), x.like(op.output().shape)]
    op.add_many(Code.SVDF, [x, feature_weights, time_weights, bias, state, svd_rank, NO_ACTIVATION], results)
    op.add(Code.QUANTIZE, results[0], out=op.next_state(4))
    op.add(Code.QUANTIZE, results[1])


def _lstm_states(op: Op) -> list[Value]:
    return [op.next_state(_OUTPUT_STATE), op.next_state(_CELL_STATE)]


def _lstm(op: Op) -> None:
    options = op.options("LSTM")
    if options.kernel_type == _BASIC_KERNEL:
        _basic_lstm(op)
    elif op.input().code == INT8:
        op.add_many(Code.QUANTIZED_LSTM, _quantized_lstm_inputs(op, options), [*_lstm_states(op), op.output()])
    else:
        norms = _floats(op, _LAYER_NORMS) if any(op.optional(index) for index in _LAYER_NORMS) else []
        inputs = [*_floats(op, range(_LAYER_NORMS.start)), *_cell_options(options), *norms]
        op.add_many(Code.LSTM, inputs, [_scratch(op), *_lstm_states(op), op.output()])


def _scratch(op: Op) -> Value:
    return op.input().like((UNKNOWN, UNKNOWN))


def _sequence_lstm(op: Op) -> None:
    options = op.options("UnidirectionalSequenceLSTM")
    if op.input().code == INT8:
        inputs = [*_quantized_lstm_inputs(op, options), options.time_major]
        op.add_many(Code.QUANTIZED_SEQUENCE_LSTM, inputs, [*_lstm_states(op), op.output()])
    else:
        tensors, norms = _floats(op, range(_LAYER_NORMS.start)), _floats(op, _LAYER_NORMS)
        if options.diagonal_recurrent_tensors:
            tensors[_RECURRENT] = [x if x.omitted else diagonal_matrices(op, x) for x in tensors[_RECURRENT]]
        inputs = [*tensors, *_cell_options(options), options.time_major, *norms]
        op.add_many(Code.UNIDIRECTIONAL_SEQUENCE_LSTM, inputs, [op.output(), *_lstm_states(op)])


def _bidirectional_lstm(op: Op) -> None:
    options = op.options("BidirectionalSequenceLSTM")
    scalars = [*_cell_options(options), options.merge_outputs, options.time_major]
    no_layer_norms = [omitted(op.input().code) for _ in range(8)]
    outputs = [*op.outputs(), *(op.next_state(index) for index in range(35, 39))]
    op.add_many(Code.BIDIRECTIONAL_SEQUENCE_LSTM, [*_floats(op, range(48)), *scalars, *no_layer_norms], outputs)


def _quantized_lstm_inputs(op: Op, options: SimpleNamespace) -> list[Argument]:
    if len(op.node.intermediates) != 5:
        raise UnsupportedError(
            f"it has {len(op.node.intermediates)} intermediate tensors; nnshim takes the form with 5"
        )
    inputs: list[Argument] = [op.input()]
    for index in range(1, _LAYER_NORMS.stop):
        value = op.optional(index)
        if index in _GATE_WEIGHTS or index == _PROJECTION:
            inputs.append(symmetric(value) if value else omitted(SYMMETRIC_INT8))
        else:
            inputs.append(value or omitted(INT32 if index in _GATE_BIASES or index == _PROJECTION_BIAS else INT16))
    *gates, hidden_tensor = (op.scope.graph.tensors[index] for index in op.node.intermediates)
    hidden = tensor_value(hidden_tensor, None)
    # Without layer normalization TFLite ignores the gates' scales, and computes in Q3.12.
    has_norms = op.optional(_LAYER_NORMS[1]) is not None
    scales = [tensor_value(gate, None).scale if has_norms else 2.0**-12 for gate in gates]
    return [*inputs, options.cell_clip, options.proj_clip, *scales, hidden.zero_point, hidden.scale]


def _basic_lstm(op: Op) -> None:
    """One matrix holds all the weights: a band of rows for each gate, the input's columns before the state's."""
    x, last_output, weights, biases, last_cell = (op.input(index) for index in range(5))
    width, units = dimension(x, -1), dimension(last_cell, -1)
    if min(width, units) <= 0 or units > 1 << 24:
        raise InvalidError(f"it has {width} inputs and {units} units")
    if x.code != FLOAT32:
        biases = replace(biases, scale=x.scale * weights.scale) if biases.data is not None else biases
    # TFLite's bands are input, cell, forget, output; NNAPI has the middle two the other way round.
    rows = [band * units for band in (0, 2, 1, 3)]
    # QUANTIZED_16BIT_LSTM joins its matrices again with the recurrent one first, whatever their columns meet.
    columns = ((0, width), (width, units)) if x.code == FLOAT32 else ((units, width), (0, units))
    matrices = [cut(op, weights, [row, at], [units, size]) for at, size in columns for row in rows]
    gate_biases = [cut(op, biases, [row], [units]) for row in rows]
    output, cell = op.output(0), op.output(1)
    if x.code == FLOAT32:
        peepholes, projection = [omitted() for _ in _PEEPHOLES], [omitted(), omitted()]
        inputs = [x, *matrices, *peepholes, *gate_biases, *projection, last_output, last_cell]
        op.add_many(Code.LSTM, [*inputs, TANH, 0.0, 0.0], [_scratch(op), output.like(output.shape), cell, output])
    else:
        op.add_many(Code.QUANTIZED_16BIT_LSTM, [x, *matrices, *gate_biases, last_cell, last_output], [cell, output])
    op.add(Code.CAST, output, out=op.next_state(1))
    op.add(Code.CAST, cell, out=op.next_state(4))
    op.results[2:] = [placeholder(UnsupportedError(f'tensor "{x.name}" is scratch space')) for x in op.results[2:]]


TRANSLATORS: dict[str, Translator] = {
    "BIDIRECTIONAL_SEQUENCE_LSTM": _bidirectional_lstm,
    "BIDIRECTIONAL_SEQUENCE_RNN": _bidirectional_rnn,
    "LSTM": _lstm,
    "RNN": _rnn,
    "SVDF": _svdf,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _sequence_lstm,
    "UNIDIRECTIONAL_SEQUENCE_RNN": _sequence_rnn,
}
