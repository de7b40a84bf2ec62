"""Finds who is to blame for a version. A converter gives all operators of a kind the highest that one of them needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from nnshim.clients.tflite_delegate.graph import EIGHT_BITS, Node
from nnshim.clients.tflite_delegate.validation import is_grouped
from nnshim.errors import Error
from nnshim.findings import Finding

_OLD_TYPES = ("float32", "int32", *EIGHT_BITS)
_BOOL_CAME_LATER = ("CAST", "CONCATENATION", "FILL", "GATHER", "SLICE", "STRIDED_SLICE", "TRANSPOSE")
_INT8_CAME_LATER = ("ABS", "DIV", "EXP", "LOG", "LOG_SOFTMAX", "REDUCE_PROD", "SQRT", "SUM", "TILE")


def assign_blame(nodes: Sequence[Node], refusals: Sequence[list[Finding]]) -> None:
    """Rewords each refusal of a version, to say what needs that version or else which other operator does."""
    sharers: defaultdict[tuple[str, int], list[tuple[Node, list[Finding], str]]] = defaultdict(list)
    for node, found in zip(nodes, refusals, strict=True):
        if found and found[-1].id.startswith("version/") and found[-1].level is None:
            sharers[node.name, node.version].append((node, found, _novelty(node)))

    for (name, version), members in sharers.items():
        culprit = next((f"#{node.index}, which has {novelty}" for node, _, novelty in members if novelty), None)
        for _, found, novelty in members:
            if novelty:
                rule_id = f"version/{name}/{novelty.replace(' ', '-')}"
                found[-1] = found[-1]._replace(value=f"{version}, for {novelty}", id=rule_id)
            else:
                why = f"only because of {culprit}" if culprit else "though it seems to need no more than an older one"
                found[-1] = found[-1]._replace(value=f"{version} {why}", id=f"shared-version/{name}")


def _novelty(node: Node) -> str:
    """What the operator has that came with a version which the delegate refuses; empty if nothing."""
    try:
        return _novel_form(node) or _novel_tensor(node)
    except Error:
        return ""


def _novel_tensor(node: Node) -> str:
    for tensor in node.tensors():
        is_parameter = tensor.type == "int64" and tensor.is_constant and tensor is not node.optional(0)
        if tensor.type == "bool" and node.name not in _BOOL_CAME_LATER:
            continue
        if tensor.type == "float16" and tensor.is_constant:
            continue
        if tensor.type not in _OLD_TYPES and not is_parameter:
            return f"{tensor.type} {'weights' if tensor.is_constant else 'data'}"
        if tensor.stored.sparsity:
            return "sparse weights"
        if tensor.rank > 4:
            return "a rank above 4"
    if node.name in _INT8_CAME_LATER and node.input().type in EIGHT_BITS:
        return f"{node.input().type} data"
    return ""


def _novel_form(node: Node) -> str:
    match node.name:
        case "CONV_2D" if is_grouped(node):
            return "groups"
        case "FULLY_CONNECTED" if node.input(1).type == "int8" and node.input(1).scale_count > 1:
            return "a scale for each channel"
        case "FULLY_CONNECTED" if (
            node.has_narrow_weights() and node.options("FullyConnected").asymmetric_quantize_inputs
        ):
            return "dynamic-range quantization"
        case "FULLY_CONNECTED" if len(node.inputs) == 2:
            return "no bias"
        case "DEQUANTIZE" | "QUANTIZE" if any(tensor.scale_count > 1 for tensor in node.tensors()):
            return "a scale for each channel"
        case "GATHER" if node.options("Gather").batch_dims:
            return "batch dimensions"
        case "STRIDED_SLICE" if (o := node.options("StridedSlice")).ellipsis_mask or o.new_axis_mask or o.offset:
            return "an ellipsis, a new axis or an offset"
        case "BATCH_TO_SPACE_ND" | "SPACE_TO_BATCH_ND" if node.input().rank != 4:
            return "a rank other than 4"
        case "BATCH_MATMUL" | "DEPTHWISE_CONV_2D" | "RNN" | "SVDF" | "UNIDIRECTIONAL_SEQUENCE_RNN":
            return "dynamic-range quantization" if node.has_narrow_weights() else ""
        case "BIDIRECTIONAL_SEQUENCE_LSTM" | "LSTM" | "UNIDIRECTIONAL_SEQUENCE_LSTM":
            return "dynamic-range quantization" if node.has_narrow_weights(2) else ""
        case "EMBEDDING_LOOKUP" if node.input(1).type in EIGHT_BITS:
            return "8-bit weights"
    return ""
