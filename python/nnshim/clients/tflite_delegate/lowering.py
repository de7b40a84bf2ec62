"""The operations that the delegate builds for an operator which it has accepted, its faults included."""

from __future__ import annotations

import math
from collections.abc import Callable

from nnshim.clients.tflite_delegate.builder import Builder
from nnshim.clients.tflite_delegate.graph import EIGHT_BITS, Node, Tensor
from nnshim.clients.tflite_delegate.operands import (
    BuildError,
    Operand,
    intermediate,
    omitted,
    open_shape,
    scalar,
    vector,
)
from nnshim.clients.tflite_delegate.validation import COMPARISONS
from nnshim.codes import OperandCode
from nnshim.errors import InvalidError
from nnshim.importing.values import FLOAT16, FLOAT32, INT8, INT16, INT32, SYMMETRIC_INT8, UINT8, from_front
from nnshim.tflite.versions import is_grouped

_TAKE_SCALARS = frozenset(f"ADD DIV LEAKY_RELU MAXIMUM MINIMUM MUL POW PRELU SUB {COMPARISONS}".split())
# Before feature level 4, these get their int8 tensors as uint8.
_SHIFT_INT8 = frozenset(
    f"""ADD ARG_MAX ARG_MIN AVERAGE_POOL_2D BATCH_TO_SPACE_ND CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE
    EXPAND_DIMS FULLY_CONNECTED GATHER HARD_SWISH L2_NORMALIZATION LEAKY_RELU LOGISTIC MAXIMUM MAX_POOL_2D MEAN MINIMUM
    MUL PAD PADV2 PRELU REDUCE_MAX REDUCE_MIN RELU RELU6 RELU_N1_TO_1 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR
    SELECT SLICE SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH STRIDED_SLICE SUB TANH TILE TOPK_V2 TRANSPOSE
    {COMPARISONS}""".split()
)
_HYBRID_WEIGHTS = {"CONV_2D": 1, "FULLY_CONNECTED": 1, "LSTM": 2}
_NNAPI_NAMES = {
    "ARG_MAX": "ARGMAX",
    "ARG_MIN": "ARGMIN",
    "LEAKY_RELU": "PRELU",
    "PADV2": "PAD_V2",
    "RELU_N1_TO_1": "RELU1",
    "REVERSE_V2": "REVERSE",
    "SUM": "REDUCE_SUM",
    "TRANSPOSE_CONV": "TRANSPOSE_CONV_2D",
}
_NO_ACTIVATION, _RELU1, _NHWC = scalar(0), scalar(2), scalar(False)


