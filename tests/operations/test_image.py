from dataclasses import replace

import nnshim
import numpy as np
import pytest
from operations.harness import F32, REALS, data, to_layout
from operations.windows import paddings, windows

TAPS = (-2, -1)
POOLS = {
    "MAX_POOL_2D": lambda patches: np.nanmax(patches, TAPS),
    "AVERAGE_POOL_2D": lambda patches: np.nanmean(patches, TAPS),
    "L2_POOL_2D": lambda patches: np.sqrt(np.nanmean(patches**2, TAPS)),
}
MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]


@pytest.mark.parametrize("nchw", [False, True])
@pytest.mark.parametrize("element", REALS)
@pytest.mark.parametrize("name", POOLS)
def test_pools_leave_out_their_padding(ops, name, element, nchw):
    x = ops.random(element, [2, 7, 8, 3])
    given = replace(x, stored=to_layout(x.stored, nchw))
    for padding, pads in paddings([7, 8], [3, 2], [2, 3]):
        expected = np.maximum(POOLS[name](windows(x.real, [3, 2], [2, 3], pads, fill=np.nan)), 0)
        options = {"filter": (3, 2), "stride": (2, 3), "activation": "relu", "nchw": nchw, **padding}
        ops.check(to_layout(expected, nchw), name, given, **options)


def step(size, new_size, align_corners):
    return (size - 1) / (new_size - 1) if align_corners and new_size > 1 else size / new_size


def bilinear(x, axis, new_size, align_corners=False, half_pixel_centers=False):
    size, shift = x.shape[axis], 0.5 * half_pixel_centers
    sources = (np.arange(new_size) + shift) * step(size, new_size, align_corners) - shift
    return np.apply_along_axis(lambda line: np.interp(sources, np.arange(size), line), axis, x)


def nearest(x, axis, new_size, align_corners=False, half_pixel_centers=False):
    sources = (np.arange(new_size) + 0.5 * half_pixel_centers) * step(x.shape[axis], new_size, align_corners)
    return x.take(np.floor(sources + 0.5 * align_corners).astype(int), axis, mode="clip")


@pytest.mark.parametrize("nchw", [False, True])
@pytest.mark.parametrize("element", REALS)
@pytest.mark.parametrize(("name", "resize"), [("RESIZE_BILINEAR", bilinear), ("RESIZE_NEAREST_NEIGHBOR", nearest)])
def test_resize(ops, name, resize, element, nchw):
    x = ops.random(element, [2, 4, 6, 3])
    given = replace(x, stored=to_layout(x.stored, nchw))
    for mode in MODES:
        for height, width, size in [
            (9, 4, {"height": 9, "width": 4}),
            (1, 16, {"height_scale": 0.3, "width_scale": 2.75}),
        ]:
            expected = resize(resize(x.real, 1, height, **mode), 2, width, **mode)
            ops.check(to_layout(expected, nchw), name, given, nchw=nchw, **size, **mode)


def test_a_scaled_size_is_a_float32_product(ops):
    ops.check(np.ones([1, 1, 7, 1]), "RESIZE_BILINEAR", data(np.ones([1, 1, 10, 1])), width_scale=0.7, height_scale=1)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("MAX_POOL_2D", {"filter": 0}, "filter's size is 0"),
        ("RESIZE_BILINEAR", {"width": 0, "height": 2}, "output's size is 0"),
        ("RESIZE_BILINEAR", {"width_scale": 0.1, "height_scale": 1}, "takes a size of 4 to 0"),
        ("RESIZE_BILINEAR", {"width_scale": np.nan, "height_scale": 1}, "a scale of"),
        ("RESIZE_BILINEAR", {"width": 2**30, "height": 2**30}, "past the limit"),
        ("RESIZE_BILINEAR", {"width": 2, "height": 2, **MODES[1], **MODES[2]}, "cannot both be set"),
    ],
)
def test_wrong_values_are_refused(ops, name, options, message):
    with pytest.raises(nnshim.Error, match=message):
        ops.run(name, ops.random(F32, [1, 4, 4, 2]), **options)
