"""Recognises a group of nodes from its last one, and translates the group as a whole.

Every node has been translated by itself before. A fusion only adds operations, and the importer drops those that are
left unread. So a tensor inside a group is still right for anything else that reads it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.importing.values import DTYPES, FLOAT32, FLOATS, Value
from nnshim.onnx.masks import guards_softmax_in_vain
from nnshim.onnx.operators import convolution, find_translator, products
from nnshim.onnx.operators.elementwise import CLAMPS, clip_bounds, hard_sigmoid_line
from nnshim.onnx.operators.quantization import (
    QUANTIZABLE,
    Scales,
    declared_scales,
    on_quantized,
    quantized_type,
    unlabelled,
)
from nnshim.onnx.scope import Op


def translate(op: Op) -> Value | Sequence[Value]:
    for fuse in _FUSIONS.get(op.node.kind, ()):
        if (result := fuse(op)) is not None:
            return result
    return find_translator(op)(op)


def _either_way(op: Op | None) -> Iterator[tuple[Value, Value]]:
    """The two operands of a sum or a product, in both orders."""
    if op is not None and "axis" not in op.node.attributes:
        yield op.input(0), op.input(1)
        yield op.input(1), op.input(0)


def _is_number(x: Value, number: float) -> bool:
    if x.data is None or x.data.size != 1 or x.data.ndim > 1 or x.code not in FLOATS:
        return False
    return math.isclose(x.data.item(), number, rel_tol=max(1e-4, float(np.finfo(x.data.dtype).eps)))


def _other_than(op: Op | None, number: float) -> Value | None:
    return next((x for x, other in _either_way(op) if _is_number(other, number) and x.shape != ()), None)


def _gated_by_erf(op: Op, gate: Value | None) -> Value | None:
    """`x`, if the gate is 1 + erf(x / sqrt(2))."""
    if (erf := op.maker(_other_than(op.maker(gate, "Add"), 1), "Erf")) is None:
        return None
    if (quotient := op.maker(erf.input(), "Div")) and _is_number(quotient.input(1), math.sqrt(2)):
        return quotient.input(0)
    return _other_than(op.maker(erf.input(), "Mul"), math.sqrt(0.5))


def _gelu(op: Op) -> Value | None:
    """x * gate * 0.5, in any order."""
    for inner, last in _either_way(op):
        for first, second in _either_way(op.maker(inner, "Mul")):
            for x, gate, half in ((first, second, last), (first, last, second), (last, first, second)):
                if _is_number(half, 0.5) and _gated_by_erf(op, gate) is x:
                    return op.compute(Code.GELU, x, False)
    return None


def _hard_swish(op: Op) -> Value | None:
    for x, gate in _either_way(op):
        found = op.maker(gate, "HardSigmoid")
        if found and found.input() is x and np.allclose(hard_sigmoid_line(found), (1 / 6, 0.5), 1e-5, 0):
            return op.compute(Code.HARD_SWISH, x)
    return None


def _spelt_hard_swish(op: Op) -> Value | None:
    """x * clip(x + 3, 0, 6) / 6."""
    for x, gate in _either_way(op.maker(op.input(), "Mul") if _is_number(op.input(1), 6) else None):
        clip = op.maker(gate, "Clip")
        if clip and clip_bounds(clip) == (0, 6) and _other_than(op.maker(clip.input(), "Add"), 3) is x:
            return op.compute(Code.HARD_SWISH, x)
    return None


def _dynamic_range_product(op: Op) -> Value | None:
    """A product of bytes whose input was quantized as it ran, scaled back to floats."""
    for sums, step in _either_way(op):
        cast = op.maker(sums, "Cast")
        whole = cast and op.maker(cast.input(), "MatMulInteger", "ConvInteger")
        quantizer = whole and op.maker(whole.input(), "DynamicQuantizeLinear")
        if not (whole and quantizer) or sums.code != FLOAT32 or len(quantizer.results) != 3:
            continue
        levels, scale, zero_point = quantizer.results
        own = next((b for a, b in _either_way(op.maker(step, "Mul")) if a is scale), None)
        is_conv = whole.node.kind == "ConvInteger"
        if own is None or (whole.input(0), whole.optional(2)) != (levels, zero_point) or len(own.shape or ()) > 1:
            continue
        weights = Scales(own, whole.optional(3), -1).label(whole.input(1))
        if weights is not None and weights.data is not None and not (is_conv and weights.channels):
            arguments = [quantizer.input(), whole.widen(weights, sums)]
            return whole.call(convolution.conv if is_conv else products.matmul, arguments)
    return None


def _biased_product(op: Op) -> Value | None:
    for y, bias in _either_way(op):
        product = op.maker(y, "MatMul")
        if product and op.is_only_reader(y) and y.code in FLOATS and bias.data is not None and y.shape:
            x, weights = product.input(0), product.input(1)
            if products.is_weights(op, weights) and bias.shape == y.shape[-1:] and bias.code == y.code:
                return product.call(products.matmul, [x, weights, bias])
    return None


def _softmax_unguarded(op: Op) -> Value | None:
    return op.input(2) if guards_softmax_in_vain(op.scope.graph, op.node) else None


def _is_within(encoding: Value, bounds: tuple[float, float]) -> bool:
    """Whether a clamp changes nothing, as the result saturates first."""
    limits = np.iinfo(DTYPES[encoding.code])
    low, high = ((level - encoding.zero_point) * encoding.scale for level in (limits.min + 0.5, limits.max - 0.5))
    return bounds[0] < low and high < bounds[1]


def _quantized_group(op: Op) -> Value | None:
    """An operator between DequantizeLinear and QuantizeLinear, perhaps with a clamp."""
    y, encoding = op.input(), declared_scales(op).label(quantized_type(op))
    if encoding is None:
        return None
    clamp, activation = op.maker(y, "Relu", "Clip"), None
    bounds = clip_bounds(clamp) if clamp and op.is_only_reader(y) else None
    if clamp and bounds and (_is_within(encoding, bounds) or (activation := CLAMPS.get(bounds))):
        y = clamp.input()
    result = None
    if (source := op.facts.quantized.get(y)) is not None and source.code == encoding.code and source.data is None:
        is_same = (source.scale, source.zero_point) == (encoding.scale, encoding.zero_point)
        result = source if is_same else op.add(Code.QUANTIZE, source, out=encoding.like(None))
    elif (core := op.maker(y, *QUANTIZABLE)) and op.is_only_reader(y):
        result = on_quantized(core, core.node.kind, core.arguments, encoding)
    return result and unlabelled(op, op.f(activation, result) if activation else result)


_FUSIONS: dict[str, tuple[Callable[[Op], Value | None], ...]] = {
    "Add": (_biased_product,),
    "Div": (_spelt_hard_swish,),
    "Mul": (_gelu, _hard_swish, _dynamic_range_product),
    "QuantizeLinear": (_quantized_group,),
    "Where": (_softmax_unguarded,),
}
