"""Rules on convolutions, pools and resizes."""

from __future__ import annotations

from typing import Any

import numpy as np

from nnshim.fixing.protocol import DeclinedError
from nnshim.importing.algebra import check_shape
from nnshim.onnx.fixes.linear import rearranged
from nnshim.onnx.fixes.site import Site, is_float, rule
from nnshim.onnx.operators.windows import auto_pad, declared_windows


@rule(
    "one-dimensional",
    "give 1-D convolutions and pools a height of 1",
    "AveragePool Conv GlobalAveragePool GlobalMaxPool MaxPool",
    "rank",
    lambda site: len(site.shape(site.input())) == 3 and is_float(site) and len(site.node.outputs) == 1,
)
def one_dimensional(site: Site) -> str:
    (batch, channels, width), node = site.shape(site.input()), site.node
    listed = [name for name in ("dilations", "kernel_shape", "strides") if name in node.attributes]
    changes: dict[str, Any] = {name: [1, *node.integers(name)] for name in listed}
    if pads := node.integers("pads", ()):
        changes["pads"] = [0, pads[0], 0, pads[-1]]
    weights = [rearranged(site, site.input(1), lambda data: data[:, :, None])] if site.kind == "Conv" else []
    return site.unflatten(site.again(site.reshape(site.input(), [batch, channels, 1, width]), *weights, **changes)[0])


@rule(
    "pool",
    "give a pool plain padding in place of ceil_mode and count_include_pad",
    "AveragePool MaxPool",
    "ceil_mode count_include_pad",
    lambda site: auto_pad(site.node) in ("NOTSET", "VALID") and len(site.node.outputs) == 1,
)
def pool(site: Site) -> str:
    windows, sizes = declared_windows(site.node, site.node.integers("kernel_shape")), site.shape(site.input())[2:]
    afters, shares = [], np.ones((), np.float32)
    for window, size, places in zip(windows, sizes, site.shape(site.output)[2:], strict=True):
        starts = np.arange(places) * window.stride - window.before
        afters.append(max(int(starts[-1]) + window.span - size, 0))
        inside = np.minimum(starts + window.span, size) - np.maximum(starts, 0)
        counted = np.minimum(starts + window.span, size + window.after) - starts
        shares = np.multiply.outer(shares, (inside / counted).astype(np.float32))
        if window.dilation > 1 or max(window.before, afters[-1]) >= window.taps:
            raise DeclinedError("its window is dilated, or no wider than its padding")
    pads = [*(window.before for window in windows), *afters]
    # ONNX Runtime would fuse a Pad into the pool, and count it.
    x = site.apart(site.input()) if site.graph.maker(site.input(), "Pad") else site.input()
    (y,) = site.again(x, pads=pads, auto_pad=None, ceil_mode=None, count_include_pad=None)
    return site.add("Mul", y, shares) if site.node.integer("count_include_pad", 0) and (shares != 1).any() else y


@rule(
    "resize",
    "name a Resize's sampling as the provider does",
    "Resize",
    "coordinate_transformation_mode nearest_mode axes",
)
def resize(site: Site) -> str:
    node, old, new = site.node, site.shape(site.input()), site.shape(site.output)
    mode, mapping = (
        node.attribute("mode", str, "nearest"),
        node.attribute("coordinate_transformation_mode", str, "half_pixel"),
    )
    rounding = node.attribute("nearest_mode", str, "round_prefer_floor")
    scales = site.data(site.input(2)).ravel() if site.input(2) else np.ones(0)
    repeats = 0 not in old and all(n % o == 0 for o, n in zip(old, new, strict=True)) and not (scales % 1).any()
    is_centred = mapping in ("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric")
    if (
        mode == "nearest"
        and repeats
        and ((is_centred and rounding.startswith("round")) or (mapping, rounding) == ("asymmetric", "floor"))
    ):
        changes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    elif mode == "linear" and is_centred and (repeats or (not scales.size and 1 not in new[2:])):
        changes = {"coordinate_transformation_mode": "half_pixel"}
    else:
        raise DeclinedError("NNAPI samples at other places")
    if node.attribute("keep_aspect_ratio_policy", str, "stretch") != "stretch" or len(old) != 4 or old[:2] != new[:2]:
        raise DeclinedError("it does not just resize an image's height and width")
    unused = "" if site.opset >= 13 else np.zeros(0, np.float32)
    return site.again(site.input(), unused, unused, new, axes=None, **changes)[0]


@rule("pixel-shuffle", "order DepthToSpace's channels as NNAPI does", "DepthToSpace", "mode", is_float)
def pixel_shuffle(site: Site) -> str:
    order = np.arange(site.shape(site.input())[1]).reshape(-1, site.node.integer("blocksize") ** 2).T.ravel()
    return site.again(site.add("Gather", site.input(), order, axis=1), mode=None)[0]


@rule(
    "transposed",
    "write ConvTranspose as Conv and DepthToSpace",
    "ConvTranspose",
    "operator",
    lambda site: is_float(site) and len(site.shape(site.input())) == 4,
)
def transposed(site: Site) -> str:
    """Each pixel of a block of the result has its own taps of the filter, and so becomes a channel of a Conv."""
    node, weights = site.node, site.data(site.input(1))
    channels, units, *taps = weights.shape
    windows = declared_windows(node, taps)
    block = windows[0].stride
    if node.integer("group", 1) != 1 or any((window.stride, window.dilation) != (block, 1) for window in windows):
        raise DeclinedError("it has groups, dilation, or different strides down and across")
    if auto_pad(node).startswith("SAME") or "output_shape" in node.attributes:
        raise DeclinedError("its padding is not spelt out")
    down, across = (-(-size // block) for size in taps)
    check_shape((channels, units, down * block, across * block))
    padded = np.pad(weights, [(0, 0), (0, 0), (0, down * block - taps[0]), (0, across * block - taps[1])])
    phases = padded.reshape(channels, units, down, block, across, block)[:, :, ::-1, :, ::-1]
    filter_ = phases.transpose(3, 5, 1, 0, 2, 4).reshape(-1, channels, down, across)
    bias = [np.tile(site.data(site.input(2)), block**2)] if site.input(2) else []

    sizes, starts = np.array(site.shape(site.input())[2:]), np.array([window.before for window in windows])
    ends, reach = starts + site.shape(site.output)[2:], np.array([down, across]) - 1
    afters = np.maximum(-(-ends // block) - sizes, 0)
    y = site.add(
        "Conv", site.input(), filter_, *bias, kernel_shape=[down, across], pads=[*reach.tolist(), *afters.tolist()]
    )
    y = site.add("DepthToSpace", y, blocksize=block) if block > 1 else y
    if not starts.any() and ((sizes + afters) * block == ends).all():
        return y
    if site.opset < 10:
        raise DeclinedError("the provider takes Slice from opset 10")
    return site.add("Slice", y, starts.tolist(), ends.tolist(), [2, 3])
