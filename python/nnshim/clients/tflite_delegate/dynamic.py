"""Finds the tensors that TFLite sizes only as it runs. If a file has one, TFLite refuses the delegate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from nnshim.clients.tflite_delegate.graph import Graph, Node, Tensor
from nnshim.findings import Finding
from nnshim.tflite.variables import callees

_REDUCTIONS = "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM"

# The inputs whose values decide the shape of an operator's output.
_SHAPING_INPUTS = {
    name: inputs
    for names, inputs in {
        f"ARG_MAX ARG_MIN EXPAND_DIMS {_REDUCTIONS}": {1: "axis"},
        "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND": {1: "block", 2: "margins"},
        "BROADCAST_TO RESHAPE SPARSE_TO_DENSE": {1: "shape"},
        "CONV_3D_TRANSPOSE FILL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM TRANSPOSE_CONV": {0: "shape"},
        "DILATE": {1: "dilations"},
        "MIRROR_PAD PAD PADV2": {1: "paddings"},
        "MULTINOMIAL": {0: "logits", 1: "samples"},
        "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5": {2: "limit"},
        "ONE_HOT": {1: "depth"},
        "RANGE": {0: "start", 1: "limit", 2: "step"},
        "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR RFFT2D": {1: "size"},
        "SCATTER_ND": {2: "shape"},
        "SEGMENT_SUM": {0: "data", 1: "segments"},
        "SLICE": {1: "begin", 2: "size"},
        "SPLIT": {0: "axis"},
        "SPLIT_V": {1: "sizes", 2: "axis"},
        "STRIDED_SLICE": {1: "begin", 2: "end", 3: "strides"},
        "TILE": {1: "multiples"},
        "TOPK_V2": {1: "k"},
        "TRANSPOSE": {1: "permutation"},
        "UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM": {1: "ids", 2: "count"},
        "WHERE": {0: "condition"},
    }.items()
    for name in names.split()
}
_NEED_TRUE_CONSTANTS = ("DILATE", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "TRANSPOSE_CONV")
_ALWAYS_DYNAMIC = ("EMBEDDING_LOOKUP_SPARSE", "UNIQUE")
_TYPES_WITHOUT_SIZE = ("resource", "string", "variant")

# TFLite computes these as it prepares a graph, if it has their inputs by then. PACK is not among them.
_COMPUTED_EARLY = ("BROADCAST_ARGS", "CONCATENATION", "GATHER", "MUL", "RANGE", "RESHAPE", "STRIDED_SLICE", "TILE")
_MOST_MULTIPLIED_EARLY = 8

_RULE = "TFLite refuses the delegate for a file with any dynamic-sized tensor"


def dynamic_outputs(graph: Graph, graphs: Sequence[Graph]) -> Iterator[tuple[int, Finding]]:
    """Each operator that has one, with the reason."""
    early: set[Tensor] = set()
    for node in graph.nodes:
        if reason := _why_dynamic(node, early, graphs):
            rule_id, operand, value = reason
            yield node.index, Finding("delegate", _RULE, operand, value, id=f"dynamic/{rule_id}", fatal=True)
        elif _is_computed_early(node, early):
            early.update(node.outputs)


def _is_computed_early(node: Node, early: set[Tensor]) -> bool:
    if node.name in ("SHAPE", "RANK"):
        return True
    if node.name == "REDUCE_PROD":
        is_folded = all(len(y.shape) <= 1 and max(y.shape, default=1) <= _MOST_MULTIPLIED_EARLY for y in node.outputs)
    else:
        is_folded = node.name in _COMPUTED_EARLY
    return is_folded and all(x.is_constant or x in early for x in node.inputs if x)


def _why_dynamic(node: Node, early: set[Tensor], graphs: Sequence[Graph]) -> tuple[str, str, str] | None:
    name, first = node.name, node.optional(0)
    for position, output in enumerate(node.outputs):
        if output.type in _TYPES_WITHOUT_SIZE and name != "VAR_HANDLE":
            return output.type, f"output {position}", f"a {output.type}"
    if name in _ALWAYS_DYNAMIC or (not name and node.stored.kind.name.startswith("Flex") and _is_open(node)):
        return "data", "the output's shape", "decided by the data"
    if name == "SLICE" and all(y.shape and not y.is_flexible and y.stored.shape for y in node.outputs):
        return None  # it trusts the file's shape
    if name in ("SLICE", "TOPK_V2") and first and first.is_flexible:
        return "flexible", "input 0", "of flexible shape"
    if name in ("PAD", "PADV2") and first and not first.shape:
        return "scalar", "input 0", "rank 0"
    if name == "READ_VARIABLE" and not all(y.stored.shape for y in node.outputs):
        return "scalar", "the variable", "rank 0"
    if name in ("IF", "WHILE") and _changes_shapes(node, graphs):
        return (
            "control-flow",
            "an output's shape",
            "changed by the loop" if name == "WHILE" else "not the same in both branches",
        )

    for position, role in _SHAPING_INPUTS.get(name, {}).items():
        x = node.optional(position)
        if x is None or x.is_constant or (x in early and name not in _NEED_TRUE_CONSTANTS):
            continue
        if name == "STRIDED_SLICE" and role != "strides" and node.options("StridedSlice").offset:
            continue
        operand = f"input {position} ({role})"
        return ("empty", operand, "empty") if 0 in x.shape else ("computed", operand, "computed at run time")
    return None


def _is_open(node: Node) -> bool:
    return any(y.is_flexible or not (y.stored.shape or y.stored.has_rank) for y in node.outputs)


def _changes_shapes(node: Node, graphs: Sequence[Graph]) -> bool:
    called = [graphs[index] for index in callees(node.stored) if 0 <= index < len(graphs)]
    if len(called) != 2:
        return False
    if node.name == "IF":
        return any(a.shape != b.shape for a, b in zip(called[0].outputs, called[1].outputs, strict=False))
    body = called[1]
    for start, before, after in zip(node.inputs, body.inputs, body.outputs, strict=False):
        if start is None or before is after or {start.shape, after.shape} <= {(), (1,)}:
            continue
        # A converter leaves a dimension open within a loop, where it is fixed outside, because the loop changes it.
        if after.is_flexible and not start.is_flexible:
            return True
        if after.shape and not after.is_flexible and -1 not in start.shape and after.shape != start.shape:
            return True
    return False
