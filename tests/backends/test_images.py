import numpy as np
import pytest
from layer_checks import AWKWARD, FLOAT, Operand, check_layer, operand, pick, real_types, seeds


def random_image(rng):
    """An NHWC operand, and a type for an output, which half of the time is the same."""
    element, output = real_types(rng, 2)
    sides = [40, 43] if rng.random() < 0.1 else rng.integers(1, 12, 2)
    return operand(rng, element, [pick(rng, [1, 1, 2]), *sides, pick(rng, AWKWARD)]), pick(rng, [element, output])


def windows(size, window, stride, before, after, rounding):
    """The part of each window that lies on the input, and its length with the padding."""
    reach = size + before + after - window + (stride - 1 if rounding == "Ceiling" else 0)
    starts = [start for start in range(-before, reach - before + 1, stride) if start < size]
    return [(slice(max(start, 0), start + window), min(window, size + after - start)) for start in starts]


@pytest.mark.parametrize("kind", ["Max", "Average", "L2"])
@seeds(50)
def test_pooling(rng, kind):
    x, output = random_image(rng)
    rounding, padding = pick(rng, ["Floor", "Ceiling"]), pick(rng, ["Counted", "Excluded"])
    is_global = rng.random() < 0.15
    axes = []
    for size in x.stored.shape[1:3]:
        window = size if is_global else int(rng.integers(1, min(size, 5) + 1))
        pads = [0, 0] if is_global else rng.integers(window, size=2).tolist()
        axes.append((size, window, int(rng.integers(1, 4)), *pads))
    reals = x.reals**2 if kind == "L2" else x.reals

    def pool(rows, height, columns, width):
        patch = reals[:, rows, columns]
        if kind == "Max":
            return patch.max((1, 2))
        mean = patch.sum((1, 2)) / (height * width) if padding == "Counted" else patch.mean((1, 2))
        return np.sqrt(mean) if kind == "L2" else mean

    rows, columns = (windows(*axis, rounding) for axis in axes)
    expected = np.array([[pool(*row, *column) for column in columns] for row in rows]).transpose(2, 0, 1, 3)
    names = ["height", "stride_y", "pad_top", "pad_bottom", "width", "stride_x", "pad_left", "pad_right"]
    fields = dict(zip(names, axes[0][1:] + axes[1][1:], strict=True))
    check_layer("Pooling2d", [x], expected, output, kind=kind, rounding=rounding, padding=padding, **fields)


@pytest.mark.parametrize(("padding", "expected"), [("Excluded", 3), ("Counted", 0)])
def test_a_huge_window_costs_only_its_pixels(padding, expected):
    x, side = Operand(FLOAT, np.full((1, 2, 2, 1), 3, np.float32)), 2**31 - 1
    fields = {"height": side, "width": side, "pad_top": side - 2, "pad_left": side - 2, "stride_x": 1, "stride_y": 1}
    check_layer("Pooling2d", [x], np.full((1, 1, 1, 1), expected), kind="Average", padding=padding, **fields)


def resize_axis(array, axis, size, method, mode):
    """With coordinates in float32, as Android has them."""
    length = array.shape[axis]
    corner = int(mode == "align_corners" and size > 1)
    offset = np.float32(0.5 if mode == "half_pixel_centers" else 0)
    scaled = (np.arange(size, dtype=np.float32) + offset) * (np.float32(length - corner) / np.float32(size - corner))
    if method == "Nearest":
        nearest = np.floor(scaled.astype(float) + (0.5 if mode == "align_corners" else 0))
        return np.take(array, nearest.astype(int), axis, mode="clip")
    return np.apply_along_axis(lambda line: np.interp(scaled - offset, np.arange(length), line), axis, array)


@pytest.mark.parametrize("method", ["Nearest", "Bilinear"])
@pytest.mark.parametrize("mode", ["plain", "align_corners", "half_pixel_centers"])
@seeds(15)
def test_resize(rng, method, mode):
    x, output = random_image(rng)
    height, width = (pick(rng, [2 * side, int(rng.integers(1, 20))]) for side in x.stored.shape[1:3])
    expected = resize_axis(resize_axis(x.reals, 1, height, method, mode), 2, width, method, mode)
    fields = {"height": height, "width": width, "method": method} | ({} if mode == "plain" else {mode: True})
    if rng.random() < 0.25:
        x.stored, expected, fields["layout"] = np.moveaxis(x.stored, 3, 1), np.moveaxis(expected, 3, 1), "NCHW"
    check_layer("Resize", [x], expected, output, **fields)
