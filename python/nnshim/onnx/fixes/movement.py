"""Rules on the operators that rearrange elements, and on ranks above 4."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise

import numpy as np

from nnshim.fixing.protocol import DeclinedError
from nnshim.importing.algebra import check_shape
from nnshim.importing.values import from_front
from nnshim.onnx.fixes.site import Site, is_float, rule

_MAPS = "Abs Add Clip Div Elu Exp Floor LeakyRelu Log Max Min Mul Neg PRelu Pow Relu Sigmoid Sin Sqrt Sub Tanh"


def _is_reshaped(site: Site) -> bool:
    makers = ("Flatten", "Reshape", "Split", "Squeeze", "Unsqueeze")
    return "group" in site.causes or bool(site.graph.maker(site.input(), *makers))


@rule("reshape", "reshape in one step", "Flatten Reshape Squeeze Unsqueeze", "group rank", _is_reshaped)
def reshape(site: Site) -> str:
    if "group" in site.causes:
        return site.add("Reshape", site.input(), site.shape(site.output))
    if (maker := site.graph.maker(site.input(), "Split")) is None:
        return site.reshape(site.input(), site.shape(site.output))
    # The provider splits at any rank, but then takes nothing that reads the parts.
    parts = Site(site.edits, maker)
    whole, (begin, end) = parts.input(), _bounds(parts)[maker.outputs.index(site.input())]
    rows = site.shared(("rows", maker), lambda: site.reshape(whole, _around(site.shape(whole), parts.axis(0))))
    return site.unflatten(_cut(site, rows, 1, begin, end))


def _bounds(split: Site) -> list[tuple[int, int]]:
    return list(pairwise(accumulate((split.shape(name)[split.axis(0)] for name in split.node.outputs), initial=0)))


def _cut(site: Site, x: str, axis: int, begin: int, end: int, step: int = 1) -> str:
    if site.opset < 10:
        raise DeclinedError("the provider takes Slice from opset 10")
    return site.add("Slice", x, [begin], [end], [axis], [step])


def _around(shape: Sequence[int], axis: int) -> list[int]:
    return [math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])]


@rule("split", "cut uneven parts with Slice", "Split", "uneven rank", is_float)
def split(site: Site) -> list[str]:
    return [_cut(site, site.input(), site.axis(0), begin, end) for begin, end in _bounds(site)]


@rule("gather", "gather by indices from the front, in a list", "Gather", "negative scalar")
def gather(site: Site) -> str:
    indices = site.data(site.input(1)) % site.shape(site.input())[site.axis(0)]
    return site.unflatten(site.again(site.input(), np.atleast_1d(indices))[0])


@rule("pad", "pad with a constant on every axis, or gather", "Pad", "axes mode negative", is_float)
def pad(site: Site) -> str:
    x, shape, pads = site.input(), site.shape(site.input()), site.listed("pads", 1)
    axes = [from_front(axis, len(shape)) for axis in site.listed("axes", 3) or range(len(shape))]
    margins = dict(zip(axes, zip(pads, pads[len(axes) :], strict=False), strict=False))
    mode = site.node.word("mode", "constant", "reflect", "edge", "wrap")
    for axis, (before, after) in margins.items():
        first, last = max(-before, 0), shape[axis] + min(after, 0)
        check_shape((abs(before) + abs(after),))
        if first >= last:
            raise DeclinedError("it crops a whole axis away")
        if mode != "constant" and (before or after):
            places = np.pad(np.arange(first, last), (max(before, 0), max(after, 0)), mode)  # type: ignore[call-overload]
            x = site.add("Gather", x, places, axis=axis)
        elif min(before, after) < 0:
            x = _cut(site, x, axis, first, last)
    table = [max(margins.get(axis, (0, 0))[side], 0) for side in (0, 1) for axis in range(len(shape))]
    return site.add("Pad", x, table, *filter(None, [site.input(2)])) if mode == "constant" and any(table) else x


@rule("expand", "broadcast by multiplying with ones", "Expand", "operator", is_float)
def expand(site: Site) -> str:
    old, new = site.shape(site.input()), site.shape(site.output)
    padded = [1] * (len(new) - len(old)) + old
    return site.add(
        "Mul", site.input(), np.ones([1 if a == b else b for a, b in zip(padded, new, strict=True)], np.float32)
    )


def _transpose(site: Site) -> str:
    """Axes of size 1 are dropped, and those that stay neighbours are merged."""
    shape = site.shape(site.input())
    order = [axis for axis in site.node.integers("perm", range(len(shape))[::-1]) if shape[axis] != 1]
    places = {axis: place for place, axis in enumerate(sorted(order))}
    runs = [[axis for _, axis in run] for _, run in groupby(enumerate(order), lambda pair: places[pair[1]] - pair[0])]
    sizes = [math.prod(shape[axis] for axis in run) for run in sorted(runs)]
    wanted = [sorted(runs).index(run) for run in runs]
    if len(runs) <= 4:
        return site.again(site.reshape(site.input(), sizes or [1]), perm=wanted or [0])[0]
    # One axis is moved to its place at a time, which takes no more than four.
    x, now = "", list(range(len(runs)))
    for place, axis in enumerate(wanted):
        if (source := now.index(axis)) != place:
            blocks = [
                math.prod(sizes[a] for a in part)
                for part in (now[:place], now[place:source], [axis], now[source + 1 :])
            ]
            x = site.add(
                "Transpose",
                site.add("Reshape", x, blocks) if x else site.reshape(site.input(), blocks),
                perm=[0, 2, 1, 3],
            )
            now.insert(place, now.pop(source))
    return x


def _along_one_axis(site: Site) -> str:
    x, shape = site.input(), site.shape(site.input())
    if site.kind == "Slice":
        starts, ends, axes, steps = (
            site.listed(name, i) for i, name in enumerate(("starts", "ends", "axes", "steps"), 1)
        )
        if len(starts) != 1:
            raise DeclinedError("it cuts several axes")
        return _cut(
            site, site.reshape(x, _around(shape, from_front((axes or [0])[0], len(shape)))), 1, *starts, *ends, *steps
        )
    axis = site.axis(-1 if site.kind == "Softmax" else 0)
    data = site.node.inputs if site.kind == "Concat" else [x]
    indices = [site.reshape(site.input(1), [-1])] if site.kind == "Gather" else []
    return site.again(*(site.reshape(name, _around(site.shape(name), axis)) for name in data), *indices, axis=1)[0]


def _map(site: Site) -> str:
    """Neighbouring axes are merged where each operand has both, or broadcasts along both."""
    result = site.shape(site.output)
    names = site.node.inputs[: 1 if site.kind == "Clip" else None]
    shapes = [[1] * (len(result) - len(site.shape(name))) + site.shape(name) for name in names]
    axes = [axis for axis, size in enumerate(result) if size != 1]
    runs = [list(run) for _, run in groupby(axes, lambda axis: [shape[axis] == 1 for shape in shapes])] or [[0]]
    if len(runs) > 4:
        raise DeclinedError("its operands broadcast along too many axes")
    merged = ([math.prod(shape[axis] for axis in run) for run in runs] for shape in shapes)
    return site.again(*map(site.reshape, names, merged))[0]


@rule(
    "rank",
    "merge axes, down to rank 4",
    f"Concat Gather Slice Softmax Transpose {_MAPS}",
    "rank",
    lambda site: is_float(site) and site.shape(site.output) and 0 not in site.shape(site.output),
)
def lower_rank(site: Site) -> str:
    rewrite = _transpose if site.kind == "Transpose" else _map if site.kind in _MAPS.split() else _along_one_axis
    return site.unflatten(rewrite(site))
