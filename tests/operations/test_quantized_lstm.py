"""The integer LSTMs must match to the bit: an error of one step would carry into every later one."""

import nnshim
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nnshim import ElementType
from operations.harness import I32, Harness, data
from tflite_peer import LiteRt
from tflite_writer import Graph, Tensor, constant, write

BACKENDS = [name for name in nnshim.backends() if name != "cpu"]
GATES = ["input", "forget", "cell", "output"]


def tflite_lstm(rng, shape, units, cell_exponent, gain, cifg, peephole, projection, norm, time_major):
    batches, width, size = shape[time_major], shape[2], projection or units

    def weights(*dims, dtype="int8", largest=gain):
        limit = np.iinfo(dtype).max
        return constant(
            rng.integers(-limit, limit, dims, endpoint=True), dtype, scale=largest / limit * rng.uniform(0.5, 1)
        )

    def bias(count=units):
        return constant(rng.integers(-9000, 9000, count), "int32", scale=1e-4)

    def gates(make, count=4, present=True):
        return [make() if present and (gate or not cifg) else None for gate in range(count)]

    result = {"scale": 0.008, "zero_point": int(rng.integers(-9, 9))}
    hidden = {"scale": 0.007, "zero_point": 5} if projection else result
    graph = Graph()
    inputs = [
        graph.input(Tensor("int8", shape, scale=0.02, zero_point=int(rng.integers(-128, 128)))),
        *gates(lambda: weights(units, width)),
        *gates(lambda: weights(units, size)),
        *gates(lambda: weights(units, dtype="int16", largest=1), 3, peephole),
        *gates(bias),
        *([weights(size, units, largest=0.3), bias(size)] if projection else [None, None]),
        Tensor("int8", [batches, size], is_variable=True, **result),
        Tensor("int16", [batches, units], scale=2.0**cell_exponent, is_variable=True),
        *gates(lambda: weights(units, dtype="int16", largest=2), 4, norm),
    ]
    intermediates = [
        *(Tensor("int16", [0], scale=rng.uniform(2e-4, 2e-3)) for _ in GATES),
        Tensor("int8", [0], **hidden),
    ]
    output = Tensor("int8", [*shape[:2], size], **result)
    options = {"activation": 4, "cell_clip": float(rng.choice([0, 0.9])), "time_major": time_major}
    graph.add("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, output, intermediates=intermediates, **options)
    return write(graph.output(output))


def assert_tracks_litert(model, runs):
    peer = LiteRt(model)
    expected = [peer.run(x) for x in runs]
    for backend in BACKENDS:
        compiled = nnshim.compile(model, backends=[backend])
        np.testing.assert_array_equal([compiled.run(x) for x in runs], expected, err_msg=backend)


@given(
    shape=st.tuples(st.integers(1, 8), st.integers(1, 8), st.integers(1, 40)),
    units=st.integers(2, 70),
    cell_exponent=st.integers(-15, -9),
    gain=st.sampled_from([0.05, 0.5, 8]),
    features=st.tuples(st.booleans(), st.booleans(), st.just(0) | st.integers(1, 40), st.booleans(), st.booleans()),
)
def test_sequence_lstm_matches_litert(shape, units, cell_exponent, gain, features):
    rng, (cifg, peephole, projection, *others) = np.random.default_rng(units), features
    peephole &= not 0 < projection < units  # LiteRT counts its peepholes by the output size
    model = tflite_lstm(rng, shape, units, cell_exponent, gain, cifg, peephole, projection, *others)
    assert_tracks_litert(model, rng.integers(-128, 128, [3, *shape], np.int8))


def test_a_trained_model_tracks_litert(shared):
    """Its last two operators round differently, so only a step's difference is allowed there, and never a drift."""
    model = (shared / "models" / "dtln_lstm_int8.tflite").read_bytes()
    peer, compiled = LiteRt(model), nnshim.compile(model, backends=["cpu"])
    for frame in np.random.default_rng(0).integers(-128, -64, [500, 1, 1, 257], np.int8):
        np.testing.assert_allclose(compiled.run(frame), peer.run(frame), rtol=0, atol=3)


def plain_cell(x, cell_state, **changes):
    """A QUANTIZED_LSTM with no weights to speak of, whose biases are its gates' sums in steps of 2^-12."""
    units, state = cell_state.stored.shape[1], ElementType("qint8", 2**-7)
    zeros = ElementType("qsymm8", 2**-12 / x.element.scale)
    cell = {"output_state": data([[0]], state), "cell_state": cell_state}
    cell |= {"projection_weights": data(np.zeros([1, units]), zeros)}
    for gate in GATES:
        cell |= {f"input_to_{gate}_weights": data(np.zeros([units, 1]), zeros), f"{gate}_intermediate_scale": 2**-12}
        cell |= {f"recurrent_to_{gate}_weights": data(np.zeros([units, 1]), zeros)}
        cell |= {f"{gate}_gate_bias": data(np.zeros(units), I32)}
    return (
        cell | {"hidden_zero_point": 0, "hidden_scale": 2**-7, "output": [state, cell_state.element, state]} | changes
    )


X = data([[0]], ElementType("qint8", 1.0))


@pytest.mark.parametrize("gate", ["forget", "cell"])
def test_every_input_of_the_activations(gate):
    sums = np.arange(-(2**15), 2**15)
    start = data(np.full([1, sums.size], 32767 if gate == "forget" else 0), ElementType("qsymm16", 2**-15))
    wide_open = data(np.full(sums.size, 32767), I32)
    cell = plain_cell(X, start, input_gate_bias=wide_open, **{f"{gate}_gate_bias": data(sums, I32)})
    states = [Harness([backend]).run("QUANTIZED_LSTM", X, **cell)[1].real for backend in BACKENDS]
    exact = 1 / (1 + np.exp(-sums / 4096)) if gate == "forget" else np.tanh(sums / 4096) / (1 + np.exp(-8))
    np.testing.assert_allclose(states[0][0], exact, rtol=0, atol=5e-4)
    np.testing.assert_array_equal(states, [states[0]] * len(states))


def test_every_unit_has_its_peephole_behind_a_narrow_projection(ops):
    state = ElementType("qsymm16", 2**-11)
    start, peephole = ops.random(state, [1, 21]), ops.random(ElementType("qsymm16", 2**-15), [21], -1, 1)
    peepholes = {f"cell_to_{gate}_weights": peephole for gate in ("input", "forget", "output")}
    _, result, _ = ops.run("QUANTIZED_LSTM", X, **plain_cell(X, start, **peepholes))
    np.testing.assert_allclose(result.real, start.real / (1 + np.exp(-start.real * peephole.real)), rtol=0, atol=2e-3)


def test_the_projection_clips_around_its_zero_point(ops):
    state = ElementType("qint8", 1 / 64, 20)
    cell = plain_cell(X, data([[0, 0]], ElementType("qsymm16", 2**-11)), output_state=data([[0]], state))
    cell["output"] = [state, cell["cell_state"].element, state]
    for sign in (-1, 1):
        *_, output = ops.run("QUANTIZED_LSTM", X, **cell, projection_bias=data([sign << 20], I32), projection_clip=0.5)
        assert output.real == sign * 0.5


@pytest.mark.parametrize("scale", [0.0003, 2**-8, 2**-16])
def test_the_cell_scale_must_suit_fixed_point(ops, scale):
    with pytest.raises(nnshim.Error, match="expected a power of two"):
        ops.run("QUANTIZED_LSTM", X, **plain_cell(X, data([[0]], ElementType("qsymm16", scale))))


def test_16bit_lstm_joins_its_weights_recurrent_first(ops):
    unit, state, weight = (
        ElementType("quint8", 2**-7, 128),
        ElementType("qsymm16", 2**-11),
        ElementType("quint8", 0.004, 100),
    )
    x, h, c = ops.random(unit, [2, 3], -1, 1), ops.random(unit, [2, 5], -1, 1), ops.random(state, [2, 5])
    cell, sums = {}, {}
    for gate in GATES:
        w, r, b = (
            ops.random(weight, [5, 3], -0.4, 0.6),
            ops.random(weight, [5, 5], -0.4, 0.6),
            ops.random(I32, [5], -3e3, 3e3),
        )
        cell |= {f"input_to_{gate}_weights": w, f"recurrent_to_{gate}_weights": r, f"{gate}_gate_bias": b}
        sums[gate] = np.hstack([x.real, h.real]) @ np.hstack([r.real, w.real]).T + b.stored * 0.004 / 128
    opened = {gate: 1 / (1 + np.exp(-total)) for gate, total in sums.items()}
    next_c = opened["forget"] * c.real + opened["input"] * np.tanh(sums["cell"])
    results = ops.run("QUANTIZED_16BIT_LSTM", x, **cell, cell_state=c, output_state=h, output=[state, unit])
    np.testing.assert_allclose(results[0].real, next_c, rtol=0, atol=3 * 2**-11)
    np.testing.assert_allclose(results[1].real, opened["output"] * np.tanh(next_c), rtol=0, atol=2**-7)
