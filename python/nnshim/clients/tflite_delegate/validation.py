"""The delegate's first look at an operator, its `Validate`. What is refused here stays on the CPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from nnshim.clients.tflite_delegate.graph import EIGHT_BITS, Node, Tensor
from nnshim.errors import Error
from nnshim.findings import Finding
from nnshim.tflite.versions import by_name, is_grouped

Check = Callable[[Node], Iterator[Finding]]

_ANY_VERSION = 2**31
COMPARISONS = "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL"


# Every builtin that the delegate maps.
NEWEST_VERSIONS = by_name(
    {
        1: """ABS BIDIRECTIONAL_SEQUENCE_LSTM CAST COS DIV ELU EMBEDDING_LOOKUP EXP EXPAND_DIMS FILL FLOOR
            HASHTABLE_LOOKUP L2_POOL_2D LEAKY_RELU LOCAL_RESPONSE_NORMALIZATION LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR
            LOG_SOFTMAX LSH_PROJECTION POW PRELU REDUCE_PROD RESHAPE RNN SIN SQRT SQUEEZE SUM SVDF TILE
            UNIDIRECTIONAL_SEQUENCE_RNN""",
        2: f"""ADD ARG_MAX ARG_MIN AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND CONCATENATION DEQUANTIZE GATHER
            L2_NORMALIZATION LOGISTIC MAX_POOL_2D MEAN MIRROR_PAD NEG PACK PAD PADV2 QUANTIZE REDUCE_ANY REDUCE_MAX
            REDUCE_MIN RELU RELU6 RELU_N1_TO_1 RSQRT SELECT SLICE SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT_V
            SQUARED_DIFFERENCE STRIDED_SLICE TANH TOPK_V2 TRANSPOSE UNIDIRECTIONAL_SEQUENCE_LSTM UNPACK
            {COMPARISONS}""",
        3: "DEPTHWISE_CONV_2D LSTM MAXIMUM MINIMUM MUL RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SPLIT SUB",
        4: "TRANSPOSE_CONV",
        5: "CONV_2D FULLY_CONNECTED",
        _ANY_VERSION: "DENSIFY DEPTH_TO_SPACE HARD_SWISH",
    }
)
_FIRST_LEVELS = by_name(
    {
        2: """BATCH_TO_SPACE_ND DIV LSTM MEAN PAD PADV2 SPACE_TO_BATCH_ND SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB
            SVDF TRANSPOSE""",
        3: f"""ABS ARG_MAX ARG_MIN BIDIRECTIONAL_SEQUENCE_LSTM CAST COS EXP EXPAND_DIMS GATHER LEAKY_RELU LOG
            LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOG_SOFTMAX MAXIMUM MINIMUM NEG POW PRELU QUANTIZE REDUCE_ANY REDUCE_MAX
            REDUCE_MIN REDUCE_PROD RESIZE_NEAREST_NEIGHBOR RSQRT SELECT SIN SLICE SPLIT SQRT SUM TILE TOPK_V2
            TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM UNIDIRECTIONAL_SEQUENCE_RNN {COMPARISONS}""",
        4: "DENSIFY ELU FILL PACK SPLIT_V UNPACK",
        6: "BATCH_MATMUL",
        7: "MIRROR_PAD REVERSE_V2",
    }
)


def refusals(node: Node, asks_driver: bool) -> list[Finding]:
    """The likeliest cause comes first. `asks_driver` is whether the app keeps NNAPI off its own CPU device."""
    name = node.name
    if name not in NEWEST_VERSIONS:
        shown = node.stored.kind.name
        rule = f"the delegate has no mapping for {name}" if name else "the delegate maps no custom operator"
        return [refusal(f"unmapped/{shown}", "", shown, rule)]
    if node.widens_float16 and not node.input().is_constant:
        return [refusal("level/DEQUANTIZE", "input 0", "float16", "the delegate takes it from feature level 4", 4)]

    found = []
    if level := _FIRST_LEVELS.get(name):
        found.append(refusal(f"level/{name}", "", name, f"the delegate maps {name} from feature level {level}", level))
    try:
        for check in _CHECKS.get(name, ()):
            found += check(node)
        if name in _DRIVER_ONLY and (finding := _DRIVER_ONLY[name](node)):
            found.append(finding._replace(level=3 if asks_driver else None))
    except Error as error:
        found.append(refusal("malformed", "", name, f"the operator is malformed: {error}"))
    if node.version > NEWEST_VERSIONS[name]:
        rule = f"the delegate takes {name} up to version {NEWEST_VERSIONS[name]}"
        found.append(refusal(f"version/{name}", "its version", str(node.version), rule))
    return found


def refusal(rule_id: str, operand: str, value: str, rule: str, level: int | None = None) -> Finding:
    return Finding("delegate", rule, operand, value, level=level, id=rule_id)


def _takes(types: str, position: int = 0, *, of_output: bool = False, **later: int) -> Check:
    """`later` has the feature level of each type that the first one lacks."""
    levels = dict.fromkeys(types.split(), 1) | later
    *most, last = levels
    listed = f"{', '.join(most)} or {last}" if most else last
    operand = f"{'output' if of_output else 'input'} {position}"

    def check(node: Node) -> Iterator[Finding]:
        tensor = node.output(position) if of_output else node.input(position)
        level = levels.get(tensor.type)
        if level is None and tensor.type == "float16" and tensor.is_constant:
            yield refusal("float16-weights", operand, "float16 weights", f"the delegate needs {listed} here")
        elif level is None:
            yield refusal(f"type/{tensor.type}", operand, tensor.type, f"the delegate's {node.name} takes {listed}")
        elif level > 1:
            rule = f"the delegate's {node.name} takes it from feature level {level}"
            yield refusal(f"type/{tensor.type}", operand, tensor.type, rule, level)

    return check


def _unless(
    is_fine: Callable[[Node], object], rule_id: str, operand: str, value: str, rule: str, level: int | None = None
) -> Check:
    finding = refusal(rule_id, operand, value, rule, level)
    return lambda node: iter(() if is_fine(node) else (finding,))


def _constant(position: int, role: str) -> Check:
    return _unless(
        lambda node: node.input(position).is_constant,
        "constant",
        f"input {position} ({role})",
        "computed",
        "the delegate needs a constant",
    )


def _low_rank(inputs: int = 1, outputs: int = 0) -> Check:
    def check(node: Node) -> Iterator[Finding]:
        for side, tensors in (("input", node.inputs[:inputs]), ("output", node.outputs[:outputs])):
            for position, tensor in enumerate(tensors):
                if tensor and tensor.rank > 4:
                    rule = f"the delegate's {node.name} takes up to rank 4"
                    yield refusal("rank", f"{side} {position}", f"rank {tensor.rank}", rule)
                    return

    return check


def _input_count(*counts: int) -> Check:
    rule = f"the delegate needs {' or '.join(map(str, counts))}"
    return _unless(lambda node: len(node.inputs) in counts, "input-count", "the number of inputs", "unusual", rule)


def _not_hybrid(weights: int, level: int | None = None) -> Check:
    rule = f"the delegate takes that from feature level {level}" if level else "the delegate does not take that here"
    operand, value = f"input {weights} (weights)", "8-bit, with float data"
    return _unless(lambda node: not node.has_narrow_weights(weights), "hybrid", operand, value, rule, level)


def _no_activation(table: str, only_for: str = "", level: int | None = None) -> Check:
    rule = f"the delegate fuses one from feature level {level}" if level else "the delegate fuses none here"
    return _unless(
        lambda node: (only_for and node.input().type != only_for) or not node.options(table).activation,
        "activation",
        "an activation",
        f"fused, on {only_for}" if only_for else "fused",
        rule,
        level,
    )


def _before_level_3(is_fine: Callable[[Node], object], rule_id: str, operand: str, value: str) -> Check:
    return _unless(is_fine, rule_id, operand, value, "the delegate takes that from feature level 3", 3)


def _weighted(node: Node) -> Iterator[Finding]:
    """Before feature level 3, convolutions and FULLY_CONNECTED take less. From there on, nothing is checked."""
    x = node.input()
    if x.type not in ("float32", "uint8"):
        rule = f"the delegate's {node.name} takes it from feature level 3"
        yield refusal(f"type/{x.type}", "input 0", x.type, rule, 3)
    elif x.type == "uint8" and not x.scale * node.input(1).scale < node.output().scale:
        rule = "before feature level 3 it must be above the input's scale times the weights'"
        yield refusal("multiplier", "the output's scale", f"{node.output().scale:g}", rule, 3)


def _no_dilation(table: str) -> Check:
    return _before_level_3(
        lambda node: node.options(table).dilation_h == node.options(table).dilation_w == 1, "dilation", "it", "dilated"
    )


def _plain_sampling(table: str) -> Check:
    def check(node: Node) -> Iterator[Finding]:
        for flag in ("align_corners", "half_pixel_centers"):
            if getattr(node.options(table), flag):
                yield refusal("sampling", flag, "set", "NNAPI has this option from feature level 4", 4)

    return check


def _fits_int32(position: int, role: str) -> Check:
    def is_fine(node: Node) -> bool:
        x = node.input(position)
        return x.type != "int64" or not x.is_constant or all(-(2**31) <= n < 2**31 for n in x.numbers())

    return _unless(is_fine, "type/int64", f"input {position} ({role})", "int64", "the delegate needs it to fit int32")


def _constant_scalars(node: Node) -> Iterator[Finding]:
    for position in (0, 1):
        if not node.input(position).shape and not node.input(position).is_constant:
            yield refusal("scalar", f"input {position}", "rank 0", "the delegate needs a scalar to be constant")


def _reshape_target(node: Node) -> Iterator[Finding]:
    if len(node.inputs) > 1:
        yield from _constant(1, "shape")(node)
    elif node.options("Reshape").new_shape in ((), (0,)):
        yield refusal("scalar", "output 0", "rank 0", "the delegate does not reshape to a scalar")


def _has_no_crops(node: Node) -> bool:
    return node.input(2).is_constant and node.input(2).numbers() == (0, 0, 0, 0)


def _has_no_empty_part(node: Node) -> bool:
    return all(0 not in output.shape for output in node.outputs)


def _is_last_axis(axis: int, rank: int) -> bool:
    return axis in (-1, rank - 1)


def _has_unit_range(tensor: Tensor) -> bool:
    return (tensor.scale, tensor.zero_point) == (1 / 128, 128)


def _lstm(node: Node) -> Iterator[Finding]:
    if len(node.inputs) != 5:
        yield from _not_hybrid(2, level=3)(node)
        yield from _takes("float32 uint8", 4, int8=4)(node)
        if len(node.inputs) == 24:
            yield refusal("layer-norm", "the number of inputs", "24", "layer norms came with feature level 3", 3)
        return
    for check in (_takes("uint8", 2), _constant(2, "weights"), _constant(3, "bias")):
        yield from check(node)
    state = node.output(1)
    if not (_has_unit_range(node.input()) and _has_unit_range(node.output())) or (
        state.scale != 2**-11 and state.zero_point
    ):
        rule = "the delegate needs scale 1/128 and zero point 128 for a basic LSTM's data"
        yield refusal("quantization", "its quantization", "unusual", rule)


def _positive_scales(node: Node) -> Iterator[Finding]:
    for operand, tensor in (("input 0", node.input()), ("output 0", node.output())):
        if tensor.type in EIGHT_BITS and not tensor.scale > 0:
            yield refusal("quantization", operand, "without one scale", "the delegate needs one positive scale")


def _same_batches(node: Node) -> Iterator[Finding]:
    a, b = node.input(), node.input(1)
    if a.type != b.type:
        rule_id = "float16-weights" if b.type == "float16" else "hybrid"
        yield refusal(rule_id, "input 1", f"{b.type}, with {a.type} data", "the delegate's BATCH_MATMUL takes one type")
    if a.rank != b.rank or a.shape[:-2] != b.shape[:-2] or a.rank < 2:
        value, rule = f"{list(b.shape)} beside {list(a.shape)}", "the delegate does not broadcast batches"
        yield refusal("broadcast/BATCH_MATMUL", "input 1", value, rule)


def _large_window(node: Node) -> Finding | None:
    options = node.options("Pool2D")
    if node.input().type not in EIGHT_BITS or options.filter_width * options.filter_height <= 256:
        return None
    rule = "NNAPI's CPU device averages at most 256 quantized elements"
    return refusal("window", "the window", f"{options.filter_height}x{options.filter_width}", rule)


def _rescaling_product(node: Node) -> Finding | None:
    rule = "the delegate keeps MUL version 3 from NNAPI's CPU device"
    return refusal("version/MUL", "its version", "3", rule) if node.version == 3 else None


# What the delegate hands over only if it can be sure that NNAPI's own CPU device will not get it.
_DRIVER_ONLY = {"AVERAGE_POOL_2D": _large_window, "MUL": _rescaling_product}

_REALS = "float32 uint8 int8"
_NUMBERS = f"{_REALS} int32"
_NOT_EMPTY = _unless(lambda n: 0 not in n.input().shape, "empty", "input 0", "empty", "NNAPI pads no empty tensor")
_NO_SCALAR_RESULT = _unless(
    lambda node: node.output().shape, "scalar", "output 0", "rank 0", "the delegate does not reduce to a scalar"
)

_RULES: list[tuple[str, list[Check]]] = [
    # The type of the data. For the operators that are not here, the delegate does not look at it.
    ("ABS COS DIV ELU EXP L2_POOL_2D LOG LOG_SOFTMAX POW REDUCE_PROD SIN SQRT SUM", [_takes("float32")]),
    (
        """AVERAGE_POOL_2D DEPTH_TO_SPACE HARD_SWISH LEAKY_RELU LOGISTIC MAX_POOL_2D PRELU QUANTIZE REDUCE_MAX
        REDUCE_MIN RELU RELU6 RELU_N1_TO_1 RESIZE_NEAREST_NEIGHBOR SOFTMAX SPACE_TO_DEPTH STRIDED_SLICE UNPACK""",
        [_takes(_REALS)],
    ),
    ("MEAN PAD PADV2 RESIZE_BILINEAR TANH", [_takes("float32", uint8=3, int8=3)]),
    ("MAXIMUM MINIMUM MIRROR_PAD REVERSE_V2 SLICE SPLIT_V TILE TOPK_V2", [_takes(_NUMBERS)]),
    ("ARG_MAX ARG_MIN EXPAND_DIMS GATHER", [_takes(f"{_NUMBERS} float16")]),
    ("ADD MUL", [_takes(_REALS, int32=4)]),
    ("LOGICAL_AND LOGICAL_NOT LOGICAL_OR", [_takes("bool")]),
    (COMPARISONS, [_takes(f"{_NUMBERS} bool")]),
    ("BATCH_MATMUL", [_takes("float32 int8 int32")]),
    ("CAST", [_takes("float32 uint8 int32", int8=4), _takes("float32 uint8 int32", of_output=True, int8=4)]),
    ("CONCATENATION", [_takes(f"{_REALS} float16")]),
    ("DEQUANTIZE", [_takes("uint8", int8=3)]),
    ("EMBEDDING_LOOKUP RNN SVDF", [_takes("float32", 1)]),
    ("HASHTABLE_LOOKUP", [_takes("float32", of_output=True)]),
    ("NEG", [_takes("float32 int32")]),
    ("PACK", [_takes("float32 int8", uint8=6, int32=6)]),
    ("RESHAPE", [_takes(_REALS, int32=6)]),
    ("RSQRT", [_takes("float32", uint8=7, int8=7)]),
    ("SELECT", [_takes(_NUMBERS, 1)]),
    ("SPLIT", [_takes("float32 uint8 int32", 1, int8=4)]),
    ("SQUARED_DIFFERENCE", [_takes("float32", uint8=3, int8=4, int32=4)]),
    ("SUB", [_takes("float32", uint8=3, int8=3, int32=4)]),
    # Ranks
    ("ADD DIV MUL SQUARED_DIFFERENCE SUB", [_low_rank(2)]),
    ("BATCH_MATMUL CONCATENATION MEAN SOFTMAX UNPACK", [_low_rank()]),
    ("RESHAPE", [_low_rank(1, 1), _reshape_target]),
    ("MEAN REDUCE_ANY REDUCE_PROD SUM", [_NO_SCALAR_RESULT]),
    ("MAXIMUM MINIMUM", [_constant_scalars]),
    (
        "REDUCE_MAX REDUCE_MIN",
        [_unless(lambda n: n.input().shape, "scalar", "input 0", "rank 0", "the delegate reduces no scalar")],
    ),
    # Products
    ("CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED", [_weighted]),
    ("CONV_2D FULLY_CONNECTED", [_not_hybrid(1, level=3)]),
    (
        "CONV_2D",
        [
            _no_dilation("Conv2D"),
            _unless(lambda n: len(n.inputs) == 3, "bias", "input 2 (bias)", "missing", "the delegate needs a bias"),
            _before_level_3(lambda n: n.input(1).scale_count <= 1, "per-channel", "input 1", "quantized by channel"),
            _before_level_3(lambda n: not is_grouped(n), "grouped", "it", "grouped"),
        ],
    ),
    ("DEPTHWISE_CONV_2D", [_no_dilation("DepthwiseConv2D")]),
    (
        "FULLY_CONNECTED",
        [
            _unless(
                lambda n: n.output().type != "int16", "type/int16", "output 0", "int16", "the delegate needs 8 bits"
            ),
            _unless(
                lambda n: not n.options("FullyConnected").keep_num_dims,
                "keep-dimensions",
                "keep_num_dims",
                "set",
                "the delegate keeps dimensions from feature level 4",
                4,
            ),
        ],
    ),
    ("TRANSPOSE_CONV", [_constant(0, "output shape"), _constant(1, "filter")]),
    ("BATCH_MATMUL", [_same_batches]),
    # Recurrent cells
    ("LSTM", [_lstm]),
    ("BIDIRECTIONAL_SEQUENCE_LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", [_not_hybrid(2)]),
    ("UNIDIRECTIONAL_SEQUENCE_LSTM", [_input_count(20, 24)]),
    ("UNIDIRECTIONAL_SEQUENCE_RNN", [_not_hybrid(1)]),
    ("RNN SVDF", [_input_count(5)]),
    # Options and parameters
    ("ADD", [_no_activation("Add", "int32")]),
    ("MUL", [_no_activation("Mul", "int32")]),
    ("SUB", [_no_activation("Sub", "int32")]),
    ("L2_POOL_2D", [_no_activation("Pool2D", level=3)]),
    (
        "ARG_MAX ARG_MIN",
        [
            _takes("int32", of_output=True),
            _takes("int32 int64", 1),
            _fits_int32(1, "axis"),
            _unless(
                lambda n: n.input(1).type != "int64" or n.input(1).is_constant,
                "constant",
                "input 1 (axis)",
                "computed",
                "the delegate needs an int64 axis to be constant",
            ),
        ],
    ),
    ("BATCH_TO_SPACE_ND", [_unless(_has_no_crops, "crops", "input 2 (crops)", "not 0", "NNAPI does not crop")]),
    (
        "CONCATENATION",
        [
            _no_activation("Concatenation"),
            _before_level_3(
                lambda n: n.input().type != "uint8" or len({(x.scale, x.zero_point) for x in n.inputs if x}) == 1,
                "quantization",
                "the inputs' quantization",
                "mixed",
            ),
        ],
    ),
    ("DENSIFY", [_constant(0, "weights")]),
    (
        "DEQUANTIZE",
        [
            _unless(
                lambda n: n.input().type != "int8" or n.input().zero_point == 0,
                "zero-point",
                "input 0",
                "int8 with a zero point",
                "NNAPI has that type from feature level 4",
                4,
            )
        ],
    ),
    ("EXPAND_DIMS", [_takes("int32", 1), _constant(1, "axis")]),
    (
        "FILL",
        [
            _constant(0, "shape"),
            _unless(lambda n: n.output().shape, "scalar", "output 0", "rank 0", "NNAPI fills no scalar"),
            _takes("int32 int64"),
            _takes("float32 int32 int64", 1),
            _fits_int32(0, "shape"),
            _fits_int32(1, "value"),
        ],
    ),
    (
        "GATHER",
        [
            _takes("int32", 1),
            _unless(lambda n: n.input(1).shape, "scalar", "input 1 (indices)", "rank 0", "NNAPI needs rank 1 or more"),
        ],
    ),
    (
        "L2_NORMALIZATION",
        [
            _no_activation("L2Norm"),
            _before_level_3(lambda n: n.input().type == "float32", "early-type", "input 0", "not float32"),
            _before_level_3(lambda n: n.input().rank == 4, "early-rank", "its rank", "not 4"),
        ],
    ),
    (
        "LSH_PROJECTION",
        [
            _before_level_3(lambda n: n.options("LSHProjection").type != 1, "sparse-projection", "it", "sparse"),
            _unless(
                lambda n: n.options("LSHProjection").type != 1 or len(n.inputs) == 2,
                "sparse-projection",
                "input 2 (weights)",
                "given",
                "the delegate takes no weights in a sparse projection",
            ),
        ],
    ),
    ("MIRROR_PAD PAD PADV2", [_NOT_EMPTY]),
    ("MIRROR_PAD REVERSE_V2", [_input_count(2)]),
    ("PAD PADV2", [_before_level_3(lambda n: len(n.inputs) != 3, "pad-value", "input 2 (value)", "given")]),
    (
        "PACK",
        [
            _unless(
                lambda n: not _is_last_axis(n.options("Pack").axis, n.input().rank + 1),
                "last-axis/PACK",
                "its axis",
                "the last",
                "the delegate takes that from feature level 6",
                6,
            )
        ],
    ),
    ("QUANTIZE", [_takes("uint8", of_output=True, int8=4), _positive_scales]),
    ("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", [_constant(1, "size")]),
    ("RESIZE_NEAREST_NEIGHBOR", [_plain_sampling("ResizeNearestNeighbor")]),
    (
        "RESIZE_BILINEAR",
        [
            _plain_sampling("ResizeBilinear"),
            _before_level_3(lambda n: n.output().size(1) == n.output().size(2), "square", "output 0", "not square"),
        ],
    ),
    (
        "SELECT",
        [
            _unless(
                lambda n: n.input().shape == n.input(1).shape,
                "broadcast/SELECT",
                "input 0 (condition)",
                "of another shape",
                "the delegate needs the values' shape",
            )
        ],
    ),
    ("SLICE", [_takes("int32", 1), _takes("int32", 2)]),
    (
        "SOFTMAX",
        [
            _takes(_REALS, of_output=True),
            _before_level_3(lambda n: n.input().rank in (2, 4), "early-rank", "its rank", "neither 2 nor 4"),
        ],
    ),
    ("SPLIT", [_takes("int32"), _constant(0, "axis")]),
    (
        "SPLIT_V",
        [
            _takes("int32", 1),
            _takes("int32", 2),
            _constant(1, "sizes"),
            _constant(2, "axis"),
            _unless(_has_no_empty_part, "empty", "an output", "empty", "the delegate makes no empty part"),
        ],
    ),
    (
        "SQUEEZE",
        [_before_level_3(lambda n: n.options("Squeeze").squeeze_dims, "squeeze-all", "squeeze_dims", "empty")],
    ),
    ("TILE", [_takes("int32", 1)]),
    ("TOPK_V2", [_takes("int32", 1), _constant(1, "k")]),
    ("TRANSPOSE", [_constant(1, "permutation")]),
    (
        "UNPACK",
        [
            _unless(
                lambda n: not _is_last_axis(n.options("Unpack").axis, n.input().rank),
                "last-axis/UNPACK",
                "its axis",
                "the last",
                "the delegate unpacks only the others",
            )
        ],
    ),
]
_CHECKS: dict[str, list[Check]] = {}
for _names, _checks in _RULES:
    for _name in _names.split():
        _CHECKS.setdefault(_name, []).extend(_checks)
