"""Operators that quantize, dequantize, or compute on quantized numbers.

In ONNX a tensor of bytes has no scale; each operator that reads it is given one. An operand carries its own. So every
value that stands for one of the file's tensors has a scale of 1, and CAST relabels it. `Facts.quantized` remembers the
labelled value, so that where one quantized operator feeds another, nothing reads the CAST and it is dropped.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.importing import formula
from nnshim.importing.shapes import broadcast
from nnshim.importing.values import (
    DTYPES,
    FLOAT32,
    FLOATS,
    INT8,
    INT16,
    INT32,
    PER_CHANNEL,
    QUANTIZED,
    UINT8,
    Value,
    from_front,
    integers,
)
from nnshim.onnx.file import Node
from nnshim.onnx.operators import convolution, elementwise, movement, pooling, products, reduction, resize
from nnshim.onnx.operators.windows import check_taps
from nnshim.onnx.scope import Op, Translator
from nnshim.onnx.tensors import TensorType, dtype_name, new_value

_FLOAT_FORMS = {
    **convolution.TRANSLATORS,
    **elementwise.TRANSLATORS,
    **movement.TRANSLATORS,
    **pooling.TRANSLATORS,
    **products.TRANSLATORS,
    **reduction.TRANSLATORS,
    **resize.TRANSLATORS,
}
_ON_ONE = """
    AveragePool DepthToSpace Flatten GlobalAveragePool GlobalMaxPool HardSwish MaxPool ReduceMax ReduceMean ReduceMin
    Reshape Resize Sigmoid Slice Softmax SpaceToDepth Squeeze Tanh Transpose Unsqueeze
