"""For each rule of `fix`: random models that it must mend, and one like them that it must leave alone."""

import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from tflite_peer import LiteRt, OpResolverType
from tflite_writer import Graph, Tensor, constant, pack, write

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


# What a converter leaves in by accident


@mends("fold")
def flexible_batch(m):
    x = m.x([1, *m.shape(2)], flexible=(0,))
    shape = m.op("SHAPE", x, like="int32", out_type=schema.TensorType.INT32)
    batch = m.op("STRIDED_SLICE", shape, [0], [1], [1], shrink_axis_mask=1)
    return m.op("RESHAPE", m.op("TANH", x), m.op("PACK", batch, -1, values_count=2))


mends("fold")(lambda m: m.op("ADD", x := m.x(m.shape(2)), m.op("EXP", m.op("ZEROS_LIKE", x))))
leaves("fold", lambda m: m.op("RESHAPE", m.x([4]), m.x([1], "int32", (4, 5))))


@mends("version")
def inherited_version(m):
    x = m.x(m.shape(3), m.pick("float32", "int8"))
    return m.op(m.pick("ADD", "SUB"), x, x, version=4)


leaves("version", lambda m: m.op("ADD", x := m.x([3], "int64"), x, version=4))

# Subgraphs


@mends("composite")
def composite(m):
    shape, (inner, index) = m.shape(2), m.subgraph()
    x = inner.x(shape)
    inner.output(inner.add("MUL", [inner.add("TANH", [x], Tensor("float32", shape)), x], Tensor("float32", shape)), x)
    y, options = m.x(shape), {"name": "a.b", "composite_attributes": list(flexbuffers.Dumps({}))}
    for _ in range(2):
        outputs = [Tensor("float32", shape), Tensor("float32", shape)]
        y, same = m.add("STABLEHLO_COMPOSITE", [y], outputs, decomposition_subgraph_index=index, **options)
    return [y, same]


def branches(m, condition):
    shape = m.shape(2)
    for name in ("TANH", "NEG"):
        inner, _ = m.subgraph()
        inner.output(inner.add(name, [inner.x(shape)], Tensor("float32", shape)))
    return m.add("IF", [condition, m.x(shape)], Tensor("float32", shape), then_subgraph_index=1, else_subgraph_index=2)


mends("branch")(lambda m: branches(m, constant([m.pick(True, False)])))
leaves("branch", lambda m: branches(m, m.x([1], "bool")))
leaves("composite", lambda m: branches(m, constant([True])))


def recurrence(m, trips, limit):
    """As Keras converts one: a counter, a list of the results so far, a state and the sequence."""
    size = m.number(2, 4)

    def carried():
        shapes = [], [], [trips, 1, size], [1, size], [trips, 1, size]
        return [Tensor("float32" if shape else "int32", shape) for shape in shapes]

    (test, _), (body, _) = m.subgraph(), m.subgraph()
    test.inputs, body.inputs = carried(), carried()
    test.output(test.add("LESS", test.inputs[:2], Tensor("bool", [])))
    at, end, results, state, sequence = body.inputs
    following, item = body.op("ADD", at, 1), body.op("GATHER", sequence, at)
    state = body.op("TANH", body.op("ADD", item, body.op("FULLY_CONNECTED", state, m.floats(size, size), None)))
    before = body.op("SLICE", results, [0, 0, 0], body.op("CONCATENATION", body.op("RESHAPE", at, [1]), [-1, -1]))
    after = body.op("SLICE", results, body.op("CONCATENATION", body.op("RESHAPE", following, [1]), [0, 0]), [-1] * 3)
    results = body.op("CONCATENATION", before, body.op("RESHAPE", state, [1, 1, size]), after)
    for tensor, like in zip((following, results, state), (at, *body.inputs[2:4]), strict=True):
        tensor.shape = like.shape
    body.output(following, end, results, state, sequence)
    start = [0, limit, m.floats(trips, 1, size), m.floats(1, size), m.x([trips, 1, size])]
    return m.add("WHILE", start, carried(), cond_subgraph_index=1, body_subgraph_index=2)[2:4]


