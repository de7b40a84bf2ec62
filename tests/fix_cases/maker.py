"""Builds the cases, and collects them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from tflite_peer import LiteRt, OpResolverType
from tflite_writer import Graph, Tensor, constant, write

KERNELS = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES


class Maker(Graph):
    """A graph with random operands, whose shapes LiteRT fills in."""

    def __init__(self, seed=0, signature=None):
        super().__init__(signature)
        self.rng, self.subgraphs, self.ranges, self.finish = np.random.default_rng(seed), [], {}, lambda data: data

    def number(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.number(0, len(choices) - 1)]

    def shape(self, rank, low=1, high=4):
        return [self.number(low, high) for _ in range(rank)]

    def broadcastable(self, shape):
        return [self.pick(1, size) for size in shape][self.number(0, 1) :]

    def x(self, shape, dtype="float32", within=None, **fields):
        if dtype == "int8":
            fields = {"scale": 0.05, "zero_point": -3} | fields
        tensor = self.input(Tensor(dtype, list(shape), **fields))
        self.ranges[tensor] = within
        return tensor

    def floats(self, *shape):
        return constant(self.rng.normal(size=shape).astype(np.float32))

    def weights(self, *shape, axis=None, most=127):
        scale = self.rng.uniform(0.5, 1, () if axis is None else shape[axis]) / most / 4
        return constant(self.rng.integers(-most, most + 1, shape), np.int8, scale=scale, axis=axis or 0)

    def four_bits(self, *shape, axis=None):
        tensor = self.weights(*shape, axis=axis, most=7)
        nibbles = np.resize(tensor.data, tensor.data.size + tensor.data.size % 2).view(np.uint8) & 15
        tensor.dtype, tensor.data = "int4", nibbles[::2] | nibbles[1::2] << 4
        return tensor

    def bias(self, x, weights, count):
        if x.dtype == "float32":
            return self.floats(count)
        return constant(self.rng.integers(-500, 500, count), np.int32, scale=x.scale * weights.scale)

    def op(self, name, *inputs, like=None, count=None, **options):
        like = like or next(x for x in inputs if isinstance(x, Tensor))
        like = Tensor(like) if isinstance(like, str) else like
        made = [Tensor(like.dtype, None, like.scale, like.zero_point) for _ in range(count or 1)]
        return self.add(name, inputs, made if count else made[0], **options)

    def high(self, shape, dtype="float32"):
        """An input of rank 1, reshaped."""
        return self.op("RESHAPE", self.x([int(np.prod(shape))], dtype), list(shape))

    def flat(self, x):
        return self.op("RESHAPE", x, [-1])

    def positions(self, *shape, size=9):
        """Integers whose range can be seen from the graph."""
        return self.op("ARG_MAX", self.x([*shape, size]), -1, like="int32", output_type=schema.TensorType.INT32)

    def subgraph(self):
        self.subgraphs.append(graph := Maker(self.number(0, 999)))
        return graph, len(self.subgraphs)

    def sample(self):
        def of(tensor):
            if tensor.dtype == "float32":
                return self.rng.uniform(*self.ranges.get(tensor) or (-4, 4), tensor.shape).astype(np.float32)
            low, high = self.ranges.get(tensor) or {"int8": (-128, 128), "bool": (0, 2)}.get(tensor.dtype, (-99, 99))
            return np.asarray(self.rng.integers(low, high, tensor.shape)).astype(tensor.dtype)

        return [np.asarray(of(tensor)) for tensor in self.inputs]

    def file(self, outputs):
        self.output(*(outputs if isinstance(outputs, list) else [outputs]))
        unknown = [y for _, _, _, results, *_ in self.operators for y in results if y.shape is None]
        for index, tensor in enumerate(unknown):
            tensor.name = f"y{index}"
        if unknown:
            peer = LiteRt(self.finish(write(self, *self.subgraphs)), KERNELS, experimental_preserve_all_tensors=True)
            peer.run(*self.sample())
            shapes = {entry["name"]: entry["shape"].tolist() for entry in peer.interpreter.get_tensor_details()}
            for tensor in unknown:
                tensor.shape = shapes[tensor.name]
        return self.finish(write(self, *self.subgraphs))


class Case(NamedTuple):
    rule: str
    make: Callable
    android: int = 13
    share: float = 2e-6  # of the largest float
    steps: int = 0
    whole: bool = True  # NNAPI gets all of the result
    tolerance: float | None = None
    has_peer: bool = True  # LiteRT's own kernels run the original


MENDED, LEFT = [], []


def mends(rule, **fields):
    return lambda make: MENDED.append(Case(rule, make, **fields)) or make


def leaves(rule, make, **fields):
    LEFT.append(Case(rule, make, **fields))


def conv(m, x, weights, channels, name="CONV_2D", **options):
    options = {"padding": m.number(0, 1), "stride_w": m.number(1, 2), "stride_h": m.number(1, 2)} | options
    return m.op(name, x, weights, m.bias(x, weights, channels), **options)


def image(m, channels, dtype="float32"):
    return m.x([m.number(1, 2), m.number(3, 6), m.number(3, 6), channels], dtype)


def dense(m, x, weights, **options):
    return m.op("FULLY_CONNECTED", x, weights, m.bias(x, weights, weights.shape[0]), **options)
