"""Cases for weights and products."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from tflite_writer import Tensor, pack

from fix_cases.maker import conv, dense, image, leaves, mends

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
