"""Gathers findings by their causes, and ranks those by the work that they cost."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nnshim.clients.partitioning import take_turns
from nnshim.findings import Finding, Operator
from nnshim.report.result import Report

# Weighing a cause takes a pass over the model, so past this many the rest rank by their own MACs.
_MOST_WEIGHED = 32


class Cause(NamedTuple):
    example: Finding  # on the first of the operators
    operators: list[Operator]
    macs_lost: int  # that it would keep off NNAPI, or off the first backend, were it the only cause


def decisive(operator: Operator, level: int) -> Finding | None:
    """What most keeps the operator off NNAPI: an error first, and then whatever is the last to lift.

    Among equals, the client's words go before NNAPI's, and a finding on the whole operator before one on an operand.
    """
    barring = (finding for finding in operator.barriers if finding.bars(level))
    return max(
        barring, key=lambda f: (f.fatal, not f.level, f.level or 0, f.by != "nnapi", not f.operand), default=None
    )


def backend_causes(report: Report) -> list[Cause]:
    """Why operators are not on the first backend. Those that nothing runs come first."""
    declined = [(o, finding) for o in report.operators if not o.folded for finding in o.declined]
    causes = [
        cause
        for backend in (None, *report.backends)
        for cause in _gather(entry for entry in declined if entry[0].backend == backend)
    ]
    return sorted(causes, key=lambda c: (c.operators[0].backend is not None, -c.macs_lost, -len(c.operators)))


def android_causes(report: Report) -> list[Cause]:
    """Each operator counts once. Without a target, what bars only older versions follows what bars the latest."""
    level = report.level
    now = _gather((o, finding) for o in report.operators if o.barriers and (finding := decisive(o, level)))
    now.sort(key=lambda cause: (not cause.example.fatal, -cause.macs_lost, -len(cause.operators)))
    now[:_MOST_WEIGHED] = [cause._replace(macs_lost=_macs_lost(report, cause)) for cause in now[:_MOST_WEIGHED]]
    now.sort(key=lambda cause: (not cause.example.fatal, -cause.macs_lost))
    if report.target:
        return now
    newer = (o for o in report.operators if o.fits_from and o.fits_from > 1 and o.fits(level))
    before = _gather((o, finding) for o in newer if (finding := decisive(o, (o.fits_from or 1) - 1)))
    return now + sorted(before, key=lambda c: (-(c.example.level or 0), not c.example.fatal, -c.macs_lost))


def _gather(entries: Iterable[tuple[Operator, Finding]]) -> list[Cause]:
    members: defaultdict[object, dict[int, tuple[Operator, Finding]]] = defaultdict(dict)
    for operator, finding in entries:
        key = finding.by, finding.id or finding.rule, finding.fatal, finding.level, bool(finding.mended_by)
        members[key].setdefault(operator.index, (operator, finding))
    causes = []
    for found in members.values():
        ((usual_fix, _),) = Counter(finding.fix for _, finding in found.values()).most_common(1)
        listed = sorted(found.values(), key=lambda entry: entry[1].fix != usual_fix)
        operators = [operator for operator, _ in listed]
        causes.append(Cause(listed[0][1], operators, _macs(operators)))
    return causes


def _macs_lost(report: Report, cause: Cause) -> int:
    """An operator with no MACs of its own still costs those of the partitions that it cuts off."""
    operators, limit = report.operators, report.judged.partition_limit
    if cause.example.fatal or limit is None:
        return cause.macs_lost
    others = set(range(len(operators))) - {operator.index for operator in cause.operators}
    dropped = sorted(take_turns(operators, others), key=len, reverse=True)[limit:]
    lost = cause.macs_lost + _macs([operators[index] for partition in dropped for index in partition])
    return min(lost, report.macs - report.judged.macs_delegated)


def _macs(operators: Sequence[Operator]) -> int:
    return sum(operator.macs for operator in operators)
