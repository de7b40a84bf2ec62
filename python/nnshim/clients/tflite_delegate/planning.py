"""Applies the delegate to one subgraph: validate, partition, build, ask the driver, and keep the largest partitions."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field

from nnshim.clients.partitioning import alternate
from nnshim.clients.tflite_delegate.builder import Builder
from nnshim.clients.tflite_delegate.graph import Graph, Node, Tensor
from nnshim.clients.tflite_delegate.lowering import lower
from nnshim.clients.tflite_delegate.operands import BuildError
from nnshim.clients.tflite_delegate.ranking import Partition, largest_first
from nnshim.clients.tflite_delegate.runtime import objections
from nnshim.clients.tflite_delegate.validation import refusals
from nnshim.clients.tflite_delegate.versions import assign_blame
from nnshim.errors import Error
from nnshim.findings import Finding

_QUERIES_FROM = 3  # the feature level from which the delegate can ask a driver what it takes
_SIGNED_FROM, _PACKS_FROM = 4, 6  # and those at which it builds some operators differently
_ORDER = "side effects"  # read and written by each operator that has any, so that they keep their order

_NO_INPUT = "every input of its partition is a constant, and the delegate cannot allocate an empty pool for them"
_NO_OUTPUT = "its partition gives nothing that is used, and NNAPI needs an output"
_NOT_EXPANDED = "the delegate expands sparse weights only as a CONV_2D's filter, so nothing gives it a value"
_NEVER_EXPANDED = "The results would be wrong: a partition takes in a DENSIFY, and never computes it for its reader."
_NOT_RESTORED = "the delegate takes away its DEQUANTIZE, and then leaves it on the CPU for the limit on partitions"


@dataclass
class Plan:
    partitions: tuple[Partition, ...] = ()
    partitions_found: int = 0
    findings: list[tuple[int, Finding]] = field(default_factory=list)  # beyond the refusals, by operator
    note: str = ""

    @property
    def fails(self) -> bool:
        return any(finding.fatal for _, finding in self.findings)


class Planner:
    def __init__(self, graph: Graph, max_partitions: int, nnapi_cpu: bool) -> None:
        self._graph, self._limit, self._nnapi_cpu = graph, max_partitions, nnapi_cpu
        # An operator is judged, and handed over, with float16 weights in place of their DEQUANTIZE.
        self._widening = {node.index for node in graph.nodes if node.widens_float16_weights}
        # For these, the delegate adds no operation: they are to give a CONV_2D its sparse filter.
        self._unpacking = {n.index for n in graph.nodes if n.name == "DENSIFY" or n.widens_float16} - self._widening
        halves = {y: graph.nodes[i].input() for i in self._widening for y in graph.nodes[i].outputs}
        self._nodes = [node.reading(halves) for node in graph.nodes] if halves else graph.nodes
        self.refusals = [[] if n.index in self._widening else refusals(n, not nnapi_cpu) for n in self._nodes]
        assign_blame(self._nodes, self.refusals)

        self._readers: dict[Tensor, list[int]] = {tensor: [-1] for tensor in graph.outputs}
        for node in graph.nodes:
            for tensor in filter(None, node.inputs):
                self._readers.setdefault(tensor, []).append(node.index)
        self._changes = {finding.level for found in self.refusals for finding in found} | {1, _QUERIES_FROM}
        names = {node.name for node in graph.nodes}
        self._has_two_forms = "HARD_SWISH" in names or any(tensor.type == "int8" for tensor in graph.tensors)
        self._packs = "PACK" in names
        self._built: dict[tuple[Partition, int], list[tuple[int, Finding]]] = {}

    def plans(self, levels: Iterable[int]) -> dict[int, Plan]:
        """For rising levels from 1. Those at which nothing changes share a plan."""
        plans: dict[int, Plan] = {}
        for level in levels:
            before = plans.get(level - 1)
            is_lifted = before is not None and any(finding.level == level for _, finding in before.findings)
            is_new = level in self._changes or self._form(level) == level or is_lifted
            plans[level] = self._plan(level) if before is None or is_new else before
        return plans

    def _form(self, level: int) -> int:
        """The lowest level at which the delegate builds this graph's operators as it does at `level`."""
        if self._packs and level >= _PACKS_FROM:
            return _PACKS_FROM
        return _SIGNED_FROM if self._has_two_forms and level >= _SIGNED_FROM else 1

    def _plan(self, level: int) -> Plan:
        accepted = {i for i, found in enumerate(self.refusals) if not found or not any(f.bars(level) for f in found)}
        if len(accepted) < len(self._nodes):
            accepted -= self._widening
        nodes = [self._nodes[node.index] if node.index in accepted else node for node in self._graph.nodes]
        found = _partitions(nodes, accepted)
        plan = Plan(partitions_found=len(found))

        if level >= _QUERIES_FROM and not self._nnapi_cpu:
            declined = self._ask_driver(found, level, plan)
            if plan.fails:
                return plan
            if declined and self._widening:
                plan.note = "With float16 weights, the delegate hands over nothing once a driver declines an operator."
                return plan
            if declined:
                found = _partitions(nodes, accepted - declined)
                plan.partitions_found = len(found)

        if 0 < self._limit < len(found):
            kept = {index for partition in largest_first(found)[: self._limit] for index in partition}
            stranded = (i for i in sorted(accepted - kept) if nodes[i] is not self._graph.nodes[i])
            plan.findings += [(i, _fault("float16-limit", _NOT_RESTORED)) for i in stranded]
            found = _partitions(nodes, kept)
        for partition in found:  # from here on, what a driver declines fails the compilation
            plan.findings += [(i, f._replace(fatal=True)) for i, f in self._build(partition, level)]
            members = set(partition)
            if any(self._leaves(self._nodes[index], members) for index in members & self._unpacking):
                plan.note = _NEVER_EXPANDED
        plan.partitions = found
        return plan

    def _ask_driver(self, partitions: Sequence[Partition], level: int, plan: Plan) -> set[int]:
        """Every partition is built for this, even those that are then dropped. Returns the declined operators."""
        declined: set[int] = set()
        for partition in partitions:
            findings = self._build(partition, level)
            plan.findings += findings
            unpacks = bool(findings) and not self._unpacking.isdisjoint(partition)
            declined.update(partition if unpacks else (index for index, _ in findings))
        return declined

    def _leaves(self, node: Node, partition: Container[int]) -> bool:
        """Whether the graph's outputs, or an operator outside the partition, need one of its results."""
        return any(reader not in partition for y in node.outputs for reader in self._readers.get(y, ()))

    def _build(self, partition: Partition, level: int) -> list[tuple[int, Finding]]:
        key = partition, self._form(level)
        if key not in self._built:
            self._built[key] = self._build_anew(*key)
        return [(index, finding) for index, finding in self._built[key] if finding.bars(level)]

    def _build_anew(self, partition: Partition, level: int) -> list[tuple[int, Finding]]:
        builder, members = Builder(self._graph, level), set(partition)
        working = []
        for node in map(self._nodes.__getitem__, partition):
            if node.index in self._widening:
                builder.operand(node.input(), as_vector=True, widen=True)
            elif node.index in self._unpacking:
                builder.unpacked.update(dict.fromkeys(node.outputs, node))
            else:
                working.append(node)

        findings = []
        for node in working:
            for finding in _lower_and_ask(builder, node):
                # Android overwrites the quantization that a result declares, unless it is an output of the model.
                is_overwritten = (
                    finding.id == "quantization-scale" and not finding.fatal and not self._leaves(node, members)
                )
                if not is_overwritten:
                    findings.append((node.index, finding))
            if builder.unpacked and any(x in builder.unpacked and x in builder.operands for x in node.inputs):
                findings.append((node.index, _fault("sparse", _NOT_EXPANDED)))
        if any(finding.fatal and finding.level is None for _, finding in findings):
            return findings

        made = {y for node in working for y in node.outputs}
        if not any(x not in made and not x.is_constant and 0 not in x.shape for x in builder.operands):
            findings.append((partition[0], _fault("constant-partition", _NO_INPUT)))
        elif not any(self._leaves(node, members) or _has_state(node) for node in working):
            findings.append((partition[0], _fault("unused-partition", _NO_OUTPUT)))
        return findings


