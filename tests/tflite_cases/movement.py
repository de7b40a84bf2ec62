import math

from tflite_writer import constant

from tflite_cases.draw import EIGHT_BIT, FLOAT, INDEX, NUMBERS, QUANTIZED, case

EVERYTHING = f"{NUMBERS} bool"


@case("RESHAPE", EVERYTHING)
def reshape(d):
    x = d.input(d.shape(0, 6))
    shape = d.pick([math.prod(x.shape)], x.shape[::-1], [-1, *x.shape[2:]], [1, -1, 1])
    if d.flag():
        d.move([x, d.parameter(shape)])
    else:
        d.move([x, *d.pick([], [[[0]]])], new_shape=shape or [0])


@case("SQUEEZE", EVERYTHING)
def squeeze(d):
    x = d.input(d.broadcasting(d.shape(1, 6)))
    axes = [axis - d.pick(0, len(x.shape)) for axis, size in enumerate(x.shape) if size == 1 and d.flag()]
    d.move([x], squeeze_dims=axes)


@case("EXPAND_DIMS", EVERYTHING)
def expand_dims(d):
    x = d.input(d.shape())
    axis = d.axis(len(x.shape) + 1)
    d.move([x, d.parameter(d.pick(axis, [axis]), INDEX)])


@case("CONCATENATION", EVERYTHING)
def concatenation(d):
    x = d.input(d.shape(1))
    axis, inputs = d.axis(len(x.shape)), [x]
    for _ in range(d.int(0, 3)):
        shape = list(x.shape)
        shape[axis] = d.int(1, 3)
        inputs.append(d.operand(shape, like=None if d.dtype == "uint8" else x))  # only uint8 may be rescaled
    d.add(inputs, d.like(x), axis=axis)


@case("PACK", NUMBERS)
def pack(d):
    x = d.input(d.shape(0, 4))
    inputs = [x, *(d.operand(x.shape, like=x) for _ in range(d.int(0, 3)))]
    d.move(inputs, values_count=len(inputs), axis=d.axis(len(x.shape) + 1))


@case("UNPACK", f"{FLOAT} {QUANTIZED} int32 bool")
def unpack(d):
    x = d.input(d.shape(1))
    axis = d.axis(len(x.shape))
    d.move([x], count=x.shape[axis], num=x.shape[axis], axis=axis)


@case("SPLIT", f"{FLOAT} {QUANTIZED} int32")
def split(d):
    shape, count = d.shape(1), d.int(1, 3)
    axis = d.axis(len(shape))
    shape[axis] *= count
    d.move([d.parameter(axis), d.input(shape)], data=1, count=count, num_splits=count)


@case("SPLIT_V", NUMBERS)
def split_v(d):
    shape, sizes = d.shape(1), [d.int(1, 3), *d.ints(d.int(0, 3), 0, 3)]
    axis = d.axis(len(shape))
    shape[axis] = sum(sizes)
    if d.flag():
        sizes[d.axis(len(sizes))] = -1
    d.move([d.input(shape), constant(sizes, d.pick(*INDEX.split())), axis], count=len(sizes), num_splits=len(sizes))


@case("SLICE", EVERYTHING)
def slice_(d):
    x, index = d.input(d.shape(1)), d.pick(*INDEX.split())
    begin = [d.int(0, size - 1) for size in x.shape]
    sizes = [d.pick(-1, d.int(1, size - start)) for size, start in zip(x.shape, begin, strict=True)]
    d.move([x, d.parameter(begin, index), d.parameter(sizes, index)])


