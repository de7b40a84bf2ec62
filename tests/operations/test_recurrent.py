"""The float recurrent operations against their equations, in NumPy."""

import nnshim
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from operations.harness import F16, F32, FLOATS, Harness, data

GATES = ["input", "forget", "cell", "output"]
ACTIVATIONS = {
    "none": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "relu1": lambda x: np.clip(x, -1, 1),
    "relu6": lambda x: np.clip(x, 0, 6),
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}
TUNED = [name for name in nnshim.backends() if name.startswith("cpu:")]
each_type = pytest.mark.parametrize("element", FLOATS)


def assert_close(results, expected):
    for result, values in zip(results, expected, strict=True):
        tolerance = 4e-3 if result.element == F16 else 2e-5
        np.testing.assert_allclose(result.real, values, rtol=tolerance, atol=tolerance, strict=True)


def matrix(ops, element, *shape):
    return ops.random(element, shape, -(shape[-1] ** -0.5), shape[-1] ** -0.5)


def prefixed(prefix, cell):
    return {prefix + name: value for name, value in cell.items()}


def unroll(step, x, states, time_major, backward=False):
    """Every step's output, then the last states."""
    steps, outputs = x if time_major else x.swapaxes(0, 1), []
    for row in steps[::-1] if backward else steps:
        states = step(row, *states)
        outputs.append(states[0])
    return [np.stack(outputs[::-1] if backward else outputs, 0 if time_major else 1), *states]


def rnn_cell(ops, element, batches, width, units):
    shapes = {"weights": [units, width], "recurrent_weights": [units, units], "bias": [units]}
    return {name: matrix(ops, element, *shape) for name, shape in (shapes | {"hidden_state": [batches, units]}).items()}


def rnn_step(cell, activation, auxiliary=None):
    weights = np.hstack([w.real for w in (cell["weights"], auxiliary) if w])
    return lambda x, h: [
        ACTIVATIONS[activation](x @ weights.T + h @ cell["recurrent_weights"].real.T + cell["bias"].real)
    ]


def lstm_cell(ops, element, batches, width, units, cifg=False, peephole=False, projection=0, norm=False):
    size = projection or units
    shapes = {"output_state": [batches, size], "cell_state": [batches, units]}
    for gate in GATES[cifg:]:
        shapes |= {f"input_to_{gate}_weights": [units, width], f"recurrent_to_{gate}_weights": [units, size]}
        shapes |= {f"{gate}_gate_bias": [units]}
        shapes |= {f"cell_to_{gate}_weights": [units]} if peephole and gate != "cell" else {}
        shapes |= {f"{gate}_norm_weights": [units]} if norm else {}
    shapes |= {"projection_weights": [size, units]} if projection else {}
    shapes |= {"projection_bias": [size]} if projection % 2 else {}
    return {name: matrix(ops, element, *shape) for name, shape in shapes.items()}


def lstm_states(cell):
    return cell["output_state"].real, cell["cell_state"].real


def lstm_step(cell, activation="tanh", cell_clip=0, projection_clip=0):
    w, squash = {name: value.real for name, value in cell.items()}, ACTIVATIONS[activation]

    def step(x, h, c):
        def gate(name, c):
            weights = np.hstack([w[key] for key in (f"input_to_{name}_weights", f"aux_to_{name}_weights") if key in w])
            total = x @ weights.T + h @ w[f"recurrent_to_{name}_weights"].T + c * w.get(f"cell_to_{name}_weights", 0)
            if f"{name}_norm_weights" in w:
                total = (total - total.mean(1, keepdims=True)) / np.sqrt(total.var(1, keepdims=True) + 1e-8)
                total *= w[f"{name}_norm_weights"]
            return (squash if name == "cell" else ACTIVATIONS["sigmoid"])(total + w[f"{name}_gate_bias"])

        forget = gate("forget", c)
        c = forget * c + (gate("input", c) if "input_gate_bias" in w else 1 - forget) * gate("cell", c)
        c = c.clip(-cell_clip, cell_clip) if cell_clip else c
        h = gate("output", c) * squash(c)
        if "projection_weights" in w:
            h = h @ w["projection_weights"].T + w.get("projection_bias", 0)
            h = h.clip(-projection_clip, projection_clip) if projection_clip else h
        return [h, c]

    return step