class Site:
    """One operator, with the ways in which the delegate hands over its tensors."""

    def __init__(self, builder: Builder, node: Node) -> None:
        self.builder, self.node = builder, node
        weights = _HYBRID_WEIGHTS.get(node.name)
        self.hybrid = weights is not None and node.has_narrow_weights(weights)
        if builder.level >= 4:
            self.int8 = SYMMETRIC_INT8 if self.hybrid else INT8
        else:
            shifts = node.name in _SHIFT_INT8 and node.input(int(node.name == "SELECT")).type == "int8"
            self.int8 = UINT8 if shifts else SYMMETRIC_INT8
        self._widens = False

    def input(self, position: int = 0) -> Operand:
        x = self.node.input(position)
        self._widens |= x.type == "float16" and x.is_constant  # and it stays set for the later inputs
        as_vector = self.node.name in _TAKE_SCALARS
        return self.builder.operand(x, self.int8, hybrid=self.hybrid, as_vector=as_vector, widen=self._widens)

    def inputs(self, count: int | None = None) -> list[Operand]:
        return [self.input(position) for position in range(len(self.node.inputs))[:count]]

    def optional_inputs(self, count: int | None = None) -> list[Operand]:
        return [self.input(position) if x else omitted() for position, x in enumerate(self.node.inputs[:count])]

    def outputs(self) -> list[Operand]:
        self.node.output()
        return [self.builder.operand(y, self.int8) for y in self.node.outputs]

    def options(self, table: str, fields: str) -> list[Operand]:
        options = self.node.options(table)
        # The file counts its schemes of padding from 0, and NNAPI from 1.
        return [scalar(options.padding + 1 if name == "padding" else getattr(options, name)) for name in fields.split()]

    def number(self, position: int, code: OperandCode = OperandCode.INT32) -> Operand:
        """An input of one element, as a scalar."""
        x = self.node.input(position)
        if x.is_constant:
            return scalar(x.integers()[0] if code == OperandCode.INT32 else float(x.numbers()[0]))
        # Where the tensor has an operand already, NNAPI gets that in the scalar's place.
        return self.builder.operands.setdefault(x, Operand(code, ()))

    def dequantized(self, operands: list[Operand]) -> list[Operand]:
        """NNAPI has no hybrid operations."""
        if self.node.input().type != "float32":
            return operands
        return [x if x.code in (FLOAT32, FLOAT16, INT32, INT16) or x.value else self.dequantize(x) for x in operands]

    def dequantize(self, x: Operand) -> Operand:
        return self.builder.add("DEQUANTIZE", [x], Operand(FLOAT32, x.shape))

    def add(self, inputs: list[Operand], *states: Operand, name: str = "") -> None:
        name = name or _NNAPI_NAMES.get(self.node.name, self.node.name)
        self.builder.add(name, inputs, *states, *self.outputs())

    def reshape_to_output(self, x: Operand) -> None:
        y = self.node.output()
        self.builder.add("RESHAPE", [x, _sizes(y.shape)], self.builder.operand(y, INT8))


Lowering = Callable[[Site], None]


def lower(builder: Builder, node: Node) -> None:
    """Raises an Error where the delegate gives up."""
    site = Site(builder, node)
    if lowering := _LOWERINGS.get(node.name):
        lowering(site)
    else:
        site.add(site.inputs())


def _sizes(shape: tuple[int, ...] | list[int]) -> Operand:
    """A shape as a parameter."""
    return Operand(INT32, (len(shape),)) if -1 in shape else vector(shape)


def _product(sizes: tuple[int, ...]) -> int:
    return -1 if -1 in sizes else math.prod(sizes)


def _with_options(table: str, fields: str) -> Lowering:
    return lambda site: site.add(site.inputs() + site.options(table, fields))


def _with_constants(*values: float) -> Lowering:
    return lambda site: site.add(site.inputs() + [scalar(value) for value in values])


# Products


def _dilation(site: Site, table: str) -> list[Operand]:
    factors = site.options(table, "dilation_w dilation_h")
    return [] if factors == [scalar(1)] * 2 else [_NHWC, *factors]


def _densified(site: Site) -> Operand | None:
    """The delegate expands sparse weights only here, as a CONV_2D's filter."""
    unpacked, weights = site.builder.unpacked, site.node.input(1)
    source = unpacked.get(weights)
    if source and source.name == "DEQUANTIZE":
        source = unpacked.get(source.input())
    if source is None or source.name != "DENSIFY":
        return None
    if weights.type == "int8":
        return Operand(INT8, weights.shape, weights.scale, weights.zero_point)
    return Operand(FLOAT32 if weights.type == "float32" else FLOAT16, weights.shape)


