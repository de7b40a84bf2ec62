import nnshim
import numpy as np
import pytest
from operations.harness import ALL, F16, F32, I32, I64, data

each_type = pytest.mark.parametrize("element", ALL)


@each_type
@pytest.mark.parametrize("index", [I32, I64])
def test_gathers(ops, element, index):
    x, indices = ops.random(element, [3, 4, 5]), data([[2, 0], [1, 1], [0, 2]], index)
    for axis in [0, 1, -1]:
        ops.check_stored(x.stored.take(indices.stored, axis), "GATHER", x, axis, indices)
    ops.check_stored(x.stored[tuple(indices.stored.T)], "GATHER_ND", x, indices)
    ops.check_stored(x.stored[[2, 0, 2]], "EMBEDDING_LOOKUP", data([2, 0, 2], index), x.fixed())


@pytest.mark.parametrize("index", [I32, I64])
@pytest.mark.parametrize(("batch_dims", "axis"), [(1, 1), (1, 3), (2, 2), (2, 3)])
def test_gather_within_batches(ops, index, batch_dims, axis):
    x, indices = ops.random(F32, [2, 3, 4, 5]), data(ops.rng.integers(0, 3, [2, 3, 2]), index)
    batches = x.stored.shape[:batch_dims]
    parts = [x.stored[at].take(indices.stored[at], axis - batch_dims) for at in np.ndindex(batches)]
    ops.check_stored(np.reshape(parts, batches + parts[0].shape), "GATHER", x, axis, indices, batch_dims)


@pytest.mark.parametrize("element", [F32, F16, I32, I64])
def test_scatter_nd_adds_up(ops, element):
    updates, indices = ops.random(element, [4, 2]), data([[0, 1], [2, 3], [0, 1], [1, 0]], I32)
    expected = np.zeros([3, 4, 2])
    np.add.at(expected, tuple(indices.stored.T), updates.real)
    ops.check(expected, "SCATTER_ND", indices, updates, [3, 4, 2])


@pytest.mark.parametrize("index", [-1, 3, 2**31 - 1])
def test_an_index_out_of_range_fails_the_run(ops, index):
    x, indices = ops.random(F32, [3, 3]), data([0, index], I32)
    for name, *operands in [
        ("GATHER", x, 0, indices),
        ("GATHER", x, 1, data([0, index, 0], I32), 1),
        ("GATHER_ND", x, indices),
        ("EMBEDDING_LOOKUP", indices, x),
        ("SCATTER_ND", data([[0], [index], [1]], I32), x, [3, 3]),
    ]:
        with pytest.raises(nnshim.Error, match=f"index {index} is out of range"):
            ops.run(name, *operands)


@each_type
def test_broadcast_to(ops, element):
    x = ops.random(element, [3, 1])
    ops.check_stored(np.broadcast_to(x.stored, [2, 3, 4]), "BROADCAST_TO", x, [2, 3, 4])
    with pytest.raises(nnshim.Error, match="cannot broadcast"):
        ops.run("BROADCAST_TO", x, [1, 4])


@pytest.mark.parametrize(("element", "value"), [(F32, -0.1), (F16, 2.5), (I32, 2**31 - 1), (I64, -7)])
def test_fill(ops, element, value):
    expected = np.full([2, 3], value, element.storage)
    ops.check_stored(expected, "FILL", [2, 3], value, output=element)
    ops.check_stored(expected, "FILL", data([2, 3], I32), data([value], element), output=element)


@pytest.mark.parametrize(
    ("element", "bounds"),
    [(I32, (2, 11, 3)), (I32, (5, -1, -2)), (I32, (3, 3, 1)), (I64, (2**60, 2**60 + 5, 2)), (F32, (0.5, 2.25, 0.25))],
)
def test_range(ops, element, bounds):
    expected = np.arange(*bounds) if element == F32 else list(range(*bounds))
    ops.check_stored(expected, "RANGE", *(data([bound], element) for bound in bounds))


@pytest.mark.parametrize("bounds", [(0, 1, 0), (0, 5, -1), (0, np.inf, 1), (0, np.nan, -1), (0, 1e30, 1)])
def test_a_range_without_end_is_refused(ops, bounds):
    with pytest.raises(nnshim.Error, match=r"do not lead|past the limit"):
        ops.run("RANGE", *(data([bound]) for bound in bounds))


@each_type
def test_rank_and_shape(ops, element):
    x = ops.random(element, [2, 1, 3])
    ops.check(3, "RANK", x)
    ops.check([2, 1, 3], "SHAPE", x, output=I64)