@each_type
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_rnn(ops, element, activation):
    x, cell = ops.random(element, [3, 5]), rnn_cell(ops, element, 3, 5, 4)
    expected = rnn_step(cell, activation)(x.real, cell["hidden_state"].real)
    assert_close(ops.run("RNN", x, **cell, activation=activation), expected * 2)


@each_type
@pytest.mark.parametrize("time_major", [0, 1])
def test_sequence_rnn(ops, element, time_major):
    x, cell = ops.random(element, [3, 4, 5]), rnn_cell(ops, element, 3 + time_major, 5, 19)
    expected = unroll(rnn_step(cell, "tanh"), x.real, [cell["hidden_state"].real], time_major)
    for count in (1, 2):
        options = {"activation": "tanh", "time_major": time_major, "output": [element] * count}
        assert_close(ops.run("UNIDIRECTIONAL_SEQUENCE_RNN", x, **cell, **options), expected[:count])


def both_ways(steps, states, x, auxiliary, linking, time_major, merge):
    joined = np.concatenate([x.real, auxiliary.real], 2)
    inputs = {"none": (x.real, x.real), "cross": (joined, joined), "parallel": (x.real, auxiliary.real)}[linking]
    forward, backward = (unroll(steps[i], inputs[i], states[i], time_major, backward=i) for i in range(2))
    sequences = [forward[0], backward[0]]
    return [*([np.concatenate(sequences, 2)] if merge else sequences), *forward[1:], *backward[1:]]


@pytest.mark.parametrize("linking", ["none", "cross", "parallel"])
@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize("merge", [False, True])
class TestBidirectional:
    def check(self, ops, operation, cells, steps, states, linking, time_major, merge):
        x, auxiliary = ops.random(F32, [3, 4, 5]), ops.random(F32, [3, 4, 2])
        expected = both_ways(steps, states, x, auxiliary, linking, time_major, merge)
        named = prefixed("fw_", cells[0]) | prefixed("bw_", cells[1])
        named |= {"aux_input": None if linking == "none" else auxiliary, "activation": "tanh"}
        for count in (2 - merge, len(expected)):
            results = ops.run(operation, x, **named, time_major=time_major, merge_outputs=merge, output=[F32] * count)
            assert_close(results, expected[:count])

    def test_rnn(self, ops, linking, time_major, merge):
        widths = (5, 2 if linking == "parallel" else 5)
        cells = [rnn_cell(ops, F32, 3 + time_major, width, units) for width, units in zip(widths, (6, 7), strict=True)]
        if linking == "cross":
            cells = [cell | {"aux_weights": matrix(ops, F32, len(cell["bias"].stored), 2)} for cell in cells]
        steps = [rnn_step(cell, "tanh", cell.get("aux_weights")) for cell in cells]
        states = [[cell["hidden_state"].real] for cell in cells]
        self.check(ops, "BIDIRECTIONAL_SEQUENCE_RNN", cells, steps, states, linking, time_major, merge)

    def test_lstm(self, ops, linking, time_major, merge):
        cells = [
            lstm_cell(ops, F32, 3 + time_major, 5, 6, peephole=True, norm=True),
            lstm_cell(ops, F32, 3 + time_major, 2 if linking == "parallel" else 5, 7, cifg=True, projection=3),
        ]
        if linking == "cross":
            cells[0] |= {f"aux_to_{gate}_weights": matrix(ops, F32, 6, 2) for gate in GATES}
            cells[1] |= {f"aux_to_{gate}_weights": matrix(ops, F32, 7, 2) for gate in GATES[1:]}
        steps, states = [lstm_step(cell) for cell in cells], [lstm_states(cell) for cell in cells]
        self.check(ops, "BIDIRECTIONAL_SEQUENCE_LSTM", cells, steps, states, linking, time_major, merge)


@each_type
@pytest.mark.parametrize("cifg", [False, True])
@pytest.mark.parametrize("extras", [{}, {"peephole": True, "projection": 3}, {"projection": 4, "norm": True}])
def test_lstm(ops, element, cifg, extras):
    x, cell = ops.random(element, [2, 5]), lstm_cell(ops, element, 2, 5, 6, cifg, **extras)
    clips = {"cell_clip": 0.25, "projection_clip": 0.125}
    output, cell_state = lstm_step(cell, **clips)(x.real, *lstm_states(cell))
    scratch = np.zeros([2, 6 * (4 - cifg)])
    assert_close(ops.run("LSTM", x, **cell, **clips), [scratch, output, cell_state, output])


