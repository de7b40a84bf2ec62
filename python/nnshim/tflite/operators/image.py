"""Operators that pool or resample the pixels of an image."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError
from nnshim.importing.formula import NO_ACTIVATION, cut
from nnshim.importing.values import Argument
from nnshim.tflite.operators.common import NHWC, clamp, padding
from nnshim.tflite.operators.relabel import is_relabelled
from nnshim.tflite.scope import Op, Translator


def _pool(code: int, op: Op) -> None:
    options = op.options("Pool2D")
    window = options.stride_w, options.stride_h, options.filter_width, options.filter_height
    x, y, fused = op.input(), op.output(), clamp(options.activation)
    if not is_relabelled(x, y):
        op.add(code, x, padding(options.padding), *window, fused)
        return
    # TFLite pools the stored values, and clamps them at the output's scale.
    pooled = op.add(code, x, padding(options.padding), *window, NO_ACTIVATION, out=x.like(y.shape))
    relabelled = op.add(Code.CAST, pooled, out=y.like(y.shape) if fused else y)
    if fused:
        op.add((Code.RELU, Code.RELU1, Code.RELU6)[fused - 1], relabelled)


def _resize(code: int, table: str, op: Op) -> None:
    options = op.options(table)
    size: Sequence[Argument] | None = op.integers(1)
    if size is None:
        size = [cut(op, op.input(1), [axis], [1]) for axis in (0, 1)]
    if len(size) != 2:
        raise InvalidError(f"its size has {len(size)} elements; expected a height and a width")
    # The shortest list that says the same needs the lowest feature level.
    flags = [NHWC, options.align_corners, options.half_pixel_centers]
    if not any(flags):
        flags = [] if code == Code.RESIZE_BILINEAR else [NHWC]
    op.add(code, op.input(), size[1], size[0], *flags)


TRANSLATORS: dict[str, Translator] = {
    **{name: partial(_pool, Code[name]) for name in ("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D")},
    "RESIZE_BILINEAR": partial(_resize, Code.RESIZE_BILINEAR, "ResizeBilinear"),
    "RESIZE_NEAREST_NEIGHBOR": partial(_resize, Code.RESIZE_NEAREST_NEIGHBOR, "ResizeNearestNeighbor"),
}
