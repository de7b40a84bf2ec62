"""Sums up what a client hands to NNAPI on each version of Android."""

from __future__ import annotations

from collections.abc import Sequence

from nnshim.clients.protocol import Client
from nnshim.findings import Operator
from nnshim.report.result import Android
from nnshim.versions import FEATURE_LEVELS


def android_versions(operators: Sequence[Operator], client: Client) -> tuple[Android, ...]:
    versions: list[Android] = []
    for version, level in FEATURE_LEVELS.items():
        fit = [operator for operator in operators if operator.fits(level)]
        outcome = client.partition(operators, level)
        kept = outcome.partitions
        is_as_before = bool(versions) and versions[-1].partitions == kept
        delegated = [operators[index] for partition in kept for index in partition]
        delegated += [operator for operator in fit if kept and operator.unpacks_weights]
        versions.append(
            Android(
                version=version,
                feature_level=level,
                operators_fit=len(fit),
                macs_fit=sum(operator.macs for operator in fit) + outcome.inner_macs,
                partitions_found=outcome.partitions_found,
                partitions=kept,
                operators_delegated=len(delegated),
                macs_delegated=sum(operator.macs for operator in delegated) + outcome.inner_macs,
                crossing_bytes=versions[-1].crossing_bytes if is_as_before else _crossing_bytes(operators, kept),
                failure=outcome.failure,
                at_fault=outcome.at_fault,
                note=outcome.note,
                partition_limit=outcome.partition_limit,
                inner_partitions=outcome.inner_partitions,
            )
        )
    return tuple(versions)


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