def _lower_and_ask(builder: Builder, node: Node) -> list[Finding]:
    builder.operations.clear()
    try:
        lower(builder, node)
    except BuildError as error:
        operand = error.operand if isinstance(error.operand, str) else node.place_of(error.operand)
        return [_fault(error.rule_id, error.reason)._replace(operand=operand, value=error.value)]
    except Error as error:
        return [_fault("malformed", f"the delegate cannot build it: {error}")]
    return [finding for operation in builder.operations for finding in objections(operation)]


def _fault(rule_id: str, rule: str) -> Finding:
    return Finding("delegate", rule, id=rule_id, fatal=True)


def _partitions(nodes: Sequence[Node], chosen: set[int]) -> tuple[Partition, ...]:
    if len(chosen) == len(nodes):
        return (tuple(range(len(nodes))),) if nodes else ()
    return alternate(
        (
            (node.index, (*node.inputs, _ORDER), (*node.outputs, _ORDER))
            if _has_side_effects(node)
            else (node.index, node.inputs, node.outputs)
            for node in nodes
        ),
        chosen,
    )


def _has_state(node: Node) -> bool:
    return any(x and x.stored.is_variable for x in node.inputs)


def _has_side_effects(node: Node) -> bool:
    if node.name in ("CALL_ONCE", "IF", "WHILE", "VAR_HANDLE"):
        return True
    first = node.inputs[0] if node.inputs else None
    return (first is not None and first.type == "resource") or node.name == "HASHTABLE"
