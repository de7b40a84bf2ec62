"""What raises an operator's version. A converter gives all operators of a kind the highest that one of them needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

MAX_RANK = 4
COMMON_TYPES = frozenset(("float32", "uint8", "int8", "int32", "bool"))


class Operand(Protocol):
    type: str
    shape: tuple[int, ...]

    @property
    def scale(self) -> float: ...

    @property
    def is_by_channel(self) -> bool: ...


class Operator(Protocol):
    """One that is being judged, or edited."""

    name: str

    @property
    def inputs(self) -> Sequence[Operand | None]: ...

    @property
    def outputs(self) -> Sequence[Operand]: ...

    def input(self, index: int = 0, /) -> Operand: ...

    def optional(self, index: int, /) -> Operand | None: ...

    def option(self, name: str, /) -> Any: ...


class Need(NamedTuple):
    version: int
    reason: str  # "groups"


def by_name(table: dict[int, str]) -> dict[str, int]:
    """Turns lists of operators under a number into each operator's number."""
    return {name: number for number, names in table.items() for name in names.split()}


# The version that int8 data needs, for each operator that NNAPI has a use for.
WITH_INT8 = by_name(
    {
        1: "COS DIV LEAKY_RELU QUANTIZE SIN SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM",
        2: """ABS ADD ARG_MAX ARG_MIN AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND CONCATENATION DEPTH_TO_SPACE
            DEQUANTIZE EQUAL EXP GATHER GREATER GREATER_EQUAL L2_NORMALIZATION LESS LESS_EQUAL LOG LOGISTIC LOG_SOFTMAX
            MAXIMUM MAX_POOL_2D MEAN MINIMUM MIRROR_PAD MUL NOT_EQUAL PACK PAD PADV2 REDUCE_MAX REDUCE_MIN REDUCE_PROD
            RELU RELU6 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR RSQRT SELECT SLICE SOFTMAX SPACE_TO_BATCH_ND
            SPACE_TO_DEPTH SPLIT SPLIT_V SQRT SQUARED_DIFFERENCE STRIDED_SLICE SUB SUM TANH TOPK_V2 TRANSPOSE
            TRANSPOSE_CONV UNPACK""",
        3: "CAST CONV_2D DEPTHWISE_CONV_2D FILL REVERSE_V2 TILE",
        4: "FULLY_CONNECTED",
    }
)
_BY_TYPE = {
    "int8": WITH_INT8,
    "bool": by_name({2: "FILL REVERSE_V2", 3: "ARG_MAX ARG_MIN GATHER STRIDED_SLICE TRANSPOSE UNPACK", 5: "PAD PADV2"}),
    "uint8": by_name({2: "ABS RELU UNPACK"}),
    "int32": {"ABS": 5, "SPLIT": 3},
}
_DATA_INPUTS = {"FILL": 1, "SELECT": 1, "SPLIT": 1, "TRANSPOSE_CONV": 2}


def data_index(node: Operator) -> int:
    """Which input has the operator's kind of data."""
    return _DATA_INPUTS.get(node.name, 0)


def is_hybrid(node: Operator, weights: int = 1) -> bool:
    """Whether it multiplies floats by quantized weights."""
    return node.input().type == "float32" and node.input(weights).type in ("int8", "uint8", "int4")


def is_grouped(convolution: Operator) -> bool:
    x, weights = convolution.input().shape, convolution.input(1).shape
    return bool(x and weights) and 0 < weights[-1] < x[-1]


def highest_need(node: Operator) -> Need:
    """What decides the version of an operator whose types are common, and whose ranks are at most MAX_RANK."""
    return max(_needs(node), key=lambda need: need.version)


def _needs(node: Operator) -> Iterator[Need]:
    data = node.input(data_index(node)).type
    yield Need(_BY_TYPE.get(data, {}).get(node.name, 1), f"{data} data")
    for version, reason, has in _FEATURES.get(node.name, ()):
        if has(node):
            yield Need(version, reason)


def _sets(*options: str) -> Callable[[Operator], bool]:
    return lambda node: any(map(node.option, options))


