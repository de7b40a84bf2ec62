"""Resize, as one of NNAPI's where that samples the same places, and otherwise from tables, an axis at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.importing.algebra import END, Size
from nnshim.importing.values import FLOAT32, UNKNOWN, Value, dimension, from_front, integers
from nnshim.onnx.operators.windows import check_taps, weighted_sums
from nnshim.onnx.scope import NeedsShapesError, Op, Translator
from nnshim.tensors import Array

_CROP = "tf_crop_and_resize"
_MAPPINGS = ("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel_symmetric", _CROP)
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


class _Axis(NamedTuple):
    size: Size  # of the result
    scale: float | None = None  # unless it is just the ratio of the sizes
    region: tuple[float, float] = (0.0, 1.0)


class _Method(NamedTuple):
    mode: str
    mapping: str
    rounding: str

    @classmethod
    def of(cls, op: Op) -> _Method:
        node = op.node
        mode = node.word("mode", "nearest", "linear", "cubic", "bilinear").removeprefix("bi")
        if op.scope.opset < 11:
            return cls(mode, "asymmetric", "floor")
        mapping = node.word("coordinate_transformation_mode", *_MAPPINGS, "tf_half_pixel_for_nn")
        return cls(mode, mapping, node.word("nearest_mode", *_ROUNDINGS))


def _scaled(op: Op, x: Value, axis: int, scale: float) -> _Axis:
    if not 0 < scale < END:
        raise InvalidError(f"it has a scale of {scale}")
    if scale.is_integer():
        return _Axis(op.times([op.size(x, axis), int(scale)]))
    exact = float(np.float32(op.fixed(x, [axis])[0]) * np.float32(scale))
    return _Axis(int(exact), None if exact.is_integer() else scale)


def _targets(op: Op, x: Value) -> dict[int, _Axis]:
    """The axes that change."""
    axes = [from_front(axis, op.rank(x)) for axis in op.node.integers("axes", range(op.rank(x)))]
    if (given := op.optional(3)) is not None and given.shape != (0,):
        found = _fitted(op, x, axes, op.parameter("sizes", 3) or [])
    else:
        listed = op.node.attributes.get("scales")
        scales = listed if isinstance(listed, list) else op.data(1 if op.scope.opset < 11 else 2).ravel().tolist()
        if len(scales) != len(axes) or not all(isinstance(scale, float) for scale in scales):
            raise InvalidError(f"it has {len(scales)} scales for {len(axes)} axes")
        found = {axis: _scaled(op, x, axis, scale) for axis, scale in zip(axes, scales, strict=True) if scale != 1}
    if _Method.of(op).mapping == _CROP:
        if len(region := op.data(1).ravel().tolist()) != 2 * len(axes):
            raise InvalidError(f"its region has {len(region)} bounds for {len(axes)} axes")
        for axis, bounds in zip(axes, zip(region, region[len(axes) :], strict=False), strict=True):
            found[axis] = found.get(axis, _Axis(op.size(x, axis)))._replace(region=bounds)
    return {axis: target for axis, target in found.items() if target != _Axis(dimension(x, axis))}


def _fitted(op: Op, x: Value, axes: list[int], sizes: list[Size]) -> dict[int, _Axis]:
    if len(sizes) != len(axes):
        raise InvalidError(f"it has {len(sizes)} sizes for {len(axes)} axes")
    policy = op.node.word("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    if policy == "stretch":
        return dict(zip(axes, map(_Axis, sizes), strict=True))
    old = op.fixed(x, axes)
    ratios = [new / max(size, 1) for new, size in zip(op.constants("sizes", 3) or (), old, strict=True)]
    scale = (min if policy == "not_larger" else max)(ratios, default=1.0)
    return {axis: _Axis(math.floor(scale * size + 0.5), scale) for axis, size in zip(axes, old, strict=True)}


def _nnapi_options(op: Op, x: Value, targets: dict[int, _Axis]) -> tuple[Code, bool, bool] | None:
    """The operation, align_corners and half_pixel_centers that do the same, if any do."""
    mode, mapping, rounding = _Method.of(op)
    if op.node.integer("antialias", 0) or any(target.scale for target in targets.values()):
        return None
    if mapping == "pytorch_half_pixel" and all(target.size != 1 for target in targets.values()):
        mapping = "half_pixel"
    if mode == "linear" and mapping in ("half_pixel", "asymmetric", "align_corners"):
        return Code.RESIZE_BILINEAR, mapping == "align_corners", mapping == "half_pixel"
    if mode != "nearest":
        return None
    pairs = [(dimension(x, axis), target.size) for axis, target in targets.items()]
    is_known = all(old > 0 and isinstance(new, int) for old, new in pairs)
    repeats = is_known and all(isinstance(new, int) and new % old == 0 for old, new in pairs)
    is_centred = mapping == "half_pixel" and rounding.startswith("round")
    if repeats and (is_centred or (mapping, rounding) == ("asymmetric", "floor")):
        return Code.RESIZE_NEAREST_NEIGHBOR, False, True  # from the centres, no rounding error reaches a neighbour
    if not is_known and (mapping, rounding) in (("asymmetric", "floor"), ("half_pixel", "round_prefer_ceil")):
        return Code.RESIZE_NEAREST_NEIGHBOR, False, is_centred
    return None


def _in_one_operation(op: Op, x: Value, targets: dict[int, _Axis]) -> Value | None:
    has_channels_last = 3 not in targets or dimension(x, 1) == UNKNOWN != dimension(x, 3)
    first = 1 if 1 in targets and has_channels_last else 2
    pixels = {axis: target for axis, target in targets.items() if axis in (first, first + 1)}
    # Exporters compute sizes for the batch and the channels too, which only repeat the input's.
    others = {axis: target.size for axis, target in targets.items() if axis not in pixels}
    if not pixels or any(isinstance(size, int) and dimension(x, axis) != UNKNOWN for axis, size in others.items()):
        return None
    if (options := _nnapi_options(op, x, pixels)) is None:
        return None
    height, width = (pixels[axis].size if axis in pixels else op.size(x, axis) for axis in (first, first + 1))
    shape = list(x.shape or ())
    shape[first : first + 2] = (size if isinstance(size, int) else UNKNOWN for size in (height, width))
    y = op.add(options[0], x, width, height, first == 2, *options[1:], out=x.like(tuple(shape)))
    if not others:
        return y
    # If they do not, this fails the run.
    wanted = op.vector([others.get(axis, size) for axis, size in enumerate(op.sizes(y))])
    return op.add(Code.RESHAPE, y, wanted, out=y.like(y.shape))


def _resize(op: Op) -> Value:
    x = op.input()
    targets = _targets(op, x)
    if op.rank(x) == 4 and (y := _in_one_operation(op, x, targets)):
        return y
    for axis, target in targets.items():
        x = _resample(op, x, axis, target)
    return x


def _source_places(mapping: str, old: int, new: int, scale: float, region: tuple[float, float]) -> Array:
    """Where along the input each of the result's pixels lies."""
    pixels = np.arange(new, dtype=np.float64)
    if mapping == "asymmetric":
        return pixels / scale
    if mapping == "tf_half_pixel_for_nn":
        return (pixels + 0.5) / scale
    if mapping == "align_corners":
        return pixels * (old - 1) / (new - 1) if new > 1 else pixels * 0
    if mapping == _CROP:
        share = pixels / (new - 1) if new > 1 else pixels + 0.5
        return (region[0] + share * (region[1] - region[0])) * (old - 1)
    if mapping == "pytorch_half_pixel" and new == 1:
        return pixels
    shift = old / 2 * (1 - new / (old * scale)) if mapping == "half_pixel_symmetric" else 0
    return (pixels + 0.5) / scale - 0.5 + shift


