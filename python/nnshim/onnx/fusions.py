"""Recognises a group of nodes from its last one, and translates the group as a whole.

Every node has been translated by itself before. A fusion only adds operations, and the importer drops those that are
left unread. So a tensor inside a group is still right for anything else that reads it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.importing.formula import along
from nnshim.importing.values import DTYPES, FLOAT32, FLOATS, INT8, SYMMETRIC_INT8, UINT8, Value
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
from nnshim.onnx.operators.reduction import batch_normalization_line
from nnshim.onnx.scope import Linear, Op, Translator
from nnshim.tensors import Array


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
        if (
            weights is not None
            and weights.data is not None
            and (not weights.channels if is_conv else weights.data.ndim == 2)
        ):
            translator = convolution.conv if is_conv else products.matmul
            return _retranslate(whole, translator, _rounded(quantizer), _as_dynamic(whole, weights, sums), None)
    return None


def _rounded(quantizer: Op) -> Value:
    """What the bytes of a DynamicQuantizeLinear stand for. Its rounding is coarse enough to be part of the model."""
    f, rounded, step = quantizer.f, quantizer.scope.context.rounded, quantizer.results[1]
    if quantizer not in rounded:
        levels = f(Code.FLOOR, f(Code.ADD, f(Code.MUL, quantizer.input(), f(Code.DIV, 1, step)), 0.5))
        rounded[quantizer] = f(Code.MUL, levels, step)
    return rounded[quantizer]


def _as_dynamic(op: Op, weights: Value, like: Value) -> Value:
    """Symmetric weights, given as they are, let the operation round its input to 8 bits too. Others are widened."""
    if weights.data is None or weights.channels:
        return weights
    if (weights.code, weights.zero_point) not in ((INT8, 0), (UINT8, 128)):
        return op.widen(weights, like)
    data = weights.data if weights.code == INT8 else (weights.data ^ 128).view(np.int8)
    return Value(SYMMETRIC_INT8, weights.shape, weights.scale, data=data, name=weights.name)


def _retranslate(op: Op, translator: Translator, x: Value, weights: Value, bias: Value | None) -> Value:
    y = op.call(translator, [x, weights, bias])
    op.scope.context.linear[y] = Linear(op, translator, x, weights, bias)
    return y


def _linear_behind(op: Op, y: Value) -> Linear | None:
    """The float convolution or product with constant weights that gives `y`, if only this node reads that."""
    if y.code != FLOAT32 or not y.shape or not op.is_only_reader(y):
        return None
    if (found := op.scope.context.linear.get(y)) and found.op.scope is op.scope:
        return found
    if conv := op.maker(y, "Conv"):
        return Linear(conv, convolution.conv, conv.input(0), conv.input(1), conv.optional(2))
    if (product := op.maker(y, "MatMul")) and products.is_weights(op, product.input(1)):
        return Linear(product, products.matmul, product.input(0), product.input(1), None)
    return None


def _fold_line(op: Op, y: Value, gain: Array | None, offset: Array | None) -> Value | None:
    """`y * gain + offset`, in the weights and the bias of the layer that gives `y`. Both broadcast as arrays do."""
    if (linear := _linear_behind(op, y)) is None or (linear.bias is not None and linear.bias.data is None):
        return None
    weights, shape, is_conv = linear.weights, y.shape or (), linear.translator is convolution.conv
    axis = 1 if is_conv else len(shape) - 1
    if not all(line is None or _is_along(line, shape, axis) for line in (gain, offset)):
        return None
    bias = np.zeros(shape[axis]) if linear.bias is None or linear.bias.data is None else linear.bias.data
    if bias.shape != (shape[axis],):
        return None
    if gain is not None:
        if weights.data is None or weights.code != FLOAT32 or not np.isfinite(gain).all():
            return None
        factors = gain.reshape([-1] + [1] * (weights.data.ndim - 1) if is_conv else [-1])
        weights, bias = weights.constant(weights.data * factors), bias * gain.ravel()
    bias = bias if offset is None else bias + offset.ravel()
    return _retranslate(linear.op, linear.translator, linear.x, weights, y.constant(bias))


def _is_along(line: Array, shape: tuple[int, ...], axis: int) -> bool:
    wanted = along(axis, len(shape), shape[axis], 1)
    return line.ndim <= len(shape) and (line.size == 1 or [1] * (len(shape) - line.ndim) + list(line.shape) == wanted)


def _folded_constant(op: Op) -> Value | None:
    for y, other in _either_way(op):
        if other.data is not None and other.code == FLOAT32:
            return _fold_line(op, y, *((other.data, None) if op.node.kind == "Mul" else (None, other.data)))
    return None


def _folded_normalization(op: Op) -> Value | None:
    y = op.input()
    if _linear_behind(op, y) is None:
        return None
    gain, offset = (op.along(line, min(1, op.rank(y) - 1), op.rank(y)).data for line in batch_normalization_line(op))
    return None if gain is None or offset is None else _fold_line(op, y, gain, offset)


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
    "Add": (_folded_constant,),
    "BatchNormalization": (_folded_normalization,),
    "Div": (_spelt_hard_swish,),
    "Mul": (_gelu, _hard_swish, _dynamic_range_product, _folded_constant),
    "QuantizeLinear": (_quantized_group,),
    "Where": (_softmax_unguarded,),
}
