"""What convolutions, pools and resizes share: the geometry of a window, and weighted sums along an axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, LimitError
from nnshim.importing.shapes import text
from nnshim.importing.values import UNKNOWN, Value, integers
from nnshim.onnx.file import Node
from nnshim.onnx.scope import Op
from nnshim.tensors import Array

NCHW = True
_MOST_TAPS = 1 << 24


class Window(NamedTuple):
    """Along one axis."""

    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def places(self, size: int) -> int:
        """How many times it fits."""
        if size != UNKNOWN and size + self.before + self.after < self.span:
            raise InvalidError(f"a window of {self.span} does not fit an axis of size {size}")
        return UNKNOWN if size == UNKNOWN else (size + self.before + self.after - self.span) // self.stride + 1

    def padded(self, total: int, more_before: bool) -> Window:
        before = (total + more_before) // 2
        return self._replace(before=before, after=total - before)

    def same(self, size: int, more_before: bool) -> Window:
        """Padded so that it fits once for each stride."""
        return self.padded(max(self.span - ((size - 1) % self.stride + 1), 0), more_before)


def auto_pad(node: Node) -> str:
    return (
        node.word("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
        if node.attributes.get("auto_pad")
        else "NOTSET"
    )


def declared_windows(node: Node, taps: Sequence[int]) -> list[Window]:
    count = len(taps)
    strides, dilations = (node.integers(name, ()) or [1] * count for name in ("strides", "dilations"))
    pads = (auto_pad(node) == "NOTSET" and node.integers("pads", ())) or [0] * 2 * count
    if not count or (len(strides), len(dilations), len(pads)) != (count, count, 2 * count):
        raise InvalidError(f"its strides, dilations or pads do not fit a window of {list(taps)}")
    if min(*taps, *strides, *dilations) < 1 or min(pads) < 0 or max(*taps, *strides, *dilations, *pads) >= _MOST_TAPS:
        raise InvalidError(f"its window {list(taps)} has strides {strides}, dilations {dilations} and pads {pads}")
    return list(map(Window, taps, strides, dilations, pads, pads[count:]))


def image_shape(x: Value, windows: Sequence[Window]) -> tuple[int, ...]:
    if x.shape is not None and len(x.shape) != len(windows) + 2:
        raise InvalidError(f"its input has shape {text(x.shape)}, but its window has {len(windows)} dimensions")
    return x.shape or (UNKNOWN,) * (len(windows) + 2)


def read_windows(op: Op, x: Value, taps: Sequence[int]) -> tuple[list[Window], list[int] | None]:
    """The windows, and NNAPI's padding parameters for them if those must wait for the image's size."""
    windows, scheme = declared_windows(op.node, taps), auto_pad(op.node)
    sizes = image_shape(x, windows)[2:]
    if not scheme.startswith("SAME"):
        return windows, None
    waiting = [2 + axis for axis, window in enumerate(windows) if window.stride > 1 and sizes[axis] == UNKNOWN]
    is_late = bool(waiting) and scheme == "SAME_UPPER" and len(windows) <= 2
    if waiting and not is_late:
        op.fixed(x, waiting)
    return [window.same(size, scheme == "SAME_LOWER") for window, size in zip(windows, sizes, strict=True)], [
        1
    ] if is_late else None


def planar(windows: Sequence[Window], scheme: list[int] | None = None) -> tuple[Window, Window, list[int]]:
    """One or two windows as those down and across an image, and NNAPI's padding and strides for them."""
    down, across = (Window(), *windows)[-2:]
    padding = scheme or [across.before, across.after, down.before, down.after]
    return down, across, [*padding, across.stride, down.stride]


def check_taps(count: int) -> None:
    if count > _MOST_TAPS:
        raise LimitError(f"it needs a table of {count} entries, past the limit of {_MOST_TAPS}")


def weighted_sums(op: Op, x: Value, axis: int, indices: Array, weights: Array) -> Value:
    """Along the axis, result `i` is the sum over `j` of `weights[i, j] * x[indices[i, j]]`."""
    gathered = op.f.move(Code.GATHER, x, axis, integers(indices))
    spread = x.constant(weights.reshape(weights.shape + (1,) * (op.rank(x) - axis - 1)))
    return op.f.move(Code.REDUCE_SUM, op.f(Code.MUL, gathered, spread), [axis + 1], False)
