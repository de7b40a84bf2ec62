"""What a Report says in words and tables. The terminal and the page both lay this out."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from nnshim.findings import Finding, Operator
from nnshim.report.result import Android, Report, Verification
from nnshim.text import count, percent, printable, scaled, short_name
from nnshim.versions import version_with

# With this many groups of findings under each question, a report fits one screen.
GROUPS_SHOWN = 4

Tone = Literal["good", "mixed", "bad", "plain"]

# NNAPI's types, by the names that a model's author knows.
_TYPE_NAMES = {
    "BOOL8": "bool",
    "QUANT8_ASYMM": "uint8",
    "QUANT8_ASYMM_SIGNED": "int8",
    "QUANT8_SYMM": "symmetric int8",
    "QUANT8_SYMM_PER_CHANNEL": "per-channel int8",
    "QUANT16_ASYMM": "uint16",
    "QUANT16_SYMM": "int16",
}
_TYPE = re.compile(r"\bTENSOR_(BOOL8|FLOAT\d+|INT\d+|QUANT\w+)")


@dataclass(frozen=True)
class Group:
    """Operators that are turned down for the same reason."""

    tone: Tone
    outcome: str  # "on reference"
    names: str  # "12 CONV_2D, 3 ADD"
    operators: Sequence[Operator]  # the first is the example
    reason: str
    fix: str


@dataclass(frozen=True)
class Section:
    question: str
    tone: Tone
    answer: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    groups: Sequence[Group] = ()
    notes: list[str] = field(default_factory=list)


def headline(report: Report) -> str:
    return f"{count(len(report.operators), 'operator' if report.android else 'layer')}, {scaled(report.macs, 'MACs')}"


def sections(report: Report) -> list[Section]:
    verification = [_verification(report.verification)] if report.verification else []
    return [_nnshim(report), _android(report), *verification]


def mention(operator: Operator) -> str:
    return f"#{operator.index} {short_name(operator.label)}".rstrip()


def explain(finding: Finding) -> str:
    """The finding, and who it is from unless its words say so."""
    speaker = "NNAPI" if finding.by == "nnapi" else finding.by
    named = speaker in finding.rule or "NNAPI" in finding.rule
    return plainly(finding.statement if named else f"{speaker}: {finding.statement}")


def plainly(text: str) -> str:
    return printable(_TYPE.sub(lambda match: _TYPE_NAMES.get(match[1], match[1].lower()), text), 500)


def _android_outcome(level: int | None) -> str:
    return "never on NNAPI" if level is None else f"needs Android {version_with(level)}"


def _nnshim(report: Report) -> Section:
    operators, macs = report.operators, report.macs
    rows = []
    for backend in (*dict.fromkeys(report.backends), None):
        placed = [operator for operator in operators if operator.backend == backend]
        if placed:
            rows.append([backend or "none", f"{len(placed):,}", percent(sum(o.macs for o in placed), macs)])

    first = report.backends[0]
    lost = sum(operator.backend is None for operator in operators)
    slower = [operator for operator in operators if operator.backend != first and not operator.folded]
    slower_macs = sum(operator.macs for operator in slower)
    tone: Tone = "bad" if not report.runs else "mixed" if slower_macs > macs / 100 else "good"
    answer = f"Yes, all on {first}."
    if lost:
        answer = f"No: it cannot run {lost:,} of {count(len(operators), 'operator')}."
    elif report.obstacle:
        answer = f"No: {printable(report.obstacle)}."
    elif slower:
        share = f" and {percent(slower_macs, macs)} of the MACs" if slower_macs else ""
        answer = f"Yes, with {count(len(slower), 'operator')}{share} on a slower backend."

    declined = [(o, f) for o in operators if not o.folded for f in o.declined]
    groups = _group(
        (o, f, "mixed" if o.backend else "bad", f"on {o.backend}" if o.backend else "not run") for o, f in declined
    )
    notes = list(map(printable, report.notes))
    if folded := sum(operator.folded for operator in operators):
        notes.append(f"Constant-folded, so free at run time: {count(folded, 'operator')}.")
    if deferred := sum(operator.deferred for operator in operators):
        notes.append(f"Assigned to a backend at run time, and not counted in the MACs: {count(deferred, 'operator')}.")
    return Section("Does nnshim run it?", tone, answer, ["backend", "operators", "MACs"], rows, groups, notes)


def _android(report: Report) -> Section:

    question = report.question
    if not report.android:
        return Section(question, "plain", "These are Arm NN layers: check the model that they were made from.")

    total, macs = len(report.operators), report.macs
    rows = []
    for cells, alike in groupby(report.android, lambda version: _version_cells(version, total, macs)):
        first, *rest = alike
        last = rest[-1] if rest else first
        versions = f"{first.version} to {last.version}" if rest else first.version
        levels = f"{first.feature_level}-{last.feature_level}" if rest else str(first.feature_level)
        rows.append([versions, levels, *cells])

    level = report.target.feature_level if report.target else 1
    barriers = [(o, f) for o in report.operators if not o.fits(level) for f in decisive(o)]
    groups = _group((o, f, "mixed" if f.level else "bad", _android_outcome(f.level)) for o, f in barriers)
    notes = list(dict.fromkeys(version.note for version in report.android if version.note))
    header = ["Android", "level", "ops fit", "MACs fit", "partitions", "MACs delegated", "crossing"]
    return Section(question, *_android_answer(report), header, rows, groups, notes)


def decisive(operator: Operator) -> list[Finding]:
    """The barriers that are the last to lift. One against the whole operator makes the others moot."""
    last = [finding for finding in operator.barriers if finding.level == operator.fits_from]
    if operator.fits_from:  # NNAPI's findings then mostly repeat the client's, which are in the file's own terms
        last = [finding for finding in last if finding.by != "nnapi"] or last
    return [finding for finding in last if not finding.operand][:1] or last


def _version_cells(version: Android, total: int, macs: int) -> list[str]:
    kept = len(version.partitions)
    return [
        f"{version.operators_fit:,} of {total:,}",
        percent(version.macs_fit, macs),
        f"{kept} of {version.partitions_found:,}" if version.partitions_found > kept else str(kept),
        percent(version.macs_delegated, macs),
        scaled(version.crossing_bytes, "B"),
    ]


def _android_answer(report: Report) -> tuple[Tone, str]:
    total = len(report.operators)
    whole = next((version for version in report.android if version.operators_fit == total), None)
    since = f"all of it from Android {version_with(whole.feature_level)}" if whole else ""
    judged = report.target or report.android[-1]
    if judged.operators_fit == total:
        return "good", f"Yes, {since}."
    if not report.target:
        judged = next(version for version in report.android if version.operators_fit == judged.operators_fit)
    where = f"on Android {judged.version}" if report.target else f"from Android {version_with(judged.feature_level)}"
    if judged.operators_delegated == 0:
        return "bad", f"No, none of it{f' {where}' if report.target else ''}{f'; {since}' if since else ''}."
    share = f" and {percent(judged.macs_delegated, report.macs)} of the MACs" if report.macs else ""
    part = f"{judged.operators_delegated:,} of {total:,} operators{share} {where}"
    return "bad" if report.target else "mixed", f"In part: {part}{f'; {since}' if since else ''}."


def _verification(found: Verification) -> Section:
    question = "Does it agree with the reference backend?"
    drift = "In a whole run, the outputs are identical."
    if found.output_drift:
        drift = f"In a whole run, the outputs differ by {percent(found.output_drift, 1)} of their largest value."
    if found.output_drift > 0.01:
        drift += " Differences of one step add up through quantized layers, and can reorder ranked results."
    notes = [printable(found.note)] if found.note else []
    if mismatch := found.mismatch:
        operator = "" if mismatch.operator is None else f" of #{mismatch.operator}"
        answer = f"No: {mismatch.where}{operator} is the first mismatch; {mismatch.detail}."
        return Section(question, "bad", printable(answer), notes=notes)
    answer = f"Yes, in each of {count(found.layers, 'layer')}." if found.layers else "Yes."
    return Section(question, "good", answer, notes=[*notes, drift])


def _group(entries: Iterable[tuple[Operator, Finding, Tone, str]]) -> list[Group]:
    """Findings of one rule go together, the most serious first."""
    members: defaultdict[tuple[Tone, str, str, str], dict[int, tuple[Operator, Finding]]] = defaultdict(dict)
    for operator, finding, tone, outcome in entries:
        members[tone, outcome, finding.by, finding.id or finding.rule].setdefault(operator.index, (operator, finding))

    ranked = []
    for (tone, outcome, _, _), found in members.items():
        operators = [operator for operator, _ in found.values()]
        example = next(iter(found.values()))[1]
        names = Counter(operator.name for operator in operators).most_common()
        listed = ", ".join(f"{number:,} {printable(name, 40)}" for name, number in names[:3])
        if len(names) > 3:
            listed += f" and {sum(number for _, number in names[3:]):,} more"
        severity = (tone == "bad", example.level or 0, sum(operator.macs for operator in operators), len(operators))
        ranked.append((severity, Group(tone, outcome, listed, operators, explain(example), plainly(example.fix))))
    return [group for _, group in sorted(ranked, key=lambda entry: entry[0], reverse=True)]
