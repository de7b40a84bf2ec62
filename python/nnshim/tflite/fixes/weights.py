"""Rules for weights in a form that NNAPI lacks. Each takes the narrowest form that holds them exactly."""

from __future__ import annotations

import math

import numpy as np

from nnshim.tflite.edit.constants import (
    as_int8,
    constant,
    derived,
    is_readable,
    scaling,
    stored,
    unpacked_from,
    widened,
)
from nnshim.tflite.edit.converting import as_int32
from nnshim.tflite.edit.editor import FLOAT, Editor, Operand
from nnshim.tflite.edit.graph import Node, Quantization, Tensor
from nnshim.tflite.edit.moving import gather
from nnshim.tflite.fixes.rule import rule
from nnshim.tflite.tensors import ROUNDED_DATA
from nnshim.tflite.versions import data_index

_NARROW = ("int4", "int8", "uint8")
_RECURRENT = """BIDIRECTIONAL_SEQUENCE_LSTM LSTM RNN SVDF UNIDIRECTIONAL_SEQUENCE_LSTM UNIDIRECTIONAL_SEQUENCE_RNN"""
_WEIGHTED = "BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV"
_SIGNED_FROM_LEVEL = 4
_LEAST_SPAN = 2.0**-14  # float16 holds it, so a row of zeros is safe from 0 / 0 on any driver


