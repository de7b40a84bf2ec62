"""Fixes a graph's shapes, and folds what constants and shapes decide. The importer works both out."""

from __future__ import annotations

from nnshim.importing.tracing import Tracer
from nnshim.importing.values import UNKNOWN, Value
from nnshim.tflite.edit.constants import constant
from nnshim.tflite.edit.graph import COPY, Graph, Node, Tensor
from nnshim.tflite.edit.tidying import has_effects
from nnshim.tflite.file import File
from nnshim.tflite.operators import find_translator
from nnshim.tflite.scope import Context, Scope

_READ_ONLY_SHAPES = ("SHAPE", "RANK", "ZEROS_LIKE")
_UNPACK_WEIGHTS = ("DEQUANTIZE", "DENSIFY")  # folding these would undo the compression
_MOST_ELEMENTS_FOLDED = 1 << 22


def has_sure_shapes(graph: Graph) -> bool:
    """Files from before 2022 do not say which of their shapes are only guesses."""
    tensors = [*graph.inputs, *(y for node in graph.nodes for y in node.outputs)]
    return all(x.is_static and x.stored and x.stored.has_rank and not x.is_foldable for x in tensors)


def mark_foldable(graph: Graph, *, hopeful: bool = False) -> None:
    """Until a graph is settled, or if it is about to be again, any shape may turn out to be fixed."""
    for node in graph.nodes:
        if node.name in _READ_ONLY_SHAPES and not node.is_custom:
            is_foldable = hopeful or not graph.is_settled or all(x.is_static for x in node.given)
        else:
            is_foldable = all(x.is_constant or x.is_foldable for x in node.given) and node.name not in _UNPACK_WEIGHTS
            is_foldable = is_foldable and not has_effects(node)
        for tensor in node.outputs:
            tensor.is_foldable = is_foldable


def settle(graph: Graph, written: File, index: int) -> None:
    """`written` has the graph at `index`. The operators that gain a constant input become stale."""
    shapes = graph.input_shapes
    is_resized = any(x.stored and x.stored.shape != shape for x, shape in zip(graph.inputs, shapes, strict=True))
    for tensor, shape in zip(graph.inputs, shapes, strict=True):
        tensor.shape = shape
    context = Context(written, find_translator, index, dict(enumerate(shapes)))
    context.tracer = tracer = Tracer(_MOST_ELEMENTS_FOLDED)
    scope = Scope(context, index)
    folded: set[Tensor | None] = set()
    for node, stored in zip(graph.nodes, scope.graph.nodes, strict=True):
        samples = [tracer.sample(value) for value in scope.translate(stored).results]
        for tensor, sample in zip(node.outputs, samples, strict=True):
            if sample and sample.shape is not None and not sample.omitted:
                tensor.shape = sample.shape
            elif is_resized and tensor.type != "resource":
                tensor.shape = (UNKNOWN,) * tensor.rank
        if all(y.is_foldable for y in node.outputs) and _fold(node, samples):
            folded.update(node.outputs)
        node.is_stale |= node.replacement is not None or not folded.isdisjoint(node.inputs)
    graph.is_settled = graph.is_folded = True


def _fold(node: Node, samples: list[Value | None]) -> bool:
    arrays = [sample.data for sample in samples if sample and sample.data is not None]
    if not arrays or [array.dtype.name for array in arrays] != [y.type for y in node.outputs]:
        return False
    model = node.graph.model
    growth = sum(array.nbytes for array in arrays) - max((len(x.data or ()) for x in node.given), default=0)
    if growth > model.spare_bytes:
        return False
    model.spare_bytes -= max(growth, 0)
    node.replacement = []
    for tensor, array in zip(node.outputs, arrays, strict=True):
        value = constant(array, quantization=tensor.quantization)
        value.name, tensor.producer = tensor.name, Node(node.graph, COPY, [value], [tensor])
        node.replacement.append(tensor.producer)
    return True