mends("unroll")(lambda m: recurrence(m, 5, m.number(1, 5)))
leaves("unroll", lambda m: recurrence(m, 3, m.x([], "int32", (0, 3))))

# Weights


def in_blocks(m, weights, size):
    """Gives 4-bit weights a scale for each block, which the writer cannot."""
    weights.name, scales = "blocks", m.rng.uniform(0.01, 0.1, (weights.shape[0], weights.shape[1] // size))

    def finish(data):
        model = schema.ModelT.InitFromPackedBuf(data)
        tensors = model.subgraphs[0].tensors
        details = schema.BlockwiseQuantizationT(scales=len(tensors), zeroPoints=-1, blockSize=size)
        next(x for x in tensors if x.name == b"blocks").quantization = schema.QuantizationParametersT(
            detailsType=schema.QuantizationDetails.BlockwiseQuantization, details=details
        )
        tensors.append(schema.TensorT(list(scales.shape), schema.TensorType.FLOAT16, len(model.buffers), "scales"))
        model.buffers.append(schema.BufferT(scales.astype(np.float16).ravel().view(np.uint8)))
        return pack(model)

    m.finish = finish
    return weights


def lookup(m, table, like="float32"):
    return m.op("EMBEDDING_LOOKUP", m.x([5], "int32", (0, table.shape[0])), table, like=like)


for android in (10, 13):
    mends("embedding", android=android)(lambda m: lookup(m, m.pick(m.weights, m.four_bits)(7, 6, axis=m.pick(0, None))))
mends("embedding")(lambda m: lookup(m, in_blocks(m, m.four_bits(6, 64), 32)))
leaves("embedding", lambda m: lookup(m, m.floats(4, 3)))
mends("embedding-as-gather")(lambda m: lookup(m, table := m.weights(*m.shape(2, 2)), like=table))
leaves("embedding-as-gather", lambda m: lookup(m, m.weights(4, 3)))

mends("int4", steps=1)(lambda m: conv(m, image(m, 4, "int8"), m.four_bits(6, 3, 3, 4, axis=0), 6, version=7))
leaves("int4", lambda m: conv(m, image(m, 4, "int8"), m.weights(6, 3, 3, 4, axis=0), 6, version=3))


def dense(m, x, weights, **options):
    return m.op("FULLY_CONNECTED", x, weights, m.bias(x, weights, weights.shape[0]), **options)


mends("blocks", share=1e-5)(lambda m: dense(m, m.x([3, 64]), in_blocks(m, m.four_bits(8, 64), 32)))
leaves("blocks", lambda m: dense(m, m.x([3, 8]), m.weights(8, 8, axis=0), version=12))


@mends("hybrid", share=0.02)  # LiteRT rounds the data of a hybrid operator to 8 bits, and NNAPI does not
def hybrid_depthwise(m):
    return conv(m, image(m, 4), m.weights(1, 3, 3, 4, axis=3), 4, "DEPTHWISE_CONV_2D", depth_multiplier=1, version=6)


leaves("hybrid", lambda m: dense(m, m.x([3, 8], "int8"), m.weights(4, 8), version=4))


@mends("unpack")
def sparse_weights(m):
    values = m.rng.normal(size=(4, 6)).astype(np.float32) * (m.rng.random((4, 6)) < 0.5)
    rows, columns = np.nonzero(values)
    segments, indices = (schema.Int32VectorT(x.tolist()) for x in (np.searchsorted(rows, range(5)), columns))
    levels = [schema.DimensionMetadataT(0, 4), schema.DimensionMetadataT(1, 0, 1, segments, 1, indices)]
    sparse = Tensor("float32", [4, 6], data=values[rows, columns])
    sparse.sparsity = schema.SparsityParametersT([0, 1], None, levels)
    return dense(m, m.x([2, 6]), sparse, version=8)


leaves("unpack", lambda m: dense(m, m.x([2, 6]), m.floats(4, 6)))


@mends("dequantize")
def weights_by_channel(m):
    weights = m.add("DEQUANTIZE", [m.weights(4, 6, axis=0)], Tensor("float32", [4, 6]), version=5)
    return dense(m, m.x([2, 6]), weights)


leaves("dequantize", lambda m: m.op("DEQUANTIZE", m.x([3], "int8"), like="float32"))

# Products

mends("dense-rank")(lambda m: m.flat(dense(m, m.high([*m.shape(4), 3]), m.floats(5, 3), keep_num_dims=True)))
mends("dense-rank", android=10)(lambda m: dense(m, m.x([*m.shape(2), 3]), m.floats(5, 3), keep_num_dims=True))
leaves("dense-rank", lambda m: dense(m, m.x([2, 2, 3]), m.floats(5, 3), keep_num_dims=True))


@mends("dense-as-conv", steps=1)
def dense_by_channel(m):
    x, weights = m.x([*m.shape(m.number(1, 2)), 8], "int8"), m.weights(5, 8, axis=0)
    return dense(m, x, weights, keep_num_dims=m.pick(False, True), activation=m.number(0, 1), version=5)


mends("dense-as-conv", share=0.02)(lambda m: dense(m, m.x([3, 16]), m.weights(5, 16, axis=0), version=12))


@mends("dense-as-conv", share=1e-5)
def asymmetric_hybrid(m):
    return dense(m, m.x([3, 16], within=(0, 4)), m.weights(5, 16), asymmetric_quantize_inputs=True, version=9)


leaves("dense-as-conv", lambda m: dense(m, m.x([3, 8], "int8"), m.weights(5, 8), version=4))
mends("bias")(lambda m: m.op("FULLY_CONNECTED", m.x([2, 3]), m.floats(m.number(1, 4), 3), version=6))
leaves("bias", lambda m: m.op("FULLY_CONNECTED", m.x([2, 3]), m.floats(4, 3), None))


def matmul(m, left, right, batches, others):
    (rows, depth, columns), adj_x, adj_y = m.shape(3, 2), m.pick(False, True), m.pick(False, True)
    a, b = [*batches, *[rows, depth][:: 1 - 2 * adj_x]], [*others, *[depth, columns][:: 1 - 2 * adj_y]]
    return m.op("BATCH_MATMUL", left(a), right(b), adj_x=adj_x, adj_y=adj_y)


mends("matmul-as-dense", android=11)(lambda m: matmul(m, m.x, lambda b: m.floats(*b), m.shape(2), m.pick([], [1])))


@mends("matmul-as-dense", android=11, steps=1)
def quantized_matmul(m):
    return matmul(m, lambda a: m.x(a, "int8"), lambda b: m.weights(*b), m.shape(1), [])


leaves("matmul-as-dense", lambda m: matmul(m, m.x, lambda b: m.floats(*b), [2], [2]))
mends("matmul-batches")(lambda m: matmul(m, m.x, m.x, [m.pick(1, 2), 3], m.pick([2, 1], [1])))
mends("matmul-batches")(lambda m: m.flat(matmul(m, m.high, m.high, [2, 3, 2], [2, m.pick(1, 3), 2])))
leaves("matmul-batches", lambda m: matmul(m, m.x, m.x, [2, 3], [2, 3]))
mends("matmul", android=10)(lambda m: matmul(m, m.x, m.x, batches := m.shape(2), m.broadcastable(batches)))
leaves("matmul", lambda m: matmul(m, m.x, m.x, [2], [2]))

# Convolutions and images


def grouped(m, groups, depth):
    dtype, channels = m.pick("float32", "int8"), groups * m.number(1, 2)
    shape = channels, 2, 3, depth
    weights = m.floats(*shape) if dtype == "float32" else m.weights(*shape, axis=0)
    return conv(m, image(m, groups * depth, dtype), weights, channels, activation=m.number(0, 1), version=6)


mends("depthwise", steps=1)(lambda m: grouped(m, m.number(2, 4), 1))
leaves("depthwise", lambda m: grouped(m, 2, 2))
mends("groups", android=10, steps=1)(lambda m: grouped(m, m.number(2, 3), m.number(2, 3)))
leaves("groups", lambda m: grouped(m, 1, 3))


def with_multiplier(m, stated):
    channels = 3 * m.number(1, 3)
    return conv(
        m,
        image(m, 3),
        m.floats(1, 2, 2, channels),
        channels,
        "DEPTHWISE_CONV_2D",
        depth_multiplier=stated * channels // 3,
    )


mends("multiplier")(lambda m: with_multiplier(m, False))
leaves("multiplier", lambda m: with_multiplier(m, True))


def transposed(m, weights):
    x, stride, side, is_same = image(m, 3), m.number(1, 2), weights.shape[1], m.pick(False, True)
    sizes = [size * stride + (0 if is_same else side - stride) for size in x.shape[1:3]]
    y, options = Tensor("float32", [x.shape[0], *sizes, 2]), struct.pack("<3i", 2 - is_same, stride, stride)
    return m.add("Convolution2DTransposeBias", [x, weights, m.floats(2)], y, custom=options)


mends("transpose-conv", has_peer=False)(lambda m: transposed(m, m.floats(2, side := m.number(2, 4), side, 3)))
leaves("transpose-conv", lambda m: transposed(m, m.x([2, 2, 2, 3])))


def quantized_transposed(m, axis):
    x, weights = m.x([1, 3, 3, 2], "int8"), m.weights(channels := m.number(2, 5), 2, 2, 2, axis=axis)
    operands = [1, 6, 6, channels], weights, x, m.bias(x, weights, channels)
    return m.op("TRANSPOSE_CONV", *operands, like=x, stride_w=2, stride_h=2, version=3)


mends("scale-by-channel")(lambda m: quantized_transposed(m, None))
leaves("scale-by-channel", lambda m: quantized_transposed(m, 0))


def conv_3d(m, weights):
    x = m.op("RESHAPE", m.x([2 * 5 * 4 * 4 * 2]), [2, 5, 4, 4, 2])
    options = {"stride_d": m.number(1, 2), "dilation_d_factor": m.number(1, 2)}
    return m.flat(conv(m, x, weights, 3, "CONV_3D", **options))


mends("conv-3d")(lambda m: conv_3d(m, m.floats(*m.shape(3, 1, 3), 2, 3)))
leaves("conv-3d", lambda m: conv_3d(m, m.x([2, 2, 2, 2, 3])))


def resize(m, name, *options):
    return m.op(name, image(m, 2), m.shape(2, 1, 11), version=3, **{m.pick(*options): True} if options else {})


for rule, name in ("nearest", "RESIZE_NEAREST_NEIGHBOR"), ("bilinear", "RESIZE_BILINEAR"):
    mends(rule, android=10)(lambda m, name=name: resize(m, name, "align_corners", "half_pixel_centers"))
    leaves(rule, lambda m, name=name: resize(m, name), android=10)


@mends("blocks-of-image")
def dilated_in_one_dimension(m):
    x = m.op("SPACE_TO_BATCH_ND", m.x([1, 6, 2]), [2], [[1, 3]], version=3)
    return m.op("BATCH_TO_SPACE_ND", x, [2], [m.shape(2, 0, 2)], version=3)


mends("blocks-of-image")(lambda m: m.op("BATCH_TO_SPACE_ND", m.x([4, 3, 3, 2]), [2, 2], [m.shape(2, 1, 2), [0, 1]]))
leaves("blocks-of-image", lambda m: m.op("BATCH_TO_SPACE_ND", m.x([4, 3, 3, 2]), [2, 2], [[0, 0], [0, 0]]))


def pool_and_unpool(m, side, stride):
    x, options = m.x([1, 2 * stride, 3 * stride, 2]), struct.pack("<10i", 1, stride, stride, side, side, *[0] * 5)
    pooled = m.add("MaxPoolingWithArgmax2D", [x], [Tensor("float32", [1, 2, 3, 2]) for _ in "ab"], custom=options)
    return m.add("MaxUnpooling2D", pooled, Tensor("float32", x.shape), custom=options)


for rule in ("pool-with-argmax", "unpool"):
    mends(rule, has_peer=False)(lambda m: pool_and_unpool(m, side := m.number(2, 3), side))
    leaves(rule, lambda m: pool_and_unpool(m, 3, 2))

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

# Indexing


@mends("gather")
def gather_by_batch(m):
    shape, axis = m.shape(4, 2), m.number(1, 3)
    batch_dims = m.number(1, min(axis, 2))
    indices = m.x([*shape[:batch_dims], 3], "int32", (0, shape[axis]))
    return m.op("GATHER", m.x(shape), indices, axis=axis, batch_dims=batch_dims, version=5)


mends("gather")(lambda m: m.op("GATHER", m.x(m.shape(3, 2)), m.number(0, 1), axis=m.number(-3, 2)))
mends("high-reshape")(
    lambda m: m.flat(m.op("GATHER", m.high(m.shape(5, 2)), m.x([2, 2], "int32", (0, 2)), axis=m.number(0, 4)))
)
leaves("gather", lambda m: m.op("GATHER", m.x([4, 3]), [1, 0]))


@mends("gather-nd", android=10)
def gather_nd(m):
    shape = [*m.shape(m.number(1, 2)), m.number(1, 3)]
    indices = m.pick(lambda: m.x(shape, "int32", (0, 2)), lambda: constant(m.rng.integers(0, 2, shape), np.int32))()
    return m.op("GATHER_ND", m.x(m.shape(3, 2)), indices)


leaves("gather-nd", lambda m: m.op("GATHER_ND", m.x([5000, 5000], "int8"), [[0, 1]]))


@mends("update-slice", android=10)
def update_slice(m):
    shape = m.shape(3, 2, 5)
    update = m.x([m.number(1, size - 1) if axis == 1 else m.pick(size, 1) for axis, size in enumerate(shape)])
    return m.op("DYNAMIC_UPDATE_SLICE", m.x(shape), update, m.x([3], "int32", (-1, 6)))


leaves("update-slice", lambda m: m.op("DYNAMIC_UPDATE_SLICE", m.x([3], "int8"), m.x([1], "int8", scale=1.0), [1]))
mends("one-hot")(
    lambda m: m.op("ONE_HOT", m.x(m.shape(2), "int32", (-1, 6)), 5, 2.0, -1.0, like="float32", axis=m.number(-1, 2))
)
leaves("one-hot", lambda m: m.op("ONE_HOT", m.x([2], "int32"), m.x([], "int32", (3, 4)), 1.0, 0.0, like="float32"))

# Movement

mends("reshape")(lambda m: m.flat(m.op("EXPAND_DIMS", m.x(m.shape(4)), m.number(0, 4))))
mends("reshape")(lambda m: m.op("RESHAPE", dense(m, m.x([1, 3]), m.floats(1, 3)), np.zeros(0, np.int32)))
leaves("reshape", lambda m: m.op("RESHAPE", m.x([1, 2, 1, 2, 3]), [4, 3]))
mends("broadcast")(
    lambda m: m.op("BROADCAST_TO", m.x(m.broadcastable(s := m.shape(4)), m.pick("float32", "int8")), s, version=3)
)
leaves("broadcast", lambda m: m.op("BROADCAST_TO", m.x([1]), m.x([1], "int32", (3, 4)), version=2))


@mends("pack", android=10)
def packed(m):
    shape, dtype = m.shape(m.number(1, 3)), m.pick("float32", "int8")
    return m.op("PACK", *(m.x(shape, dtype) for _ in range(3)), values_count=3, axis=m.number(-1, len(shape)))


leaves("pack", lambda m: m.op("PACK", m.x([2], "int32"), m.x([2], "int32"), values_count=2))


@mends("split", android=10)
def splits(m):
    x, axis = m.x([4, 4, 4], "int8"), m.number(-3, 2)
    parts = m.op("SPLIT", axis, x, count=2, num_splits=2) + m.op("SPLIT_V", x, [1, -1], axis, count=2, num_splits=2)
    return parts + m.op("UNPACK", x, count=4, num=4, axis=axis)


leaves("split", lambda m: m.op("SPLIT", m.x([], "int32", (0, 1)), m.x([4]), like="float32", count=2, num_splits=2))


@mends("slice")
def strided_slice(m):
    strides = [m.pick(1, 1, 2, -1, -2) for _ in range(5)]
    ends = [(m.pick(0, 1, -9), m.pick(-1, 3, 9))[:: 1 if stride > 0 else -1] for stride in strides]
    shrunk = sum(1 << axis for axis in range(1, 5) if ends[axis][0] in (0, 1) and m.pick(0, 1))
    masks = {"begin_mask": m.number(0, 31), "end_mask": m.number(0, 31), "shrink_axis_mask": shrunk}
    begin, end = map(list, zip(*ends, strict=True))
    return m.flat(m.op("STRIDED_SLICE", m.high([4] * 5), begin, end, strides, version=4, **masks))


@mends("slice")
def new_axis_and_ellipsis(m):
    new, dots = m.rng.permutation(3)[:2].tolist()
    masks = {"new_axis_mask": 1 << new, "ellipsis_mask": 1 << dots}
    return m.op("STRIDED_SLICE", m.x(m.shape(3, 3)), [1] * 3, [3] * 3, [1] * 3, version=6, **masks)


mends("high-reshape")(
    lambda m: m.flat(m.op("SLICE", m.high([3] * 5), m.shape(5, 0, 1), [m.pick(1, 2, -1) for _ in range(5)]))
)
leaves("slice", lambda m: m.op("STRIDED_SLICE", m.x([4]), m.x([1], "int32", (1, 2)), [3], [1]))
mends("reverse", android=11)(lambda m: m.op("REVERSE_V2", m.x(m.shape(3, 2)), m.pick([0], [-1], [1, 2])))
leaves("reverse", lambda m: m.op("REVERSE_V2", m.x([4]), m.x([1], "int32", (0, 1))))
mends("mirror-pad", android=11)(
    lambda m: m.op("MIRROR_PAD", m.x([3, 4]), [m.shape(2, 1, 2), m.shape(2, 0, 3)], mode=m.pick(0, 1))
)
leaves("mirror-pad", lambda m: m.op("MIRROR_PAD", m.x([3]), m.x([1, 2], "int32", (1, 2)), mode=0))


# Ranks


@mends("rank")
def high_arithmetic(m):
    shape = m.shape(5, 2, 3)
    y = m.op(m.pick("ADD", "MUL", "MAXIMUM"), m.high(m.broadcastable(shape)), m.high(shape))
    return m.flat(m.op("SOFTMAX", m.op("LOGISTIC", y), beta=1.0))


@mends("rank")
def high_reduction(m):
    axes, name = m.rng.permutation(6)[: m.number(1, 4)].tolist(), m.pick("MEAN", "SUM", "REDUCE_MAX")
    return m.flat(m.op(name, m.high(m.shape(6, 1, 3)), axes, keep_dims=m.pick(0, 1)))


@mends("rank")
def high_movement(m):
    x = m.op("TRANSPOSE", m.high(m.shape(5, 1, 3), m.pick("float32", "int8")), m.rng.permutation(5).tolist())
    x = m.op("PAD", m.op("TILE", x, m.shape(5, 1, 2)), [m.shape(2, 0, 1) for _ in range(5)])
    return m.flat(m.op("CONCATENATION", x, x, axis=m.number(-5, 4)))


mends("rank")(lambda m: m.flat(m.op("TRANSPOSE", m.high(m.shape(6, 2, 3)), m.rng.permutation(6).tolist())))
mends("high-reshape")(lambda m: m.op("ARG_MIN", m.high(m.shape(5, 2)), m.number(-5, 4), like="int32", output_type=2))
leaves("high-reshape", lambda m: m.high([2] * 5))
leaves("rank", lambda m: m.op("TRANSPOSE", m.x([2, 3, 4, 5]), [3, 1, 0, 2]))
mends("parameters")(lambda m: m.op("TILE", m.x(m.shape(3), "int8"), m.shape(3, 2, 3), version=3))
mends("parameters")(lambda m: m.op("TILE", m.x(m.shape(2)), constant(m.shape(2, 2), np.int64)))
mends("parameters")(lambda m: m.op("TRANSPOSE", m.x(m.shape(3, 2)), m.pick([-1, 0, 1], [1, -3, 2])))
leaves("parameters", lambda m: m.op("TILE", m.x([2]), [3]))


@mends("scalar")
def standardized(m):
    x = m.x(m.shape(2, 2))
    return m.op("MUL", x, m.op("RSQRT", m.op("MAXIMUM", m.op(m.pick("MEAN", "SUM"), m.op("MUL", x, x), [0, 1]), 0.1)))


leaves("scalar", lambda m: m.op("MEAN", m.x([2, 3]), [0, 1], keep_dims=True))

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

# What stays on the CPU


def top_two(m, flexible):
    return m.add("TOPK_V2", [m.x([1, m.number(2, 9)], flexible=flexible), 2], [Tensor("float32"), Tensor("int32")])


mends("shapes")(lambda m: top_two(m, (0,)))
leaves("shapes", lambda m: top_two(m, ()))


@mends("keep-on-cpu", whole=False)
def wide_transpose(m):
    return [m.op("TRANSPOSE", m.x(m.shape(2), "int64"), [1, 0]), dense(m, m.x([1, 3]), m.floats(2, 3))]


leaves("keep-on-cpu", lambda m: m.op("ATAN2", m.x([3]), m.x([3])))


def streaming(m, reads_again):
    (first, index), x = m.subgraph(), m.x([1, 3])
    m.add("CALL_ONCE", [], [], init_subgraph_index=index)
    for name in "abc":
        handles = [graph.add("VAR_HANDLE", [], Tensor("resource", []), shared_name=name) for graph in (first, m)]
        first.add("ASSIGN_VARIABLE", [handles[0], m.floats(1, 3)], [])
        state = m.add("READ_VARIABLE", handles[1:], Tensor("float32", [1, 3]))
        x = dense(m, m.op("TANH", m.op("ADD", x, state)), m.floats(3, 3))
        m.add("ASSIGN_VARIABLE", [handles[1], x], [])
        x = m.add("READ_VARIABLE", handles[1:], Tensor("float32", [1, 3])) if reads_again else x
    return x


mends("variables", whole=False)(lambda m: streaming(m, False))
leaves("variables", lambda m: streaming(m, True))


def counting(m, shape):
    first, index = m.subgraph()
    m.add("CALL_ONCE", [], [], init_subgraph_index=index)
    handles = [graph.add("VAR_HANDLE", [], Tensor("resource", []), shared_name="count") for graph in (first, m)]
    first.add("ASSIGN_VARIABLE", [handles[0], m.floats(*shape)], [])
    count = m.op("ADD", m.add("READ_VARIABLE", handles[1:], Tensor("float32", shape)), 1.0)
    m.add("ASSIGN_VARIABLE", [handles[1], count], [])
    return dense(m, m.op("MUL", m.x([1, 3]), count), m.floats(2, 3))


mends("scalar-variable", whole=False)(lambda m: counting(m, []))
leaves("scalar-variable", lambda m: counting(m, [1]))


@mends("run-first", whole=False)
def late_start(m):
    y = dense(m, x := m.x([1, 3]), m.floats(3, 3))
    return dense(m, m.op("ADD", y, m.op("ATAN2", x, x)), m.floats(3, 3))


leaves("run-first", lambda m: m.op("RANDOM_UNIFORM", constant([3]), like="float32"))