def _is_hybrid_by_channel(node: Operator) -> bool:
    return is_hybrid(node) and node.input(1).is_by_channel


def _is_hybrid_lstm(node: Operator) -> bool:
    return is_hybrid(node, 2)


def _is_asymmetric(node: Operator, weights: int = 1) -> bool:
    return is_hybrid(node, weights) and node.option("asymmetric_quantize_inputs")


def _is_dilated(node: Operator) -> bool:
    return (node.option("dilation_w"), node.option("dilation_h")) != (1, 1)


def _scales_up(node: Operator) -> bool:
    return node.input().scale * node.input(1).scale >= node.outputs[0].scale > 0


_HYBRID, _BY_CHANNEL = "dynamic-range quantization", "a scale for each channel"
_NOT_AN_IMAGE = (3, "a rank other than 4", lambda node: len(node.input().shape) != 4)

# Asymmetric quantization has a later version still, which is listed only where the delegate tells the two apart.
_FEATURES: dict[str, Sequence[tuple[int, str, Callable[[Operator], object]]]] = {
    "BATCH_MATMUL": [(4, _HYBRID, is_hybrid)],
    "BATCH_TO_SPACE_ND": [_NOT_AN_IMAGE],
    "BIDIRECTIONAL_SEQUENCE_LSTM": [(2, _HYBRID, _is_hybrid_lstm)],
    "CAST": [(3, "int8 data", lambda node: node.outputs[0].type == "int8")],
    "CONV_2D": [(6, "groups", is_grouped), (5, _BY_CHANNEL, _is_hybrid_by_channel), (2, _HYBRID, is_hybrid)],
    "DEPTHWISE_CONV_2D": [(6, _HYBRID, _is_hybrid_by_channel), (4, _HYBRID, is_hybrid), (2, "dilation", _is_dilated)],
    "DEQUANTIZE": [(5, _BY_CHANNEL, lambda node: node.input().is_by_channel)],
    "EMBEDDING_LOOKUP": [(3, "8-bit weights", lambda node: node.input(1).type in ("int8", "uint8"))],
    "FULLY_CONNECTED": [
        (12, _BY_CHANNEL, _is_hybrid_by_channel),
        (9, _HYBRID, _is_asymmetric),
        (6, "no bias", lambda node: len(node.inputs) == 2),
        (5, "keep_num_dims", _sets("keep_num_dims")),
        (3, _HYBRID, is_hybrid),
        (2, "shuffled weights", _sets("weights_format")),
    ],
    "GATHER": [(5, "batch dimensions", _sets("batch_dims"))],
    "LSTM": [(4, _HYBRID, lambda node: _is_asymmetric(node, 2)), (3, _HYBRID, _is_hybrid_lstm)],
    "MUL": [(3, "a product of scales above the output's", _scales_up)],
    "QUANTIZE": [(3, _BY_CHANNEL, lambda node: node.outputs[0].is_by_channel)],
    "RESIZE_BILINEAR": [(3, "half_pixel_centers", _sets("half_pixel_centers"))],
    "RESIZE_NEAREST_NEIGHBOR": [(3, "a newer sampling", _sets("half_pixel_centers", "align_corners"))],
    "RNN": [(2, _HYBRID, is_hybrid)],
    "SPACE_TO_BATCH_ND": [_NOT_AN_IMAGE],
    "STRIDED_SLICE": [
        (8, "an offset", _sets("offset")),
        (6, "an ellipsis or a new axis", _sets("ellipsis_mask", "new_axis_mask")),
    ],
    "SVDF": [(2, _HYBRID, is_hybrid)],
    "TRANSPOSE_CONV": [(4, "an activation", _sets("activation")), (3, "a bias", lambda node: node.optional(3))],
    "UNIDIRECTIONAL_SEQUENCE_LSTM": [
        (4, "diagonal recurrent weights", _sets("diagonal_recurrent_tensors")),
        (3, _HYBRID, lambda node: _is_asymmetric(node, 2)),
        (2, _HYBRID, _is_hybrid_lstm),
    ],
    "UNIDIRECTIONAL_SEQUENCE_RNN": [(2, _HYBRID, is_hybrid)],
}
