import numpy as np
from tflite_writer import Tensor, constant

from tflite_cases.draw import EIGHT_BIT, FLOAT, INDEX, NUMBERS, QUANTIZED, case
from tflite_cases.sparse import sparse

# Each function's domain and range.
RANGES = {
    "ABS": ((-4, 4), (0, 4)),
    "COS": ((-2000, 2000), (-1, 1)),
    "ELU": ((-4, 4), (-1, 4)),
    "EXP": ((-2, 2), (0, 8)),
    "HARD_SWISH": ((-5, 5), (-1, 5)),
    "LOG": ((0.5, 8), (-1, 3)),
    "RELU": ((-4, 4), (0, 4)),
    "RELU6": ((-2, 8), (0, 6)),
    "RELU_0_TO_1": ((-1, 2), (0, 1)),
    "RELU_N1_TO_1": ((-2, 2), (-1, 1)),
    "RSQRT": ((0.5, 8), (0, 2)),
    "SQRT": ((0.1, 8), (0, 3)),
}


@case("CEIL COS FLOOR SIN SQUARE", FLOAT)
@case("NEG", f"{FLOAT} {INDEX}")
@case("SIGN", f"{FLOAT} int32")
@case("ABS", f"{FLOAT} int8 int16 int32")
@case("ELU EXP LOG RSQRT SQRT", f"{FLOAT} int8")
@case("HARD_SWISH RELU6 RELU_0_TO_1 RELU_N1_TO_1", f"{FLOAT} {EIGHT_BIT}")
@case("RELU", f"{FLOAT} {QUANTIZED}")
@case("LOGICAL_NOT", "bool")
def unary(d):
    domain, span = RANGES.get(d.name, ((-4, 4), (-4, 4)))
    d.add([d.input(d.shape(), *domain)], d.type(*span))


@case("ROUND", FLOAT)
def round_(d):
    d.share = 0
    halves = np.array(d.ints(30, -9, 9)) / 2
    d.add([d.given([*halves, *d.rng.uniform(-9, 9, 30), 0.49999997, -0.49999997, 2**23 + 1, 1e30], FLOAT)], d.type())


@case("LOGISTIC TANH", f"{FLOAT} {QUANTIZED}")
def squashing(d):
    if d.dtype == "int16":
        d.steps = 8  # LiteRT interpolates in a table
    d.add([d.input(d.shape())], d.fixed(0 if d.name == "LOGISTIC" else -1, 1))


@case("GELU", f"{FLOAT} {EIGHT_BIT}")
def gelu(d):
    d.add([d.input(d.shape())], d.type(-1, 4), approximate=d.flag())


@case("LEAKY_RELU", f"{FLOAT} {QUANTIZED}")
def leaky_relu(d):
    d.add([d.input(d.shape())], d.type(), alpha=d.pick(0.2, 0.01, 1.5, -0.5, 0.0))


@case("PRELU", f"{FLOAT} {EIGHT_BIT}")
def prelu(d):
    shape = d.shape(1, 4)
    d.add([d.input(shape), d.operand(d.broadcasting(shape), -1, 1)], d.type())


def pair(d, highest_rank=5, second=(-4, 4), same_type=False):
    shape = d.shape(0, highest_rank)
    a = d.input(d.broadcasting(shape))
    return [a, d.operand(d.broadcasting(shape), *second, like=a if same_type else None)]


@case("ADD SUB MUL", NUMBERS)
def arithmetic(d):
    rescales = {} if d.name == "MUL" else {"pot_scale_int16": False}
    d.add(pair(d), d.type(-16, 16), activation=d.int(0, 3), **rescales)


@case("DIV", f"{FLOAT} int32 {EIGHT_BIT}")
def div(d):
    d.add(pair(d, second=(1, 3) if d.is_quantized else d.pick((1, 3), (-3, -1))), d.type(), activation=d.int(0, 3))


@case("FLOOR_DIV", f"{FLOAT} int32")
@case("FLOOR_MOD", f"{FLOAT} {INDEX}")
def floored(d):
    d.add(pair(d, 4, second=d.pick((1, 3), (-3, -1))), d.type())


@case("ATAN2", FLOAT)
def atan2(d):
    shape = d.shape()
    d.add([d.input(shape), d.operand(shape)], d.type())


def any_integers(d, shape, dtype):
    limits = np.iinfo(dtype)
    return d.given(d.rng.integers(limits.min, limits.max, shape, dtype, endpoint=True), dtype)


@case("BITWISE_XOR RIGHT_SHIFT", f"{EIGHT_BIT} int16 uint16 int32")
def bitwise(d):
    d.steps, shape = 0, d.shape(1, 4)
    other = d.broadcasting(shape)
    shifts = d.name == "RIGHT_SHIFT"
    b = d.given(d.rng.integers(0, 40, other), d.dtype) if shifts else any_integers(d, other, d.dtype)
    d.add([any_integers(d, shape, d.dtype), b], Tensor(d.dtype))


@case("ADD MUL", "plain_int16")
@case("FLOOR_DIV FLOOR_MOD", "plain_int8 plain_int16")
def plain_arithmetic(d):
    """Narrow integers without quantization."""
    dtype, shape = d.variant.removeprefix("plain_"), d.shape(1, 4)
    divisors = d.rng.choice([-7, -2, 3, 100], shape)
    b = d.given(divisors, dtype) if d.name.startswith("FLOOR") else any_integers(d, shape, dtype)
    d.add([any_integers(d, shape, dtype), b], Tensor(dtype))


