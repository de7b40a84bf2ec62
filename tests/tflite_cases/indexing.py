import numpy as np
from tflite_writer import Tensor

from tflite_cases.draw import EIGHT_BIT, FLOAT, INDEX, NUMBERS, case


@case("GATHER", f"{NUMBERS} bool")
def gather(d):
    x = d.input(d.shape(1, 4))
    axis = d.axis(len(x.shape))
    batch_dims = d.pick(0, d.int(0, axis % len(x.shape)))
    indices = d.rng.integers(0, x.shape[axis], [*x.shape[:batch_dims], *d.shape(0, 2)])
    if 0 < batch_dims < np.ndim(indices) and d.flag():
        batch_dims -= np.ndim(indices)
    d.move([x, d.parameter(indices, INDEX)], axis=axis, batch_dims=batch_dims)


def points(d, shape, count):
    return np.stack([d.rng.integers(0, size, count) for size in shape], axis=-1)


@case("GATHER_ND", f"{NUMBERS} bool")
def gather_nd(d):
    x = d.input(d.shape(1, 4))
    d.move([x, d.parameter(points(d, x.shape[: d.int(1, len(x.shape))], d.shape(0, 2)), INDEX)])


@case("SCATTER_ND", f"{FLOAT} {INDEX}")
def scatter_nd(d):
    shape, count = d.shape(1, 4), d.shape(1, 2)
    depth = d.int(1, len(shape))
    d.add([d.parameter(points(d, shape[:depth], count)), d.input(count + shape[depth:]), d.parameter(shape)], d.type())


@case("EMBEDDING_LOOKUP", f"{FLOAT} int8 hybrid")
def embedding_lookup(d):
    shape = d.shape(2, 4)
    ids = d.given(d.ints(d.int(1, 5), 0, shape[0] - 1))
    if d.variant == "hybrid":
        d.share = 1e-6
        d.add([ids, d.symmetric(shape, axis=d.pick(None, 0))], d.type())
    else:
        d.move([ids, d.constant(shape)], data=1)


@case("HASHTABLE_LOOKUP", f"{FLOAT} int32")
def hashtable_lookup(d):
    keys = sorted(set(d.ints(5, 0, 9)))
    values = d.constant([len(keys), *d.shape(0, 2)], -4, 4)
    d.add([d.given(d.ints(6, 0, 9)), keys, values], [d.like(values), Tensor("uint8")])


@case("LSH_PROJECTION", "int32")
def lsh_projection(d):
    x = d.input(d.shape(1, 3), -99, 99)
    weights = d.pick([], [d.constant(x.shape[:1], dtype=FLOAT)])
    d.add([d.constant(d.shape(2, 2), dtype=FLOAT), x, *weights], Tensor("int32"), type=d.int(1, 2))


@case("FILL", f"{FLOAT} int8 int16 {INDEX} bool")
def fill(d):
    d.move([d.parameter(d.shape(), INDEX), d.operand([])], data=1)


@case("ZEROS_LIKE", f"{FLOAT} {INDEX}")
def zeros_like(d):
    d.move([d.input(d.shape())])


@case("RANGE", f"{FLOAT} {INDEX}")
def range_(d):
    start, delta = d.int(-5, 5), d.pick(1, 3, -2) * (0.3 if d.dtype == FLOAT else 1)
    limit = start + delta * d.int(1, 9) + np.sign(delta) * (0.1 if d.dtype == FLOAT else d.int(0, 1))
    d.add([d.parameter(number, d.dtype) for number in (start, limit, delta)], d.type())


@case("SHAPE", f"{FLOAT} {EIGHT_BIT} bool")
def shape_of(d):
    d.steps, (dtype, code) = 0, d.pick(("int32", 2), ("int64", 4))
    d.add([d.input(d.shape(1))], Tensor(dtype), out_type=code)


@case("RANK", FLOAT)
def rank(d):
    d.add([d.input(d.shape())], Tensor("int32"))


@case("ONE_HOT", f"{FLOAT} {INDEX} bool")
def one_hot(d):
    indices, on = d.input(d.shape(0, 3), -1, 5, d.pick(*INDEX.split())), d.operand([])
    inputs = [indices, d.parameter(d.int(1, 5)), on, d.operand([], like=on)]
    d.move(inputs, data=2, axis=d.int(-1, len(indices.shape)))
