"""Each runs several times, so that the state has to carry."""

import numpy as np
from tflite_writer import Tensor, constant

from tflite_cases.draw import FLOAT, case

TANH = 4


def matrix(d, *shape):
    largest = 1 / np.sqrt(shape[-1])
    return d.symmetric(shape, largest) if d.variant == "hybrid" else d.constant(shape, -largest, largest)


def state(*shape, dtype=FLOAT, **quantization):
    return Tensor(dtype, shape, is_variable=True, **quantization)


def sequence(d, batches, width, options):
    """The input: one step's, or a few steps' if the operator takes a sequence."""
    d.runs = 4
    if "SEQUENCE" not in d.name:
        return d.input([batches, width], -1, 1)
    options.setdefault("time_major", d.flag())
    steps = d.int(1, 5)
    return d.input([steps, batches, width] if options["time_major"] else [batches, steps, width], -1, 1)


def rnn_cell(d, batches, width, units):
    return [matrix(d, units, width), matrix(d, units, units), d.constant([units]), state(batches, units)]


@case("RNN UNIDIRECTIONAL_SEQUENCE_RNN", f"{FLOAT} hybrid")
def rnn(d):
    (batches, width, units), options = d.ints(3, 1, 6), {"activation": d.int(0, TANH)}
    d.add([sequence(d, batches, width, options), *rnn_cell(d, batches, width, units)], d.type(), **options)


@case("BIDIRECTIONAL_SEQUENCE_RNN", f"{FLOAT} hybrid")
def bidirectional_rnn(d):
    (batches, width, *units), options = d.ints(4, 1, 6), {"activation": d.int(0, TANH), "merge_outputs": d.flag()}
    if d.variant == "hybrid":  # LiteRT's kernel crashes on merged outputs, and repeats a time-major sequence
        options |= {"merge_outputs": False, "time_major": False}
    x = sequence(d, batches, width, options)
    auxiliary = [None] * 3
    if d.flag():
        auxiliary = [d.input(x.shape), *(matrix(d, n, width) for n in units)]
    cells = [tensor for n in units for tensor in rnn_cell(d, batches, width, n)]
    d.add([x, *cells, *auxiliary], [d.type() for _ in range(2 - options["merge_outputs"])], **options)


@case("SVDF", f"{FLOAT} hybrid int8")
def svdf(d):
    batches, width, units, memory, rank = *d.ints(4, 1, 6), d.int(1, 2)
    x, filters, d.runs = d.input([batches, width], -1, 1), units * rank, 8
    if d.dtype == "int8":
        weights = [d.symmetric([filters, width], 0.5), d.symmetric([filters, memory], 0.5, dtype="int16")]
        past = state(batches, memory * filters, dtype="int16", scale=2**-10)
        bias = constant(d.ints(units, -(2**24), 2**24), "int32", scale=past.scale * weights[1].scale)
    else:
        weights = [matrix(d, filters, width), matrix(d, filters, memory)]
        past, bias = state(batches, memory * filters), d.constant([units])
    activation = 1 if d.dtype == "int8" else d.int(0, TANH)
    d.add([x, *weights, d.pick(bias, None), past], d.type(-2, 2), rank=rank, activation=activation)


def gates(make, coupled, count=4):
    """A tensor for each gate. Where the input gate is coupled to the forget gate, it has none."""
    return [None if coupled else make(), *(make() for _ in range(count - 1))]


def lstm_cell(d, width, units, size, coupled):
    """The 17 weights and biases. The output has `size` elements, by projection if need be."""
    projects = size != units or d.flag()
    projection = [matrix(d, size, units), d.pick(None, d.constant([size]))] if projects else [None, None]
    return [
        *gates(lambda: matrix(d, units, width), coupled),
        *gates(lambda: matrix(d, units, size), coupled),
        *(gates(lambda: matrix(d, units), coupled, 3) if d.flag() else [None] * 3),
        *gates(lambda: d.constant([units]), coupled),
        *projection,
    ]


def lstm_options(d):
    return {"activation": d.pick(TANH, TANH, 1, 3), "cell_clip": d.pick(0.0, 0.8), "proj_clip": d.pick(0.0, 0.3)}


