"""Operators' versions. A converter gives all operators of a kind the highest that one of them needs."""

from __future__ import annotations

from collections.abc import Callable

from nnshim.tflite.edit.graph import Node

MAX_RANK = 4
_COMMON_TYPES = frozenset(("float32", "uint8", "int8", "int32", "bool"))

# The version that int8 data needs. With other common types, these operators are of version 1.
_WITH_INT8 = {
    **dict.fromkeys(
        [
            "ABS",
            "ADD",
            "ARG_MAX",
            "ARG_MIN",
            "AVERAGE_POOL_2D",
            "BATCH_MATMUL",
            "BATCH_TO_SPACE_ND",
            "CONCATENATION",
            "DEPTH_TO_SPACE",
            "DEQUANTIZE",
            "EQUAL",
            "EXP",
            "GATHER",
            "GREATER",
            "GREATER_EQUAL",
            "L2_NORMALIZATION",
            "LESS",
            "LESS_EQUAL",
            "LOG",
            "LOGISTIC",
            "LOG_SOFTMAX",
            "MAXIMUM",
            "MAX_POOL_2D",
            "MEAN",
            "MINIMUM",
            "MIRROR_PAD",
            "MUL",
            "NOT_EQUAL",
            "PACK",
            "PAD",
            "PADV2",
            "REDUCE_MAX",
            "REDUCE_MIN",
            "REDUCE_PROD",
            "RELU",
            "RELU6",
            "RESIZE_BILINEAR",
            "RESIZE_NEAREST_NEIGHBOR",
            "RSQRT",
            "SELECT",
            "SLICE",
            "SOFTMAX",
            "SPACE_TO_BATCH_ND",
            "SPACE_TO_DEPTH",
            "SPLIT",
            "SPLIT_V",
            "SQRT",
            "SQUARED_DIFFERENCE",
            "STRIDED_SLICE",
            "SUB",
            "SUM",
            "TANH",
            "TOPK_V2",
            "TRANSPOSE",
            "TRANSPOSE_CONV",
            "UNPACK",
        ],
        2,
    ),
    **dict.fromkeys(("CAST", "CONV_2D", "DEPTHWISE_CONV_2D", "FILL", "REVERSE_V2", "TILE"), 3),
    **dict.fromkeys(("COS", "DIV", "LEAKY_RELU", "QUANTIZE", "SIN", "SQUEEZE", "UNIDIRECTIONAL_SEQUENCE_LSTM"), 1),
    "FULLY_CONNECTED": 4,
}
_WITH_BOOL = {"ARG_MAX": 3, "ARG_MIN": 3, "FILL": 2, "GATHER": 3, "PAD": 5, "PADV2": 5, "REVERSE_V2": 2}
_WITH_BOOL |= {"STRIDED_SLICE": 3, "TRANSPOSE": 3, "UNPACK": 3}
_BY_TYPE = {
    "int8": _WITH_INT8,
    "bool": _WITH_BOOL,
    "uint8": {"ABS": 2, "RELU": 2, "UNPACK": 2},
    "int32": {"ABS": 5, "SPLIT": 3},
}
_DATA_INPUTS = {"FILL": 1, "SELECT": 1, "SPLIT": 1, "TRANSPOSE_CONV": 2}


def data_index(node: Node) -> int:
    """Which input has the operator's kind of data."""
    return _DATA_INPUTS.get(node.name, 0)


def is_hybrid(node: Node, weights: int = 1) -> bool:
    return node.output.type == "float32" and node.input(weights).type in ("int8", "uint8", "int4")


def is_grouped(node: Node) -> bool:
    return 0 < node.input(1).shape[-1] < node.input().shape[-1]


def lowest_version(node: Node) -> int | None:
    """None for a kind of operator, a type or a rank that NNAPI has no use for."""
    if node.is_custom or node.name not in _WITH_INT8:
        return None
    if any(x.type not in _COMMON_TYPES or x.rank > MAX_RANK or x.is_sparse or x.is_blockwise for x in node.operands):
        return None
    by_type = _BY_TYPE.get(node.input(data_index(node)).type, {}).get(node.name, 1)
    return max(by_type, _BY_FEATURE[node.name](node) if node.name in _BY_FEATURE else 1)


def _conv(node: Node) -> int:
    if is_grouped(node):
        return 6
    return (5 if node.input(1).is_by_channel else 2) if is_hybrid(node) else 1


def _depthwise(node: Node) -> int:
    if is_hybrid(node):
        return 6 if node.input(1).is_by_channel else 4
    return 2 if (node.option("dilation_w"), node.option("dilation_h")) != (1, 1) else 1


def _fully_connected(node: Node) -> int:
    if is_hybrid(node) and node.input(1).is_by_channel:
        return 12
    if is_hybrid(node) and node.option("asymmetric_quantize_inputs"):
        return 9
    if len(node.inputs) == 2:
        return 6
    if node.option("keep_num_dims"):
        return 5
    return 3 if is_hybrid(node) else 2 if node.option("weights_format") else 1


def _mul(node: Node) -> int:
    scales = [float(x.quantization.scales[0]) for x in node.operands if x.quantization]
    return 3 if len(scales) == 3 and scales[0] * scales[1] >= scales[2] > 0 else 1


def _strided_slice(node: Node) -> int:
    return 8 if node.option("offset") else 6 if node.option("ellipsis_mask") or node.option("new_axis_mask") else 1


def _sequence_lstm(node: Node) -> int:
    if node.option("diagonal_recurrent_tensors"):
        return 4
    return (3 if node.option("asymmetric_quantize_inputs") else 2) if is_hybrid(node, 2) else 1


def _if(version: int, needs: Callable[[Node], object]) -> Callable[[Node], int]:
    return lambda node: version if needs(node) else 1


_BY_FEATURE: dict[str, Callable[[Node], int]] = {
    "BATCH_MATMUL": _if(4, is_hybrid),
    "BATCH_TO_SPACE_ND": _if(3, lambda node: node.input().rank != 4),
    "CAST": _if(3, lambda node: node.output.type == "int8"),
    "CONV_2D": _conv,
    "DEPTHWISE_CONV_2D": _depthwise,
    "DEQUANTIZE": _if(5, lambda node: node.input().is_by_channel),
    "FULLY_CONNECTED": _fully_connected,
    "GATHER": _if(5, lambda node: node.option("batch_dims")),
    "MUL": _mul,
    "QUANTIZE": _if(3, lambda node: node.output.is_by_channel),
    "RESIZE_BILINEAR": _if(3, lambda node: node.option("half_pixel_centers")),
    "RESIZE_NEAREST_NEIGHBOR": _if(3, lambda node: node.option("half_pixel_centers") or node.option("align_corners")),
    "SPACE_TO_BATCH_ND": _if(3, lambda node: node.input().rank != 4),
    "STRIDED_SLICE": _strided_slice,
    "TRANSPOSE_CONV": lambda node: 4 if node.option("activation") else 3 if node.optional(3) else 1,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _sequence_lstm,
}
