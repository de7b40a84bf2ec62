import zlib

import numpy as np
from ai_edge_litert.interpreter import OpResolverType
from tflite_writer import Graph, Tensor, constant

FLOAT, EIGHT_BIT, INDEX = "float32", "uint8 int8", "int32 int64"
QUANTIZED = f"{EIGHT_BIT} int16"
NUMBERS = f"{FLOAT} {QUANTIZED} {INDEX}"

CASES = {}  # by operator and variant, which is usually a type


def case(names, variants):
    def register(function):
        CASES.update({(name, variant): function for name in names.split() for variant in variants.split()})
        return function

    return register


class Draw:
    """A random graph of one operator, its inputs for each run, and how far from LiteRT the results may lie."""

    def __init__(self, name, variant, trial):
        self.name, self.variant = name, variant
        self.dtype = FLOAT if variant == "hybrid" else variant
        self.rng = np.random.default_rng([zlib.crc32(f"{name} {variant}".encode()), trial])
        self.graph, self.sources = Graph(), []
        self.runs, self.kernels = 1, OpResolverType.BUILTIN_REF
        # Rounding moves a quantized result by a step. A hybrid kernel of LiteRT's also rounds its input to 8 bits.
        self.steps, self.share = int(self.is_quantized), 0.03 if variant == "hybrid" else 1e-5
        CASES[name, variant](self)

    @property
    def is_quantized(self):
        return self.dtype in QUANTIZED.split()

    def int(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def ints(self, count, low, high):
        return [self.int(low, high) for _ in range(count)]

    def flag(self):
        return bool(self.int(0, 1))

    def pick(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def shape(self, lowest_rank=0, highest_rank=5):
        return self.ints(self.int(lowest_rank, highest_rank), 1, 4)

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def broadcasting(self, shape):
        return [self.pick(size, size, 1) for size in shape][self.pick(0, self.int(0, len(shape))) :]

    def type(self, low=-4.0, high=4.0, dtype=None):
        """A tensor without a shape. If it is quantized, it spans about this range."""
        dtype = dtype or self.dtype
        if dtype not in QUANTIZED.split():
            return Tensor(dtype)
        low, high = min(low, 0) * self.rng.uniform(1, 1.3), max(high, 0) * self.rng.uniform(1, 1.3)
        if dtype == "int16":
            return Tensor(dtype, scale=max(-low, high) / 32767)
        scale = (high - low) / 255
        return Tensor(dtype, scale=scale, zero_point=round(-low / scale) + int(np.iinfo(dtype).min))

    def fixed(self, low, high):
        """A type whose range the operator dictates."""
        if self.dtype == "int16":
            return Tensor("int16", scale=max(-low, high) / 32768)
        if not self.is_quantized:
            return Tensor(self.dtype)
        scale, limits = (high - low) / 256, np.iinfo(self.dtype)
        return Tensor(self.dtype, scale=scale, zero_point=min(round(-low / scale) + int(limits.min), int(limits.max)))

    @staticmethod
    def like(tensor, shape=None):
        return Tensor(tensor.dtype, shape, tensor.scale, tensor.zero_point)

    def values(self, tensor, low, high):
        real = self.rng.uniform(low, high, tensor.shape)
        if tensor.dtype == "bool":
            return np.asarray(real > (low + high) / 2)
        if tensor.dtype.startswith("float"):
            return np.asarray(real, tensor.dtype)
        return np.asarray(np.rint(real / (tensor.scale or 1) + tensor.zero_point), tensor.dtype)

    def input(self, shape, low=-4.0, high=4.0, dtype=None, like=None):
        tensor = self.like(like or self.type(low, high, dtype), shape)
        self.sources.append(lambda: self.values(tensor, low, high))
        return self.graph.input(tensor)

    def given(self, values, dtype="int32"):
        """An input that holds these values."""
        array = np.asarray(values, dtype)
        self.sources.append(lambda: array)
        return self.graph.input(Tensor(dtype, array.shape))

    def constant(self, shape, low=-1.0, high=1.0, dtype=None, like=None):
        tensor = self.like(like or self.type(low, high, dtype), shape)
        tensor.data = self.values(tensor, low, high)
        return tensor

    def operand(self, shape, low=-4.0, high=4.0, **type_):
        return self.pick(self.input, self.constant)(shape, low, high, **type_)

    def parameter(self, values, dtypes="int32"):
        """Mostly a constant, and sometimes known only at run time."""
        dtype = self.pick(*dtypes.split())
        return self.given(values, dtype) if self.int(0, 3) == 0 else constant(values, dtype)

    def symmetric(self, shape, largest=1.0, axis=None, dtype="int8"):
        """Quantized weights, by channel along `axis`."""
        top = int(np.iinfo(dtype).max)
        scale = largest / top * self.rng.uniform(0.5, 1, None if axis is None else shape[axis])
        return constant(self.rng.integers(-top, top + 1, shape), dtype, scale=scale, axis=axis or 0)

    def add(self, inputs, outputs, **options):
        self.graph.add(self.name, inputs, outputs, **options)
        self.graph.output(*(outputs if isinstance(outputs, list) else [outputs]))

    def move(self, inputs, data=0, count=None, **options):
        """Add the operator as one that only moves elements, and so must be exact."""
        self.steps, self.share = 0, 0
        outputs = [self.like(inputs[data]) for _ in range(count or 1)]
        self.add(inputs, outputs, **options)
