"""Runs a model beside the reference backend, to name the first layer that departs from it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from nnshim.compiled import compile
from nnshim.errors import UnsupportedError
from nnshim.graph import Graph, Node
from nnshim.model import Model
from nnshim.options import Shapes
from nnshim.report.result import Mismatch, Verification
from nnshim.tensors import Array, ElementType, Tensor

_REFERENCE = ["reference"]
# How far one layer's floats may lie from the reference's, as a share of the tensor's largest value.
_LAYER_TOLERANCE = {"float32": 1e-4, "float16": 4e-3}
# The same for a whole float model, whose run fuses layers. Rounding adds up too quickly in a quantized one to judge it.
_MODEL_TOLERANCE = 1e-2


def verify_model(
    model: Model | Graph, backends: Sequence[str], shapes: Shapes | None, progress: Callable[[int, int], None] | None
) -> Verification:
    graph: Model | Graph
    try:
        graph = model.to_graph(shapes)
    except UnsupportedError as error:
        graph, note = model, f"only the outputs were compared: {error}"
    compiled = compile(graph, backends=backends, shapes=shapes)
    inputs = compiled.sample_inputs()
    actual = compiled.run(*inputs)

    mismatch = None
    elements = [port.element for port in (*graph.inputs, *graph.outputs)]
    if isinstance(graph, Graph):
        nodes, note = graph.nodes, ""
        elements += [tensor.element for node in nodes for tensor in node.outputs]
        elements += [x.element for node in nodes for x in node.inputs if x and x.element.quantized]
        expected, found = _walk(graph, nodes, inputs, backends, progress)
        if found:
            node, detail = found
            where = f"{node.layer} {node.name!r}" if node.name else node.layer
            operator = nodes.index(node) if isinstance(model, Graph) else node.operation
            if isinstance(model, Model) and operator is not None:
                operator = model.operators_by_operation().get(operator, operator)
            mismatch = Mismatch(where, operator, detail)
    else:
        nodes, expected = [], compile(graph, backends=_REFERENCE).run(*inputs)

    drift = max(
        (
            _relative_distance(port.element.dequantize(got), port.element.dequantize(wanted))
            for port, got, wanted in zip(graph.outputs, actual, expected, strict=True)
        ),
        default=0.0,
    )
    if mismatch is None and drift > _MODEL_TOLERANCE and all(element.dtype == "float32" for element in elements):
        mismatch = Mismatch("the whole run", None, f"an output is off by {drift:.2g} of its largest value")
    return Verification(len(nodes), mismatch, drift, note)


def _walk(
    graph: Graph,
    nodes: list[Node],
    inputs: list[Array],
    backends: Sequence[str],
    progress: Callable[[int, int], None] | None,
) -> tuple[list[Array], tuple[Node, str] | None]:
    """The reference's outputs, and the first layer whose result on `backends` differs when given the same inputs."""
    values = {index: array for (index, _, _), array in zip(graph.core.inputs, inputs, strict=True)}
    last_reader = {tensor.index: position for position, node in enumerate(nodes) for tensor in node.inputs if tensor}
    last_reader.update({index: len(nodes) for index, _, _ in graph.core.outputs})
    first = None
    for position, node in enumerate(nodes):
        alone, read = _isolate(graph, node)
        arrays = [values[index] for index in read]
        expected = compile(alone, backends=_REFERENCE).run(*arrays)
        if first is None:
            actual = compile(alone, backends=backends).run(*arrays)
            details = map(_difference, (tensor.element for tensor in node.outputs), actual, expected)
            first = next(((node, detail) for detail in details if detail), None)
        values.update((tensor.index, array) for tensor, array in zip(node.outputs, expected, strict=True))
        for index in read:
            if last_reader[index] == position:
                values.pop(index, None)
        if progress:
            progress(position + 1, len(nodes))
    outputs = (values.get(index, graph.core.value(index).value) for index, _, _ in graph.core.outputs)
    return list(map(np.asarray, outputs)), first


def _isolate(graph: Graph, node: Node) -> tuple[Graph, list[int]]:
    """A graph of this node alone, and the tensors of `graph` that are its inputs."""
    alone = Graph()
    read = []
    inputs: list[Tensor | None] = []
    for tensor in node.inputs:
        if tensor is None:
            inputs.append(None)
        elif (constant := graph.value(tensor)) is not None:
            inputs.append(alone.constant(constant, tensor.element))
        else:
            inputs.append(alone.input(tensor.element, graph.core.value(tensor.index).shape))
            read.append(tensor.index)
    alone.output(*alone.add_node(node.layer, *inputs, output=[t.element for t in node.outputs], **node.fields))
    return alone, read


def _distances(actual: Array, expected: Array) -> Array:
    """Equal infinities, and two NaNs, are no distance apart."""
    a, b = actual.astype(np.float64), expected.astype(np.float64)
    with np.errstate(invalid="ignore"):
        return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.nan_to_num(np.abs(a - b), nan=np.inf))


def _relative_distance(actual: Array, expected: Array) -> float:
    if actual.shape != expected.shape:
        return 1.0
    largest = float(np.abs(expected[np.isfinite(expected)].astype(np.float64)).max(initial=0))
    return min(float(_distances(actual, expected).max(initial=0)) / (largest or 1), 1.0)


def _difference(element: ElementType, actual: Array, expected: Array) -> str:
    """What is wrong with `actual`; empty if nothing is."""
    distances = _distances(actual, expected)
    if element.dtype in _LAYER_TOLERANCE:
        close = _relative_distance(actual, expected) <= _LAYER_TOLERANCE[element.dtype]
    else:
        close = distances.max(initial=0) <= element.quantized
    if close:
        return ""
    worst = np.unravel_index(distances.argmax(), distances.shape)
    return f"element {[int(i) for i in worst]} is {actual[worst]!s}, where the reference has {expected[worst]!s}"
