"""Rules on products of matrices."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from nnshim.clients.onnxruntime.optimizers import DQ
from nnshim.fixing.protocol import DeclinedError
from nnshim.onnx.fixes.site import Site, is_float, rule
from nnshim.tensors import Array


def rearranged(site: Site, weights: str, change: Callable[[Array], Array]) -> str:
    """Constant weights, changed as they are stored. The axis of any scales for each channel must end up first."""
    dequantizer = site.graph.maker(weights, DQ)
    data = np.ascontiguousarray(change(site.data(dequantizer.inputs[0] if dequantizer else weights)))
    if dequantizer is None:
        return site.name_of(data)
    return site.add(DQ, data, *dequantizer.inputs[1:], axis=0 if site.opset >= 13 else None)


def _is_plain(site: Site) -> bool:
    return (site.node.integer("transA", 0), site.node.real("alpha", 1.0), site.node.real("beta", 1.0)) == (0, 1, 1)


@rule(
    "product-by-channel",
    "write a product with a scale for each channel as a Conv",
    "Gemm MatMul",
    "by-channel",
    _is_plain,
)
def product_by_channel(site: Site) -> str:
    x, weights, bias = site.input(0), site.input(1), site.input(2)
    dequantizer, is_turned = site.graph.maker(weights, DQ), bool(site.node.integer("transB", 0))
    if dequantizer is None or len(site.shape(weights)) != 2 or dequantizer.integer("axis", 1) % 2 == is_turned:
        raise DeclinedError("its scales are not one for each result")
    if bias and len(site.shape(bias)) != 1:
        raise DeclinedError("its bias is not a vector")
    filter_ = rearranged(site, weights, lambda data: (data if is_turned else data.T)[:, :, None, None])
    pixels = site.reshape(x, [-1, site.shape(x)[-1], 1, 1])
    return site.unflatten(site.add("Conv", pixels, filter_, *filter(None, [bias]), kernel_shape=[1, 1]))


@rule("matmul", "give MatMul matrices, or batches of one shape", "MatMul", "batches constant", is_float)
def matmul(site: Site) -> str:
    a, b = site.input(0), site.input(1)
    left, right = site.shape(a), site.shape(b)
    if len(right) == 2 and (b in site.source.data or site.graph.maker(b, DQ)) and len(left) != 2:
        return site.unflatten(site.add("MatMul", site.reshape(a, [-1, left[-1]]), b))
    if min(len(left), len(right)) < 2 or site.quantizer:
        raise DeclinedError("it is quantized, or multiplies a vector")
    if set(right[:-2]) <= {1}:
        return site.unflatten(site.add("MatMul", site.reshape(a, [1, -1, left[-1]]), site.reshape(b, [1, *right[-2:]])))
    batches = site.shape(site.output)[:-2]
    spread = (x if site.shape(x)[:-2] == batches else site.add("Expand", x, [*batches, 1, 1]) for x in (a, b))
    return site.add("MatMul", *spread)


@rule("gemm", "take Gemm's factors, transposes and bias out of it", "Gemm", "alpha beta bias constant transA", is_float)
def gemm(site: Site) -> str:
    node, (a, b, c) = site.node, map(site.input, range(3))
    a, b = (
        site.add("Transpose", x, perm=[1, 0]) if node.integer(flag, 0) else x
        for x, flag in ((a, "transA"), (b, "transB"))
    )
    y = site.add("MatMul", a, b)
    y = y if node.real("alpha", 1.0) == 1 else site.add("Mul", y, node.real("alpha"))
    if not c or node.real("beta", 1.0) == 0:
        return y
    return site.add("Add", y, c if node.real("beta", 1.0) == 1 else site.add("Mul", c, node.real("beta")))
