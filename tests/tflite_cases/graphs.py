"""Files with more than one operator: control flow, variables, signatures and the custom operators."""

import struct

import numpy as np
from flatbuffers import flexbuffers
from tflite_writer import Graph, Tensor, constant, write


def floats(*shape, **fields):
    return Tensor("float32", shape, **fields)


def binary(name, shape=(2,), signature=None):
    graph = Graph(signature)
    a, b = graph.input(floats(*shape)), graph.input(floats(*shape))
    return graph.output(graph.add(name, [a, b], floats(*shape), activation=0))


def branch():
    """a + b if the flag is set, and otherwise a."""
    main, other = Graph(), Graph()
    inputs = [main.input(tensor) for tensor in (Tensor("bool", []), floats(2), floats(2))]
    main.output(main.add("IF", inputs, floats(2), then_subgraph_index=1, else_subgraph_index=2))
    other.output(other.input(floats(2))).input(floats(2))
    return write(main, binary("ADD"), other)


def growing_loop():
    """Appends x times the counter to a list, while the counter is below a limit."""
    main, condition, body = Graph(), Graph(), Graph()

    def variables():
        return [Tensor("int32", []), Tensor("int32", []), floats(2), floats(1, flexible=(0,))]

    limit, x = main.input(Tensor("int32", [])), main.input(floats(2))
    results = main.add("WHILE", [0, limit, x, [9.0]], variables(), cond_subgraph_index=1, body_subgraph_index=2)
    main.output(results[0], results[3])

    counter, limit, *_ = map(condition.input, variables())
    condition.output(condition.add("LESS", [counter, limit], Tensor("bool", [])))

    counter, limit, x, items = map(body.input, variables())
    item = body.add("MUL", [x, body.add("CAST", [counter], floats())], floats(2), activation=0)
    items = body.add("CONCATENATION", [items, item], floats(1, flexible=(0,)), axis=0)
    body.output(body.add("ADD", [counter, 1], Tensor("int32", []), activation=0), limit, x, items)
    return write(main, condition, body)


def accumulator():
    """Adds its input to a resource variable that starts at [1, 2], and gives the sum."""
    main, setup = Graph(), Graph()

    def handle(graph):
        return graph.add("VAR_HANDLE", [], Tensor("resource", []), container="", shared_name="total")

    setup.add("ASSIGN_VARIABLE", [handle(setup), [1.0, 2.0]], [])
    main.add("CALL_ONCE", [], [], init_subgraph_index=1)
    variable = handle(main)
    before = main.add("READ_VARIABLE", [variable], floats(2))
    total = main.add("ADD", [before, main.input(floats(2))], floats(2), activation=0)
    main.add("ASSIGN_VARIABLE", [variable, total], [])
    return write(main.output(total), setup)


def composite():
    main = Graph()
    inputs = [main.input(floats(2)), [3.0, 4.0]]
    options = {"name": "test.product", "decomposition_subgraph_index": 1, "composite_attributes": [0]}
    return write(main.output(main.add("STABLEHLO_COMPOSITE", inputs, floats(2), **options)), binary("MUL"))


def two_signatures():
    return write(binary("ADD", signature="add"), binary("SUB", signature="subtract"))


def detection(regular=False, anchors=40, classes=3):
    graph, rng = Graph(), np.random.default_rng(0)
    inputs = [graph.input(floats(1, anchors, 4)), graph.input(floats(1, anchors, classes + 1))]
    options = {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0, "use_regular_nms": regular}
    options |= {"max_detections": 5, "max_classes_per_detection": 1, "num_classes": classes}
    options |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.4}
    boxes = constant(rng.uniform(0.1, 0.9, (anchors, 4)), "float32")
    outputs = [Tensor("float32") for _ in range(4)]
    graph.add("TFLite_Detection_PostProcess", [*inputs, boxes], outputs, custom=flexbuffers.Dumps(options))
    return write(graph.output(*outputs), marks_ranks=False)


def transpose_conv_with_bias(is_same=True, kernel=(2, 2), strides=(2, 2), as_builtin=False):
    graph, rng = Graph(), np.random.default_rng(0)
    x = graph.input(floats(1, 4, 6, 3))
    w, b = constant(rng.normal(size=(5, *kernel, 3)), "float32"), constant(rng.normal(size=5), "float32")
    sizes = [n * s if is_same else (n - 1) * s + k for n, k, s in zip((4, 6), kernel, strides, strict=True)]
    y = floats(1, *sizes, 5)
    if as_builtin:
        graph.add(
            "TRANSPOSE_CONV", [y.shape, w, x, b], y, padding=not is_same, stride_h=strides[0], stride_w=strides[1]
        )
    else:
        graph.add("Convolution2DTransposeBias", [x, w, b], y, custom=struct.pack("<3i", 2 - is_same, *strides[::-1]))
    return write(graph.output(y))


def spectrogram(width=25, length=32):
    graph, bins = Graph(), length // 2 + 1
    z = graph.add("RFFT2D", [graph.input(floats(3, 1, width)), [1, length]], Tensor("complex64", [3, 1, bins]))
    z = graph.add("RESHAPE", [z, [3, bins]], Tensor("complex64", [3, bins]))
    return write(graph.output(*(graph.add(name, [z], floats(3, bins)) for name in ("COMPLEX_ABS", "REAL", "IMAG"))))


GRAPHS = [
    spectrogram,
    branch,
    growing_loop,
    accumulator,
    composite,
    two_signatures,
    detection,
    transpose_conv_with_bias,
]
