"""Cases for arithmetic and types."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from tflite_writer import Tensor, constant

from fix_cases.maker import dense, image, leaves, mends

# Arithmetic

mends("gelu", android=10, share=3e-7)(lambda m: m.op("GELU", m.x([40, 50], within=(-9, 9)), approximate=m.pick(0, 1)))
leaves("gelu", lambda m: m.op("GELU", m.x([3], "int8")))


@mends("formula", android=10)
def formulas(m):
    shape = m.shape(3, 2)
    x, y = m.x(shape), m.x(shape, within=(0.5, 2))
    halves = m.op("MUL", m.op("FLOOR", m.op("ADD", x, x)), 0.5)
    of_one = [m.op(name, z) for name in ("CEIL", "ELU", "RELU_0_TO_1", "ROUND", "SIGN", "SQUARE") for z in (x, halves)]
    return [*of_one, m.op("ADD_N", x, y, x), m.op("FLOOR_DIV", x, y)]


leaves("formula", lambda m: m.op("FLOOR_DIV", m.x([3], "int32"), 3))


@mends("integer-division")
def row_and_column(m):
    at, width = m.op("SUB", m.positions(30, size=50), 20), m.number(1, 9)
    return [m.op("FLOOR_DIV", at, width), m.op("FLOOR_MOD", at, width)]


leaves("integer-division", lambda m: m.op("FLOOR_DIV", m.x([3], "int32"), 3))
mends("reduce-all")(lambda m: m.op("REDUCE_ALL", m.x([3, 2, 2], "bool"), [m.number(0, 2)], keep_dims=m.pick(0, 1)))
leaves("reduce-all", lambda m: m.op("REDUCE_ANY", m.x([3, 2], "bool"), [1]))
mends("cumsum")(
    lambda m: m.op("CUMSUM", m.x(m.shape(3)), m.number(-3, 2), exclusive=m.pick(0, 1), reverse=m.pick(0, 1))
)
leaves("cumsum", lambda m: m.op("CUMSUM", m.x([4], "int32"), 0))


def spectrum(m, height):
    transformed = m.op("RFFT2D", m.x([3, height, m.number(9, 20)]), [height, 16], like="complex64")
    return [
        m.op(name, m.op("RESHAPE", transformed, [-1, 9]), like="float32") for name in ("COMPLEX_ABS", "REAL", "IMAG")
    ]


mends("fourier")(lambda m: spectrum(m, 1))
leaves("fourier", lambda m: spectrum(m, 2))


@mends("select", android=10)
def broadcast_select(m):
    shape = m.shape(3, 2)
    condition = m.x(m.broadcastable(shape), "bool")
    return m.op("SELECT_V2", condition, m.x(shape), m.floats(*m.broadcastable(shape)), like="float32")


mends("select")(lambda m: m.op("SELECT", m.x([3], "bool"), m.x([3, 3]), m.x([3, 3]), like="float32"))
leaves("select", lambda m: m.op("SELECT", m.x([3], "bool"), m.x([3]), m.x([3]), like="float32"))

# Types


@mends("cast")
def mask(m):
    flags = m.op("CAST", m.x(m.shape(2), m.pick("int32", "float32"), (-1, 2)), like="bool")
    return m.op("CAST", flags, like=m.pick("int32", "float32"))


leaves("cast", lambda m: m.op("CAST", m.x([3], "int64"), like="int32"))


@mends("int64")
def wide_indices(m):
    at = m.op("ARG_MAX", m.x([2, 3, 5]), 2, like="int64", output_type=schema.TensorType.INT64)
    at = m.op("ADD", m.op("TRANSPOSE", at, [1, 0]), constant(m.number(0, 3), np.int64), version=4)
    return m.op("GATHER", m.x([8]), at)


leaves("int64", lambda m: m.op("MUL", m.op("CAST", m.x([3], "int32"), like="int64"), constant(2, np.int64), version=5))
mends("as-float")(
    lambda m: m.op("TRANSPOSE", m.op("RESHAPE", m.x([6], "bool"), m.pick([2, 3], [3, 2])), [1, 0], version=3)
)
mends("as-float", android=10)(lambda m: m.op("ADD", m.op("RESHAPE", m.positions(6), [2, 3]), m.number(-9, 9)))
leaves("as-float", lambda m: m.op("RESHAPE", m.x([6], "int32"), [2, 3]))


@mends("quantized", android=11, steps=1)
def quantized_functions(m):
    x, positive = m.x([3, 9], "int8"), m.x([3, 9], "int8", (-99, 128), zero_point=-128)
    results = [
        m.op("SUM", x, [m.number(0, 1)], version=2),
        m.op("DIV", m.x([3, 9], "int8", (0, 128)), positive),
        m.op("GELU", x, version=2),
    ]
    return results + [m.op(name, positive, version=2) for name in ("SQRT", "RSQRT", "LOG", "ABS")]


leaves("quantized", lambda m: m.op("LOGISTIC", m.x([3], "int8"), like=Tensor("int8", scale=1 / 256, zero_point=-128)))


@mends("quantized", android=11, steps=1)
def saturating_functions(m):
    x = m.x([200], "int8", (-128, -116), zero_point=-128)
    return [m.op(name, x, like=Tensor("int8", scale=0.02), version=2) for name in ("RSQRT", "LOG")]


@mends("rescaling-relu", android=10, steps=1)
def rescaling_relu(m):
    like = Tensor("int8", scale=m.rng.uniform(0.01, 0.04), zero_point=m.number(-128, 0))
    return m.op(m.pick("RELU", "RELU6", "RELU_N1_TO_1"), m.x([99], "int8"), like=like)


leaves("rescaling-relu", lambda m: m.op("RELU", m.x([3], "int8")))


def widened(m, x):
    return dense(m, m.add("DEQUANTIZE", [x], Tensor("float32", [2, 3]), version=3), m.floats(2, 3))


mends("float16-data", whole=False)(lambda m: widened(m, m.x([2, 3], "float16", (-4, 4))))
leaves("float16-data", lambda m: widened(m, constant(np.ones((2, 3), np.float16))))


@mends("int16", share=2e-3, tolerance=0.01)
def sixteen_bits(m):
    x = m.op("QUANTIZE", image(m, 3), like=Tensor("int16", scale=16 / 32767), version=2)
    weights = m.weights(4, 3, 3, 3, axis=0)
    bias = constant(m.rng.integers(-9999, 9999, 4), np.int64, scale=x.scale * weights.scale)
    y = m.op("CONV_2D", x, weights, bias, stride_w=1, stride_h=1, version=3)
    return m.op("DEQUANTIZE", m.op("CONCATENATION", y, x, axis=3, version=3), like="float32", version=3)


leaves("int16", lambda m: m.op("RELU", m.x([3], "int8")))