"""
# The operators that also translate on quantized numbers, with how many of their inputs are such.
QUANTIZABLE: dict[str, int | None] = {
    **dict.fromkeys(_ON_ONE.split(), 1),
    **dict.fromkeys(("Add", "Conv", "ConvTranspose", "Gemm", "MatMul", "Mul", "Sub"), 2),
    "Concat": None,
}
_WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")


class Scales(NamedTuple):
    """How the file says that a tensor is quantized."""

    scale: Value
    zero_point: Value | None
    axis: int = 0
    block: int = 0

    @classmethod
    def at(cls, op: Op, index: int, axis: int = 0, block: int = 0) -> Scales:
        if (scale := op.input(index)).code not in FLOATS:
            raise InvalidError(f"its input {index} is a scale, but not a float")
        return cls(scale, _whole_numbers(op, index + 1), axis, block)

    def label(self, like: Value) -> Value | None:
        """A value like `like` with these scales, if an operand can carry them."""
        scales, zeros = self.scale.data, np.zeros(1) if self.zero_point is None else self.zero_point.data
        if scales is None or zeros is None or self.block or like.code not in QUANTIZED or not zeros.size:
            return None
        scales, zero = scales.astype(np.float32).ravel(), int(zeros.flat[0])
        limits = np.iinfo(DTYPES[like.code])
        if not scales.size or not (np.isfinite(scales) & (scales > 0)).all() or (zeros != zero).any():
            return None
        if not limits.min <= zero <= limits.max or (like.code == INT16 and zero):
            return None
        if scales.size == 1:
            return Value(like.code, like.shape, float(scales[0]), zero, data=like.data, name=like.name)
        axis = from_front(self.axis, like.data.ndim) if like.data is not None else 0
        if (
            like.data is None
            or like.data.shape[axis] != scales.size
            or (like.code, zero) not in ((INT8, 0), (UINT8, 128))
        ):
            return None
        data = like.data if like.code == INT8 else (like.data ^ 128).view(np.int8)
        return Value(PER_CHANNEL, like.shape, channels=(axis, scales), data=data, name=like.name)

    def over(self, op: Op, parameter: Value, x: Value) -> Value:
        """The scale or the zero point as floats that broadcast over `x`."""
        parameter = op.f.cast(parameter, Value(FLOAT32))
        if self.block > 0:
            axis = from_front(self.axis, op.rank(x))
            check_taps(size := op.fixed(x, [axis])[0])
            return op.f.move(Code.GATHER, parameter, axis, integers(np.arange(size) // self.block))
        if parameter.shape in ((), (1,)):
            return op.reshape(parameter, [])
        return op.along(parameter, self.axis, op.rank(x)) if op.rank(parameter) == 1 else parameter


def _whole_numbers(op: Op, index: int) -> Value | None:
    """An input, with a constant of 2 or 4 bits taken as bytes."""
    given = op.arguments[index] if index < len(op.arguments) else None
    type_, data = op.scope.context.foreign.get(given, (None, None)) if given else (None, None)
    if type_ and data is not None and type_.dtype in ("int2", "int4", "uint2", "uint4"):
        return op.scope.context.constant(data.astype(np.int8))
    return op.optional(index)


def _is_labelled_as(x: Value, label: Value) -> bool:
    return (x.code, x.scale, x.zero_point) == (label.code, label.scale, label.zero_point)


def unlabelled(op: Op, y: Value) -> Value:
    plain = Value(y.code, y.shape, 1.0)
    plain = y if _is_labelled_as(y, plain) else op.add(Code.CAST, y, out=plain)
    op.facts.quantized[plain] = y
    return plain


def dequantize(op: Op, x: Value, scales: Scales) -> Value:
    f = op.f
    if (label := scales.label(x)) is None:
        levels = f.cast(x, Value(FLOAT32))
        if scales.zero_point is not None:
            levels = f(Code.SUB, levels, scales.over(op, scales.zero_point, x))
        return f.cast(f(Code.MUL, levels, scales.over(op, scales.scale, x)), scales.scale)
    if label.data is None:
        known = op.facts.quantized.get(x, x)
        label = known if _is_labelled_as(known, label) else op.add(Code.CAST, x, out=label)
    return op.widen(label, scales.scale)


def _quantized_constant(op: Op, x: Value, scales: Scales, like: Value) -> Value | None:
    """A model that was trained for quantization holds float weights, which a quantized layer needs as bytes."""
    step, zero = scales.over(op, scales.scale, x), scales.over(op, scales.zero_point or like.constant(0), x)
    if (
        x.data is None
        or step.data is None
        or zero.data is None
        or broadcast(x.shape, step.shape, zero.shape) != x.shape
    ):
        return None
    limits = np.iinfo(DTYPES[like.code])
    levels = np.rint(x.data.astype(np.float32) / step.data) + zero.data
    return like.constant(np.nan_to_num(levels).clip(limits.min, limits.max))


def _quantize(op: Op, x: Value, scales: Scales, like: Value) -> Value:
    f, label = op.f, scales.label(like)
    if x.data is not None and (weights := _quantized_constant(op, x, scales, like)):
        return weights
    # QUANTIZE rounds ties away from zero, and ONNX to even. Only a power of two makes ties of everyday numbers.
    if label is not None and x.data is None and math.frexp(label.scale)[0] != 0.5:
        return unlabelled(op, op.add(Code.QUANTIZE, x, out=label.like(x.shape)))
    levels = formula.round_half_even(f, f(Code.DIV, f.cast(x, Value(FLOAT32)), scales.over(op, scales.scale, x)))
    if scales.zero_point is not None:
        levels = f(Code.ADD, levels, scales.over(op, scales.zero_point, x))
    return op.add(Code.QUANTIZE, levels, out=like.like(None))


def on_quantized(op: Op, kind: str, arguments: Sequence[Value | None], encoding: Value) -> Value | None:
    """The operator `kind`, straight on what `arguments` were dequantized from, if it has such a form."""
    count = QUANTIZABLE[kind] or len(arguments)
    sources = [x and op.facts.quantized.get(x) for x in arguments[:count]]
    found = [x for x in sources if x is not None]
    if len(found) < count or encoding.code not in (INT8, UINT8):
        return None
    has_weights = kind in _WEIGHTED and found[1].data is not None and found[1].code in (INT8, UINT8, PER_CHANNEL)
    if any(x.code != encoding.code for x in found[: 1 if has_weights else count]):
        return None
    with suppress(UnsupportedError):
        y = op.call(_FLOAT_FORMS[kind], [*found, *arguments[count:]], encoding)
        return y if _is_labelled_as(y, encoding) else op.add(Code.QUANTIZE, y, out=encoding.like(y.shape))
    return None


def declared_scales(op: Op) -> Scales:
    """Those of a QuantizeLinear or a DequantizeLinear."""
    return Scales.at(op, 1, op.node.integer("axis", 1), op.node.integer("block_size", 0))


def quantized_type(op: Op) -> Value:
    """A value of the type that a QuantizeLinear gives."""
    code = op.node.integer("output_dtype", 0)
    like = op.optional(2) or new_value(TensorType(dtype_name(code) if code else "uint8", None))
    if like.code not in QUANTIZED:
        raise UnsupportedError("nnshim quantizes to integers of 8 or 16 bits")
    return like.like(None)


def _dequantize_linear(op: Op) -> Value:
    return dequantize(op, _whole_numbers(op, 0) or op.input(), declared_scales(op))


def _dynamic_quantize_linear(op: Op) -> list[Value]:
    x, f = op.floats(), op.f
    flat = op.reshape(x, [-1])
    low = f(Code.MINIMUM, f.move(Code.REDUCE_MIN, flat, [0], False), 0)
    extent = f(Code.SUB, f(Code.MAXIMUM, f.move(Code.REDUCE_MAX, flat, [0], False), 0), low)
    scale = f(Code.SELECT, f(Code.EQUAL, extent, 0), 1, f(Code.DIV, extent, 255))
    like = Value(UINT8, scale=1.0)
    zero_point = _quantize(op, f(Code.NEG, low), Scales(scale, None), like)
    return [_quantize(op, x, Scales(scale, zero_point), like), scale, zero_point]


class QLinear(NamedTuple):
    """An operator on quantized tensors, each of which has its scale and zero point as the next two inputs."""

    kind: str  # of the float operator
    result: int  # the input that is the result's scale
    bias: int | None = None

    def operands(self, node: Node) -> range:
        return range(0, self.bias or self.result, 3)[:2] if self.result else range(2, max(len(node.inputs), 3), 3)

    def axis(self, node: Node) -> int:
        """Along which the weights may have a scale for each channel."""
        return -1 if self.kind in ("Gemm", "MatMul") and not node.integer("transB", 0) else 0


QLINEAR = {
    "QLinearConv": QLinear("Conv", 6, bias=8),
    "QLinearMatMul": QLinear("MatMul", 6),
    "com.microsoft.QGemm": QLinear("Gemm", 7, bias=6),
    "com.microsoft.QLinearConcat": QLinear("Concat", 0),
    **{f"com.microsoft.QLinear{kind}": QLinear(kind, 6) for kind in ("Add", "Mul")},
    **{
        f"com.microsoft.QLinear{kind}": QLinear(kind, 3)
        for kind in ("AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid", "Softmax")
    },
}


def _qlinear(op: Op) -> Value:
    node, f, form = op.node, op.f, QLINEAR[op.node.kind]
    if form.kind == "AveragePool" and node.integer("channels_last", 0):
        raise UnsupportedError("its channels come last")
    if form.kind == "Softmax" and (node.integer("opset", 1) < 13) != (op.scope.opset < 13):
        raise UnsupportedError("it follows another opset than the file")
    operands = form.operands(node)
    scales = [Scales.at(op, index + 1, form.axis(node) if index else -2) for index in operands]
    scales = [entry._replace(scale=f.cast(entry.scale, Value(FLOAT32))) for entry in scales]
    reals = [dequantize(op, op.input(index), entry) for index, entry in zip(operands, scales, strict=True)]
    if form.bias is not None and (sums := op.optional(form.bias)) is not None:
        step = f(Code.MUL, f(Code.MUL, scales[0].scale, scales[1].scale), node.real("alpha", 1.0))
        reals.append(f(Code.MUL, f.cast(sums, step), step))
    if op.optional(form.result) is None:
        return op.call(_FLOAT_FORMS[form.kind], reals)
    target = Scales.at(op, form.result)
    like = (target.zero_point or op.input(operands[0])).like(None)
    encoding = target.label(like)
    if form.kind in QUANTIZABLE and encoding and (y := on_quantized(op, form.kind, reals, encoding)):
        return unlabelled(op, y)
    return _quantize(op, op.call(_FLOAT_FORMS[form.kind], reals), target, like)


def _centred(op: Op, index: int, like: Value, axis: int) -> Value:
    """An operand of an integer product, less its zero point."""
    x, zero_point = op.f.cast(op.input(index), like), op.optional(index + 2)
    if zero_point is None:
        return x
    zero_point = op.f.cast(zero_point, like)
    is_vector = op.rank(zero_point) == 1 and zero_point.shape != (1,)
    return op.f(Code.SUB, x, op.along(zero_point, axis, op.rank(x)) if is_vector else zero_point)


def _matmul_integer(op: Op) -> Value:
    return op.call(products.matmul, [_centred(op, 0, Value(INT32), -2), _centred(op, 1, Value(INT32), -1)])


def _conv_integer(op: Op) -> Value:
    """No operation convolves integers, but float32 holds their sums exactly up to 2^24."""
    return op.f.cast(op.call(convolution.conv, [_centred(op, i, Value(FLOAT32), 0) for i in (0, 1)]), Value(INT32))


TRANSLATORS: dict[str, Translator] = {
    "ConvInteger": _conv_integer,
    "DequantizeLinear": _dequantize_linear,
    "DynamicQuantizeLinear": _dynamic_quantize_linear,
    "MatMulInteger": _matmul_integer,
    "QuantizeLinear": lambda op: _quantize(op, op.input(), declared_scales(op), quantized_type(op)),
    **dict.fromkeys(QLINEAR, _qlinear),
}
TRANSLATORS |= {f"com.microsoft.{name}": TRANSLATORS[name] for name in ("DequantizeLinear", "QuantizeLinear")}