def _codes(edit: Editor, weights: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The weights' integers with a scale of 1, so that DEQUANTIZE gives them as floats."""
    if edit.model.level >= _SIGNED_FROM_LEVEL and weights.type != "uint8":
        made, zero_point = as_int8(edit.model, weights), 0
    else:
        zero_point = 0 if weights.type == "uint8" else 128
        made = derived(edit.model, weights, "uint8", 1, lambda: stored(weights).view(np.uint8) ^ np.uint8(zero_point))
    made.shape, made.quantization = shape, Quantization.of(1, zero_point)
    return made


def _scaled(edit: Editor, codes: Tensor, scales: Tensor, zero_points: Tensor | None) -> Tensor:
    numbers = edit.op("DEQUANTIZE", [codes], FLOAT, codes.shape)
    return edit.map("MUL", edit.map("SUB", numbers, zero_points) if zero_points else numbers, scales)


def _scaling(edit: Editor, weights: Tensor) -> tuple[tuple[int, ...], Tensor, Tensor | None]:
    shape, scales, zero_points = scaling(weights)
    widened_scales = widened(edit.model, weights.blocks.scales) if weights.blocks else constant(scales)
    widened_scales.shape = scales.shape
    return shape, widened_scales, constant(zero_points, "float32") if zero_points.any() else None


def _fits_widened(node: Node, weights: Tensor) -> bool:
    """All of a graph's weights of one kind go the same way, since a file that has some of each gains nothing."""
    alike = (
        x for x in node.graph.tensors if x.data and x.type == weights.type and x.is_blockwise == weights.is_blockwise
    )
    model = node.graph.model
    size = model.once((node.graph, weights.type, weights.is_blockwise), 0, lambda: sum(3 * x.size for x in alike))
    return size <= model.most_bytes


def as_real(edit: Editor, weights: Tensor) -> Tensor:
    """Float weights. Where they would make the file too large, the graph computes them from the integers."""
    if _fits_widened(edit.node, weights) or weights.type not in _NARROW:
        return widened(edit.model, weights)
    shape, scales, zero_points = _scaling(edit, weights)
    return edit.reshape(_scaled(edit, _codes(edit, weights, shape), scales, zero_points), weights.shape)


def _is_narrow_table(node: Node) -> bool:
    table = node.input(1)
    return table.type in _NARROW and is_readable(table) and node.output.type == "float32"


@rule(
    "embedding", "look quantized embeddings up with GATHER, and scale them after", "EMBEDDING_LOOKUP", _is_narrow_table
)
def embedding(edit: Editor, node: Node) -> Tensor:
    ids, table = as_int32(edit, node.input()), node.input(1)
    rows, (_, scales, zero_points) = table.shape[0], _scaling(edit, table)
    run = table.blocks.size if table.blocks else math.prod(table.shape[1:])
    if table.type == "uint8" and zero_points is None:  # signed, under an old converter's name for it
        table = Tensor("int8", table.shape, table.name, table.quantization, table.data)

    def of_rows(x: Tensor) -> Tensor:
        return edit.reshape(x, (1,)) if x.size == 1 else gather(edit, edit.reshape(x, (rows, -1, 1)), 0, ids)

    codes = gather(edit, _codes(edit, table, (rows, table.size // rows // run, run)), 0, ids)
    found = _scaled(edit, codes, of_rows(scales), zero_points and of_rows(zero_points))
    return edit.reshape(found, node.output.shape)


@rule(
    "embedding-as-gather",
    "look integers up with GATHER",
    "EMBEDDING_LOOKUP",
    lambda n: n.input(1).element == n.output.element,
)
def embedding_as_gather(edit: Editor, node: Node) -> Tensor:
    return gather(edit, node.input(1), 0, node.input())


def _replace_inputs(edit: Editor, node: Node, new: dict[Tensor, Tensor]) -> list[Tensor]:
    return edit.again([x and new.get(x.source, x) for x in node.inputs], node.outputs)


def _four_bits(node: Node) -> list[Tensor]:
    return [x for x in node.given if x.type == "int4" and x.is_constant and not x.is_blockwise]


@rule("int4", "widen 4-bit weights to int8", f"{_WEIGHTED} DEQUANTIZE GATHER", _four_bits, needs_shapes=False)
def int4(edit: Editor, node: Node) -> list[Tensor]:
    outputs = [Tensor("int8", y.shape, y.name, y.quantization) if y.type == "int4" else y for y in node.outputs]
    if outputs != node.outputs:
        raise ValueError("its output has four bits too")
    return _replace_inputs(edit, node, {x: as_int8(edit.model, x) for x in _four_bits(node)})


def _has_blocks(node: Node) -> bool:
    return node.output.type == "float32" and node.input(1).is_blockwise and is_readable(node.input(1))


def _rounded(edit: Editor, x: Tensor) -> Tensor:
    """Each row in 255 steps from its least element to its greatest, with one of them at 0."""
    ends = (edit.op(name, [x, [1]], x, (x.shape[0], 1), keep_dims=True) for name in ("REDUCE_MAX", "REDUCE_MIN"))
    high, low = (edit.map(name, end, 0) for name, end in zip(("MAXIMUM", "MINIMUM"), ends, strict=True))
    span = edit.map("MAXIMUM", edit.map("SUB", high, low), _LEAST_SPAN)
    steps = edit.map("FLOOR", edit.map("ADD", edit.map("MUL", edit.map("DIV", x, span), 255), 0.5))
    steps.name = f"{x.name}{ROUNDED_DATA}"
    return edit.map("MUL", steps, edit.map("MUL", span, 1 / 255))


@rule(
    "blocks",
    "widen weights that are quantized in blocks, and round the data as LiteRT does",
    "FULLY_CONNECTED",
    _has_blocks,
)
def blocks(edit: Editor, node: Node) -> Tensor:
    """That rounding moves a transformer's outputs by several percent, so the results would not be the same without."""
    units, depth = node.input(1).shape
    x = _rounded(edit, edit.reshape(node.input(), (-1, depth)))
    operands: list[Operand] = [x, as_real(edit, node.input(1)), node.optional(2) or np.zeros(units, np.float32)]
    (y,) = edit.again(operands, [node.output.like((x.shape[0], units))], keep_num_dims=False)
    return edit.reshape(y, node.output.shape)


def _hybrid_weights(node: Node) -> list[Tensor]:
    is_float = node.input(data_index(node)).type == "float32"
    return [x for x in node.given if is_float and x.type in _NARROW and is_readable(x)]


@rule(
    "hybrid",
    "widen quantized weights that meet float data to float32",
    f"{_WEIGHTED} {_RECURRENT}",
    _hybrid_weights,
    needs_shapes=False,
)
def hybrid(edit: Editor, node: Node) -> list[Tensor]:
    new = {x: float_weights(edit, x) for x in _hybrid_weights(node)}
    results = _replace_inputs(edit, node, new)
    if (made := results[0].producer) and made.lowest_version is None:
        made.version = 1
    return results


def float_weights(edit: Editor, x: Tensor) -> Tensor:
    """For an operator on float data."""
    if x.type not in _NARROW:
        return x
    if x.is_blockwise:
        return as_real(edit, x)
    return widened(edit.model, x, is_signed=not (x.quantization and x.quantization.zero_points.any()))


def _packed_inputs(node: Node) -> list[Tensor]:
    packed = ((x, unpacked_from(x)) for x in node.given)
    return [x for x, origin in packed if origin and (origin.is_sparse or (origin is not x and x.type == "float32"))]


def unpacked(edit: Editor, x: Tensor) -> Tensor:
    """The plain constant that `x` is, or that DEQUANTIZE and DENSIFY make."""
    origin = unpacked_from(x)
    if origin is None or (origin is x and not x.is_sparse):
        return x
    if x.type == "float32":
        return widened(edit.model, origin)
    dense = derived(edit.model, origin, "dense", np.dtype(x.type).itemsize, lambda: stored(origin))
    dense.quantization = x.quantization
    return dense


def _reads_packed(node: Node) -> object:
    return (node.lowest_version or any(x.is_sparse for x in node.given) or node.name == "PRELU") and _packed_inputs(
        node
    )


@rule(
    "unpack",
    "store sparse, float16 or dequantized weights as they are used",
    None,
    _reads_packed,
    needs_shapes=False,
    costly=True,
)
def unpack(edit: Editor, node: Node) -> Tensor | list[Tensor]:
    if node.name in ("DEQUANTIZE", "DENSIFY"):
        return unpacked(edit, node.output)
    return _replace_inputs(edit, node, {x: unpacked(edit, x) for x in _packed_inputs(node)})


@rule(
    "dequantize",
    "dequantize weights in a way that NNAPI has",
    "DEQUANTIZE",
    lambda node: node.input().type in _NARROW and is_readable(node.input()),
    needs_shapes=False,
)
def dequantize(edit: Editor, node: Node) -> Tensor:
    return as_real(edit, node.input())
