"""Runs one operation of a Model, and compares its results with numbers that NumPy computed."""

from dataclasses import dataclass, replace

import nnshim
import numpy as np
from nnshim import ElementType

F32, F16, I32, I64, BOOL = map(ElementType, ("float32", "float16", "int32", "int64", "bool"))
U8 = ElementType("quint8", 1 / 32, 120)
I8 = ElementType("qint8", 1 / 32, -9)
I16 = ElementType("qsymm16", 1 / 4096)
FLOATS = [F32, F16]
REALS = [*FLOATS, U8, I8, I16]
NUMBERS = [*REALS, I32, I64]
ALL = [*NUMBERS, BOOL]


@dataclass(frozen=True)
class Data:
    """A tensor for an operation: a model's input unless it is `constant`."""

    stored: np.ndarray
    element: ElementType
    constant: bool = False

    @property
    def real(self):
        """The numbers that it stands for, at full precision."""
        return self.element.dequantize(self.stored).astype(np.float64) if is_real(self.element) else self.stored

    def fixed(self):
        return replace(self, constant=True)


def is_real(element):
    return element.quantized or element.storage.kind == "f"


def data(values, element=F32):
    """Takes the values as stored."""
    return Data(np.array(values, element.storage), element)


def rescaled(element, factor):
    """The same type over a range `factor` times as wide, around another zero point."""
    if not element.quantized:
        return element
    return element._replace(scale=element.scale * factor, zero_point=element.zero_point and element.zero_point + 5)


def to_layout(array, nchw):
    return array.transpose(0, 3, 1, 2) if nchw else array


class Harness:
    def __init__(self, backends):
        self.backends = backends
        self.rng = np.random.default_rng(0)

    def random(self, element, shape, low=-3, high=3):
        if element == BOOL:
            return data(self.rng.random(shape) < 0.5, BOOL)
        if not is_real(element):
            return data(self.rng.integers(int(low * 10), int(high * 10), shape), element)
        return Data(element.quantize(self.rng.uniform(low, high, shape)), element)

    def execute(self, model, arrays):
        return nnshim.compile(model, backends=self.backends).run(*arrays)

    def run(self, operation, *operands, extended=True, **named):
        """The operation's outputs. Each Data among the arguments becomes a tensor."""
        model, arrays = nnshim.Model(extended=extended), []

        def declare(value):
            if isinstance(value, list) and value and isinstance(value[0], Data):
                return [declare(item) for item in value]
            if not isinstance(value, Data):
                return value
            if value.constant:
                return model.constant(value.stored, value.element)
            arrays.append(value.stored)
            return model.input(value.element, value.stored.shape)

        operands, named = map(declare, operands), {name: declare(value) for name, value in named.items()}
        outputs = model.add_operation(operation, *operands, **named)
        return [Data(array, tensor.element) for array, tensor in zip(self.execute(model, arrays), outputs, strict=True)]

    def check(self, expected, operation, *operands, **named):
        """A quantized result must be less than a step from the unrounded one. Integers must be exact."""
        [result] = self.run(operation, *operands, **named)
        expected, element = np.asarray(expected), result.element
        assert result.stored.shape == expected.shape
        if element.quantized:
            limits = np.iinfo(element.storage)
            steps = np.clip(expected / element.single_scale + element.zero_point, limits.min, limits.max)
            np.testing.assert_allclose(result.stored, steps, rtol=0, atol=0.99)
        elif is_real(element):
            tolerance = 1e-5 if element == F32 else 2e-3
            np.testing.assert_allclose(result.stored, expected, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(result.stored, expected)

    def check_stored(self, expected, operation, *operands, **named):
        """For operations that only move elements, which must come through untouched."""
        [result] = self.run(operation, *operands, **named)
        np.testing.assert_array_equal(result.stored, np.asarray(expected, result.stored.dtype), strict=True)
