"""Rules for matrix products."""

from __future__ import annotations

import math

import numpy as np

from nnshim.tflite.edit.constants import as_int8, constant, derived, is_readable, stored, unpacked_from
from nnshim.tflite.edit.editor import FLOAT, Editor, Operand
from nnshim.tflite.edit.graph import Node, Quantization, Tensor
from nnshim.tflite.edit.moving import broadcast, concatenate, transpose
from nnshim.tflite.fixes.rule import rule
from nnshim.tflite.fixes.weights import unpacked
from nnshim.tflite.versions import MAX_RANK, is_hybrid

VALID = 1
_KEEPS_DIMENSIONS_FROM_LEVEL, _BATCH_MATMUL_FROM_LEVEL = 4, 6


def bias_for(edit: Editor, x: Tensor, weights: Tensor, given: Tensor | None, channels: int) -> Tensor:
    """The given bias or zeros, with the scales that NNAPI asks of one."""
    if x.quantization is None or weights.quantization is None:
        return given or edit.tensor(np.zeros(channels, np.float32))
    if given and not is_readable(given):
        return given
    scales = Quantization.of(x.quantization.scales[0] * weights.quantization.scales)
    numbers = stored(given or edit.tensor(np.zeros(channels, np.int32)))
    return constant(numbers.reshape(channels), quantization=scales)


def _is_beyond_dense(node: Node) -> bool:
    """NNAPI's FULLY_CONNECTED has no scales by channel, and the delegate's versions no zero point for hybrid data."""
    weights = node.input(1)
    if (
        weights.type != "int8"
        or not weights.is_constant
        or weights.quantization is None
        or node.option("weights_format")
    ):
        return False
    is_asymmetric = is_hybrid(node) and node.option("asymmetric_quantize_inputs") and weights.shape[0] > 1
    return (weights.is_by_channel or is_asymmetric) and node.input().type == node.output.type in ("int8", "float32")


def _by_channel(quantization: Quantization, units: int) -> Quantization:
    """LiteRT's hybrid CONV_2D gives its data a zero point only if the scales differ, if just in the last place."""
    scales = np.broadcast_to(quantization.scales, units).copy()
    if (scales == scales[0]).all():
        scales[0] = np.nextafter(scales[0], np.float32(0))
    return Quantization.of(scales)


