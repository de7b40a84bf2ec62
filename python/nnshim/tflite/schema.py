"""The names and the option tables of TFLite's schema."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from nnshim.tflite.flatbuffer import Table

# In the order of their codes.
_TENSOR_TYPES = """
    float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64 resource variant uint32
    uint16 int4 bfloat16 int2 uint4 float8_e4m3fn float8_e5m2
"""
_BUILTINS = """
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR
    FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION
    LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH
    CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER
    BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE
    BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM
    ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE
    EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR
    ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE
    RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND
    COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE
    NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL
    PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS HASHTABLE
    HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE
    BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1
    UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR
    RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE
    STABLEHLO_CLAMP STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE
    STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL
    STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER
    STABLEHLO_RSQRT STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE
    STABLEHLO_CONVERT STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA
    STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER STABLEHLO_TRANSPOSE
    DILATE STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT
    STABLEHLO_CASE
"""
TENSOR_TYPES = dict(enumerate(_TENSOR_TYPES.split()))
BUILTINS = dict(enumerate(_BUILTINS.split()))

# A field's type, as a `struct` code if it is a scalar, and its default.
_Field = tuple[str, Any]
_BOOL, _BOOL_OR_TRUE = ("?", False), ("?", True)
_INT, _INT_OR_1 = ("i", 0), ("i", 1)
_ENUM, _FLOAT, _INTS, _FLOATS, _TEXT = ("b", 0), ("f", 0.0), ("ints", ()), ("floats", ()), ("text", "")

# The codes of the second union of options are counted from here.
SECOND_UNION = 256


def _layout(code: int, **fields: _Field) -> tuple[int, dict[str, _Field]]:
    return code, fields


# Each table's code in its union, and its fields up to the last that matters here.
_OPTIONS = {
    "Add": _layout(11, activation=_ENUM),
    "BatchMatMul": _layout(101, adj_x=_BOOL, adj_y=_BOOL, asymmetric_quantize_inputs=_BOOL),
    "BidirectionalSequenceLSTM": _layout(
        69, activation=_ENUM, cell_clip=_FLOAT, proj_clip=_FLOAT, merge_outputs=_BOOL, time_major=_BOOL_OR_TRUE
    ),
    "BidirectionalSequenceRNN": _layout(70, time_major=_BOOL, activation=_ENUM, merge_outputs=_BOOL),
    "Bucketize": _layout(115, boundaries=_FLOATS),
    "CallOnce": _layout(103, init_graph=_INT),
    "Concatenation": _layout(10, axis=_INT, activation=_ENUM),
    "Conv2D": _layout(
        1, padding=_ENUM, stride_w=_INT, stride_h=_INT, activation=_ENUM, dilation_w=_INT_OR_1, dilation_h=_INT_OR_1
    ),
    "Conv3D": _layout(
        106,
        padding=_ENUM,
        stride_d=_INT,
        stride_w=_INT,
        stride_h=_INT,
        activation=_ENUM,
        dilation_d=_INT_OR_1,
        dilation_w=_INT_OR_1,
        dilation_h=_INT_OR_1,
    ),
    "Cumsum": _layout(102, exclusive=_BOOL, reverse=_BOOL),
    "DepthToSpace": _layout(94, block_size=_INT),
    "DepthwiseConv2D": _layout(
        2,
        padding=_ENUM,
        stride_w=_INT,
        stride_h=_INT,
        depth_multiplier=_INT,
        activation=_ENUM,
        dilation_w=_INT_OR_1,
        dilation_h=_INT_OR_1,
    ),
    "Div": _layout(29, activation=_ENUM),
    "EmbeddingLookupSparse": _layout(20, combiner=_ENUM),
    "FakeQuant": _layout(58, min=_FLOAT, max=_FLOAT, num_bits=_INT, narrow_range=_BOOL),
    "FullyConnected": _layout(
        8, activation=_ENUM, weights_format=_ENUM, keep_num_dims=_BOOL, asymmetric_quantize_inputs=_BOOL
    ),
    "Gather": _layout(23, axis=_INT, batch_dims=_INT),
    "Gelu": _layout(116, approximate=_BOOL),
    "If": _layout(92, then_graph=_INT, else_graph=_INT),
    "L2Norm": _layout(12, activation=_ENUM),
    "LSHProjection": _layout(4, type=_ENUM),
    "LSTM": _layout(
        14, activation=_ENUM, cell_clip=_FLOAT, proj_clip=_FLOAT, kernel_type=_ENUM, asymmetric_quantize_inputs=_BOOL
    ),
    "LeakyRelu": _layout(75, alpha=_FLOAT),
    "LocalResponseNormalization": _layout(13, radius=_INT, bias=_FLOAT, alpha=_FLOAT, beta=_FLOAT),
    "MirrorPad": _layout(77, mode=_ENUM),
    "Mul": _layout(21, activation=_ENUM),
    "OneHot": _layout(61, axis=_INT),
    "Pack": _layout(59, values_count=_INT, axis=_INT),
    "Pool2D": _layout(
        5, padding=_ENUM, stride_w=_INT, stride_h=_INT, filter_width=_INT, filter_height=_INT, activation=_ENUM
    ),
    "RNN": _layout(7, activation=_ENUM),
    "Reducer": _layout(27, keep_dims=_BOOL),
    "Reshape": _layout(17, new_shape=_INTS),
    "ResizeBilinear": _layout(15, new_height=_INT, new_width=_INT, align_corners=_BOOL, half_pixel_centers=_BOOL),
    "ResizeNearestNeighbor": _layout(74, align_corners=_BOOL, half_pixel_centers=_BOOL),
    "ReverseSequence": _layout(87, seq_dim=_INT, batch_dim=_INT),
    "SVDF": _layout(6, rank=_INT, activation=_ENUM),
    "SequenceRNN": _layout(31, time_major=_BOOL, activation=_ENUM),
    "Softmax": _layout(9, beta=_FLOAT),
    "SpaceToDepth": _layout(19, block_size=_INT),
    "Squeeze": _layout(30, squeeze_dims=_INTS),
    "StridedSlice": _layout(
        32, begin_mask=_INT, end_mask=_INT, ellipsis_mask=_INT, new_axis_mask=_INT, shrink_axis_mask=_INT, offset=_BOOL
    ),
    "Sub": _layout(28, activation=_ENUM),
    "TransposeConv": _layout(49, padding=_ENUM, stride_w=_INT, stride_h=_INT, activation=_ENUM),
    "UnidirectionalSequenceLSTM": _layout(
        71,
        activation=_ENUM,
        cell_clip=_FLOAT,
        proj_clip=_FLOAT,
        time_major=_BOOL,
        asymmetric_quantize_inputs=_BOOL,
        diagonal_recurrent_tensors=_BOOL,
    ),
    "Unpack": _layout(64, num=_INT, axis=_INT),
    "VarHandle": _layout(111, container=_TEXT, shared_name=_TEXT),
    "While": _layout(93, cond_graph=_INT, body_graph=_INT),
    "ReduceWindow": _layout(SECOND_UNION + 20, function=_INT),
    "StableHLOComposite": _layout(SECOND_UNION + 21, name=_TEXT, decomposition_graph=_INT),
}


def read_options(name: str, code: int, table: Table | None) -> SimpleNamespace:
    """The fields of the options called `name`. As in TFLite, options of another kind count as none."""
    expected, fields = _OPTIONS[name]
    if table is None or code != expected:
        return SimpleNamespace(**{key: default for key, (_, default) in fields.items()})
    values: dict[str, Any] = {}
    for index, (key, field) in enumerate(fields.items()):
        if field is _INTS:
            values[key] = table.numbers(index)
        elif field is _FLOATS:
            values[key] = table.view(index, 4).cast("f").tolist()
        elif field is _TEXT:
            values[key] = table.text(index)
        else:
            values[key] = table.scalar(index, *field)
    return SimpleNamespace(**values)
