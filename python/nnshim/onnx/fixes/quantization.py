"""Rules on quantized operators. Each computes the same real numbers before they are rounded."""

from __future__ import annotations

import numpy as np

from nnshim.clients.onnxruntime.optimizers import DQ, PASS_QUANTIZATION, Q
from nnshim.clients.onnxruntime.support import LEVELS
from nnshim.fixing.protocol import DeclinedError
from nnshim.onnx.file import Node
from nnshim.onnx.fixes.site import Site, is_float, rule
from nnshim.onnx.operators.quantization import QLINEAR
from nnshim.tensors import Array

_MOVERS = ("Flatten", "MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")


def _shifted(data: Array) -> Array:
    return np.asarray(data.astype(np.int16) + 128, np.uint8)


def _zero_point(site: Site, inputs: tuple[str, ...]) -> Array:
    return _shifted(site.data(inputs[2]) if any(inputs[2:]) else np.zeros((), np.int8))


def _is_signed(site: Site) -> bool:
    """The graph's own inputs and outputs stay int8, so the quantizer at such an end stays too, and gets a neighbour."""
    x, is_quantizer = site.input(), site.kind == Q
    if site.dtype(site.output if is_quantizer else x) != "int8" or site.data(site.input(1)).size != 1:
        return False
    if is_quantizer:
        return site.output in site.graph.outputs and not site.graph.maker(x, DQ)
    return x in site.source.data or bool(site.graph.maker(x, Q)) or (x in site.graph.inputs and not site.quantizer)


@rule("uint8", "store int8 tensors as uint8", f"{Q} {DQ}", "signed member", _is_signed)
def unsigned(site: Site) -> str:
    x, scales = site.input(), (site.input(1), _zero_point(site, site.node.inputs))

    def shift() -> str:
        if quantizer := site.graph.maker(x, Q):
            return site.add(Q, *quantizer.inputs[:2], _zero_point(site, quantizer.inputs))
        return site.add(Q, *site.again(), *scales) if x in site.graph.inputs else site.name_of(_shifted(site.data(x)))

    if site.kind == Q:
        return site.again(site.add(DQ, site.add(Q, x, *scales), *scales))[0]
    return site.add(
        DQ, site.shared(("unsigned", x, site.node.inputs[1:] if x in site.graph.inputs else ()), shift), *scales
    )


@rule(
    "qlinear",
    "write a QLinear operator as a float one between quantizers",
    "",
    "operator signed requantizes batches by-channel rank",
    lambda site: (
        site.kind in QLINEAR and not site.node.integer("channels_last", 0) and site.node.real("alpha", 1.0) == 1
    ),
)
def qlinear(site: Site) -> str:
    form, node = QLINEAR[site.kind], site.node
    if form.kind == "Softmax" and (node.integer("opset", 1) < 13) != (site.opset < 13):
        raise DeclinedError("it follows another opset than the file")

    def dequantized(x: str, scale: str | Array, zero_point: str, axis: int) -> str:
        by_channel = (site.data(scale) if isinstance(scale, str) else scale).size > 1
        if by_channel and site.opset < 13:
            raise DeclinedError("a scale for each channel needs opset 13")
        return site.add(DQ, x, scale, zero_point, axis=axis if by_channel else None)

    places = form.operands(node)
    reals = [dequantized(site.input(i), site.input(i + 1), site.input(i + 2), form.axis(node)) for i in places]
    if form.bias is not None and site.input(form.bias):
        step = np.asarray(np.squeeze(site.data(site.input(1)) * site.data(site.input(4))))
        reals.append(dequantized(site.input(form.bias), step, "", 0))
    attributes = {name: value for name, value in node.attributes.items() if name not in ("channels_last", "opset")}
    y = site.add(form.kind, *reals, **attributes)
    return site.add(Q, y, site.input(form.result), site.input(form.result + 1)) if site.input(form.result) else y


def _scales_of(site: Site, name: str) -> tuple[str, ...]:
    """The scale and zero point that some bytes were written with."""
    while mover := site.graph.maker(name, "Identity", *_MOVERS):
        name = mover.inputs[0]
    if (maker := site.graph.maker(name, Q, *QLINEAR)) is None:
        return ()
    first = 1 if maker.kind == Q else QLINEAR[maker.kind].result
    return maker.inputs[first : first + 2]


@rule(
    "bytes",
    "tell an operator that moves bytes their scale",
    " ".join(_MOVERS),
    "type",
    lambda site: len(scales := _scales_of(site, site.input())) == 2 and site.data(scales[0]).size == 1,
)
def scaled_bytes(site: Site) -> str:
    scales = _scales_of(site, site.input())
    return site.add(Q, site.again(site.add(DQ, site.input(), *scales))[0], *scales)


def _pool_before(site: Site) -> tuple[Node, Node]:
    """Of a QuantizeLinear that ends a MaxPool's group, the other two nodes."""
    pool = site.graph.maker(site.input(), "MaxPool")
    dequantizer = site.graph.maker(pool.inputs[0], DQ) if pool and site.edits.causes.get(pool) == {"group"} else None
    if not (pool and dequantizer and len(pool.outputs) == 1):
        raise DeclinedError("it is not part of a MaxPool's group")
    return pool, dequantizer


@rule(
    "max-pool",
    "take MaxPool on the quantized numbers themselves",
    Q,
    "member",
    lambda site: site.opset >= 12 and site.dtype(site.output) == "uint8" and _pool_before(site),
)
def max_pool(site: Site) -> str:
    pool, dequantizer = _pool_before(site)
    return site.add("MaxPool", dequantizer.inputs[0], **pool.attributes)


def _has_float_form(site: Site) -> bool:
    """A group that an earlier rule is mending from one of its quantizers is left to that."""
    dequantizer = site.graph.maker(site.input(), DQ)
    is_signed = dequantizer is not None and site.dtype(dequantizer.inputs[0]) == "int8"
    is_pooled = site.kind == "MaxPool" and site.quantizer and max_pool.applies(Site(site.edits, site.quantizer))
    return site.kind in LEVELS and site.kind not in (Q, DQ) and is_float(site) and not is_signed and not is_pooled


@rule(
    "in-float",
    "compute in float32 what the provider cannot take quantized",
    "",
    "group requantizes batches by-channel",
    _has_float_form,
)
def in_float(site: Site) -> list[str]:
    results = site.again(site.apart(site.input()))
    return list(map(site.apart, results)) if site.kind in PASS_QUANTIZATION else results