@case("CAST", "overflow")
def overflowing_cast(d):
    source, target = (d.pick(*f"{QUANTIZED} uint16 {INDEX}".split()) for _ in range(2))
    d.add([any_integers(d, [9], source)], Tensor(target))


@case("BITCAST", f"{FLOAT} {EIGHT_BIT} int16 {INDEX}")
def bitcast(d):
    d.steps, target = 0, d.pick("uint8", "int16", "int32", "int64")
    ratio = np.dtype(target).itemsize // np.dtype(d.dtype).itemsize
    d.add([d.input(d.shape(1, 3) + [ratio] * (ratio > 1))], Tensor(target))


@case("BUCKETIZE", f"{FLOAT} {INDEX}")
def bucketize(d):
    d.add([d.input(d.shape(1))], Tensor("int32"), boundaries=sorted(map(float, d.ints(d.int(1, 9), -4, 4))))


@case("FAKE_QUANT", FLOAT)
def fake_quant(d):
    d.share = 1e-6
    d.add([d.input(d.shape(1))], d.type(), min=-d.rng.uniform(0, 3), max=d.rng.uniform(1, 3), num_bits=d.pick(4, 8, 16))


@case("QUANTIZE", "to_int32 from_int32")
def quantize_int32(d):
    wide, narrow = Tensor("int32", scale=d.pick(1e-3, 3e-6), zero_point=d.int(-5, 5)), d.type(dtype="int16")
    d.steps = 1
    if d.variant == "to_int32":
        d.add([d.input(d.shape(1), like=narrow)], wide)
    else:
        d.add([d.input(d.shape(1), like=wide)], d.pick(narrow, d.type(dtype="int8")))


@case("DEQUANTIZE", "zero_points")
def dequantize_with_zero_points(d):
    shape, dtype = [size + 1 for size in d.shape(1, 4)], d.pick(*EIGHT_BIT.split())
    axis, limits = d.int(0, len(shape) - 1), np.iinfo(dtype)
    stored, zeros = (d.rng.integers(limits.min, limits.max, size) for size in (shape, shape[axis]))
    d.share = 1e-6
    d.add(
        [constant(stored, dtype, scale=d.rng.uniform(0.1, 1, shape[axis]), zero_point=zeros, axis=axis)], Tensor(FLOAT)
    )


@case("POW", f"{FLOAT} int32")
def power(d):
    shape = d.shape(0, 4)
    d.add([d.input(shape, 0.5, 4), d.operand(d.broadcasting(shape), 0, 3)], d.type())


@case("SQUARED_DIFFERENCE", f"{FLOAT} int8 int32")
def squared_difference(d):
    d.add(pair(d, 4), d.type(0, 64))


@case("MAXIMUM MINIMUM", NUMBERS)
def extreme(d):
    d.move(pair(d, same_type=True))


@case("EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL", f"{FLOAT} {EIGHT_BIT} {INDEX}")
@case("EQUAL NOT_EQUAL LOGICAL_AND LOGICAL_OR", "bool")
def comparison(d):
    d.steps = 0
    d.add(pair(d, 4, same_type=True), Tensor("bool"))


@case("ADD_N", f"{FLOAT} int32")
def add_n(d):
    shape = d.shape()
    d.add([d.input(shape) for _ in range(d.int(2, 5))], d.type())


@case("SELECT SELECT_V2", f"{NUMBERS} bool")
def select(d):
    shape = d.shape(1, 4)
    if d.name == "SELECT":
        shapes = [d.pick(shape, shape[:1], []), shape, shape]
    else:
        shapes = [d.broadcasting(shape) for _ in range(3)]
    x = d.input(shapes[1])
    d.move([d.input(shapes[0], dtype="bool"), x, d.operand(shapes[2], like=x)], data=1)
    # For a single element, LiteRT keeps the shape that is declared.
    d.graph.outputs[0].shape = shape if d.name == "SELECT" else np.broadcast_shapes(*shapes)


@case("CAST", f"{NUMBERS} bool float16")
def cast(d):
    """Of stored values, whatever the quantization says."""
    d.steps = 0
    target = d.pick(*NUMBERS.split(), "bool", "float16")
    x = d.given(d.rng.uniform(0, 3, d.shape(1)) * d.pick(1, 40), d.dtype)
    x.scale = d.pick(None, 0.5) if d.is_quantized else None
    d.add([x], Tensor(target))


@case("QUANTIZE", f"{FLOAT} {QUANTIZED}")
def quantize(d):
    d.steps = 1
    targets = {"uint8": EIGHT_BIT, "int16": "int8 int16"}.get(d.dtype, QUANTIZED)
    d.add([d.input(d.shape())], d.type(-3, 5, d.pick(*targets.split())))


@case("DEQUANTIZE", f"{QUANTIZED} float16 hybrid")
def dequantize(d):
    d.share, shape = 1e-6, d.shape(1)
    x = d.symmetric(shape, axis=d.int(0, len(shape) - 1)) if d.variant == "hybrid" else d.operand(shape)
    d.add([x], Tensor(FLOAT))


@case("DENSIFY", f"{FLOAT} float16 int8")
def densify(d):
    shape = [size * 2 for size in d.shape(2, 4)]
    dense = d.constant(shape)
    dense.data = dense.data * (d.rng.random(shape) < 0.2)
    d.move([sparse(d, constant(dense.data, scale=dense.scale))])
