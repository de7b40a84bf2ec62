"""A Report as lines of text, in colour on a terminal."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nnshim.report.result import Report
from nnshim.report.summary import GROUPS_SHOWN, Group, Section, headline, mention, preamble, sections
from nnshim.text import count, printable, table

_STYLES = {"good": "bold green", "mixed": "bold yellow", "bad": "bold red", "plain": "dim"}
_WIDEST = 110


class _Line(NamedTuple):
    indent: int
    parts: list[tuple[str, str]]  # text and style


def plain_text(report: Report, everything: bool = False) -> str:
    lines = _lines(report, everything, sys.maxsize)
    return "\n".join(" " * line.indent + "".join(text for text, _ in line.parts) for line in lines)


def show(report: Report, everything: bool = False) -> None:
    if not sys.stdout.isatty():
        print(plain_text(report, everything))
        return
    from rich.console import Console
    from rich.padding import Padding
    from rich.text import Text

    console = Console()
    for line in _lines(report, everything, console.width):
        text = Text.assemble(*line.parts, overflow="fold")
        console.print(Padding.indent(text, line.indent) if line.indent else text)


def _lines(report: Report, everything: bool, width: int) -> Iterator[_Line]:
    yield _Line(0, [(printable(report.name), "bold"), (f": {headline(report)}", "")])
    yield from (line for text in preamble(report) for line in _wrapped(0, text, "dim"))
    for section in sections(report):
        yield _Line(0, [])
        yield from _section(section, everything, width)


def _section(section: Section, everything: bool, width: int) -> Iterator[_Line]:
    limit = len(section.groups) if everything else GROUPS_SHOWN
    yield _Line(0, [(f"{section.question} ", "bold"), (section.answer, _STYLES[section.tone])])
    if section.rows:
        for header, *rows in _tables([section.header, *section.rows], width - 2):
            yield _Line(2, [(header, "dim")])
            yield from (_Line(2, [(row, "")]) for row in rows)
    yield from (line for note in section.notes for line in _wrapped(2, note, "dim"))
    if section.groups:
        yield _Line(0, [])
    for group in section.groups[:limit]:
        yield from _finding(group)
        if everything and len(group.operators) > 1:
            yield from _wrapped(4, " ".join(f"#{operator.index}" for operator in group.operators), "dim")
    if hidden := len(section.groups[limit:]):
        yield _Line(2, [(f"and {count(hidden, 'more finding')}; see --all, --html or --json", "dim")])


def _tables(rows: list[Sequence[str]], width: int) -> Iterator[list[str]]:
    """The columns that do not fit `width` go on in another table, which repeats the first."""
    columns = len(rows[0])
    for end in range(columns, 1, -1):
        lines = table([row[:end] for row in rows], "<" + ">" * (end - 1))
        if max(map(len, lines)) <= width:
            break
    yield lines
    if end < columns:
        yield from _tables([[row[0], *row[end:]] for row in rows], width)


def _finding(group: Group) -> Iterator[_Line]:
    example = ("such as " if len(group.operators) > 1 else "") + mention(group.operators[0])
    heading = [(group.outcome, _STYLES[group.tone]), (f": {group.names},", "")]
    if len(f"  {group.outcome}: {group.names}, {example}") <= _WIDEST:
        yield _Line(2, [*heading, (f" {example}", "dim")])
    else:
        yield from (_Line(2, heading), _Line(4, [(example, "dim")]))
    fact, between, rule = group.reason.partition("; ")
    for text in (fact + between, rule) if len(group.reason) > _WIDEST - 4 else (group.reason,):
        yield from _wrapped(4, text)
    yield from _wrapped(4, group.cost, "dim")
    for position, text in enumerate(textwrap.wrap(group.fix, _WIDEST - 9, break_on_hyphens=False)):
        yield _Line(9, [(text, "")]) if position else _Line(4, [("fix: ", "bold cyan"), (text, "")])


def _wrapped(indent: int, text: str, style: str = "") -> Iterator[_Line]:
    for part in textwrap.wrap(text, _WIDEST - indent, break_long_words=False, break_on_hyphens=False):
        yield _Line(indent, [(part, style)])