def _filter_taps(op: Op, places: Array, old: int, scale: float, is_cubic: bool) -> tuple[Array, Array]:
    """The indices and weights of the input's pixels around each place."""
    squeeze = min(scale, 1.0) if op.node.integer("antialias", 0) else 1.0
    reach = math.ceil((2 if is_cubic else 1) / squeeze)
    check_taps(len(places) * 2 * reach)
    indices = np.floor(places)[:, None] + np.arange(1 - reach, reach + 1)
    d, a = np.abs(indices - places[:, None]) * squeeze, op.node.real("cubic_coeff_a", -0.75)
    if is_cubic:
        weights = np.select([d <= 1, d < 2], [((a + 2) * d - a - 3) * d * d + 1, a * (((d - 5) * d + 8) * d - 4)])
    else:
        weights = np.maximum(1 - d, 0)
    if op.node.integer("exclude_outside", 0):
        weights *= (indices >= 0) & (indices < old)
    totals = weights.sum(1, keepdims=True)
    return indices.clip(0, old - 1), weights / np.where(totals == 0, 1, totals)


def _resample(op: Op, x: Value, axis: int, target: _Axis) -> Value:
    (old,), new, f = op.fixed(x, [axis]), target.size, op.f
    if not isinstance(new, int):
        raise NeedsShapesError("its sizes must be constants, or follow from the inputs' shapes")
    if old < 1 or new < 1 or not np.isfinite(target.region).all():
        raise InvalidError(f"it resizes an axis of size {old} to {new}")
    check_taps(new)
    (mode, mapping, rounding), scale = _Method.of(op), target.scale or new / old
    if op.encoding and (mode != "nearest" or mapping == _CROP):
        raise UnsupportedError("it has no quantized form")
    places = _source_places(mapping, old, new, scale, target.region)
    if mode == "nearest":
        rounding = "ceil" if op.scope.opset < 11 and scale < 1 else rounding
        y = f.move(Code.GATHER, x, axis, integers(_ROUNDINGS[rounding](places.round(9)).clip(0, old - 1)))
    else:
        wide = f.cast(x, Value(FLOAT32))
        y = f.cast(weighted_sums(op, wide, axis, *_filter_taps(op, places, old, scale, mode == "cubic")), x)
    if mapping != _CROP:
        return y
    is_outside = op.along(op.scope.context.constant((places < 0) | (places > old - 1)), axis, op.rank(x))
    return f(Code.SELECT, is_outside, op.node.real("extrapolation_value", 0.0), y)


TRANSLATORS: dict[str, Translator] = {"Resize": _resize, "Upsample": _resize}
