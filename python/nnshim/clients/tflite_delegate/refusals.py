"""The delegate's own conditions. Those that only repeat NNAPI's are left to the table of signatures."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress

from nnshim.clients.tflite_delegate.verdicts import Refusal
from nnshim.errors import Error
from nnshim.importing.values import (
    BOOL,
    DTYPES,
    FLOAT16,
    FLOATS,
    INT8,
    INT32,
    INT64,
    QUANTIZED,
    UINT8,
    dimension,
    from_front,
    rank,
)
from nnshim.tflite.operators.relabel import IGNORE_QUANTIZATION, is_relabelled
from nnshim.tflite.scope import Op

_ANY_VERSION = 2**31

# Every builtin that the delegate maps, by the newest version that it takes.
_BY_NEWEST_VERSION = {
    1: """ABS BIDIRECTIONAL_SEQUENCE_LSTM CAST COS DIV ELU EMBEDDING_LOOKUP EXP EXPAND_DIMS FILL FLOOR HASHTABLE_LOOKUP
        L2_POOL_2D LEAKY_RELU LOCAL_RESPONSE_NORMALIZATION LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOG_SOFTMAX
        LSH_PROJECTION POW PRELU REDUCE_PROD RESHAPE RNN SIN SQRT SQUEEZE SUM SVDF TILE UNIDIRECTIONAL_SEQUENCE_RNN""",
    2: """ADD ARG_MAX ARG_MIN AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND CONCATENATION DEQUANTIZE EQUAL GATHER
        GREATER GREATER_EQUAL L2_NORMALIZATION LESS LESS_EQUAL LOGISTIC MAX_POOL_2D MEAN MIRROR_PAD NEG NOT_EQUAL PACK
        PAD PADV2 QUANTIZE REDUCE_ANY REDUCE_MAX REDUCE_MIN RELU RELU6 RELU_N1_TO_1 RSQRT SELECT SLICE SOFTMAX
        SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT_V SQUARED_DIFFERENCE STRIDED_SLICE TANH TOPK_V2 TRANSPOSE
        UNIDIRECTIONAL_SEQUENCE_LSTM UNPACK""",
    3: "DEPTHWISE_CONV_2D LSTM MAXIMUM MINIMUM MUL RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SPLIT SUB",
    4: "TRANSPOSE_CONV",
    5: "CONV_2D FULLY_CONNECTED",
    _ANY_VERSION: "DENSIFY DEPTH_TO_SPACE HARD_SWISH",
}
NEWEST_VERSIONS = {name: version for version, names in _BY_NEWEST_VERSION.items() for name in names.split()}

# Where the delegate waits for a later feature level than the operations that it uses need.
_FIRST_LEVELS = {"LSTM": 2, "SQUARED_DIFFERENCE": 2, "SVDF": 2, "PACK": 4, "SPLIT_V": 4, "UNPACK": 4}

_TAKE_FLOAT16 = """
    ARG_MAX ARG_MIN BATCH_TO_SPACE_ND CONCATENATION CONV_2D DEPTHWISE_CONV_2D EXPAND_DIMS FLOOR FULLY_CONNECTED GATHER
    L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION SPACE_TO_BATCH_ND SQUEEZE TRANSPOSE
