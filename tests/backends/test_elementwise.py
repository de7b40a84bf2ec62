import math

import nnshim
import numpy as np
import pytest
from layer_checks import (
    BOOL,
    FLOAT,
    HALF,
    INT,
    LONG,
    Operand,
    check_graph,
    check_layer,
    operand,
    pick,
    quantized,
    random_shape,
    real_types,
    seeds,
)
from nnshim import ElementType

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

A, B = 1.5, -0.75
ACTIVATIONS = {
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Tanh": lambda x: A * np.tanh(B * x),
    "Linear": lambda x: A * x + B,
    "Relu": lambda x: np.maximum(x, 0),
    "BoundedRelu": lambda x: np.clip(x, B, A),
    "SoftRelu": lambda x: np.logaddexp(x, 0),
    "LeakyRelu": lambda x: np.where(x < 0, A * x, x),
    "Abs": np.abs,
    "Sqrt": np.sqrt,
    "Square": np.square,
    "Elu": lambda x: np.where(x < 0, A * np.expm1(x), x),
    "HardSwish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "Gelu": lambda x: x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2,
}
UNARY = {
    "Abs": np.abs,
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Sqrt": np.sqrt,
    "Exp": np.exp,
    "Neg": np.negative,
    "Log": np.log,
    "Sin": np.sin,
    "Ceil": np.ceil,
}
FUNCTIONS = [
    *(("Activation", {"function": name, "a": A, "b": B}, function) for name, function in ACTIVATIONS.items()),
    *(("ElementwiseUnary", {"operation": name}, function) for name, function in UNARY.items()),
    ("Floor", {}, np.floor),
]
each_function = pytest.mark.parametrize(("layer", "fields", "function"), FUNCTIONS)
BINARY = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "SquaredDifference": lambda x, y: (x - y) ** 2,
}
COMPARISONS = {
    "Equal": np.equal,
    "NotEqual": np.not_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}


def broadcasting(rng, elements):
    """Operands that each lack some axes of one shape. Any but the first may be a constant."""
    shape = random_shape(rng)
    operands = []
    for index, element in enumerate(elements):
        own = shape if rng.random() < 0.4 else [pick(rng, [1, dim]) for dim in shape][rng.integers(len(shape) + 1) :]
        operands.append(operand(rng, element, own, is_constant=index > 0 and rng.random() < 0.4))
    return operands


@each_function
@seeds(6)
def test_function(rng, layer, fields, function):
    element, output = real_types(rng, 2)
    x = operand(rng, element, random_shape(rng))
    check_layer(layer, [x], function(x.reals), output, **fields)


@each_function
def test_function_over_all_floats(layer, fields, function):
    samples = np.arange(0, 2**32, 200_003).astype(np.uint32).view(np.float32)
    special = [0.0, -0.0, np.nan, 88.7, 88.8, -87.5, -104, 11_999, 12_001]
    stored = np.concatenate([samples, np.linspace(-20, 20, 20_001), special], dtype=np.float32)
    x = Operand(FLOAT, stored)
    check_layer(layer, [x], function(x.reals), **fields)


@pytest.mark.parametrize(("layer", "fields", "function"), [f for f in FUNCTIONS if "Swish" not in str(f[1])])
def test_function_of_infinity(layer, fields, function):
    x = Operand(FLOAT, np.full(3, np.inf, np.float32))
    check_layer(layer, [x], function(x.reals), **fields)


@pytest.mark.parametrize(
    ("operation", "function"), [*BINARY.items(), ("Div", np.divide), ("Power", np.power)], ids=lambda x: str(x)[:17]
)
@seeds(25)
def test_binary(rng, operation, function):
    *elements, output = real_types(rng, 3)
    if output.quantized and rng.random() < 0.3:
        elements = [output, output]
    x, y = broadcasting(rng, elements)
    if operation == "Power":
        # The error of a dequantized exponent grows with the result.
        y = Operand(FLOAT, np.round(y.reals).astype(np.float32) / 2, y.is_constant)
    check_layer("ElementwiseBinary", [x, y], function(x.reals, y.reals), output, operation=operation)


def test_power_over_all_floats():
    rng = np.random.default_rng(0)
    x = rng.integers(2**32, size=20_000, dtype=np.uint32).view(np.float32)
    x[::2] = 1 + rng.normal(0, 0.01, 10_000)
    y = (rng.uniform(-140, 140, x.size) / np.log2(abs(x))).astype(np.float32)
    x, y = Operand(FLOAT, x), Operand(FLOAT, np.where(x < 0, np.round(y), y))
    check_layer("ElementwiseBinary", [x, y], x.reals**y.reals, operation="Power")


