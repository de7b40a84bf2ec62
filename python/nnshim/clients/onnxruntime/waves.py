"""ONNX Runtime's partitioner: each wave takes every supported unit that it can reach, connected or not."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence

from nnshim.clients.onnxruntime.units import Unit


def waves(units: Sequence[Unit], takes: Callable[[Unit, set[str]], bool]) -> list[list[Unit]]:
    """`takes` is asked once about each unit, and is given the tensors that the open partition writes."""
    makers = {name: unit for unit in units for step in unit.members for name in step.outputs if name}
    readers: dict[Unit, list[Unit]] = {unit: [] for unit in units}
    waits = {}
    for unit in units:
        sources = dict.fromkeys(makers[name] for name in unit.reads if name in makers)
        waits[unit] = len(sources)
        for source in sources:
            readers[source].append(unit)

    partitions, refused = [], set()
    ready = deque(unit for unit in units if not waits[unit])
    while ready:
        partition: list[Unit] = []
        written: set[str] = set()
        border: deque[Unit] = deque()
        while ready:
            unit = ready.popleft()
            if unit not in refused and takes(unit, written):
                partition.append(unit)
                written.update(name for step in unit.members for name in step.outputs)
            elif not written.isdisjoint(unit.reads):
                refused.add(unit)
                border.append(unit)
                continue
            for reader in readers[unit]:
                waits[reader] -= 1
                if not waits[reader]:
                    ready.append(reader)
        partitions += [partition] if partition else []
        ready = border
    return partitions
