"""Cases for indexing, movement and ranks."""

import numpy as np
from tflite_writer import constant

from fix_cases.maker import dense, leaves, mends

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
