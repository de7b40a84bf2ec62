"""What creating a session with the NNAPI provider does to one graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from nnshim import _core
from nnshim.clients.onnxruntime.optimizers import DEFINITIONS, expand, optimize
from nnshim.clients.onnxruntime.plan import Plan
from nnshim.clients.onnxruntime.support import FLEXIBLE, ON_BYTES, finding, findings
from nnshim.clients.onnxruntime.units import Unit, single, units_of
from nnshim.clients.onnxruntime.waves import waves
from nnshim.clients.protocol import Outcome
from nnshim.findings import Finding
from nnshim.onnx.importer import Source

_NOT_WORTH_A_PARTITION = ("Flatten", "Identity", "Reshape")
_AFTER_SUPPRESSION = finding("after-nms", "the provider takes nothing that follows a NonMaxSuppression")
_FOREIGN_BYTES = finding("bytes", "the provider takes it on uint8 only after a quantized node of the same partition")
_EXPANSION_NOTE = "ONNX Runtime expands {} and offers the parts again, which makes {} of these partitions."


class Session:
    def __init__(self, source: Source) -> None:
        self._plan = plan = Plan(source)
        optimize(plan)
        self._units = units_of(plan)
        self._findings = {unit: findings(plan, unit) for unit in self._units}
        for unit in self._after_suppression():
            self._findings[unit].insert(0, _AFTER_SUPPRESSION)
        stranded: set[Unit] = set()
        self._first_offer(_core.HIGHEST_FEATURE_LEVEL, stranded)
        for unit in stranded:
            self._findings[unit].append(_FOREIGN_BYTES)

        self._expanded = [unit for unit in self._units if unit.kind in DEFINITIONS and not unit.is_group]
        self._parts = [single(step) for unit in self._expanded for step in expand(plan, unit.step)]
        self._findings.update((unit, findings(plan, unit)) for unit in self._parts)

    def barriers(self) -> dict[int, list[Finding]]:
        """For each of the file's nodes that the optimizers leave."""
        found: defaultdict[int, list[Finding]] = defaultdict(list)
        for unit in self._units:
            own = self._findings[unit]
            shared = [each if each.id == FLEXIBLE else _of_group(each) for each in own if not each.fatal]
            for step in unit.members:
                for index in step.operators:
                    found[index] += own if step is unit.step else shared
        return dict(found)

    def outcome(self, level: int) -> Outcome:
        first = self._first_offer(level, set())
        second = self._second_offer(level, first) if self._parts else []
        kept = [partition for partition in first + second if self._is_kept(partition)]
        faults = [
            (unit, each)
            for partition in kept
            for unit in partition
            for each in self._findings[unit]
            if each.bars(level)
        ]
        if faults:
            at_fault = tuple(sorted({index for unit, _ in faults for index in unit.step.operators}))
            return Outcome(partitions_found=len(kept), failure=faults[0][1].statement, at_fault=at_fault)
        kinds = " and ".join(sorted({unit.kind for unit in self._expanded}))
        note = _EXPANSION_NOTE.format(kinds, len(second)) if second else ""
        return Outcome(tuple(_operators(kept)), len(kept), note=note)

    def _is_supported(self, unit: Unit, level: int) -> bool:
        return not any(each.bars(level) and not each.fatal for each in self._findings[unit])

    def _first_offer(self, level: int, stranded: set[Unit]) -> list[list[Unit]]:
        def takes(unit: Unit, written: set[str]) -> bool:
            if not self._is_supported(unit, level):
                return False
            x = unit.input().name
            if unit.kind in ON_BYTES and not unit.is_quantized and self._plan.dtype(x) == "uint8" and x not in written:
                stranded.add(unit)
            return unit not in stranded

        return waves(self._units, takes)

    def _second_offer(self, level: int, first: list[list[Unit]]) -> list[list[Unit]]:
        """By now each partition is one node."""
        gone, parts = {unit for partition in first for unit in partition} | set(self._expanded), set(self._parts)
        fused = [Unit("", units[0].step, [step for unit in units for step in unit.members], [], []) for units in first]
        others = [unit for unit in self._units if unit not in gone]
        return waves(fused + others + self._parts, lambda unit, _: unit in parts and self._is_supported(unit, level))

    def _is_kept(self, partition: list[Unit]) -> bool:
        steps = [step for unit in partition for step in unit.members]
        if len(steps) == 1 and steps[0].kind in _NOT_WORTH_A_PARTITION:
            return False
        read = {name for step in steps for name in step.reads} - {name for step in steps for name in step.outputs}
        return not read <= self._plan.constants

    def _after_suppression(self) -> Iterator[Unit]:
        reached = {step for step in self._plan if step.kind == "NonMaxSuppression"}
        pending = list(reached)
        while pending:
            new = {reader for name in pending.pop().outputs for reader in self._plan.readers(name)} - reached
            reached |= new
            pending += new
        return (unit for unit in self._units if unit.step in reached and unit.kind != "NonMaxSuppression")


def _of_group(refusal: Finding) -> Finding:
    return finding("member", "it is in one group with an operator that the provider refuses", level=refusal.level)


def _operators(partitions: list[list[Unit]]) -> Iterator[tuple[int, ...]]:
    """A DequantizeLinear that has been copied counts for the first partition that has it.

    The parts of an expanded operator are none of the file's, so a partition of only those lists nothing.
    """
    seen: set[int] = set()
    for partition in partitions:
        indices = {index for unit in partition for step in unit.members for index in step.operators}
        yield tuple(sorted(indices - seen))
        seen |= indices
