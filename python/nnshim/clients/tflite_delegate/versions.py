"""Finds who is to blame for a version. A converter gives all operators of a kind the highest that one of them needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from nnshim.clients.tflite_delegate.graph import Node
from nnshim.clients.tflite_delegate.validation import NEWEST_VERSIONS
from nnshim.errors import Error
from nnshim.findings import Finding
from nnshim.tflite.versions import COMMON_TYPES, MAX_RANK, highest_need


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
        need = highest_need(node)
    except (Error, IndexError):
        return ""
    return need.reason if need.version > NEWEST_VERSIONS[node.name] else _novel_tensor(node)


def _novel_tensor(node: Node) -> str:
    for tensor in node.tensors():
        is_parameter = tensor.type == "int64" and tensor.is_constant and tensor is not node.optional(0)
        if tensor.type == "float16" and tensor.is_constant:
            continue
        if tensor.type not in COMMON_TYPES and not is_parameter:
            return f"{tensor.type} {'weights' if tensor.is_constant else 'data'}"
        if tensor.stored.sparsity:
            return "sparse weights"
        if tensor.rank > MAX_RANK:
            return f"a rank above {MAX_RANK}"
    return ""
