from dataclasses import replace

import nnshim
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices
from operations.harness import ALL, F32, I8, I32, I64, U8, data, rescaled, to_layout

each_type = pytest.mark.parametrize("element", ALL)
each_layout = pytest.mark.parametrize("nchw", [False, True])


@each_type
def test_reshapes(ops, element):
    x = ops.random(element, [2, 1, 3, 1, 4])
    ops.check_stored(x.stored.reshape(4, -1), "RESHAPE", x, [4, -1])
    ops.check_stored(x.stored.reshape(24), "RESHAPE", x, data([24], I64).fixed())
    ops.check_stored(x.stored.squeeze(), "SQUEEZE", x)
    ops.check_stored(x.stored.squeeze(3), "SQUEEZE", x, [-2, 3])
    for axis in [0, 2, 5, -1, -6]:
        ops.check_stored(np.expand_dims(x.stored, axis), "EXPAND_DIMS", x, axis)


def test_squeezing_every_axis_leaves_one(ops):
    ops.check([5], "SQUEEZE", data([[5]]))


@each_type
def test_transpose_reverse_and_tile(ops, element):
    x = ops.random(element, [2, 3, 4, 5])
    ops.check_stored(x.stored.transpose(1, 3, 0, 2), "TRANSPOSE", x, [1, 3, 0, 2])
    ops.check_stored(x.stored.T, "TRANSPOSE", x)
    ops.check_stored(np.flip(x.stored, 2), "REVERSE", x, [2])
    ops.check_stored(np.flip(x.stored, (0, 3)), "REVERSE", x, [0, -1])
    ops.check_stored(np.tile(x.stored, [2, 1, 3, 2]), "TILE", x, [2, 1, 3, 2])


@each_type
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_joins_and_splits(ops, element, axis):
    whole = ops.random(element, [6, 6, 6])
    pieces = [data(piece, element) for piece in np.split(whole.stored, [1, 1, 4], axis)]
    ops.check_stored(whole.stored, "CONCATENATION", pieces, axis)
    ops.check_stored(whole.stored, "PACK", axis, [data(piece, element) for piece in np.moveaxis(whole.stored, axis, 0)])
    for part, expected in zip(ops.run("SPLIT", whole, axis, 3), np.split(whole.stored, 3, axis), strict=True):
        np.testing.assert_array_equal(part.stored, expected, strict=True)


@pytest.mark.parametrize("element", [U8, I8])
def test_a_move_requantizes_if_its_output_differs(ops, element):
    x, y, output = ops.random(element, [2, 3]), ops.random(rescaled(element, 3), [2, 3]), rescaled(element, 1.7)
    ops.check(np.hstack([x.real, y.real]), "CONCATENATION", [x, y], 1, output=output)
    ops.check(x.real.ravel(), "RESHAPE", x, [6], output=output)
    ops.check(x.real[:, ::2], "STRIDED_SLICE", x, [0, 0], [2, 3], [1, 2], output=output)
    ops.check(np.pad(x.real, 1), "PAD", x, [[1, 1], [1, 1]], output=output)
    value = (100 - element.zero_point) * element.scale
    ops.check(np.pad(x.real, 1, constant_values=value), "PAD_V2", x, [[1, 1], [1, 1]], 100, output=output)


@each_type
def test_slices(ops, element):
    x = ops.random(element, [4, 5, 6])
    ops.check_stored(x.stored[1:3, 2:, :1], "SLICE", x, [1, 2, 0], [2, -1, 1])
    ops.check_stored(x.stored[4:], "SLICE", x, [4, 0, 0], [-1, -1, -1])
    ops.check_stored(x.stored[::-2, 3, 1:-1:3], "STRIDED_SLICE", x, [0, 3, 1], [0, 4, -1], [-2, 1, 3], 1, 1, 2)
    ends = data([2**40, 2**40, -(2**40)], I64).fixed()
    ops.check_stored(x.stored[1:, :, 4::-1], "STRIDED_SLICE", x, [1, 0, 4], ends, [1, 1, -1])


@settings(max_examples=200)
@given(basic_indices((4, 5, 3), allow_newaxis=True).filter(lambda index: index != ()), st.booleans())
def test_strided_slice_is_numpys_indexing(ops, index, is_constant):
    x = replace(data(np.arange(60).reshape(4, 5, 3), I32), constant=is_constant)
    entries = index if isinstance(index, tuple) else (index,)

    def mask(test):
        return sum(test(entry) << position for position, entry in enumerate(entries))

    slices = [e if isinstance(e, slice) else slice(e if isinstance(e, int) else 0, 0) for e in entries]
    ops.check(
        np.atleast_1d(x.stored[index]),
        "STRIDED_SLICE",
        x,
        begin=[s.start or 0 for s in slices],
        end=[s.stop or 0 for s in slices],
        strides=[s.step or 1 for s in slices],
        begin_mask=mask(lambda e: isinstance(e, slice) and e.start is None),
        end_mask=mask(lambda e: isinstance(e, slice) and e.stop is None),
        shrink_axis_mask=mask(lambda e: isinstance(e, int)),
        ellipsis_mask=mask(lambda e: e is Ellipsis),
        new_axis_mask=mask(lambda e: e is None),
    )