@pytest.mark.parametrize("exponent", [2, 3, 0.5, -1])
def test_constant_power(exponent):
    x = operand(np.random.default_rng(0), FLOAT, [37])
    y = Operand(FLOAT, np.array(exponent, np.float32), is_constant=True)
    check_layer("ElementwiseBinary", [x, y], x.reals**exponent, operation="Power")


@seeds(5)
def test_floor_division_of_floats(rng):
    x, y = broadcasting(rng, [FLOAT, FLOAT])
    check_layer("ElementwiseBinary", [x, y], np.floor(x.stored / y.stored), exact=True, operation="FloorDiv")


def truncating_divide(x, y):
    return x // y + ((x % y != 0) & ((x < 0) != (y < 0)))


@pytest.mark.parametrize("element", [INT, LONG], ids=str)
@pytest.mark.parametrize(
    ("operation", "function"),
    [*BINARY.items(), ("FloorDiv", np.floor_divide), ("Div", truncating_divide)],
    ids=lambda x: str(x)[:17],
)
@seeds(5)
def test_integers_are_exact_and_wrap(rng, element, operation, function):
    x, y = broadcasting(rng, [element, element])
    y.stored = np.asarray(y.stored >> rng.integers(0, 8 * y.stored.itemsize, y.stored.shape), y.stored.dtype)
    x.stored.flat[0] = np.iinfo(x.stored.dtype).min
    expected = function(x.stored, y.stored)
    check_layer("ElementwiseBinary", [x, y], expected, exact=True, tuned=element == INT, operation=operation)


@pytest.mark.parametrize("operation", ["Abs", "Neg"])
@seeds(3)
def test_sign_of_integers(rng, operation):
    x = operand(rng, INT, random_shape(rng))
    check_layer("ElementwiseUnary", [x], UNARY[operation](x.stored), exact=True, operation=operation)


@seeds(25)
def test_prelu(rng):
    *elements, output = real_types(rng, 3)
    x, alpha = broadcasting(rng, elements)
    check_layer("Prelu", [x, alpha], np.where(x.reals < 0, alpha.reals * x.reals, x.reals), output)


@pytest.mark.parametrize("operation", COMPARISONS)
@seeds(12)
def test_comparison(rng, operation):
    element = pick(rng, [FLOAT, INT, BOOL, quantized(rng)])
    x, y = broadcasting(rng, [element, element])
    for side in (x, y) if element == FLOAT else ():
        side.stored = np.where(abs(side.stored) > 6, np.nan, np.round(side.stored)).astype(np.float32)
    check_layer("Comparison", [x, y], COMPARISONS[operation](x.stored, y.stored), BOOL, operation=operation)


@seeds(10)
def test_logic(rng):
    x, y = broadcasting(rng, [BOOL, BOOL])
    expected = {"And": x.stored & y.stored, "Or": x.stored | y.stored}
    negated = ~x.stored
    x.stored = np.asarray(x.stored * np.uint8(200)).view(bool)  # any byte but 0 is true
    for operation, result in expected.items():
        check_layer("LogicalBinary", [x, y], result, exact=True, operation=operation)
    check_layer("ElementwiseUnary", [x], negated, exact=True, operation="LogicalNot")


@seeds(25)
def test_select(rng):
    *elements, output = pick(rng, [real_types(rng, 3), [INT] * 3, [quantized(rng, ["qint8", "qsymm16"])] * 3])
    condition, x, y = broadcasting(rng, [BOOL, *elements])
    check_layer("Select", [condition, x, y], np.where(condition.stored, x.reals, y.reals), output)


@seeds(40)
def test_quantize_and_dequantize(rng):
    narrow = [quantized(rng, ["qint8", "quint8", "qsymm8", "qsymm16", "quint16"]) for _ in range(2)]
    x = operand(rng, pick(rng, [FLOAT, HALF, narrow[0]]), random_shape(rng))
    if not x.element.quantized:
        x.stored.flat[:3] = [np.nan, np.inf, -np.inf]
    check_layer("Quantize", [x], x.reals, narrow[1])
    y = operand(rng, narrow[0], random_shape(rng))
    check_layer("Dequantize", [y], y.reals, pick(rng, [FLOAT, HALF]))


def test_quantizing_rounds_ties_away_from_zero():
    x = Operand(FLOAT, np.arange(-20, 20, dtype=np.float32) / 4)
    check_layer("Quantize", [x], x.reals, ElementType("qint8", 0.5, 3), exact=True)


def test_a_change_of_signedness_is_exact():
    x = Operand(ElementType("quint8", 0.5, 130), np.arange(256, dtype=np.uint8))
    check_layer("Quantize", [x], x.reals, ElementType("qint8", 0.5, 2), exact=True)


