"""Splits a model between NNAPI and the CPU as TensorFlow Lite does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from nnshim.report.result import Android, Operator
from nnshim.versions import FEATURE_LEVELS

# The default of the delegate's `max_number_delegated_partitions`.
TFLITE_PARTITIONS = 3


def android_versions(operators: Sequence[Operator], keep: int | None) -> tuple[Android, ...]:
    """What each version delegates, if only the `keep` partitions with the most operators are used."""
    versions: list[Android] = []
    levels = {operator.fits_from for operator in operators}
    for version, level in FEATURE_LEVELS.items():
        if versions and levels.isdisjoint(range(versions[-1].feature_level + 1, level + 1)):
            versions.append(replace(versions[-1], version=version, feature_level=level))
            continue
        fit = [operator for operator in operators if operator.fits(level)]
        found = kept = _partition(operators, {operator.index for operator in fit})
        if keep is not None and len(found) > keep:
            largest = sorted(found, key=len, reverse=True)[:keep]
            kept = _partition(operators, {index for partition in largest for index in partition})
        delegated = [operators[index] for partition in kept for index in partition]
        delegated += [operator for operator in fit if kept and operator.unpacks_weights]
        versions.append(
            Android(
                version=version,
                feature_level=level,
                operators_fit=len(fit),
                macs_fit=sum(operator.macs for operator in fit),
                partitions_found=len(found),
                partitions=kept,
                operators_delegated=len(delegated),
                macs_delegated=sum(operator.macs for operator in delegated),
                crossing_bytes=_crossing_bytes(operators, kept),
            )
        )
    return tuple(versions)


def _partition(operators: Sequence[Operator], chosen: set[int]) -> tuple[tuple[int, ...], ...]:
    """The delegate and the CPU take turns, and each turn runs all of that side's operators whose inputs are ready."""
    if len(chosen) == len(operators):
        whole = tuple([operator.index for operator in operators if not operator.unpacks_weights])
        return (whole,) if whole else ()
    turn_of: dict[int, int] = {}
    turns: defaultdict[int, list[int]] = defaultdict(list)
    starts_delegated = None
    for operator in operators:
        if operator.unpacks_weights:
            continue
        delegated = operator.index in chosen
        if starts_delegated is None:
            starts_delegated = delegated
        turn = max([0] + [turn_of[tensor] for tensor in operator.inputs if tensor in turn_of])
        if (turn % 2 == 0) != (delegated == starts_delegated):
            turn += 1
        for edge in operator.outputs:
            turn_of[edge.id] = turn
        if delegated:
            turns[turn].append(operator.index)
    return tuple(tuple(turns[turn]) for turn in sorted(turns))


def _crossing_bytes(operators: Sequence[Operator], partitions: Sequence[Sequence[int]]) -> int:
    if not partitions or len(partitions[0]) == len(operators):
        return 0
    side_of = {index: side for side, partition in enumerate(partitions) for index in partition}
    made = {
        edge.id: (side_of.get(operator.index), edge.nbytes)
        for operator in operators
        if not operator.unpacks_weights
        for edge in operator.outputs
    }
    reads = {(tensor, side_of.get(operator.index)) for operator in operators for tensor in operator.inputs}
    return sum(made[tensor][1] for tensor, side in reads if tensor in made and made[tensor][0] != side)
