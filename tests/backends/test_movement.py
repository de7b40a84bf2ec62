import nnshim
import numpy as np
import pytest
from layer_checks import (
    FLOAT,
    INT,
    LONG,
    TUNED,
    Operand,
    any_type,
    check_layer,
    operand,
    pick,
    quantized,
    random_shape,
    seeds,
)


def anything(rng, rank=None, **limits):
    return operand(rng, any_type(rng), random_shape(rng, rank, **limits))


def check_move(layer, operands, expected, output=None, **fields):
    check_layer(layer, operands, expected, output, exact=True, **fields)


def integers(rng, low, highs):
    return [int(rng.integers(low, high, endpoint=True)) for high in highs]


@seeds(120)
def test_transpose(rng):
    x = anything(rng, rng.integers(2, 6))
    order = rng.permutation(x.stored.ndim).tolist()
    check_move("Transpose", [x], x.reals.transpose(order), order=order)


@pytest.mark.parametrize("dtype", ["quint8", "qsymm16", "float32", "int64"])
@pytest.mark.parametrize("side", [2, 3, 4, 5, 16, 19, 70])
def test_matrix_transpose(dtype, side):
    for shape in ([side, 131], [131, side]):
        x = operand(np.random.default_rng(0), nnshim.ElementType(dtype, 1.0 if dtype[0] == "q" else 0), shape)
        check_move("Transpose", [x], x.reals.T, order=[1, 0])


@seeds(5)
def test_permute(rng):
    x = anything(rng, 4)
    destinations = rng.permutation(4).tolist()
    check_move("Permute", [x], np.moveaxis(x.reals, range(4), destinations), destinations=destinations)


def test_moving_keeps_the_payload_of_a_nan():
    x = Operand(FLOAT, np.arange(0x7F800001, 0x7F800007, dtype=np.uint32).view(np.float32).reshape(2, 3))
    graph = nnshim.Graph()
    graph.output(graph.add("Transpose", graph.input(FLOAT, [2, 3]), order=[1, 0]))
    for backend in ["reference", *TUNED]:
        assert nnshim.compile(graph, backends=[backend]).run(x.stored)[0].tobytes() == x.stored.T.tobytes()


@seeds(30)
def test_concat(rng):
    element, shape = any_type(rng), random_shape(rng, limit=2000)
    axis = int(rng.integers(len(shape)))
    lengths = [shape[axis], *integers(rng, 0, [5, shape[axis]])]
    parts = [operand(rng, element, [*shape[:axis], length, *shape[axis + 1 :]]) for length in lengths]
    check_move("Concat", parts, np.concatenate([x.reals for x in parts], axis), axis=axis)


@seeds(10)
def test_moves_requantize(rng):
    parts, output = [operand(rng, quantized(rng), [5, 7]) for _ in range(3)], quantized(rng)
    check_layer("Concat", parts, np.concatenate([x.reals for x in parts], 1), output, axis=1)
    check_layer("Reshape", parts[:1], parts[0].reals.ravel(), output, shape=[35])
    check_layer("Pad", parts[:1], np.pad(parts[0].reals, 1), output, pads=[1] * 4, value=output.zero_point)


@seeds(15)
def test_stack(rng):
    element, shape = any_type(rng), random_shape(rng, limit=2000)
    parts = [operand(rng, element, shape) for _ in range(rng.integers(1, 5))]
    axis = int(rng.integers(len(shape) + 1))
    check_move("Stack", parts, np.stack([x.reals for x in parts], axis), axis=axis)


@seeds(20)
def test_slice_and_split(rng):
    x = anything(rng)
    shape = np.array(x.stored.shape)
    origins = [integers(rng, 0, shape - 1) for _ in range(3)]
    sizes = [integers(rng, 1, shape - origin) for origin in origins]
    boxes = [x.reals[tuple(map(slice, at, np.add(at, size)))] for at, size in zip(origins, sizes, strict=True)]
    check_move("Slice", [x], boxes[0], begin=origins[0], size=sizes[0])
    check_move("Splitter", [x], boxes, [x.element] * 3, origins=origins, sizes=sizes)


