"""A Report as lines of text, in colour on a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nnshim.report.result import Report
from nnshim.report.summary import GROUPS_SHOWN, Group, Section, headline, mention, sections
from nnshim.text import count, printable, table

_STYLES = {"good": "bold green", "mixed": "bold yellow", "bad": "bold red", "plain": "dim"}


class _Line(NamedTuple):
    indent: int
    parts: list[tuple[str, str]]  # text and style


def plain_text(report: Report, everything: bool = False) -> str:
    """Long lines stay whole, for logs and `grep`."""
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
    yield from (_Line(2, [(note, "dim")]) for note in section.notes)
    if section.groups:
        yield _Line(0, [])
    for group in section.groups[:limit]:
        yield from _finding(group)
        if everything and len(group.operators) > 1:
            yield _Line(4, [(" ".join(f"#{operator.index}" for operator in group.operators), "dim")])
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
    yield _Line(2, [(group.outcome, _STYLES[group.tone]), (f": {group.names}, ", ""), (example, "dim")])
    yield _Line(4, [(group.reason, "")])
    if group.fix:
        yield _Line(4, [("fix: ", "bold cyan"), (group.fix, "")])