CAST_TYPES = [FLOAT, HALF, INT, BOOL, ElementType("quint8", 0.25, 7), ElementType("qsymm16", 3.0)]


@pytest.mark.parametrize("output", CAST_TYPES, ids=str)
@pytest.mark.parametrize("element", CAST_TYPES, ids=str)
def test_cast_keeps_stored_values(element, output):
    x = operand(np.random.default_rng(0), element, [75])
    if element in (FLOAT, HALF):
        x.stored = (x.stored * np.logspace(-2, 10 if element == FLOAT else 3, 75)).astype(element.storage)
    stored = x.stored.astype(np.float64)
    if output.storage.kind in "iu":
        stored = np.trunc(stored).clip(np.iinfo(output.storage).min, np.iinfo(output.storage).max)
    check_layer("Cast", [x], Operand(output, stored.astype(output.storage)).reals, output, exact=True)


def test_every_half_survives_widening_and_rounds_to_even():
    halves = np.arange(2**16).astype(np.uint16).view(np.float16)
    halves = halves[~np.isnan(halves)]
    check_layer("Cast", [Operand(HALF, halves)], halves, FLOAT, exact=True)
    between = (halves[:-1].astype(np.float32) + halves[1:]) / 2
    between = between[~np.isnan(between)]
    check_layer("Cast", [Operand(FLOAT, between)], between, HALF, exact=True)


@seeds(10)
def test_batch_normalization(rng):
    element, output = real_types(rng, 2)
    x = operand(rng, element, random_shape(rng, 4))
    mean, variance, beta, gamma = (operand(rng, FLOAT, x.stored.shape[-1:], is_constant=True) for _ in range(4))
    variance.stored = abs(variance.stored) + 1
    expected = gamma.reals * (x.reals - mean.reals) / np.sqrt(variance.reals + 0.25) + beta.reals
    check_layer("BatchNormalization", [x, mean, variance, beta, gamma], expected, output, epsilon=0.25)


def grow(rng, graph, tensors, element):
    """Add a layer that does not magnify errors, mostly on the latest tensor."""
    x = tensors[-1] if rng.random() < 0.8 else pick(rng, tensors)
    if rng.random() < 0.5:
        function = pick(rng, ["Sigmoid", "Relu", "BoundedRelu", "Abs"])
        output = x.element if "Relu" in function else element
        return graph.add("Activation", x, function=function, a=A, b=B, output=output)
    operation = pick(rng, ["Add", "Sub", "Maximum", "Minimum"])
    return graph.add("ElementwiseBinary", x, pick(rng, tensors), operation=operation, output=element)


@seeds(60)
def test_fused_layers_equal_the_same_layers_apart(rng):
    elements = real_types(rng, 30)
    operands = broadcasting(rng, elements[: rng.integers(1, 4)])
    arrays = [x.stored for x in operands if not x.is_constant]
    seed, count = rng.integers(1000), rng.integers(2, 25)

    def build(exposes_all):
        graph, choices = nnshim.Graph(), np.random.default_rng(seed)
        tensors = [
            graph.constant(x.stored, x.element) if x.is_constant else graph.input(x.element, x.stored.shape)
            for x in operands
        ]
        for element in elements[:count]:
            tensors.append(grow(choices, graph, tensors, element))
        graph.output(*tensors[len(operands) if exposes_all else -1 :])
        return graph

    if elements[0] == FLOAT:
        check_graph(build(exposes_all=False), arrays, slack=1e-5 * count)
    fused, apart = (nnshim.compile(build(flag), backends=["cpu"]).run(*arrays)[-1] for flag in (False, True))
    # A table is computed in doubles, and the kernel that it replaces in floats.
    np.testing.assert_allclose(fused.astype(float), apart, rtol=0, atol=0 if elements[0] == FLOAT else 1)


def test_a_function_of_one_8_bit_tensor_is_one_exact_step():
    graph = nnshim.Graph()
    x = graph.input(ElementType("qint8", 0.05, 3), [256])
    gate = graph.add("Activation", graph.add("Dequantize", x, output=FLOAT), function="Sigmoid")
    gate = graph.add("Quantize", gate, output=ElementType("qint8", 1 / 256, -128))
    graph.output(graph.add("ElementwiseBinary", x, gate, operation="Mul", output=ElementType("qint8", 0.03, -100)))
    every_byte = np.arange(-128, 128, dtype=np.int8)
    check_graph(graph, [every_byte], exact=True)
    assert len(nnshim.compile(graph).profile(every_byte)) == 1
