"""A Report as HTML: a page that needs no other file, or a fragment for a notebook."""

from __future__ import annotations

from xml.etree.ElementTree import Element, tostring

from nnshim.report.drawing import AT_FAULT, FINE, LEFT_OUT, REFUSED, draw, drawn_operators, first_view
from nnshim.report.markup import asset, tag
from nnshim.report.result import Report
from nnshim.report.summary import GROUPS_SHOWN, Group, Section, headline, mention, preamble, sections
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
        *(tag("p", line, class_="note") for line in (headline(report), *preamble(report))),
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
        *([tag("p", group.cost, class_="note")] if group.cost else []),
        *([tag("p", tag("b", "Fix: "), group.fix)] if group.fix else []),
        tag("p", *links, class_="note"),
        class_=f"finding {group.tone}-edge",
    )


def _graph(report: Report, drawn: set[int]) -> Element:
    hints = ["Choose an operator to see its reasons.", "Drag to move, and hold Ctrl and scroll to zoom."]
    if len(drawn) < len(report.operators):
        hints.append(
            f"The graph shows {len(drawn):,} of {len(report.operators):,}, and none that only unpacks weights."
        )
    overview = tag("canvas", class_="overview", aria_label="Overview of the whole graph")
    return tag(
        "main",
        _controls(report),
        _legend("android", {"1": "delegated", LEFT_OUT: "fits, on the CPU", REFUSED: "refused", AT_FAULT: "at fault"}),
        _legend("backends", {FINE: report.backends[0], REFUSED: "a slower backend", AT_FAULT: "not run"}),
        tag("div", tag("div", draw(report), class_="canvas"), overview, class_="stage"),
        tag("aside", "\n".join(hints), aria_live="polite"),
    )


def _controls(report: Report) -> Element:
    views = [*(f"Android {version.version}" for version in report.android), "nnshim's backends"]
    options = [tag("option", view) for view in views]
    options[first_view(report)].set("selected", "")
    return tag(
        "nav",
        tag("select", *options, aria_label="Colour by"),
        tag("button", "Next problem", id="next"),
        tag("input", type="search", placeholder="Search, or #12", aria_label="Search the operators"),
        tag("output"),
        tag("button", "\N{MINUS SIGN}", id="out", aria_label="Zoom out"),
        tag("button", "+", id="in", aria_label="Zoom in"),
        tag("button", "Fit", id="fit", title="Fit the graph's width"),
    )


def _legend(view: str, meanings: dict[str, str]) -> Element:
    keys = (tag("span", meaning, class_="key", data_tab=tab) for tab, meaning in meanings.items())
    return tag("div", *keys, class_="legend", id=f"{view}-legend")
