"""Exporters follow an attention's Softmax with `where(isnan(p), 0, p)`, for rows that a mask of -inf leaves empty."""

from __future__ import annotations

import numpy as np

from nnshim.onnx.file import Graph, Node

_KEEP_VALUES = ("Expand", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")
_MOST_STEPS = 8


def guards_softmax_in_vain(graph: Graph, where: Node) -> bool:
    """Whether this is such a guard, and the mask is finite. Only scores that overflow could then make a NaN."""
    if where.kind != "Where" or len(where.inputs) != 3:
        return False
    test, softmax = graph.maker(where.inputs[0], "IsNaN"), graph.maker(where.inputs[2], "Softmax")
    if not (test and softmax and softmax.inputs) or test.inputs != where.inputs[2:]:
        return False
    if graph.maker(softmax.inputs[0], "MatMul"):
        return True
    masked = graph.maker(softmax.inputs[0], "Add")
    if masked is None or len(masked.inputs) != 2:
        return False
    orders = (masked.inputs, masked.inputs[::-1])
    return any(graph.maker(scores, "MatMul") and _is_finite(graph, mask, _MOST_STEPS) for scores, mask in orders)


def _is_finite(graph: Graph, name: str, steps: int) -> bool:
    constant = graph.maker(name, "Constant")
    data = constant.attributes.get("value") if constant else graph.constants.get(name)
    if isinstance(data, np.ndarray):
        return data.dtype == np.float32 and bool(np.isfinite(data).all())
    if not steps or (node := graph.maker(name, "Where", *_KEEP_VALUES)) is None:
        return False
    sources = node.inputs[1:3] if node.kind == "Where" else node.inputs[:1]
    return all(_is_finite(graph, source, steps - 1) for source in sources)
