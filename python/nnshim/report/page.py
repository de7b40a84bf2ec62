"""A Report as HTML: a page that needs no other file, or a fragment for a notebook."""

from __future__ import annotations

from xml.etree.ElementTree import Element, tostring

from nnshim.report.drawing import draw, drawn_operators, placement
from nnshim.report.markup import asset, tag
from nnshim.report.result import Report
from nnshim.report.summary import GROUPS_SHOWN, Group, Section, headline, mention, sections
from nnshim.text import count, printable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
_MOST_GROUPS = 100
_MOST_LINKS = 8


def whole_page(report: Report) -> str:
    drawn = {operator.index for operator in drawn_operators(report)}
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{printable(report.name)}: nnshim check"),
        tag("style", asset("summary.css"), asset("page.css")),
    )
    body = tag("body", _summary(report, drawn), _graph(report, drawn), tag("script", asset("page.js")))
    return "<!doctype html>\n" + _html(tag("html", head, body, lang="en"))


def notebook_fragment(report: Report) -> str:
    return _html(tag("div", tag("style", asset("summary.css")), _summary(report, set())))


def _html(element: Element) -> str:
    return tostring(element, encoding="unicode", method="html")


def _summary(report: Report, drawn: set[int]) -> Element:
    return tag(
        "div",
        tag("h1", printable(report.name)),
        tag("p", headline(report), class_="note"),
        *(_section(section, drawn) for section in sections(report)),
        class_="nnshim-summary",
    )


def _section(section: Section, drawn: set[int]) -> Element:
    parts = [tag("h2", section.question), tag("p", section.answer, class_=f"answer {section.tone}")]
    if section.rows:
        header = tag("tr", *(tag("th", cell) for cell in section.header))
        parts.append(tag("table", header, *(tag("tr", *(tag("td", cell) for cell in row)) for row in section.rows)))
    parts += [tag("p", note, class_="note") for note in section.notes]
    findings = [_finding(group, drawn) for group in section.groups[:_MOST_GROUPS]]
    if len(section.groups) > _MOST_GROUPS:
        findings.append(tag("p", "The JSON report has the rest.", class_="note"))
    parts += findings[:GROUPS_SHOWN]
    if more := len(section.groups[GROUPS_SHOWN:]):
        parts.append(tag("details", tag("summary", count(more, "more finding")), *findings[GROUPS_SHOWN:]))
    return tag("section", *parts)


def _finding(group: Group, drawn: set[int]) -> Element:
    links: list[Element | str] = []
    for position, operator in enumerate(group.operators[:_MOST_LINKS]):
        text = f"#{operator.index}" if position else mention(operator)
        links += [tag("a", text, href=f"#operator-{operator.index}") if operator.index in drawn else text, " "]
    if len(group.operators) > _MOST_LINKS:
        links.append(f"and {len(group.operators) - _MOST_LINKS:,} more")
    return tag(
        "div",
        tag("p", tag("b", group.outcome, class_=group.tone), f": {group.names}"),
        tag("p", group.reason),
        *([tag("p", tag("b", "Fix: "), group.fix)] if group.fix else []),
        tag("p", *links, class_="note"),
        class_=f"finding {group.tone}-edge",
    )


def _graph(report: Report, drawn: set[int]) -> Element:
    used = sorted({operator.backend for operator in report.operators}, key=(*report.backends, None).index)
    legend = [tag("span", backend or "not run", class_=f"key {placement(report, backend)}") for backend in used]
    if report.android:
        options = [
            tag("option", version.version, **({"selected": ""} if version.feature_level == report.level else {}))
            for version in report.android
        ]
        legend.append(tag("label", "Tabs number the NNAPI partitions on Android ", tag("select", *options)))
    hints = ["Choose an operator to see its reasons."]
    if report.android:
        hints.append("A red tab marks one that this version refuses; a grey one fits, but is not delegated.")
    if len(drawn) < len(report.operators):
        hints.append(f"The graph shows {len(drawn):,} of {len(report.operators):,}, and none that is free in a run.")
    return tag(
        "main",
        tag("nav", *legend),
        tag("div", draw(report), class_="canvas"),
        tag("aside", "\n".join(hints), aria_live="polite"),
    )