"""

# The inputs that must be constants.
_PARAMETERS = {
    "BATCH_TO_SPACE_ND": {2: "crops"},
    "EXPAND_DIMS": {1: "axis"},
    "FILL": {0: "shape"},
    "RESHAPE": {1: "shape"},
    "RESIZE_BILINEAR": {1: "size"},
    "RESIZE_NEAREST_NEIGHBOR": {1: "size"},
    "SPLIT": {0: "axis"},
    "SPLIT_V": {1: "sizes", 2: "axis"},
    "TOPK_V2": {1: "k"},
    "TRANSPOSE": {1: "permutation"},
    "TRANSPOSE_CONV": {0: "output shape", 1: "filter"},
}

_MAKE_STATIC = "convert the model with fixed input shapes, so that the converter can fold this into a constant"
_AVOID_FLEX = "it is one of TensorFlow's own: replace it, so that the model converts without SELECT_TF_OPS"
_ALTERNATIVES = {
    "ADD_N": "use a chain of ADDs",
    "BROADCAST_TO": "use TILE, or leave the broadcasting to the operator that follows",
    "CEIL": "use -floor(-x)",
    "FLOOR_DIV": "use DIV and FLOOR on floats",
    "FLOOR_MOD": "use a - b * floor(a / b) on floats",
    "GATHER_ND": "flatten the input, and use GATHER with flat indices",
    "GELU": "write it out with TANH, or use x * sigmoid(1.702 * x)",
    "RANGE": _MAKE_STATIC,
    "RANK": _MAKE_STATIC,
    "REDUCE_ALL": "use REDUCE_ANY between two LOGICAL_NOTs",
    "RELU_0_TO_1": "use RELU and then RELU_N1_TO_1",
    "SELECT_V2": "give all three inputs one shape, for which the converter writes SELECT",
    "SHAPE": _MAKE_STATIC,
    "SQUARE": "use MUL(x, x)",
    "WHILE": "unroll the loop when converting",
    "ZEROS_LIKE": _MAKE_STATIC,
    "Convolution2DTransposeBias": "use the builtin TRANSPOSE_CONV, which takes a bias",
    "edgetpu-custom-op": "check the model as it was before the Edge TPU compiler",
    "ethos-u": "check the model as it was before the Vela compiler",
    "TFLite_Detection_PostProcess": "none is needed, since it comes last and so splits no partition",
}

Check = Callable[[Op], Iterator[Refusal]]


def refusals(op: Op) -> list[Refusal]:
    name, version, is_custom = op.node.kind
    if is_custom or name not in NEWEST_VERSIONS:
        rule = "the delegate maps no custom operator" if is_custom else f"the delegate has no mapping for {name}"
        is_flex = is_custom and name.startswith("Flex")
        return [Refusal("", name, rule, _AVOID_FLEX if is_flex else _ALTERNATIVES.get(name, ""))]

    found = []
    if version > NEWEST_VERSIONS[name]:
        rule = f"the delegate takes {name} up to version {NEWEST_VERSIONS[name]}"
        found.append(Refusal("", f"version {version}", rule, _version_fix(op)))
    if level := _FIRST_LEVELS.get(name):
        found.append(Refusal("", name, f"the delegate maps {name} from feature level {level}", level=level))
    for check in (_constant_parameters, _no_float16, _same_quantization, *_CHECKS.get(name, ())):
        with suppress(Error):  # the operator is malformed, which its failure says
            found += check(op)
    return found


def _version_fix(op: Op) -> str:
    """A converter writes the lowest version that has what the operator uses."""
    values = [value for value in op.arguments if value]
    if op.node.kind.name == "FULLY_CONNECTED":
        if any(value.channels for value in values):
            return "quantize its weights per tensor, not per channel"
        if len(op.node.inputs) == 2:
            return "give it a bias"
    if any(value.code in FLOATS for value in values) and any(value.code in QUANTIZED for value in values):
        return "quantize the activations too, or store the weights as float16"
    return "avoid the types, ranks or options that came with this version"


def _constant_parameters(op: Op) -> Iterator[Refusal]:
    for index, role in _PARAMETERS.get(op.node.kind.name, {}).items():
        if (value := op.optional(index)) and value.data is None:
            fix = "store it as float32 or int8" if role == "filter" else _MAKE_STATIC
            yield Refusal(f"input {index} ({role})", "not a constant", f"the delegate needs a constant {role}", fix)


def _no_float16(op: Op) -> Iterator[Refusal]:
    name = op.node.kind.name
    if op.input().code == FLOAT16 and name not in _TAKE_FLOAT16.split():
        yield Refusal("input 0", "float16", f"the delegate does not map {name} on float16", "use float32 activations")


def _same_quantization(op: Op) -> Iterator[Refusal]:
    if op.node.kind.name in (*IGNORE_QUANTIZATION, "AVERAGE_POOL_2D", "MAX_POOL_2D") and is_relabelled(
        op.input(), output := op.output()
    ):
        value = f"scale {output.scale:g}, zero point {output.zero_point}"
        yield Refusal("output 0", value, "NNAPI needs the input's here, and the delegate passes both on as they are")


def _input_not(index: int, *codes: int, level: int | None = None, fix: str = "") -> Check:
    def check(op: Op) -> Iterator[Refusal]:
        code = op.input(index).code
        if code in codes:
            when = (
                "does not map {} with {} here" if level is None else f"maps {{}} with {{}} from feature level {level}"
            )
            rule = "the delegate " + when.format(op.node.kind.name, DTYPES[code])
            yield Refusal(f"input {index}", str(DTYPES[code]), rule, fix, level)

    return check


def _unless(is_fine: Callable[[Op], object], refusal: Refusal) -> Check:
    return lambda op: iter(() if is_fine(op) else (refusal,))


def _not_hybrid(weights: int, level: int | None = None) -> Check:
    when = f"maps this operator's hybrid form from feature level {level}" if level else "does not map its hybrid form"
    return _unless(
        lambda op: op.input().code not in FLOATS or op.input(weights).code in FLOATS,
        Refusal(
            f"input {weights} (weights)",
            "quantized, with a float input",
            f"the delegate {when}",
            "store the weights as floats",
            level,
        ),
    )


def _no_scalar_variables(op: Op) -> Iterator[Refusal]:
    for index, value in enumerate(op.inputs()):
        if value.shape == () and value.data is None:
            yield Refusal(f"input {index}", "rank 0", "the delegate needs a scalar to be constant", "give it shape [1]")


def _small_window(op: Op) -> Iterator[Refusal]:
    options = op.options("Pool2D")
    if op.input().code in QUANTIZED and options.filter_width * options.filter_height > 256:
        rule = "before feature level 3, the delegate averages at most 256 quantized elements"
        yield Refusal("filter", f"{options.filter_height}x{options.filter_width}", rule, level=3)


def _square_size(op: Op) -> Iterator[Refusal]:
    if (size := op.integers(1)) and len(set(size)) > 1:
        rule = "before feature level 3, the delegate resizes only to a square"
        yield Refusal("input 1 (size)", "x".join(map(str, size)), rule, level=3)


def _no_dilation(table: str) -> Check:
    def check(op: Op) -> Iterator[Refusal]:
        options = op.options(table)
        if (options.dilation_h, options.dilation_w) != (1, 1):
            value, rule = f"{options.dilation_h}x{options.dilation_w}", "NNAPI dilates from feature level 3"
            yield Refusal("dilation", value, rule, "use SPACE_TO_BATCH_ND before it and BATCH_TO_SPACE_ND after", 3)

    return check


def _plain_sampling(table: str) -> Check:
    def check(op: Op) -> Iterator[Refusal]:
        options = op.options(table)
        for flag in ("align_corners", "half_pixel_centers"):
            if getattr(options, flag):
                fix = "resize without it, as tf.compat.v1.image.resize does; the results shift"
                yield Refusal(flag, "true", "NNAPI has this option from feature level 4", fix, 4)

    return check


def _pack_axis(op: Op) -> Iterator[Refusal]:
    axis, last = op.options("Pack").axis, rank(op.input())
    if from_front(axis, last + 1) == last:
        yield Refusal("axis", str(axis), "the delegate packs along the last axis from feature level 6", level=6)


def _unpack_shape(op: Op) -> Iterator[Refusal]:
    axis, axes = op.options("Unpack").axis, rank(op.input())
    if not 2 <= axes <= 4:
        yield Refusal("input 0", f"rank {axes}", "the delegate unpacks rank 2 to 4", "use SPLIT and RESHAPE")
    elif from_front(axis, axes) == axes - 1:
        yield Refusal("axis", str(axis), "the delegate does not unpack the last axis", "use SPLIT and RESHAPE")


def _same_batches(op: Op) -> Iterator[Refusal]:
    a, b = (list(op.input(index).shape or ()) for index in (0, 1))
    if a and b and a[:-2] != b[:-2]:
        yield Refusal("inputs", f"{a} and {b}", "the delegate does not broadcast batches", "TILE the smaller input")


_NO_SCALAR_RESULT = _unless(
    lambda op: op.output().shape != (),
    Refusal("output 0", "rank 0", "the delegate does not reduce to a scalar", "keep the reduced dimensions"),
)

_INT8_WEIGHTED = _input_not(0, INT8, level=3, fix="quantize to uint8, with one scale for each tensor")

_CHECKS: dict[str, list[Check]] = {
    "AVERAGE_POOL_2D": [_small_window],
    "BATCH_MATMUL": [
        _same_batches,
        _not_hybrid(1),
        _unless(
            lambda op: not op.input(1).channels,
            Refusal("input 1", "quantized by channel", "the delegate needs one scale", "quantize it per tensor"),
        ),
    ],
    "BIDIRECTIONAL_SEQUENCE_LSTM": [_not_hybrid(2)],
    "CAST": [
        _input_not(0, BOOL),
        _unless(
            lambda op: op.output().code not in (BOOL, FLOAT16),
            Refusal("output 0", "bool or float16", "the delegate casts only to float32, int32, uint8 and int8"),
        ),
    ],
    "CONV_2D": [
        _INT8_WEIGHTED,
        _no_dilation("Conv2D"),
        _not_hybrid(1, level=3),
        _unless(
            lambda op: len(op.node.inputs) == 3,
            Refusal("input 2 (bias)", "missing", "the delegate needs a bias", "add a bias of zeros"),
        ),
    ],
    "DEPTHWISE_CONV_2D": [_INT8_WEIGHTED, _no_dilation("DepthwiseConv2D")],
    "EMBEDDING_LOOKUP": [_input_not(1, INT32, *QUANTIZED)],
    "EXPAND_DIMS": [_input_not(1, INT64)],
    "FULLY_CONNECTED": [
        _INT8_WEIGHTED,
        _not_hybrid(1, level=3),
        _unless(
            lambda op: not op.options("FullyConnected").keep_num_dims,
            Refusal(
                "keep_num_dims",
                "true",
                "the delegate keeps dimensions from feature level 4",
                "RESHAPE its input to rank 2, and its output back",
                4,
            ),
        ),
    ],
    "GATHER": [
        _unless(
            lambda op: op.input(1).shape != (),
            Refusal("input 1 (indices)", "rank 0", "the delegate needs indices of rank 1 or more", "use SLICE"),
        )
    ],
    "HASHTABLE_LOOKUP": [_input_not(2, INT32, *QUANTIZED)],
    "L2_POOL_2D": [
        _unless(
            lambda op: not op.options("Pool2D").activation,
            Refusal("activation", "fused", "the delegate fuses one into L2_POOL_2D from feature level 3", level=3),
        )
    ],
    "LSH_PROJECTION": [
        _unless(
            lambda op: op.options("LSHProjection").type != 1 or len(op.node.inputs) == 2,
            Refusal("input 2 (weights)", "given", "the delegate takes no weights in a sparse projection"),
        )
    ],
    "LSTM": [
        _not_hybrid(2, level=3),
        _unless(
            lambda op: not op.options("LSTM").kernel_type or op.input(2).code == UINT8,
            Refusal("kernel_type", "BASIC", "the delegate maps that kernel only on uint8", "use the FULL kernel"),
        ),
        _unless(
            lambda op: len(op.node.inputs) != 24,
            Refusal(
                "the list of inputs", "24 long", "the delegate passes on layer norms from feature level 3", level=3
            ),
        ),
    ],
    "MAXIMUM": [_no_scalar_variables],
    "MEAN": [_NO_SCALAR_RESULT, _input_not(0, UINT8, INT8, level=3)],
    "MINIMUM": [_no_scalar_variables],
    "MUL": [
        _unless(
            lambda op: op.node.kind.version != 3,
            Refusal("", "version 3", "the delegate takes MUL version 3 from feature level 3", level=3),
        )
    ],
    "PACK": [_pack_axis, _input_not(0, UINT8, INT32, level=6)],
    "PAD": [_input_not(0, UINT8, INT8, level=3)],
    "REDUCE_ANY": [_NO_SCALAR_RESULT],
    "REDUCE_PROD": [_NO_SCALAR_RESULT],
    "RESIZE_BILINEAR": [_square_size, _plain_sampling("ResizeBilinear")],
    "RESIZE_NEAREST_NEIGHBOR": [_plain_sampling("ResizeNearestNeighbor")],
    "REVERSE_V2": [
        _unless(
            lambda op: dimension(op.input(1), 0) <= 1,
            Refusal("input 1 (axes)", "several", "the delegate passes on all axes, and NNAPI takes one", "use a chain"),
        )
    ],
    "RNN": [_not_hybrid(1)],
    "SELECT": [
        _unless(
            lambda op: op.input(0).shape == op.input(1).shape,
            Refusal(
                "input 0 (condition)", "another shape", "the delegate needs it to have the values' shape", "TILE it"
            ),
        )
    ],
    "SPLIT_V": [
        _input_not(1, INT64),
        _unless(
            lambda op: all(0 not in (output.shape or ()) for output in op.outputs()),
            Refusal("input 1 (sizes)", "0", "the delegate makes no empty output"),
        ),
    ],
    "SQUEEZE": [
        _unless(
            lambda op: op.options("Squeeze").squeeze_dims,
            Refusal("squeeze_dims", "empty", "before feature level 3, the delegate needs them listed", level=3),
        )
    ],
    "SUM": [_NO_SCALAR_RESULT],
    "SVDF": [_input_not(1, *QUANTIZED)],
    "UNIDIRECTIONAL_SEQUENCE_LSTM": [
        _not_hybrid(2),
        _unless(
            lambda op: op.input().code != INT8,
            Refusal("", "int8", "NNAPI has no sequence LSTM on int8", "keep it in float, or use an LSTM for each step"),
        ),
    ],
    "UNIDIRECTIONAL_SEQUENCE_RNN": [_not_hybrid(1)],
    "UNPACK": [_unpack_shape, _input_not(0, INT32)],
}
