"""A small, valid use of every layer, and a way to compare graphs."""

from dataclasses import dataclass, field

import nnshim
import numpy as np
from nnshim import ElementType

Q8, U8 = ElementType("qint8", 1 / 128, 3), ElementType("quint8", 1 / 128, 128)
CELL = ElementType("qsymm16", 2**-11)
IMAGE, VOLUME = (1, 4, 4, 4), (1, 3, 4, 4, 2)
STRIDES = {"stride_x": 1, "stride_y": 2}
NHWC = {"layout": "NHWC"}


@dataclass(frozen=True)
class Operand:
    shape: tuple
    element: ElementType | str = "float32"
    constant: bool = False


def x(*shape, of="float32"):
    return Operand(shape, of)


def weights(*shape, of="float32"):
    return Operand(shape, of, constant=True)


def ints(values):
    return np.array(values, np.int32)


def numbers(shape, dtype, seed=0):
    """The same on every NumPy, as a file of an earlier version holds them."""
    steps = (np.arange(np.prod(shape, dtype=int)) * 37 + seed * 11) % 101
    values = (steps + 1) / 64 if np.dtype(dtype).kind == "f" else steps % 2 if dtype == np.bool_ else steps
    return values.astype(dtype).reshape(shape)


@dataclass(frozen=True)
class Sample:
    inputs: list
    fields: dict = field(default_factory=dict)
    outputs: list | None = None

    def add_to(self, graph, layer, **changes):
        inputs = []
        for seed, item in enumerate(self.inputs):
            if not isinstance(item, Operand):
                inputs.append(item)
            elif item.constant:
                element = item.element if isinstance(item.element, ElementType) else ElementType(item.element)
                inputs.append(graph.constant(numbers(item.shape, element.storage, seed), element))
            else:
                inputs.append(graph.input(item.element, item.shape))
        graph.output(*graph.add_node(layer, *inputs, output=self.outputs, name=f"a {layer}", **self.fields | changes))
        return graph


def lstm(*time, data="float32", cell="float32", matrix="float32", vector="float32", bias="float32"):
    """With every optional tensor: 2 batches, 3 inputs, 4 units and 5 outputs."""
    return [
        *[x(2, *time, 3, of=data), x(2, 5, of=data), x(2, 4, of=cell)],
        *[weights(4, 3, of=matrix)] * 4,
        *[weights(4, 5, of=matrix)] * 4,
        *[weights(4, of=vector)] * 3,
        *[weights(4, of=bias)] * 4,
        *[weights(5, 4, of=matrix), weights(5, of=bias)],
        *[weights(4, of=vector)] * 4,
    ]


FULL = {"cifg": False, "peephole": True, "projection": True, "layer_norm": True}
FLOAT_CELL = FULL | {"activation": "Tanh", "cell_clip": 3, "projection_clip": 2}
INTEGER_CELL = FULL | {"hidden_scale": 0.01, "hidden_zero_point": 4, "cell_clip": 3, "projection_clip": 0.5}
INTEGER_CELL |= {f"{gate}_gate_scale": n / 128 for n, gate in enumerate(["input", "forget", "cell", "output"], 1)}
INTEGER = {"data": Q8, "cell": CELL, "matrix": ElementType("qsymm8", 0.01), "vector": CELL}
INTEGER |= {"bias": ElementType("int32", 1e-4)}
QUANTIZED_LSTM = [x(2, 3, of=U8), x(2, 4, of=CELL), x(2, 4, of=U8)]
QUANTIZED_LSTM += [weights(4, 3, of=U8)] * 4 + [weights(4, 4, of=U8)] * 4 + [None] * 3 + [weights(4, of="int32")] * 4
REGIONS = [x(*IMAGE), np.float32([[0, 0, 2, 3]]), ints([0])]
BINS = {"height": 2, "width": 1, "stride_y": 1, "stride_x": 2}
ANCHORS = {"max_detections": 3, "max_classes_per_detection": 1, "detections_per_class": 2, "classes": 2}
ANCHORS |= {"iou_threshold": 0.5, "scale_x": 10, "scale_y": 9, "scale_width": 5, "scale_height": 4}
F, I, B = "float32", "int32", "bool"  # noqa: E741

