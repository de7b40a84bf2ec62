import math

import nnshim
import numpy as np
import pytest
from nnshim import ElementType
from operations.harness import ALL, BOOL, F16, F32, FLOATS, I8, I16, I32, I64, NUMBERS, REALS, U8, data, rescaled

BROADCASTS = [
    ((2, 3, 5), (2, 3, 5)),
    ((4, 1, 2), (5, 4, 3, 1)),
    ((3, 17), (1,)),
    ((0, 3), (3,)),
    ((2, 1, 2, 1, 3), (2, 3)),
]
ACTIVATIONS = {"none": (-np.inf, np.inf), "relu": (0, np.inf), "relu1": (-1, 1), "relu6": (0, 6)}


def gelu(x):
    return x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))


BINARY = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "MAXIMUM": np.maximum, "MINIMUM": np.minimum}
COMPARISONS = {
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
}
UNARY = {
    "RELU": lambda x: np.maximum(x, 0),
    "RELU1": lambda x: np.clip(x, -1, 1),
    "RELU6": lambda x: np.clip(x, 0, 6),
    "LOGISTIC": lambda x: 1 / (1 + np.exp(-x)),
    "TANH": np.tanh,
    "HARD_SWISH": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "GELU": gelu,
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "EXP": np.exp,
    "SIN": np.sin,
    "ABS": np.abs,
    "NEG": np.negative,
}
OF_POSITIVES = {"LOG": np.log, "SQRT": np.sqrt, "RSQRT": lambda x: x**-0.5}


@pytest.mark.parametrize("element", NUMBERS)
@pytest.mark.parametrize("name", BINARY)
def test_arithmetic_broadcasts(ops, name, element):
    for shape_a, shape_b in BROADCASTS:
        a, b = ops.random(element, shape_a), ops.random(rescaled(element, 1.5), shape_b)
        ops.check(BINARY[name](a.real, b.real), name, a, b, output=rescaled(element, 2.5))


@pytest.mark.parametrize("element", [F32, U8, I8, I32])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_fused_activations(ops, activation, element):
    a, b = ops.random(element, [50], -4, 4), ops.random(element, [50], -4, 4).fixed()
    expected = np.clip(a.real + b.real, *ACTIVATIONS[activation])
    ops.check(expected, "ADD", a, b, activation, output=rescaled(element, 2))


@pytest.mark.parametrize("element", REALS)
def test_div_and_pow(ops, element):
    a, b = ops.random(element, [4, 6], 0.2, 2), ops.random(element, [6], 0.6, 1.5)
    ops.check(a.real / b.real, "DIV", a, b)
    ops.check(a.real**b.real, "POW", a, b)


@pytest.mark.parametrize("element", [I32, I64])
def test_integer_division_rounds_as_each_operation_says(ops, element):
    a, b = data([5, -5, 5, -5, 6, 2**31 - 1], element), data([2, 2, -2, -2, -3, 2], element)
    ops.check([2, -3, -3, 2, -2, 2**30 - 1], "DIV", a, b)
    ops.check([2, -3, -3, 2, -2, 2**30 - 1], "FLOOR_DIV", a, b)
    ops.check([2, -2, -2, 2, -2, 2**30 - 1], "TRUNCATE_DIV", a, b)
    ops.check([1, 1, -1, -1, 0, 1], "FLOOR_MOD", a, b)


