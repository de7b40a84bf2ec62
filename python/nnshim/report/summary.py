"""What a Report says in words and tables. The terminal and the page both lay this out."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, takewhile
from typing import Literal

from nnshim.findings import Finding, Operator
from nnshim.report.causes import Cause, android_causes, backend_causes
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
_LONG_NAME = re.compile(r'"([^"]{49,})"')
_MOST_LISTED = 3


@dataclass(frozen=True)
class Group:
    """Operators that are turned down for the same reason."""

    tone: Tone
    outcome: str  # "on reference"
    names: str  # "12 CONV_2D, 3 ADD"
    operators: Sequence[Operator]  # the first is the example
    reason: str
    fix: str
    cost: str = ""  # "keeps about 40% of the MACs off NNAPI"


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
    work = scaled(report.macs, "MACs")
    if not report.macs_known:
        work = f"at least {work}" if report.macs else "an unknown number of MACs"
    return f"{count(len(report.operators), 'operator' if report.android else 'layer')}, {work}"


def preamble(report: Report) -> list[str]:
    """What the answers leave out."""
    lines = []
    if others := [repr(printable(name, 40)) for name in report.signatures if name != report.signature]:
        judged = f"the signature {printable(report.signature, 40)!r}" if report.signature else "the first graph"
        lines.append(f"This is {judged}; the file also has {_some(others)} (--signature).")
    if unknown := [operator for operator in report.operators if not operator.macs_known]:
        lines.append(f"The work of {_names(unknown)} is not known, so no share of the MACs is given.")
    return lines


def sections(report: Report) -> list[Section]:
    """An error in the app is the first thing to tell."""
    answers = [_nnshim(report), _android(report)]
    if report.android and report.judged.failure:
        answers.reverse()
    return answers + ([_verification(report.verification)] if report.verification else [])


def mention(operator: Operator) -> str:
    return f"#{operator.index} {short_name(operator.label)}".rstrip()


def explain(finding: Finding) -> str:
    """The finding, and who it is from unless its words say so."""
    speaker = "NNAPI" if finding.by == "nnapi" else finding.by
    named = speaker in finding.rule or "NNAPI" in finding.rule
    return plainly(finding.statement if named else f"{speaker}: {finding.statement}")


def plainly(text: str) -> str:
    text = _LONG_NAME.sub(lambda match: f'"{short_name(match[1])}"', text)
    return printable(_TYPE.sub(lambda match: _TYPE_NAMES.get(match[1], match[1].lower()), text), 300)


def _some(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
    return ", ".join(items[:_MOST_LISTED]) + more


def _names(operators: Sequence[Operator]) -> str:
    """As in "12 CONV_2D, 3 ADD"."""
    names = Counter(operator.name for operator in operators).most_common()
    listed = ", ".join(f"{number:,} {printable(name, 40)}" for name, number in names[:_MOST_LISTED])
    rest = sum(number for _, number in names[_MOST_LISTED:])
    return f"{listed} and {rest:,} more" if rest else listed


def _share(report: Report, macs: int) -> str:
    return percent(macs, report.macs) if report.macs_known else "?"


def _group(cause: Cause, tone: Tone, outcome: str, cost: str = "") -> Group:
    example, operators = cause.example, cause.operators
    return Group(tone, outcome, _names(operators), operators, explain(example), plainly(example.fix), cost)


def _nnshim(report: Report) -> Section:
    operators, macs = report.operators, report.macs
    rows = []
    for backend in (*dict.fromkeys(report.backends), None):
        placed = [operator for operator in operators if operator.backend == backend]
        if placed:
            rows.append([backend or "none", f"{len(placed):,}", _share(report, sum(o.macs for o in placed))])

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
        share = f" and {percent(slower_macs, macs)} of the MACs" if slower_macs and report.macs_known else ""
        answer = f"Yes, with {count(len(slower), 'operator')}{share} on a slower backend."

    groups = [
        _group(cause, "mixed", f"on {backend}")
        if (backend := cause.operators[0].backend)
        else _group(cause, "bad", "not run")
        for cause in backend_causes(report)
    ]
    notes = list(map(printable, report.notes))
    if folded := sum(operator.folded for operator in operators):
        notes.append(f"Constant-folded, so free at run time: {count(folded, 'operator')}.")
    if deferred := sum(operator.deferred for operator in operators):
        notes.append(f"Assigned to a backend at run time: {count(deferred, 'operator')}.")
    return Section("Does nnshim run it?", tone, answer, ["backend", "operators", "MACs"], rows, groups, notes)


def _android(report: Report) -> Section:
    question = report.question
    if not report.android:
        return Section(question, "plain", "These are Arm NN layers: check the model that they were made from.")

    rows = []
    for cells, alike in groupby(report.android, lambda version: _version_cells(report, version)):
        first, *rest = alike
        last = rest[-1] if rest else first
        versions = f"{first.version} to {last.version}" if rest else first.version
        levels = f"{first.feature_level}-{last.feature_level}" if rest else str(first.feature_level)
        rows.append([versions, levels, *cells])

    judged, causes = report.judged, android_causes(report)
    notes = [judged.note] if report.target else [version.note for version in report.android]
    if judged.failure and not any(cause.example.fatal and cause.example.bars(report.level) for cause in causes):
        notes.insert(0, plainly(f"At fault is {judged.failure}."))
    if judged.inner_partitions:
        notes.append(f"Inside its subgraphs, {count(judged.inner_partitions, 'more partition')} would be delegated.")
    barred = [cause for cause in causes if cause.example.bars(report.level)]
    if mended := sum(bool(cause.example.mended_by) for cause in barred):
        notes.append(
            f"`nnshim fix` has a rewrite for {mended:,} of {count(len(barred), 'finding')} on Android {judged.version}."
        )
    header = ["Android", "level", "ops fit", "MACs fit", "partitions", "MACs delegated", "crossing"]
    groups = [_android_group(report, cause) for cause in causes]
    return Section(question, *_android_answer(report), header, rows, groups, [*filter(None, dict.fromkeys(notes))])


def _android_group(report: Report, cause: Cause) -> Group:
    finding = cause.example
    if finding.fatal:
        when = f" before Android {version_with(finding.level)}" if finding.level else ""
        return _group(cause, "bad" if finding.bars(report.level) else "mixed", f"fails the model{when}")
    cost = ""
    is_exact = report.macs_known and not report.judged.inner_partitions
    if is_exact and finding.bars(report.level) and cause.macs_lost * 100 >= report.macs > 0:
        cost = f"by itself, it keeps about {cause.macs_lost / report.macs:.0%} of the MACs off NNAPI"
    outcome = f"needs Android {version_with(finding.level)}" if finding.level else "stays on the CPU"
    return _group(cause, "mixed", outcome, cost)


def _version_cells(report: Report, version: Android) -> list[str]:
    fit = [f"{version.operators_fit:,} of {len(report.operators):,}", _share(report, version.macs_fit)]
    if version.failure:
        return [*fit, "fails", "-", "-"]
    kept = len(version.partitions)
    partitions = f"{kept} of {version.partitions_found:,}" if version.partitions_found > kept else str(kept)
    return [*fit, partitions, _share(report, version.macs_delegated), scaled(version.crossing_bytes, "B")]


def _android_answer(report: Report) -> tuple[Tone, str]:
    total, judged = len(report.operators), report.judged
    whole = [*takewhile(lambda version: report.fits(level=version.feature_level), reversed(report.android))]
    since = f"all of it from Android {version_with(whole[-1].feature_level)}" if whole else ""
    ending = f"; {since}." if since else "."
    if report.fits(level=judged.feature_level):
        return "good", f"Yes, {since if judged in whole else f'all of it on Android {judged.version}'}."

    where = f"on Android {judged.version}"
    if not report.target:
        alike = takewhile(lambda version: _gist(version) == _gist(judged), reversed(report.android))
        where = f"from Android {version_with([*alike][-1].feature_level)}"
    if judged.failure:
        return "bad", f"No: the app gets an error {where}{ending}"
    if not judged.operators_delegated and not judged.inner_partitions:
        return "bad", f"No, none of it{f' {where}' if report.target else ''}{ending}"
    share = f" and {_share(report, judged.macs_delegated)} of the MACs" if report.macs and report.macs_known else ""
    part = f"{judged.operators_delegated:,} of {total:,} operators{share} {where}"
    return "bad" if report.target else "mixed", f"In part: {part}{ending}"


def _gist(version: Android) -> object:
    return bool(version.failure), version.operators_delegated, version.macs_delegated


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