@case("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", f"{FLOAT} hybrid")
def lstm(d):
    batches, width, units, coupled, options = d.int(1, 3), d.int(1, 6), d.int(4, 9), d.flag(), lstm_options(d)
    size = d.pick(units, d.int(1, 6))
    weights = lstm_cell(d, width, units, size, coupled)
    norms = d.pick([], [None] * 4, gates(lambda: d.constant([units]), coupled))
    x = sequence(d, batches, width, options)
    d.add([x, *weights, state(batches, size), state(batches, units), *norms], d.type(), **options)


@case("BIDIRECTIONAL_SEQUENCE_LSTM", f"{FLOAT} hybrid")
def bidirectional_lstm(d):
    (batches, width, units), coupled, options = d.ints(3, 1, 6), d.flag(), lstm_options(d) | {"merge_outputs": d.flag()}
    if options["merge_outputs"] and batches > 1:  # in batch-major order, LiteRT then steps past its state
        options["time_major"] = True
    x, size = sequence(d, batches, width, options), d.pick(units, d.int(1, 6))
    cells = [lstm_cell(d, width, units, size, coupled) for _ in range(2)]
    states = [state(batches, n) for _ in cells for n in (size, units)]
    auxiliary = [None] * 9
    if d.flag():
        auxiliary = [d.input(x.shape), *(w for _ in cells for w in gates(lambda: matrix(d, units, width), coupled))]
    outputs = [d.type() for _ in range(2 - options["merge_outputs"])]
    d.add([x, *cells[0], *cells[1], *states, *auxiliary], outputs, **options)


@case("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", "int8")
def int8_lstm(d):
    batches, width, units, coupled, projects = d.int(1, 3), d.int(1, 9), d.int(4, 9), d.flag(), d.flag()
    options, size = lstm_options(d) | {"activation": TANH}, d.pick(units, d.int(1, 6)) if projects else units
    x, output = sequence(d, batches, width, options), d.type(-1, 1)
    if projects and options["proj_clip"]:  # LiteRT clips the stored values, as if the zero point were 0
        output.zero_point = 0
    has_peepholes = d.flag() and size == units  # LiteRT takes the size of the output for that of a peephole
    hidden = d.type(-1, 1) if projects else d.like(output)

    def bias(count=units):
        return constant(d.ints(count, -5000, 5000), "int32", scale=1e-4)

    def vector():
        return d.symmetric([units], dtype="int16")

    inputs = [
        x,
        *gates(lambda: d.symmetric([units, width]), coupled),
        *gates(lambda: d.symmetric([units, size], 0.5), coupled),
        *(gates(vector, coupled, 3) if has_peepholes else [None] * 3),
        *gates(bias, coupled),
        *([d.symmetric([size, units], 0.5), d.pick(None, bias(size))] if projects else [None, None]),
        state(batches, size, dtype="int8", scale=output.scale, zero_point=output.zero_point),
        state(batches, units, dtype="int16", scale=2**-11),
        *(gates(vector, coupled) if d.flag() else [None] * 4),
    ]
    intermediates = [*(Tensor("int16", [0], scale=2**-11) for _ in range(4)), d.like(hidden, [0])]
    d.add(inputs, output, intermediates=intermediates, **options)


@case("LSTM", "basic uint8")
def basic_lstm(d):
    d.dtype = FLOAT if d.variant == "basic" else d.dtype
    batches, width, units = d.ints(3, 1, 6)
    x, last = (d.input([batches, n], -0.9, 0.9, like=d.fixed(-1, 1)) for n in (width, units))
    reach = d.pick(2, 0.5, 0.1)  # at the smaller scales NNAPI rounds a gate's sum twice, and LiteRT once
    weights = d.constant([4 * units, width + units], -reach, reach)
    if d.dtype == FLOAT:
        cell, biases = d.input([batches, units]), d.constant([4 * units])
    else:
        d.steps = 0
        cell = d.input([batches, units], like=Tensor("int16", scale=2**-11))
        biases = constant(d.ints(4 * units, -9999, 9999), "int32", scale=x.scale * weights.scale)
    outputs = [d.like(x), d.like(cell)]
    inputs = [x, last, weights, biases, cell]
    d.graph.add("LSTM", inputs, [*outputs, d.like(x), d.like(cell)], kernel_type=1, activation=TANH)
    d.graph.output(*outputs)