@seeds(100)
def test_strided_slice_is_numpy_indexing(rng):
    x = anything(rng)
    index = []
    for dim in x.stored.shape:
        begin, end = (pick(rng, [None, int(rng.integers(-dim - 2, dim + 3))]) for _ in range(2))
        index.append(
            int(rng.integers(-dim, dim)) if rng.random() < 0.2 else slice(begin, end, pick(rng, [1, 2, -1, -3]))
        )
    first = rng.integers(len(index) + 1)
    index[first : first + rng.integers(3)] = pick(rng, [[...], index[first:]][: 2 if first == len(index) else 1])
    index.insert(rng.integers(len(index) + 1), None)

    def mask(test):
        return sum(test(entry) << bit for bit, entry in enumerate(index))

    ranges = [
        entry if isinstance(entry, slice) else slice(entry if isinstance(entry, int) else 0, 0, 1) for entry in index
    ]
    check_move(
        "StridedSlice",
        [x],
        x.reals[tuple(index)],
        begin=[entry.start or 0 for entry in ranges],
        end=[entry.stop or 0 for entry in ranges],
        stride=[entry.step for entry in ranges],
        begin_mask=mask(lambda entry: isinstance(entry, slice) and entry.start is None),
        end_mask=mask(lambda entry: isinstance(entry, slice) and entry.stop is None),
        shrink_axis_mask=mask(lambda entry: isinstance(entry, int)),
        ellipsis_mask=mask(lambda entry: entry is ...),
        new_axis_mask=mask(lambda entry: entry is None),
    )


@pytest.mark.parametrize("mode", ["Constant", "Reflect", "Symmetric"])
@seeds(20)
def test_pad(rng, mode):
    x = anything(rng, limit=1500)
    widest = np.minimum(np.array(x.stored.shape) - (mode == "Reflect"), 3)
    pads = integers(rng, 0, np.repeat(widest, 2))
    options = {"constant_values": 1} if mode == "Constant" else {}
    expected = Operand(x.element, np.pad(x.stored, np.reshape(pads, (-1, 2)), mode.lower(), **options))
    check_move("Pad", [x], expected.reals, pads=pads, value=1, mode=mode)


@seeds(30)
def test_tile(rng):
    x = anything(rng, limit=500)
    multiples = integers(rng, 1, [3] * x.stored.ndim)
    check_move("Tile", [x], np.tile(x.reals, multiples), multiples=multiples)


@seeds(20)
def test_reverse(rng):
    x = anything(rng)
    axes = rng.permutation(x.stored.ndim)[: rng.integers(1, 3)] - pick(rng, [0, x.stored.ndim])
    check_move("ReverseV2", [x, Operand(INT, axes.astype(np.int32), is_constant=True)], np.flip(x.reals, tuple(axes)))


@seeds(20)
def test_channel_shuffle(rng):
    shape, groups = random_shape(rng, limit=1500), pick(rng, [1, 2, 3, 4, 8])
    axis = int(rng.integers(len(shape)))
    x = operand(rng, any_type(rng), [*shape[:axis], groups * shape[axis], *shape[axis + 1 :]])
    expected = x.reals.reshape(*shape[:axis], groups, *shape[axis:]).swapaxes(axis, axis + 1).reshape(x.stored.shape)
    check_move("ChannelShuffle", [x], expected, axis=axis, groups=groups)


def in_layout(x, layout):
    return Operand(x.element, np.moveaxis(x.stored, -1, 1).copy()) if layout == "NCHW" else x


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@seeds(15)
def test_space_and_depth(rng, layout):
    (n, h, w, c), block = random_shape(rng, 4, 1000), pick(rng, [1, 2, 3])
    large = operand(rng, any_type(rng), [n, h * block, w * block, c])
    deep = Operand(large.element, large.stored.reshape(n, h, block, w, block, c).swapaxes(2, 3).reshape(n, h, w, -1))
    large, deep = in_layout(large, layout), in_layout(deep, layout)
    check_move("SpaceToDepth", [large], deep.reals, block_size=block, layout=layout)
    check_move("DepthToSpace", [deep], large.reals, block_size=block, layout=layout)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@seeds(20)
