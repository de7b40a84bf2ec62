import numpy as np
from tflite_writer import Tensor

from tflite_cases.draw import EIGHT_BIT, FLOAT, INDEX, case


@case("DYNAMIC_UPDATE_SLICE", f"{FLOAT} float16 int8 int16 {INDEX} bool")
def dynamic_update_slice(d):
    x = d.input(d.shape(1))
    update = d.operand([d.pick(size, d.int(1, size)) for size in x.shape], like=x)
    d.move([x, update, d.parameter(d.ints(len(x.shape), -1, 4), INDEX)])


@case("SEGMENT_SUM", f"{FLOAT} int32")
def segment_sum(d):
    x = d.input(d.shape(1))
    d.add([x, d.parameter(np.cumsum([0, *d.ints(x.shape[0] - 1, 0, 1)]))], d.type())


@case("UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM", f"{FLOAT} int32")
def unsorted_segments(d):
    x, segments = d.input(d.shape(1), -2, 2), d.int(1, 5)
    ids = d.rng.integers(-1, segments, x.shape[: d.int(1, min(len(x.shape), 2))])
    d.add([x, d.parameter(ids), d.parameter(d.pick(segments, [segments]))], d.type())


@case("SPARSE_TO_DENSE", f"{FLOAT} {EIGHT_BIT} {INDEX}")
def sparse_to_dense(d):
    shape, count, index = d.shape(1, 4), d.int(1, 4), d.pick(*INDEX.split())
    points = np.stack([d.rng.integers(0, size, count) for size in shape], axis=-1)
    values = d.input(d.pick([], [count]))
    points = points.ravel() if len(shape) == 1 and d.flag() else points
    d.move([d.given(points, index), d.parameter(shape, index), values, d.operand([], like=values)], data=2)


@case("EMBEDDING_LOOKUP_SPARSE", FLOAT)
def embedding_lookup_sparse(d):
    table, bags, count = d.constant(d.shape(2, 3)), d.shape(1, 2), d.int(1, 6)
    places = sorted([*(d.int(0, size - 1) for size in bags), slot] for slot in range(count))
    inputs = [d.given(d.ints(count, 0, table.shape[0] - 1)), d.given(places), d.parameter([*bags, count])]
    d.add([*inputs, d.input([count], 0.5, 2), table], d.type(), combiner=d.int(0, 2))


@case("MATRIX_DIAG", f"{FLOAT} {INDEX}")
def matrix_diag(d):
    d.move([d.input(d.shape(1, 4))])


@case("MATRIX_SET_DIAG", f"{FLOAT} {EIGHT_BIT} {INDEX}")
def matrix_set_diag(d):
    x = d.input(d.shape(2, 4))
    d.move([x, d.operand([*x.shape[:-2], min(x.shape[-2:])], like=x)])


@case("REVERSE_SEQUENCE", f"{FLOAT} uint8 int16 {INDEX}")
def reverse_sequence(d):
    x = d.input(d.shape(2, 4))
    batch, time = map(int, d.rng.permutation(len(x.shape))[:2])
    d.move([x, d.parameter(d.ints(x.shape[batch], 0, x.shape[time]), INDEX)], batch_dim=batch, seq_dim=time)


@case("WHERE", f"{FLOAT} {INDEX} bool")
def where(d):
    values = d.rng.integers(0, 2, d.shape(1))
    values.flat[0] = 1  # LiteRT cannot return an empty tensor
    d.add([d.given(values, d.dtype)], Tensor("int64"))


@case("UNIQUE", f"{FLOAT} {EIGHT_BIT} int16 {INDEX}")
def unique(d):
    d.steps, (index, code) = 0, d.pick(("int32", 2), ("int64", 4))
    d.add([d.given(d.ints(d.int(1, 12), 0, 5), d.dtype)], [Tensor(d.dtype), Tensor(index)], idx_out_type=code)


@case("BROADCAST_ARGS", INDEX)
def broadcast_args(d):
    shape = d.shape(1)
    d.add([d.parameter(d.broadcasting(shape) or [1], d.dtype) for _ in range(2)], Tensor(d.dtype))
