"""Rules that run an operator on a type that NNAPI has for it. The conversions between two such operators cancel out."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from nnshim.fixing.protocol import Stage
from nnshim.tflite.edit.constants import constant, is_readable, unpacked_from, widened
from nnshim.tflite.edit.converting import EXACT_IN_FLOAT, MOVERS, as_float, as_int32, is_within, restored
from nnshim.tflite.edit.editor import COMPARISONS, FLOAT, INT32, Editor
from nnshim.tflite.edit.graph import Node, Tensor
from nnshim.tflite.fixes.ranks import ELEMENTWISE, REDUCTIONS
from nnshim.tflite.fixes.rule import rule
from nnshim.tflite.versions import data_index

_JOINERS = ("CONCATENATION", "PACK")
_ON_INTEGERS = (
    *MOVERS,
    *_JOINERS,
    *COMPARISONS,
    *["ABS", "ADD", "MAXIMUM", "MINIMUM", "MUL", "NEG", "PAD", "PADV2", "SELECT", "SUB", "SUM"],
)
# NNAPI lacks these on 8 bits, on some or all versions of Android, or for some parameters.
_QUANTIZED_AS_FLOAT = """ABS ADD_N AVERAGE_POOL_2D BATCH_MATMUL COS DIV ELU EXP GELU LOG LOG_SOFTMAX MUL REDUCE_PROD
    RELU_0_TO_1 RESIZE_BILINEAR RSQRT SIN SQRT SQUARE SUM TILE"""
_CAST_OF_FLOAT16 = 5  # its version
_UNBOUNDED = ("DIV", "EXP", "LOG", "RSQRT")
_WITH_INT16 = (
    *MOVERS,
    *_JOINERS,
    *ELEMENTWISE,
    *REDUCTIONS,
    *[
        "ARG_MAX",
        "ARG_MIN",
        "AVERAGE_POOL_2D",
        "BATCH_MATMUL",
        "BATCH_TO_SPACE_ND",
        "CONV_2D",
        "DEPTHWISE_CONV_2D",
        "FULLY_CONNECTED",
        "GELU",
        "MAX_POOL_2D",
        "PAD",
        "PADV2",
        "RESIZE_BILINEAR",
        "RESIZE_NEAREST_NEIGHBOR",
        "SOFTMAX",
        "SPACE_TO_BATCH_ND",
        "TOPK_V2",
        "TRANSPOSE_CONV",
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
    ],
)


def _data(node: Node) -> list[Tensor]:
    """The inputs that are no parameters."""
    if node.name == "SELECT":
        return node.given[1:]
    if node.name == "PADV2":
        return node.given[::2]
    return node.given if node.name in (*_JOINERS, *ELEMENTWISE) else [node.input(data_index(node))]


def _retyped(
    edit: Editor,
    node: Node,
    new: dict[Tensor, Tensor],
    like: Tensor,
    changes: Callable[[Tensor], object],
    *,
    exact: bool = True,
) -> list[Tensor]:
    """The operator on these new inputs. The outputs that it `changes` are `like` that, and are converted back."""
    outputs = [like.like(y.shape) if changes(y) else y for y in node.outputs]
    results = edit.again([x and new.get(x.source, x) for x in node.inputs], outputs)
    made = results[0].producer
    assert made
    made.version, made.intermediates = made.lowest_version or 1, []
    return [restored(edit, result, y, keeps_values=exact) for result, y in zip(results, node.outputs, strict=True)]


def _holds_small_integers(node: Node, type_: str, limit: int) -> bool:
    data = _data(node)
    if any(x.type != type_ for x in data):
        return False
    if node.name == "SUM":
        return is_within(data[0], limit // max(data[0].size // max(node.output.size, 1), 1))
    return all(is_within(x, limit) for x in (*data, *(node.outputs if node.name in ("ADD", "SUB", "MUL") else ())))


def _casts_oddly(node: Node) -> bool:
    x, y = node.input(), node.output
    if x.element == y.element or "bool" in (x.type, y.type):
        return all(
            side.type in ("bool", "float32", "int32") or is_within(x, EXACT_IN_FLOAT) for side in (x, y)
        ) and not (x.quantization or y.quantization)
    return x.type == "int64" and x.producer is not None and y.type in ("int32", "float32") and is_within(x, 2**31)


@rule("cast", "cast with SELECT, NOT_EQUAL or a narrower CAST", "CAST", _casts_oddly)
def cast(edit: Editor, node: Node) -> Tensor:
    x, y = node.input(), node.output
    if x.element == y.element:
        return x
    numbers = as_int32(edit, x) if x.type == "int64" else as_float(edit, x) if x.type == "bool" else x
    return restored(edit, numbers, y, keeps_values=x.type == "bool")


def _has_narrow_int64(node: Node) -> bool:
    if node.name in ("ARG_MAX", "ARG_MIN"):
        return node.output.type == "int64"
    return _holds_small_integers(node, "int64", 2**31)


@rule("int64", "use int32 where no int64 value can be larger", (*_ON_INTEGERS, "ARG_MAX", "ARG_MIN"), _has_narrow_int64)
def int64(edit: Editor, node: Node) -> list[Tensor]:
    if node.name in ("ARG_MAX", "ARG_MIN"):
        (found,) = edit.again(node.inputs, [INT32.like(node.output.shape)], output_type="int32")
        return [restored(edit, found, node.output)]
    new = {x: as_int32(edit, x) for x in _data(node)}
    return _retyped(edit, node, new, INT32, lambda y: y.type == "int64")


def _has_whole_numbers(node: Node) -> bool:
    if node.name in (*MOVERS, *_JOINERS, "PAD", "PADV2", "SELECT") and _data(node)[0].type == "bool":
        return True
    return _holds_small_integers(node, "int32", EXACT_IN_FLOAT)


@rule(
    "as-float",
    "handle booleans and small integers as floats, which hold them exactly",
    _ON_INTEGERS,
    _has_whole_numbers,
)
def whole_numbers(edit: Editor, node: Node) -> list[Tensor]:
    data = _data(node)
    changed = () if node.name in COMPARISONS else (data[0].type,)
    return _retyped(edit, node, {x: as_float(edit, x) for x in data}, FLOAT, lambda y: y.type in changed)


def _has_eight_bits(node: Node) -> bool:
    return all(
        x.type in ("int8", "uint8") and x.quantization and not x.is_by_channel for x in (node.input(), node.output)
    )


@rule(
    "quantized",
    "compute between DEQUANTIZE and QUANTIZE what NNAPI lacks on 8 bits",
    _QUANTIZED_AS_FLOAT,
    _has_eight_bits,
    needs_shapes=False,
)
def quantized(edit: Editor, node: Node) -> list[Tensor]:
    new = {x: as_float(edit, x) for x in node.given if x.quantization}
    if node.name not in _UNBOUNDED:
        return _retyped(edit, node, new, FLOAT, lambda y: y.quantization, exact=False)
    # The integer kernels saturate, but QUANTIZE makes nothing definite of an infinity or a NaN.
    (x, *others), y = (new[given] for given in node.given), node.output
    assert y.quantization
    x = edit.map("RELU", x) if node.name == "LOG" else x
    limits = np.iinfo(y.type)
    low, high = (
        (end - y.quantization.zero_points[0]) * float(y.quantization.scales[0]) for end in (limits.min, limits.max)
    )
    result = edit.map(node.name, x, *others, **({"activation": node.option("activation")} if others else {}))
    return [restored(edit, edit.map("MINIMUM", edit.map("MAXIMUM", result, low), high), y, keeps_values=False)]


_ACTIVATIONS = {"RELU": 1, "RELU_N1_TO_1": 2, "RELU6": 3}


@rule(
    "rescaling-relu",
    "fuse an activation that changes the scale into an ADD of 0",
    _ACTIVATIONS,
    lambda node: _has_eight_bits(node) and node.input().element != node.output.element,
    needs_shapes=False,
)
def rescaling_relu(edit: Editor, node: Node) -> Tensor:
    x, y = node.input(), node.output
    assert x.quantization
    zero = constant(x.quantization.zero_points, x.type, x.quantization)
    return edit.op("ADD", [x, zero], y, y.shape, activation=_ACTIVATIONS[node.name])


def _widenings(node: Node) -> list[Node]:
    """The DEQUANTIZE operators by which it reads float16 that is computed."""
    makers = (x.made_by("DEQUANTIZE") for x in node.given)
    return [made for made in makers if made and made.input().type == "float16" and not unpacked_from(made.input())]


@rule(
    "float16-data",
    "widen float16 data with CAST, since the delegate takes such a DEQUANTIZE for one of weights",
    None,
    _widenings,
    needs_shapes=False,
    stage=Stage.RETREAT,
)
def float16_data(edit: Editor, node: Node) -> None:
    for made in _widenings(node):
        made.name, made.version, made.origin, made.stored = "CAST", _CAST_OF_FLOAT16, None, None


def _has_sixteen_bits(node: Node) -> bool:
    if node.name in ("QUANTIZE", "DEQUANTIZE"):  # only if it stands between two others
        source = node.input().producer
        return (
            node.input().type == "int16" and source is not None and (source.keeps_values or source.name == "QUANTIZE")
        )
    return any(x.type == "int16" and x.quantization for x in node.operands)


@rule(
    "int16",
    "compute in float32 what has 16-bit activations or states",
    _WITH_INT16,
    _has_sixteen_bits,
    needs_shapes=False,
    lossy=True,
)
def int16(edit: Editor, node: Node) -> Tensor | list[Tensor]:
    def convert(x: Tensor) -> Tensor:
        if x.is_variable:
            return Tensor("float32", x.shape, x.name, is_variable=True)
        if is_readable(x):
            return widened(edit.model, x)
        while x.type == "int16" and (rounding := x.made_by("QUANTIZE")):
            x = rounding.input()
        return as_float(edit, x)

    if node.name in ("QUANTIZE", "DEQUANTIZE"):
        return restored(edit, convert(node.input()), node.output, keeps_values=node.output.type == "int16")
    new = {x: convert(x) for x in node.given if x.quantization}
    return _retyped(edit, node, new, FLOAT, lambda y: y.quantization, exact=node.output.type == "int16")