@rule("dense-as-conv", "compute a quantized FULLY_CONNECTED as a 1x1 CONV_2D", "FULLY_CONNECTED", _is_beyond_dense)
def dense_as_conv(edit: Editor, node: Node) -> Tensor:
    x, weights = node.input(), as_int8(edit.model, node.input(1))
    units, depth = weights.shape
    weights.shape = (units, 1, 1, depth)
    if is_hybrid(node) and weights.quantization:
        weights.quantization = _by_channel(weights.quantization, units)
    # A hybrid kernel rounds each item of a batch with a scale of its own, as FULLY_CONNECTED does each row.
    rows = (x.size // depth, 1, 1) if is_hybrid(node) else (1, x.size // depth, 1)
    operands = [edit.reshape(x, (*rows, depth)), weights, bias_for(edit, x, weights, node.optional(2), units)]
    options = {"padding": VALID, "stride_w": 1, "stride_h": 1, "activation": node.option("activation")}
    return edit.reshape(edit.op("CONV_2D", operands, node.output, (*rows, units), **options), node.output.shape)


def _needs_flattening(node: Node) -> bool:
    keeps = node.option("keep_num_dims") and node.graph.model.level < _KEEPS_DIMENSIONS_FROM_LEVEL
    return bool(keeps) or not 2 <= node.input().rank <= MAX_RANK


@rule("dense-rank", "give FULLY_CONNECTED a matrix, and reshape its result", "FULLY_CONNECTED", _needs_flattening)
def dense_rank(edit: Editor, node: Node) -> Tensor:
    units, depth = node.input(1).shape
    rows = edit.reshape(node.input(), (-1, depth))
    (y,) = edit.again([rows, *node.inputs[1:]], [node.output.like((rows.shape[0], units))], keep_num_dims=False)
    return edit.reshape(y, node.output.shape)


def _lacks_bias(node: Node) -> bool:
    is_missing = len(node.inputs) == 2 or (node.name != "FULLY_CONNECTED" and node.optional(2) is None)
    return is_missing and node.input().type in ("float32", "int8", "uint8")


@rule("bias", "give it a bias of zeros", "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED", _lacks_bias, needs_shapes=False)
def bias(edit: Editor, node: Node) -> list[Tensor]:
    x, weights = node.input(), node.input(1)
    channels = weights.shape[-1 if node.name == "DEPTHWISE_CONV_2D" else 0]
    return edit.again([x, weights, bias_for(edit, x, weights, None, channels)], node.outputs)


def _swapped(edit: Editor, x: Tensor, wanted: object) -> Tensor:
    return transpose(edit, x, [*range(x.rank - 2), x.rank - 1, x.rank - 2]) if wanted else x


def _has_one_matrix(node: Node) -> bool:
    a, b = node.input(), node.input(1)
    if unpacked_from(b) is None or math.prod(b.shape[:-2]) != 1 or b.is_blockwise:
        return False
    if b.quantization is None:
        return b.type == "float32"
    is_by_column = not b.is_by_channel or b.quantization.axis % b.rank == b.rank - 1 - node.option("adj_y")
    return is_by_column and not b.quantization.zero_points.any() and a.type == node.output.type in ("float32", "int8")


@rule("matmul-as-dense", "compute BATCH_MATMUL by weights as FULLY_CONNECTED", "BATCH_MATMUL", _has_one_matrix)
def matmul_as_dense(edit: Editor, node: Node) -> Tensor:
    a, b, is_ready = (
        _swapped(edit, node.input(), node.option("adj_x")),
        unpacked(edit, node.input(1)),
        node.option("adj_y"),
    )

    def by_rows() -> np.typing.NDArray[np.generic]:
        matrix = stored(b).reshape(b.shape[-2:])
        return matrix if is_ready else matrix.T

    weights = derived(edit.model, b, ("rows", is_ready), 1, by_rows)
    weights.quantization = b.quantization and b.quantization._replace(axis=0)
    units, depth = weights.shape
    rows = edit.reshape(a, (-1, depth))
    operands = [rows, weights, bias_for(edit, a, weights, None, units)]
    y = edit.op("FULLY_CONNECTED", operands, node.output, (rows.shape[0], units), activation=0)
    return edit.reshape(y, node.output.shape)


def _as_stack(edit: Editor, x: Tensor, batches: tuple[int, ...]) -> Tensor:
    return edit.reshape(broadcast(edit, x, (*batches, *x.shape[-2:])), (-1, *x.shape[-2:]))


def _has_odd_batches(node: Node) -> bool:
    a, b = node.input(), node.input(1)
    is_odd = a.shape[:-2] != b.shape[:-2] or a.rank > MAX_RANK
    return is_odd and a.type == b.type and node.graph.model.level >= _BATCH_MATMUL_FROM_LEVEL


@rule("matmul-batches", "give both sides of BATCH_MATMUL one batch axis", "BATCH_MATMUL", _has_odd_batches)
def matmul_batches(edit: Editor, node: Node) -> Tensor:
    y = node.output
    a, b = (_as_stack(edit, x, y.shape[:-2]) for x in node.given)
    return edit.reshape(edit.again([a, b], [y.like((a.shape[0], *y.shape[-2:]))])[0], y.shape)


@rule(
    "matmul",
    "compute BATCH_MATMUL as one FULLY_CONNECTED for each matrix",
    "BATCH_MATMUL",
    lambda node: node.graph.model.level < _BATCH_MATMUL_FROM_LEVEL and all(x.type == "float32" for x in node.operands),
)
def matmul(edit: Editor, node: Node) -> Tensor:
    y, b = node.output, node.input(1)
    a, b = _swapped(edit, node.input(), node.option("adj_x")), _swapped(edit, b, not node.option("adj_y"))
    count = 1 if math.prod(b.shape[:-2]) == 1 else math.prod(y.shape[:-2])
    edit.model.require_room(operators=count)

    def matrices(x: Tensor) -> list[Tensor]:
        rows = edit.reshape(x if count == 1 else _as_stack(edit, x, y.shape[:-2]), (-1, x.shape[-1]))
        parts = [rows.like((rows.shape[0] // count, rows.shape[1])) for _ in range(count)]
        return [rows] if count == 1 else edit.many("SPLIT", [0, rows], parts, num_splits=count)

    zeros = np.zeros(y.shape[-1], np.float32)
    products = [
        edit.op("FULLY_CONNECTED", [left, right, zeros], FLOAT, (left.shape[0], y.shape[-1]), activation=0)
        for left, right in zip(matrices(a), matrices(b), strict=True)
    ]
    return edit.reshape(concatenate(edit, products, 0), y.shape)


def times_matrix(edit: Editor, x: Tensor, matrix: np.typing.NDArray[np.floating]) -> Tensor:
    """Each of the matrix's rows gives one element of the last axis."""
    rows, units = edit.reshape(x, (-1, x.shape[-1])), len(matrix)
    operands: list[Operand] = [rows, matrix.astype(np.float32), np.zeros(units, np.float32)]
    return edit.reshape(
        edit.op("FULLY_CONNECTED", operands, FLOAT, (rows.shape[0], units), activation=0), (*x.shape[:-1], units)
    )