def test_space_and_batch(rng, layout):
    image = anything(rng, pick(rng, [3, 4]), limit=1000)
    sizes = image.stored.shape[1:-1]
    block, before = integers(rng, 1, [3] * len(sizes)), integers(rng, 0, [4] * len(sizes))
    pads = [(b, -(b + size) % step) for b, size, step in zip(before, sizes, block, strict=True)]
    padded = np.pad(image.stored, [(0, 0), *pads, (0, 0)], constant_values=image.element.zero_point)
    phases = [padded[(slice(None), *map(slice, at, [None] * len(block), block))] for at in np.ndindex(*block)]
    image, batched = in_layout(image, layout), in_layout(Operand(image.element, np.concatenate(phases)), layout)
    margins = np.ravel(pads).tolist()
    check_move("SpaceToBatchNd", [image], batched.reals, block=block, pads=margins, layout=layout)
    check_move("BatchToSpaceNd", [batched], image.reals, block=block, crops=margins, layout=layout)


@seeds(30)
def test_gather(rng):
    x, element = anything(rng, limit=2000), pick(rng, [INT, LONG])
    axis = int(rng.integers(-x.stored.ndim, x.stored.ndim))
    indices = rng.integers(x.stored.shape[axis], size=pick(rng, [(), (5,), (2, 3)])).astype(element.storage)
    check_move("Gather", [x, Operand(element, np.asarray(indices))], np.take(x.reals, indices, axis), axis=axis)


@seeds(20)
def test_gather_nd(rng):
    x, element = anything(rng, limit=2000), pick(rng, [INT, LONG])
    addressed = x.stored.shape[: rng.integers(1, x.stored.ndim + 1)]
    indices = rng.integers(addressed, size=(3, 2, len(addressed))).astype(element.storage)
    check_move("GatherNd", [x, Operand(element, indices)], x.reals[tuple(np.moveaxis(indices, -1, 0))])


@pytest.mark.parametrize(
    ("function", "ufunc"), [("Add", np.add), ("Sub", np.subtract), ("Max", np.maximum), ("Min", np.minimum)]
)
@seeds(4)
def test_scatter_nd(rng, function, ufunc):
    element = pick(rng, [FLOAT, LONG])
    x, updates = operand(rng, element, [3, 2, 5]), operand(rng, element, [9, 5])
    indices = rng.integers([3, 2], size=(9, 2), dtype=np.int32)
    expected = x.reals.copy()
    ufunc.at(expected, tuple(indices.T), updates.reals)
    check_layer("ScatterNd", [x, Operand(INT, indices), updates], expected, tuned=False, function=function)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("layer", ["Gather", "GatherNd"])
@pytest.mark.parametrize("index", [-1, 3, 2**32])
def test_an_index_out_of_range_fails_the_run(backend, layer, index):
    graph = nnshim.Graph()
    graph.output(graph.add(layer, graph.input(FLOAT, [3, 2]), graph.input(LONG, [1])))
    with pytest.raises(nnshim.Error, match=f"index {index} is out of range"):
        nnshim.compile(graph, backends=[backend]).run(np.zeros((3, 2), np.float32), np.array([index]))


def test_a_file_gathers_from_the_back_as_arm_nn_does(tmp_path):
    graph = nnshim.Graph()
    graph.output(graph.add("Gather", graph.input(FLOAT, [3]), graph.input(INT, [2])))
    nnshim.save(graph, tmp_path / "gather.armnn")
    for backend in ["reference", "cpu"]:
        assert nnshim.compile(tmp_path / "gather.armnn", backends=[backend]).run([5, 6, 7], [-1, -3])[0].tolist() == [
            7,
            5,
        ]