@each_type
def test_pads(ops, element):
    x, pads = ops.random(element, [3, 4, 3]), [[1, 0], [2, 3], [0, 2]]
    ops.check_stored(np.pad(x.stored, pads, constant_values=element.zero_point), "PAD", x, pads)
    ops.check_stored(np.pad(x.stored, pads, constant_values=7), "PAD_V2", x, pads, 7)
    ops.check_stored(np.pad(x.stored, pads, constant_values=7), "PAD_V2", x, pads, data([7], element).fixed())
    ops.check_stored(np.pad(x.stored, pads, "reflect"), "MIRROR_PAD", x, pads, 0)
    ops.check_stored(np.pad(x.stored, pads, "symmetric"), "MIRROR_PAD", x, pads, 1)


def test_a_pad_value_is_never_rounded(ops):
    ops.check([-(2**31), 1], "PAD_V2", data([1], I32), [[1, 0]], -(2**31))
    ops.check([2**24 + 1, 1], "PAD_V2", data([1], I32), [[1, 0]], 2**24 + 1)


def test_mirror_pad_of_rank_ten(ops):
    x, pads = ops.random(F32, [1, 2] * 5), [[0, 0], [1, 0]] * 5
    ops.check_stored(np.pad(x.stored, pads, "reflect"), "MIRROR_PAD", x, pads, 0, extended=False)


@each_layout
@each_type
def test_depth_and_space(ops, element, nchw):
    wide = ops.random(element, [2, 4, 6, 3]).stored
    deep = wide.reshape(2, 2, 2, 3, 2, 3).transpose(0, 1, 3, 2, 4, 5).reshape(2, 2, 3, 12)
    wide, deep = to_layout(wide, nchw), to_layout(deep, nchw)
    ops.check_stored(deep, "SPACE_TO_DEPTH", data(wide, element), 2, nchw)
    ops.check_stored(wide, "DEPTH_TO_SPACE", data(deep, element), 2, nchw)


@each_layout
@each_type
def test_batch_and_space(ops, element, nchw):
    x, pads = ops.random(element, [2, 3, 4, 2]).stored, [[1, 0], [0, 2]]
    padded = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=element.zero_point)
    batched = padded.reshape(2, 2, 2, 2, 3, 2).transpose(2, 4, 0, 1, 3, 5).reshape(12, 2, 2, 2)
    x, padded, batched = (to_layout(array, nchw) for array in (x, padded, batched))
    ops.check_stored(batched, "SPACE_TO_BATCH_ND", data(x, element), [2, 3], pads, nchw)
    ops.check_stored(padded, "BATCH_TO_SPACE_ND", data(batched, element), [2, 3], nchw)
    ops.check_stored(x, "BATCH_TO_SPACE_ND", data(batched, element), [2, 3], nchw, pads)


@each_type
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_channel_shuffle(ops, element, axis):
    x = ops.random(element, [6, 6, 6])
    ops.check_stored(x.stored.take([0, 2, 4, 1, 3, 5], axis), "CHANNEL_SHUFFLE", x, 3, axis)


@pytest.mark.parametrize(
    ("name", "operands", "message"),
    [
        ("RESHAPE", [[-1, -1]], "more than one -1"),
        ("RESHAPE", [[4, -1]], "cannot reshape"),
        ("RESHAPE", [[0, -1]], "cannot reshape"),
        ("RESHAPE", [[-2, -3]], "negative dimension"),
        ("RESHAPE", [[2**30, 2**30, 2**30, -1]], "past the limit"),
        ("SQUEEZE", [[0]], "not of size 1"),
        ("EXPAND_DIMS", [3], "axis 3 is out of range"),
        ("TRANSPOSE", [[0]], "1 entries"),
        ("TRANSPOSE", [[-1, 0]], "is negative"),
        ("REVERSE", [[2]], "axis 2 is out of range"),
        ("TILE", [[1, -1]], "multiple is -1"),
        ("SPLIT", [1, 2], "do not divide"),
        ("SLICE", [[0, 2], [1, 2]], "does not fit"),
        ("SLICE", [[0, 0], [1, -2]], "size is -2"),
        ("SLICE", [[0], [1]], "an entry for each axis"),
        ("STRIDED_SLICE", [[0, 0], [1, 1], [1, 0]], "has a 0"),
        ("STRIDED_SLICE", [[0, 0], [2, 3], [1, 1], 0, 0, 1], "must select one element"),
        ("STRIDED_SLICE", [data([0, 0], I32), [2, 3], [1, 1], 0, 0, 1], "must select one element"),
        ("PAD", [[[0, 0], [-1, 0]]], "is -1"),
        ("PAD", [[0, 0, 1, 1]], "a row of two"),
        ("MIRROR_PAD", [[[2, 0], [0, 0]], 0], "too wide"),
        ("MIRROR_PAD", [[[0, 0], [0, 0]], 2], "mode is 2"),
        ("CHANNEL_SHUFFLE", [2, 1], "do not divide"),
    ],
)
def test_wrong_values_are_refused(ops, name, operands, message):
    with pytest.raises(nnshim.Error, match=message):
        ops.run(name, ops.random(F32, [2, 3]), *operands, extended=False)
