"""A Report on a terminal."""

from __future__ import annotations

import io
from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from nnshim.report.result import Report
from nnshim.report.summary import Group, Section, headline, mention, sections
from nnshim.text import count, printable, table

_STYLES = {"good": "bold green", "mixed": "bold yellow", "bad": "bold red", "plain": "dim"}
# With this many groups of findings under each question, a report fits one screen.
_GROUPS_SHOWN = 4


def show(report: Report, console: Console | None = None, everything: bool = False) -> None:
    console = console or Console()
    console.print(Text.assemble((printable(report.name), "bold"), ": ", headline(report)))
    for section in sections(report):
        console.print()
        console.print(Text.assemble((section.question, "bold"), " ", (section.answer, _STYLES[section.tone])))
        for part in _body(section, None if everything else _GROUPS_SHOWN):
            console.print(part)


def plain_text(report: Report) -> str:
    text = io.StringIO()
    show(report, Console(file=text, width=100, color_system=None, force_jupyter=False))
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _indented(text: Text, by: int) -> Padding:
    return Padding(text, (0, 0, 0, by), expand=False)


def _body(section: Section, limit: int | None) -> Iterator[RenderableType]:
    if section.rows:
        header, *rows = table([section.header, *section.rows], "<" + ">" * (len(section.header) - 1))
        yield Text(f"  {header}", "dim")
        yield from (Text(f"  {row}") for row in rows)
    yield from (_indented(Text(note, "dim"), 2) for note in section.notes)
    if section.groups:
        yield Text()
    for group in section.groups[:limit]:
        yield from _finding(group)
    if limit is not None and len(section.groups) > limit:
        yield Text(f"  and {count(len(section.groups) - limit, 'more finding')}; see --all, --html or --json", "dim")


def _finding(group: Group) -> Iterator[RenderableType]:
    example = ("such as " if len(group.operators) > 1 else "") + mention(group.operators[0])
    yield _indented(Text.assemble((group.outcome, _STYLES[group.tone]), f": {group.names}, ", (example, "dim")), 2)
    yield _indented(Text(group.reason), 4)
    if group.fix:
        yield _indented(Text.assemble(("fix: ", "bold cyan"), group.fix), 4)