@pytest.mark.parametrize("element", FLOATS)
def test_floor_div_and_mod_of_floats(ops, element):
    a, b = data([5.5, -5.5, 5.5, -5.5, 6], element), data([2, 2, -2, -2, 1.5], element)
    ops.check(a.real // b.real, "FLOOR_DIV", a, b)
    ops.check(a.real % b.real, "FLOOR_MOD", a, b)


@pytest.mark.parametrize("element", FLOATS)
def test_floor_mod_of_floats_is_exact_whatever_the_quotient(ops, element):
    a, b = data([[1], [-1], [60000], [-54321], [0.3]], element), data([0.1, -0.1, 0.003, 7], element)
    ops.check_stored(a.real % b.real, "FLOOR_MOD", a, b)


def test_integers_beyond_a_floats_precision_stay_exact(ops):
    ops.check([2**24 + 3], "ADD", data([2**24 + 1], I32), data([2], I32))
    ops.check([2**60 + 3], "ADD", data([2**60 + 1], I64), data([2], I64))
    ops.check([True], "LESS", data([2**60], I64), data([2**60 + 1], I64))
    ops.check([2**31 - 1], "ABS", data([1 - 2**31], I32))
    ops.check([1 - 2**31], "NEG", data([2**31 - 1], I32))


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("element", [F32, I32])
def test_add_n(ops, element, count):
    terms = [ops.random(element, [2, 3]) for _ in range(count)]
    ops.check(sum(term.real for term in terms), "ADD_N", terms)


@pytest.mark.parametrize("element", ALL)
@pytest.mark.parametrize("name", COMPARISONS)
def test_comparisons(ops, name, element):
    a, b = ops.random(element, [9, 1, 8], -0.2, 0.2), ops.random(rescaled(element, 2), [7, 8], -0.2, 0.2)
    ops.check(COMPARISONS[name](a.real, b.real), name, a, b)
    ops.check(COMPARISONS[name](a.real, a.real), name, a, a)


def test_logic(ops):
    a, b = ops.random(BOOL, [4, 1, 5]), ops.random(BOOL, [3, 5])
    ops.check(a.real & b.real, "LOGICAL_AND", a, b)
    ops.check(a.real | b.real, "LOGICAL_OR", a, b)
    ops.check(~a.real, "LOGICAL_NOT", a)


@pytest.mark.parametrize("element", ALL)
def test_select(ops, element):
    condition, a, b = ops.random(BOOL, [3, 1]), ops.random(element, [3, 4]), ops.random(rescaled(element, 2), [4])
    ops.check(np.where(condition.real, a.real, b.real), "SELECT", condition, a, b)


@pytest.mark.parametrize("element", REALS)
@pytest.mark.parametrize("name", [*UNARY, *OF_POSITIVES])
def test_functions(ops, name, element):
    x = ops.random(element, [3, 37], *((0.1, 3) if name in OF_POSITIVES else (-7, 7)))
    ops.check((UNARY | OF_POSITIVES)[name](x.real), name, x)


@pytest.mark.parametrize("element", REALS)
def test_activations_with_parameters(ops, element):
    x, alpha = ops.random(element, [2, 5, 4]), ops.random(element, [4], -1, 1)
    real = x.real
    ops.check(np.where(real < 0, real * alpha.real, real), "PRELU", x, alpha.fixed())
    ops.check(np.where(real < 0, 0.5 * np.expm1(real), real), "ELU", x, 0.5)
    ops.check(np.maximum(real, 0) + np.minimum(-0.5 * np.expm1(real), 0), "ELU", x, -0.5)
    approximate = real / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (real + 0.044715 * real**3)))
    ops.check(approximate, "GELU", x, approximate=True)


@pytest.mark.parametrize("quantized", [U8, I8, I16])
@pytest.mark.parametrize("real", FLOATS)
def test_quantize_and_dequantize(ops, real, quantized):
    x = ops.random(real, [70], -9, 9)
    ops.check(x.real, "QUANTIZE", x, output=quantized)
    q = ops.random(quantized, [70])
    ops.check(q.real, "DEQUANTIZE", q, output=real)
    ops.check(q.real, "QUANTIZE", q, output=rescaled(U8, 0.7))


def test_dequantize_per_channel(ops):
    x = data([[1, 2, 3], [-4, 5, 6]], ElementType("qsymm8", [1, 0.5, 2], axis=1))
    ops.check([[1, 1, 6], [-4, 2.5, 12]], "DEQUANTIZE", x, output=F32)


@pytest.mark.parametrize(
    ("source", "target", "values", "expected"),
    [
        (F32, I32, [1.9, -1.9, 3], [1, -1, 3]),
        (F32, U8, [-1, 1.9, 256], [0, 1, 255]),
        (U8, F16, [0, 7, 255], [0, 7, 255]),
        (I32, U8, [-1, 7, 256], [0, 7, 255]),
        (I8, rescaled(I8, 2), [-128, 3], [-128, 3]),
        (F32, BOOL, [0, 0.5, -2], [False, True, True]),
        (BOOL, I64, [True, False], [1, 0]),
        (I64, I32, [2**31 - 1, -5], [2**31 - 1, -5]),
    ],
)
def test_cast_ignores_quantization(ops, source, target, values, expected):
    ops.check_stored(expected, "CAST", data(values, source), output=target)


@pytest.mark.parametrize(
    ("operands", "message"),
    [
        ((data([1, 2]), data([1, 2, 3])), "do not broadcast"),
        ((data([1]), data([1]), 4), "activation is 4"),
        ((data([1], I32), data([1], I32), "relu"), "no activation on integers"),
    ],
)
def test_wrong_values_are_refused(ops, operands, message):
    with pytest.raises(nnshim.Error, match=message):
        ops.run("ADD", *operands, extended=False)