@case("STRIDED_SLICE", EVERYTHING)
def strided_slice(d):
    x = d.input(d.ints(d.int(1, 4), 3, 5))
    count = d.pick(len(x.shape), d.int(1, len(x.shape)))
    kinds = [d.pick("range", "range", "range", "shrink_axis") for _ in range(count)]
    if d.int(0, 2) == 0:
        kinds[d.axis(count)] = d.pick("ellipsis", "new_axis")
    strides = [d.pick(1, 1, 2, -1, -2) if kind == "range" else 1 for kind in kinds]
    begin = [d.pick(0, 1, -3) if stride > 0 else d.pick(2, -1, 7) for stride in strides]
    end = [d.pick(2, -1, 7) if stride > 0 else d.pick(0, -3, -9) for stride in strides]
    masks = {f"{kind}_mask": 1 << place for place, kind in enumerate(kinds) if kind in ("ellipsis", "new_axis")}
    masks["shrink_axis_mask"] = sum(1 << place for place, kind in enumerate(kinds) if kind == "shrink_axis")
    ranges = sum(1 << place for place, kind in enumerate(kinds) if kind == "range")
    if kinds == ["range"] * len(x.shape) and d.flag():
        d.move([x, d.ints(count, 0, 1), d.ints(count, 1, 2), [1] * count], offset=True)
    else:
        masks |= {"begin_mask": d.int(0, 15) & ranges, "end_mask": d.int(0, 15) & ranges}
        d.move([x, d.parameter(begin), d.parameter(end), strides], **masks)


@case("PAD PADV2", NUMBERS)
def pad(d):
    x = d.input(d.shape(1))
    value = [d.operand(d.pick([], [1]), like=x)] if d.name == "PADV2" else []
    d.move([x, d.parameter([d.ints(2, 0, 2) for _ in x.shape], INDEX), *value])


@case("MIRROR_PAD", NUMBERS)
def mirror_pad(d):
    x, mode = d.input(d.shape(1)), d.int(0, 1)
    d.move([x, d.parameter([d.ints(2, 0, size - 1 + mode) for size in x.shape], INDEX)], mode=mode)


@case("TRANSPOSE", EVERYTHING)
def transpose(d):
    x = d.input(d.shape(1, 6))
    order = [int(axis) for axis in d.rng.permutation(len(x.shape))]
    d.move([x, d.pick(d.parameter, lambda order: [axis - len(order) for axis in order])(order)])


@case("REVERSE_V2", EVERYTHING)
def reverse(d):
    x = d.input(d.shape(1))
    first = d.int(0, len(x.shape) - 1)
    axes = list(range(first, d.int(first + 1, len(x.shape))))
    d.move([x, d.parameter(axes) if len(axes) == 1 else [axis - d.pick(0, len(x.shape)) for axis in axes]])


@case("TILE", f"{FLOAT} {EIGHT_BIT} {INDEX} bool")
def tile(d):
    x = d.input(d.shape(1))
    d.move([x, d.parameter(d.ints(len(x.shape), 1, 2), INDEX)])


@case("BROADCAST_TO", EVERYTHING)
def broadcast_to(d):
    shape = d.shape(1, 6)
    d.move([d.input(d.broadcasting(shape)), d.parameter(shape, INDEX)], version=2)


@case("SPACE_TO_DEPTH DEPTH_TO_SPACE", f"{FLOAT} {EIGHT_BIT} {INDEX}")
def space_and_depth(d):
    block, (n, h, w, c) = d.int(1, 3), d.shape(4, 4)
    shape = [n, h * block, w * block, c] if d.name == "SPACE_TO_DEPTH" else [n, h, w, c * block**2]
    d.move([d.input(shape)], block_size=block)


@case("SPACE_TO_BATCH_ND", NUMBERS)
def space_to_batch(d):
    x = d.input(d.shape(3, 4))
    blocks, before = d.ints(len(x.shape) - 2, 1, 3), d.int(0, 2)
    pads = [[before, -(size + before) % block] for size, block in zip(x.shape[1:], blocks, strict=False)]
    d.move([x, d.parameter(blocks), d.parameter(pads)])


@case("BATCH_TO_SPACE_ND", NUMBERS)
def batch_to_space(d):
    shape = d.ints(d.int(3, 4), 3, 4)
    blocks, most = d.ints(len(shape) - 2, 1, 3), d.int(0, 1)
    shape[0] = d.int(1, 2) * math.prod(blocks)
    d.move([d.input(shape), d.parameter(blocks), d.parameter([d.ints(2, 0, most) for _ in blocks])])