def _convolution(site: Site) -> None:
    node = site.node
    x, weights, bias = site.input(), _densified(site) or site.input(1), site.input(2)
    groups = [scalar(node.input().size(3) // max(node.input(1).size(3), 1))] if is_grouped(node) else []
    inputs = [x, *site.dequantized([weights, bias]), *site.options("Conv2D", "padding stride_w stride_h"), *groups]
    inputs += site.options("Conv2D", "activation") + _dilation(site, "Conv2D")
    site.add(inputs, name="GROUPED_CONV_2D" if groups else "CONV_2D")


def _depthwise(site: Site) -> None:
    options = site.options("DepthwiseConv2D", "padding stride_w stride_h depth_multiplier activation")
    site.add(site.inputs() + options + _dilation(site, "DepthwiseConv2D"))


def _zero_bias(x: Tensor, weights: Tensor) -> Operand:
    shape = (weights.size(0),)
    return Operand(FLOAT32, shape) if x.type == "float32" else Operand(INT32, shape, x.scale * weights.scale)


def _fully_connected(site: Site) -> None:
    node = site.node
    x, weights = site.inputs(2)
    bias = site.input(2) if node.optional(2) else _zero_bias(node.input(), node.input(1))
    inputs = [x, *site.dequantized([weights, bias]), *site.options("FullyConnected", "activation")]
    if not node.options("FullyConnected").keep_num_dims:
        return site.add(inputs)
    y = node.output()
    rows = intermediate(y, (_product(y.shape[:-1]), y.size(-1)))
    return site.reshape_to_output(site.builder.add("FULLY_CONNECTED", inputs, rows))


def _transposed_convolution(site: Site) -> None:
    builder, node = site.builder, site.node
    x = builder.operand(node.input(2), INT8 if builder.level >= 4 else UINT8)
    weights = builder.operand(node.input(1), by_channel=True)
    bias = builder.operand(node.input(3)) if node.optional(3) else _zero_bias(node.input(2), node.input(1))
    # To choose the output's type, the delegate looks at the graph's tensor 2 where it means the operator's input 2.
    if builder.level < 4 and [tensor.type for tensor in builder.graph.tensors[2:3]] == ["int8"]:
        site.int8 = UINT8
    options = site.options("TransposeConv", "padding stride_w stride_h activation")
    site.add([x, weights, bias, builder.operand(node.input()), *options, _NHWC])


# Recurrent cells


def _state(site: Site, position: int) -> Operand:
    return Operand(FLOAT32, open_shape(site.node.input(position).shape))


def _layer_norms(site: Site) -> list[Operand]:
    return [site.builder.operand(x, hybrid=site.hybrid) if x else omitted() for x in site.node.inputs[20:24]]


def _lstm(site: Site) -> None:
    if len(site.node.inputs) == 5:
        return _basic_lstm(site)
    if site.builder.level >= 4 and site.node.input().type == "int8":
        return _quantized_lstm(site)
    tensors = site.optional_inputs(20)
    inputs = [tensors[0], *site.dequantized(tensors[1:18]), *tensors[18:]]
    inputs += site.options("LSTM", "activation cell_clip proj_clip") + _layer_norms(site)
    return site.add(inputs, Operand(FLOAT32, (-1, -1)), _state(site, 18), _state(site, 19))


def _basic_lstm(site: Site) -> None:
    node, operand = site.node, site.builder.operand
    weights, bias, units = node.input(2), node.input(3), node.output(1).size(1)
    matrices = [Operand(UINT8, (units, n), weights.scale, weights.zero_point) for n in (weights.size(1) - units, units)]
    inputs = [
        operand(node.input()),
        *[matrices[0]] * 4,
        *[matrices[1]] * 4,
        *[Operand(INT32, (units,), bias.scale)] * 4,
    ]
    inputs += [operand(node.input(4)), operand(node.input(1))]
    site.builder.add("QUANTIZED_16BIT_LSTM", inputs, operand(node.output(1)), operand(node.output()))


def _quantized_lstm(site: Site) -> None:
    builder, node = site.builder, site.node
    absent = dict.fromkeys((1, 5, 16), SYMMETRIC_INT8) | dict.fromkeys((12, 13, 14, 15, 17), INT32)
    inputs = [
        builder.operand(x, INT8 if position in (0, 18) else SYMMETRIC_INT8)
        if x
        else omitted(absent.get(position, INT16))
        for position, x in enumerate(node.inputs)
    ]
    if len(node.stored.intermediates) != 5:
        count = str(len(node.stored.intermediates))
        raise BuildError("intermediates", "the number of intermediates", count, "the delegate needs 5 on int8")
    *gates, hidden = (builder.graph.tensors[index] for index in node.stored.intermediates)
    inputs += [*site.options("LSTM", "cell_clip proj_clip"), *(scalar(gate.scale) for gate in gates)]
    inputs += [scalar(hidden.zero_point), scalar(hidden.scale)]
    site.add(inputs, builder.operand(node.input(18)), builder.operand(node.input(19)), name="QUANTIZED_LSTM")


def _sequence_lstm(site: Site) -> None:
    options = site.options("UnidirectionalSequenceLSTM", "activation cell_clip proj_clip time_major")
    site.add(site.optional_inputs(20) + options + (_layer_norms(site) or [omitted()] * 4))


def _bidirectional_lstm(site: Site) -> None:
    options = site.options("BidirectionalSequenceLSTM", "activation cell_clip proj_clip merge_outputs time_major")
    site.add(site.optional_inputs() + options + [omitted()] * 8)


def _sequence_rnn(site: Site) -> None:
    options = site.node.options("SequenceRNN")
    site.add([*site.inputs(), scalar(options.activation), scalar(int(options.time_major))])


# Operators that become others


def _hard_swish(site: Site) -> None:
    """Before feature level 4, as x / 2 * relu1(x / 3) + x / 2."""
    if site.builder.level >= 4:
        return site.add(site.inputs())
    x, add = site.input(), site.builder.add
    third = half = product = x.with_shape(site.node.input().shape)
    factors = [Operand(FLOAT32, (1,))] * 2
    if x.code == UINT8:
        low, high = -x.zero_point * x.scale, (255 - x.zero_point) * x.scale
        least, most = max(low / 3, -1), min(high / 3, 1)
        third, half = third._replace(scale=(most - least) / 255), half._replace(scale=x.scale / 2)
        product = product._replace(scale=max(most * high, least * low) / 2 / 255)
        factors = [Operand(UINT8, (1,), factor / 64) for factor in (1 / 3, 1 / 2)]
    add("MUL", [x, factors[0], _RELU1], third)
    add("MUL", [x, factors[1], _NO_ACTIVATION], half)
    add("MUL", [third, half, _NO_ACTIVATION], product)
    return site.add([half, product, _NO_ACTIVATION], name="ADD")


def _cosine(site: Site) -> None:
    """As sin(pi / 2 - x)."""
    x = site.builder.operand(site.node.input())
    site.add([site.builder.add("SUB", [x, x, _NO_ACTIVATION], x.with_shape(site.node.input().shape))], name="SIN")


def _squared_difference(site: Site) -> None:
    builder, y = site.builder, site.node.output()
    a, b = (builder.operand(site.node.input(position), INT8, as_vector=True) for position in (0, 1))
    difference = Operand(a.code, None).with_shape(y.shape)
    if a.code in (UINT8, INT8):
        top = (255 if a.code == UINT8 else 127) - y.zero_point
        scale = math.sqrt(max(top * y.scale, 0)) / 127
        difference = difference._replace(scale=scale, zero_point=128 if a.code == UINT8 else 0)
    builder.add("SUB", [a, b, _NO_ACTIVATION], difference)
    builder.add("MUL", [difference, difference, _NO_ACTIVATION], builder.operand(y, INT8))


def _pack(site: Site) -> None:
    node, x = site.node, site.node.input()
    axis = from_front(node.options("Pack").axis, x.rank + 1)
    if site.builder.level >= 6:
        return site.add([scalar(axis), *site.inputs()])
    parts = [site.builder.operand(node.input(position), INT8) for position in range(len(node.inputs))]
    shape = [*x.shape[:axis], _product((x.size(axis), len(parts))), *x.shape[axis + 1 :]]
    return site.reshape_to_output(site.builder.add("CONCATENATION", [*parts, scalar(axis)], intermediate(x, shape)))


def _unpack(site: Site) -> None:
    x, options = site.node.input(), site.node.options("Unpack")
    axis, operand = from_front(options.axis, x.rank), site.builder.operand(x, INT8)
    shape = [*x.shape[:axis], _product(x.shape[axis : axis + 2]), *x.shape[axis + 2 :]]
    merged = site.builder.add("RESHAPE", [operand, _sizes(shape)], operand.with_shape(shape))
    site.add([merged, scalar(axis), scalar(options.num)], name="SPLIT")


def _split_by_sizes(site: Site) -> None:
    builder, x = site.builder, site.node.input()
    for y in site.node.outputs:  # where each one begins does not change the verdict
        builder.add(
            "SLICE", [builder.operand(x, INT8), vector([0] * x.rank), _sizes(y.shape)], builder.operand(y, INT8)
        )


def _leaky_relu(site: Site) -> None:
    x = site.input()
    alpha = Operand(x.code, (1,), 0.0 if x.code == FLOAT32 else site.node.options("LeakyRelu").alpha)
    site.add([x, alpha])


def _quantize(site: Site) -> None:
    x = site.input()
    site.add([site.dequantize(x) if site.node.input().type in EIGHT_BITS else x])


# Parameters that NNAPI takes in another form


def _axes(site: Site) -> Operand:
    axes = site.node.input(1)
    return site.input(1) if axes.shape else vector(axes.integers()) if axes.is_constant else Operand(INT32, (1,))


def _reduction(site: Site) -> None:
    site.add([site.input(), _axes(site), *site.options("Reducer", "keep_dims")])


def _mean(site: Site) -> None:
    x, y = site.node.input(), site.node.output()
    inputs = [site.input(), _axes(site), scalar(int(site.node.options("Reducer").keep_dims))]
    if (x.scale, x.zero_point) == (y.scale, y.zero_point):
        return site.add(inputs)
    mean = site.builder.add("MEAN", inputs, intermediate(x, y.shape, site.int8))
    return site.add([mean, Operand(mean.code, (1,), 1.0), _NO_ACTIVATION], name="ADD")


def _extremum(site: Site) -> None:
    inputs = []
    for position in (0, 1):
        x = site.node.input(position)
        if x.shape or site.int8 == UINT8:
            inputs.append(site.input(position))
        elif x.type == "float16":
            raise BuildError("float16-weights", f"input {position}", "a float16 scalar", "the delegate cannot copy it")
        else:  # a copy, which leaves the tensor without an operand
            inputs.append(Builder(site.builder.graph, site.builder.level).operand(x, site.int8, as_vector=True))
    site.add(inputs)


def _pad(site: Site) -> None:
    inputs, value = site.inputs(2), site.node.optional(2)
    if value is None:
        return site.add(inputs, name="PAD")
    number = site.number(2, OperandCode.INT32 if value.type in EIGHT_BITS else OperandCode.FLOAT32)
    if number.value and value.type == "int8" and site.int8 == UINT8:
        number = scalar(number.value[0] + 128)
    return site.add([*inputs, number], name="PAD_V2")


def _fill(site: Site) -> None:
    shape, value = site.node.input(), site.node.input(1)
    sizes = vector(shape.numbers()) if shape.type == "int64" else site.builder.operand(shape)
    site.add([sizes, site.number(1, OperandCode.FLOAT32 if value.type == "float32" else OperandCode.INT32)])


def _resize(site: Site) -> None:
    is_bilinear, size = site.node.name == "RESIZE_BILINEAR", site.node.input(1).integers()
    if len(size) != 2:
        raise InvalidError(f"its size has {len(size)} elements")
    flags = site.options(
        "ResizeBilinear" if is_bilinear else "ResizeNearestNeighbor", "align_corners half_pixel_centers"
    )
    options = [_NHWC, *flags] if scalar(True) in flags else [] if is_bilinear else [_NHWC]
    site.add([site.input(), scalar(size[1]), scalar(size[0]), *options])


def _reshape(site: Site) -> None:
    shape = [vector(site.node.options("Reshape").new_shape)] if len(site.node.inputs) == 1 else []
    site.add(site.inputs() + shape)


def _concatenation(site: Site) -> None:
    axis = site.node.options("Concatenation").axis
    site.add([*site.inputs(), scalar(axis + site.node.input().rank if axis < 0 else axis)])


def _gather(site: Site) -> None:
    site.add([site.input(), *site.options("Gather", "axis"), site.builder.operand(site.node.input(1))])


def _projection(site: Site) -> None:
    kind = site.node.options("LSHProjection").type
    site.add(site.inputs() + ([omitted(), scalar(3)] if kind == 1 else [scalar(kind)]))


def _second_as_scalar(site: Site) -> None:
    site.add([site.input(), site.number(1)])


_LOWERINGS: dict[str, Lowering] = {
    **dict.fromkeys(
        ("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"),
        _with_options("Pool2D", "padding stride_w stride_h filter_width filter_height activation"),
    ),
    **dict.fromkeys(("ARG_MAX", "ARG_MIN", "EXPAND_DIMS", "TOPK_V2"), _second_as_scalar),
    **dict.fromkeys(("REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM"), _reduction),
    **{name: _with_options(name.title(), "activation") for name in ("ADD", "DIV", "MUL", "SUB")},
    "BATCH_MATMUL": _with_options("BatchMatMul", "adj_x adj_y"),
    "BATCH_TO_SPACE_ND": lambda site: site.add(site.inputs(2)),
    "BIDIRECTIONAL_SEQUENCE_LSTM": _bidirectional_lstm,
    "CONCATENATION": _concatenation,
    "CONV_2D": _convolution,
    "COS": _cosine,
    "DEPTHWISE_CONV_2D": _depthwise,
    "DEPTH_TO_SPACE": _with_options("DepthToSpace", "block_size"),
    "ELU": _with_constants(1.0),
    "FILL": _fill,
    "FULLY_CONNECTED": _fully_connected,
    "GATHER": _gather,
    "HARD_SWISH": _hard_swish,
    "LEAKY_RELU": _leaky_relu,
    "LOCAL_RESPONSE_NORMALIZATION": _with_options("LocalResponseNormalization", "radius bias alpha beta"),
    "LOG_SOFTMAX": _with_constants(1.0, -1),
    "LSH_PROJECTION": _projection,
    "LSTM": _lstm,
    "MAXIMUM": _extremum,
    "MEAN": _mean,
    "MINIMUM": _extremum,
    "MIRROR_PAD": _with_options("MirrorPad", "mode"),
    "PACK": _pack,
    "PAD": _pad,
    "PADV2": _pad,
    "QUANTIZE": _quantize,
    "RESHAPE": _reshape,
    "RESIZE_BILINEAR": _resize,
    "RESIZE_NEAREST_NEIGHBOR": _resize,
    "RNN": lambda site: site.add(site.inputs() + site.options("RNN", "activation"), _state(site, 4)),
    "SOFTMAX": _with_options("Softmax", "beta"),
    "SPACE_TO_DEPTH": _with_options("SpaceToDepth", "block_size"),
    "SPLIT": lambda site: site.add([site.input(1), site.number(0), scalar(len(site.node.outputs))]),
    "SPLIT_V": _split_by_sizes,
    "SQUARED_DIFFERENCE": _squared_difference,
    "SQUEEZE": lambda site: site.add([*site.inputs(), vector(site.node.options("Squeeze").squeeze_dims)]),
    "STRIDED_SLICE": _with_options("StridedSlice", "begin_mask end_mask shrink_axis_mask"),
    "SVDF": lambda site: site.add(site.optional_inputs() + site.options("SVDF", "rank activation"), _state(site, 4)),
    "TRANSPOSE_CONV": _transposed_convolution,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _sequence_lstm,
    "UNIDIRECTIONAL_SEQUENCE_RNN": _sequence_rnn,
    "UNPACK": _unpack,
}