@pytest.mark.parametrize("backend", ["reference", *TUNED])
@given(
    sizes=st.tuples(st.integers(1, 60), st.integers(1, 9), st.integers(1, 40), st.integers(4, 70)),
    features=st.tuples(st.booleans(), st.booleans(), st.integers(0, 1) | st.integers(0, 40), st.booleans()),
    activation=st.sampled_from(["tanh", "sigmoid", "relu1"]),
    time_major=st.booleans(),
    constant=st.booleans(),
)
def test_sequence_lstm(backend, sizes, features, activation, time_major, constant):
    ops, (steps, batches, width, units) = Harness([backend]), sizes
    steps = min(steps, 3) if backend == "reference" else steps
    x = ops.random(F32, [steps, batches, width] if time_major else [batches, steps, width])
    cell = lstm_cell(ops, F32, batches, width, units, *features)
    cell = {name: value.fixed() if constant else value for name, value in cell.items()}
    options = {"activation": activation, "cell_clip": 2.0 * constant, "projection_clip": 0.5 * time_major}
    results = ops.run("UNIDIRECTIONAL_SEQUENCE_LSTM", x, **cell, **options, time_major=time_major, output=[F32] * 3)
    assert_close(results, unroll(lstm_step(cell, **options), x.real, lstm_states(cell), time_major))


def test_threads_change_no_bit():
    ops, model = Harness([]), nnshim.Model()
    cell = lstm_cell(ops, F32, 16, 90, 150, projection=101, norm=True)
    constants = {name: model.constant(value.stored) for name, value in cell.items()}
    model.unidirectional_sequence_lstm(model.input(F32, [16, 7, 90]), **constants)
    x = ops.random(F32, [16, 7, 90]).stored
    one, three = (nnshim.compile(model, backends=["cpu"], threads=threads).run(x) for threads in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize(("batches", "steps"), [(0, 3), (2, 0)])
def test_an_empty_sequence_keeps_its_state(ops, batches, steps):
    x, cell = ops.random(F32, [batches, steps, 5]), lstm_cell(ops, F32, batches, 5, 4)
    results = ops.run("UNIDIRECTIONAL_SEQUENCE_LSTM", x, **cell, output=[F32] * 3)
    assert_close(results, [np.zeros([batches, steps, 4]), *lstm_states(cell)])


@each_type
@pytest.mark.parametrize(("rank", "depth", "slots"), [(1, 4, 4), (2, 4, 4), (2, 4, 3), (3, 1, 1)])
def test_svdf(ops, element, rank, depth, slots):
    filters = 3 * rank
    x, bias, state = ops.random(element, [2, 5]), ops.random(element, [3]), ops.random(element, [2, filters * slots])
    features, times = matrix(ops, element, filters, 5), matrix(ops, element, filters, depth)
    memory = np.dstack([state.real.reshape(2, filters, slots)[..., : depth - 1], x.real @ features.real.T])
    sums = (memory * times.real).reshape(2, 3, -1).sum(2)
    next_state = np.dstack([memory[..., 1:], np.zeros([2, filters, slots - depth + 1])]).reshape(2, -1)
    assert_close(
        ops.run("SVDF", x, features, times, bias, state, rank, "relu"), [next_state, (sums + bias.real).clip(0)]
    )
    assert_close(ops.run("SVDF", x, features, times, None, state, rank), [next_state, sums])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"input_gate_bias": None}, "lacks the input gate's bias"),
        ({"input_to_input_weights": None}, "has the recurrent-to-input weights, but not"),
        ({"cell_to_output_weights": data(np.ones(4))}, "lacks the cell-to-input weights"),
        ({"forget_norm_weights": data(np.ones(4))}, "has the forget gate's layer norm weights, but not"),
        ({"projection_bias": data(np.ones(4))}, "has the projection bias, but not"),
        (
            {"recurrent_to_cell_weights": data(np.ones([4, 5]))},
            r"recurrent-to-cell weights is \[4, 5\], expected \[4, 4\]",
        ),
        ({"cell_state": data(np.ones([3, 4]))}, r"cell state is \[3, 4\], expected \[2, 4\]"),
        ({"activation": 5}, "activation"),
        ({"cell_clip": -1.0}, "clips are -1"),
    ],
)
def test_a_malformed_lstm_is_refused(ops, change, message):
    with pytest.raises(nnshim.Error, match=message):
        ops.run("LSTM", ops.random(F32, [2, 5]), **lstm_cell(ops, F32, 2, 5, 4) | change)
