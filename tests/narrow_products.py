"""Float products whose weights are stored in 4, 8 or 16 bits."""

import numpy as np
from tflite_writer import Graph, Tensor, constant, write

FORMS = ["int8", "int8 by channel", "int4 by channel", "int4 in blocks", "int8 in blocks"]


def narrow(form, shape, rng):
    """A constant, and the numbers that it stands for."""
    if form == "float16":
        stored = rng.normal(size=shape).astype("float16")
        return constant(stored), stored.astype(float)
    top = 7 if "int4" in form else 127
    steps = rng.integers(-top - ("int4" in form), top + 1, shape).astype("int8")
    pairs = steps.reshape(-1, 2) if top == 7 else None
    data = steps if pairs is None else (pairs[:, 0] & 15 | pairs[:, 1] << 4).tobytes()
    count = steps.size // 32 if "blocks" in form else shape[0] if "channel" in form else 1
    scales = (rng.uniform(0.5, 1, count) / top).astype("float16")
    reals = (steps.reshape(count, -1) * scales[:, None].astype(float)).reshape(shape)
    if "blocks" in form:
        return Tensor(form[:4], shape, data=data, blocks=(constant(scales.reshape(shape[0], -1)), 32)), reals
    return Tensor(form[:4], shape, scales.astype(float).tolist(), [0] * count, data=data), reals


def product(form, size, *, dynamic, flexible=()):
    (rows, depth, channels), rng, graph = size, np.random.default_rng(size), Graph()
    weights, reals = narrow(form, (channels, depth), rng)
    if not dynamic:
        weights = graph.add("DEQUANTIZE", [weights], Tensor("float32", reals.shape))
    bias, x = rng.normal(size=channels).astype("float32"), rng.normal(size=(rows, depth)).astype("float32")
    inputs = [graph.input(Tensor("float32", x.shape, flexible=flexible)), weights, constant(bias)]
    result = Tensor("float32", [rows, channels], flexible=flexible)
    graph.output(graph.add("FULLY_CONNECTED", inputs, result, version=12, asymmetric_quantize_inputs=True))
    return write(graph), x, x @ reals.T + bias


def error(actual, expected):
    return np.sqrt(np.mean((actual - expected) ** 2) / np.mean(expected**2))