# fmt: off
SAMPLES = {
    "Activation": Sample([x(2, 3)], {"function": "BoundedRelu", "a": 1, "b": 0.5}),
    "ArgMinMax": Sample([x(2, 3)], {"extreme": "Max", "axis": 1}, [I]),
    "AxisAlignedBboxTransform": Sample([np.float32([[0, 0, 2, 3]]), x(1, 8), ints([0]), np.float32([[9, 9]])]),
    "BatchMatMul": Sample([x(2, 2, 2, 2), x(2, 2, 2, 2)], {"transpose_y": True}),
    "BatchNormalization": Sample([x(*IMAGE), *[weights(4)] * 4], {"epsilon": 0.25}),
    "BatchToSpaceNd": Sample([x(4, 2, 2, 3)], {"block": [2, 2], "crops": [0, 1, 1, 0]}),
    "BoxWithNmsLimit": Sample([x(1, 2), np.float32([[0, 0, 2, 3, 1, 1, 4, 4]]), ints([0])],
                              {"kernel": "Gaussian", "sigma": 0.5, "iou_threshold": 0.25}, [F, F, I, I, I]),
    "Cast": Sample([x(3)], {}, [I]),
    "ChannelShuffle": Sample([x(*IMAGE)], {"axis": 3, "groups": 2}),
    "Comparison": Sample([x(2, 3), x(2, 1)], {"operation": "Less"}, [B]),
    "Concat": Sample([x(2, 3), x(2, 3)], {"axis": 1}),
    "Convolution2d": Sample([x(*IMAGE), weights(2, 3, 3, 4), weights(2)], STRIDES | NHWC | {"has_bias": True}),
    "Convolution3d": Sample([x(*VOLUME), weights(2, 2, 2, 2, 3)], STRIDES | {"stride_z": 1}),
    "DepthToSpace": Sample([x(*IMAGE)], {"block_size": 2}),
    "DepthwiseConvolution2d": Sample([x(*IMAGE), weights(1, 3, 3, 8)], STRIDES | NHWC),
    "Dequantize": Sample([x(3, of=Q8)], {}, [F]),
    "DetectionPostProcess": Sample([x(1, 5, 4), x(1, 5, 3), weights(5, 4)], ANCHORS, [F] * 4),
    "ElementwiseBinary": Sample([x(2, 3), x(3)], {"operation": "FloorDiv"}),
    "ElementwiseUnary": Sample([x(3)], {"operation": "Sqrt"}),
    "Fill": Sample([ints([2, 3])], {"value": 1.5, "shape": [2, 3]}, [F]),
    "Floor": Sample([x(3)]),
    "Bitcast": Sample([x(3)], {"shape": [3]}, [I]),
    "ExtendedBinary": Sample([x(2, 3), weights(3)], {"operation": "FloorDiv"}),
    "Guard": Sample([x(3)], {"rule": "Exponent"}),
    "NonMaxSuppression": Sample([x(5, 4), x(5)], {"max_boxes": 3, "iou_threshold": 0.5, "sigma": 0.1}, [I, F, I]),
    "NonZero": Sample([x(2, 3)], {}, [I, I]),
    "Progression": Sample([x(1), x(1)], {"count": 4}),
    "SegmentReduce": Sample([x(3, 2), ints([1, -1, 1])], {"operation": "Max", "segments": 2}),
    "Unique": Sample([x(5)], {}, [F, I, I]),
    "UpdateSlice": Sample([x(3, 4), x(2, 2), ints([1, 7])]),
    "WrappingCast": Sample([x(3, of="int64")], {}, [I]),
    "FloorMod": Sample([x(2, 3), weights(3)]),
    "FullyConnected": Sample([x(2, 3), weights(3, 3), weights(3)], {"has_bias": True}),
    "Gather": Sample([x(2, 3), ints([1, 0])], {"axis": 1}),
    "GatherNd": Sample([x(2, 3), ints([[1, 2]])]),
    "GenerateProposals": Sample([x(1, 2, 2, 1), x(1, 2, 2, 4), np.float32([[0, 0, 2, 3]]), np.float32([[9, 9]])],
                                {"stride_y": 2, "stride_x": 3, "max_after_nms": 2, "iou_threshold": 0.5}, [F, F, I, I]),
    # Scales that cannot be split keep it from becoming stock layers.
    "GroupedConvolution2d": Sample([x(*IMAGE, of=Q8), x(2, 3, 3, 2, of=ElementType("qsymm8", [0.25, 0.5], axis=0))],
                                   STRIDES | NHWC | {"groups": 2}),
    "HashtableLookup": Sample([ints([5, 6]), ints([2, 5]), x(2, 3)], {}, [F, ElementType("quint8", 1)]),
    "HeatmapMaxKeypoint": Sample([x(*IMAGE), np.float32([[0, 0, 2, 3]])], {}, [F, F]),
    "InstanceNormalization": Sample([x(*IMAGE)], {"gamma": 2, "beta": 1, "epsilon": 0.25}),
    "L2Normalization": Sample([x(*IMAGE)]),
    "LogSoftmax": Sample([x(2, 3)], {"beta": 2}),
    "LogicalBinary": Sample([x(3, of=B), x(1, of=B)], {"operation": "Or"}),
    "LshProjection": Sample([weights(2, 3), x(4, 2), None], {"form": "Bits"}, [I]),
    "Lstm": Sample(lstm(), FLOAT_CELL, [F] * 4),
    "Merge": Sample([x(3), x(3)]),
    "Normalization": Sample([x(*IMAGE)], {"size": 3, "alpha": 0.5, "beta": 0.75, "k": 1}),
    "Pad": Sample([x(3, 3)], {"pads": [0, 1, 2, 0], "value": 7}),
    "Permute": Sample([x(2, 3, 4)], {"destinations": [1, 2, 0]}),
    "Pooling2d": Sample([x(*IMAGE)], STRIDES | {"width": 2, "height": 3}),
    "Pooling3d": Sample([x(*VOLUME)],
                        STRIDES | {"width": 2, "height": 3, "depth": 1, "stride_z": 1, "layout": "NDHWC"}),
    "Prelu": Sample([x(2, 3), weights(3)]),
    "QLstm": Sample(lstm(**INTEGER), INTEGER_CELL, [Q8, CELL, Q8]),
    "Quantize": Sample([x(3)], {}, [Q8]),
    "QuantizedLstm": Sample(QUANTIZED_LSTM, {}, [CELL, U8]),
    "RandomMultinomial": Sample([x(2, 3), ints([1, 2])], {"samples": 4}, [I]),
    "Rank": Sample([x(2, 3)], {}, [I]),
    "Reduce": Sample([x(2, 3, 4)], {"axes": [0, 2], "operation": "Mean"}),
    "Reshape": Sample([x(2, 3)], {"shape": [3, 2]}),
    "Resize": Sample([x(*IMAGE)], {"height": 3, "width": 5, "method": "Bilinear"}),
    "ReverseV2": Sample([x(2, 3), ints([1])]),
    "RoiAlign": Sample(REGIONS, BINS | {"samples_y": 2, "samples_x": 3}),
    "RoiPooling": Sample(REGIONS, BINS),
    "ScatterNd": Sample([x(3, 2), ints([[2], [0]]), x(2, 2)], {"function": "Add"}),
    "Select": Sample([x(3, of=B), x(3), x(3)], {}, [F]),
    "SequenceQLstm": Sample(lstm(2, **INTEGER), INTEGER_CELL | {"time_major": True}, [Q8, CELL, Q8]),
    "SequenceRnn": Sample([x(2, 2, 3), weights(4, 3), weights(4, 4), weights(4), x(2, 4)],
                          {"activation": "Relu6", "time_major": True}, [F, F]),
    "Shape": Sample([x(2, 3)], {}, [I]),
    "Slice": Sample([x(4, 4)], {"begin": [1, 0], "size": [2, 3]}),
    "Softmax": Sample([x(2, 3)], {"beta": 2}),
    "SpaceToBatchNd": Sample([x(*IMAGE)], {"block": [2, 1], "pads": [1, 1, 0, 2]}),
    "SpaceToDepth": Sample([x(*IMAGE)], {"block_size": 2}),
    "Splitter": Sample([x(4, 4)], {"origins": [[0, 0], [1, 3]], "sizes": [[2, 3], [3, 1]]}, [F, F]),
    "Stack": Sample([x(2, 3), x(2, 3)], {"axis": 1}),
    "StandIn": Sample([x(3)], {"input_count": 1, "output_count": 2, "shapes": [[2], [3, 1]]}, [F, I]),
    "StridedSlice": Sample([x(4, 4)], {"begin": [3, 0], "end": [0, 4], "stride": [-1, 2]}),
    "Switch": Sample([x(3), x(1)], {}, [F, F]),
    "Tile": Sample([x(2, 3)], {"multiples": [2, 1]}),
    "TopK": Sample([x(2, 3)], {"k": 2}, [F, I]),
    "Transpose": Sample([x(2, 3, 4)], {"order": [1, 2, 0]}),
    "TransposeConvolution2d": Sample([x(*IMAGE), weights(2, 3, 3, 4), weights(2)], STRIDES | NHWC | {"has_bias": True}),
    "UnidirectionalSequenceLstm": Sample(lstm(2), FLOAT_CELL, [F] * 3),
}
# fmt: on


def sample(layer, **changes):
    return SAMPLES[layer].add_to(nnshim.Graph(), layer, **changes)


def inputs_for(graph):
    return [numbers(port.shape, port.dtype, seed) for seed, port in enumerate(graph.inputs)]


def contents(graph):
    """All that a graph says, whatever numbers its tensors have."""
    places = {value: ("input", binding_id, name) for value, binding_id, name in graph.core.inputs}

    def tensor(index):
        if index < 0:
            return None
        value = graph.core.value(index)
        return value.element, value.shape, value.value.tobytes() if value.is_constant else places[index]

    nodes = []
    for node in map(graph.core.node, range(graph.core.node_count)):
        places |= {index: (len(nodes), slot) for slot, index in enumerate(node.outputs)}
        inputs = list(map(tensor, node.inputs))
        while inputs and inputs[-1] is None:
            inputs.pop()
        # As text, a NaN equals itself and 0 differs from -0.
        nodes.append((node.layer, repr(node.fields), node.name, inputs, list(map(tensor, node.outputs))))
    ports = [[(tensor(value), *rest) for value, *rest in side] for side in (graph.core.inputs, graph.core.outputs)]
    return nodes, ports
