"""A Report as lines of text, in colour on a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import NamedTuple

from nnshim.report.result import Report
from nnshim.report.summary import GROUPS_SHOWN, Group, Section, headline, mention, sections
from nnshim.text import count, printable, table

_STYLES = {"good": "bold green", "mixed": "bold yellow", "bad": "bold red", "plain": "dim"}


class _Line(NamedTuple):
    indent: int
    parts: list[tuple[str, str]]  # text and style
    wraps: bool = True


def plain_text(report: Report, everything: bool = False) -> str:
    """Long lines stay whole, for logs and `grep`."""
    return "\n".join(" " * line.indent + "".join(text for text, _ in line.parts) for line in _lines(report, everything))


def show(report: Report, everything: bool = False) -> None:
    if not sys.stdout.isatty():
        print(plain_text(report, everything))
        return
    from rich.console import Console
    from rich.padding import Padding
    from rich.text import Text

    console = Console()
    for line in _lines(report, everything):
        text = Text.assemble(*line.parts, no_wrap=not line.wraps, overflow="fold" if line.wraps else "ellipsis")
        console.print(Padding.indent(text, line.indent) if line.indent else text)


def _lines(report: Report, everything: bool) -> Iterator[_Line]:
    yield _Line(0, [(printable(report.name), "bold"), (f": {headline(report)}", "")])
    for section in sections(report):
        yield _Line(0, [])
        yield from _section(section, everything)


def _section(section: Section, everything: bool) -> Iterator[_Line]:
    limit = len(section.groups) if everything else GROUPS_SHOWN
    yield _Line(0, [(f"{section.question} ", "bold"), (section.answer, _STYLES[section.tone])])
    if section.rows:
        header, *rows = table([section.header, *section.rows], "<" + ">" * (len(section.header) - 1))
        yield _Line(2, [(header, "dim")], wraps=False)
        yield from (_Line(2, [(row, "")], wraps=False) for row in rows)
    yield from (_Line(2, [(note, "dim")]) for note in section.notes)
    if section.groups:
        yield _Line(0, [])
    for group in section.groups[:limit]:
        yield from _finding(group)
        if everything and len(group.operators) > 1:
            yield _Line(4, [(" ".join(f"#{operator.index}" for operator in group.operators), "dim")])
    if hidden := len(section.groups[limit:]):
        yield _Line(2, [(f"and {count(hidden, 'more finding')}; see --all, --html or --json", "dim")])


def _finding(group: Group) -> Iterator[_Line]:
    example = ("such as " if len(group.operators) > 1 else "") + mention(group.operators[0])
    yield _Line(2, [(group.outcome, _STYLES[group.tone]), (f": {group.names}, ", ""), (example, "dim")])
    yield _Line(4, [(group.reason, "")])
    if group.fix:
        yield _Line(4, [("fix: ", "bold cyan"), (group.fix, "")])
