"""A Report's graph as SVG: each box is filled by its backend, and tabbed by its NNAPI partition."""

from __future__ import annotations

from xml.etree.ElementTree import Element, tostring

from nnshim.findings import Operator
from nnshim.report.layout import BOX_HEIGHT, BOX_WIDTH, Point, lay_out
from nnshim.report.markup import asset, tag
from nnshim.report.result import Android, Report
from nnshim.report.summary import decisive, explain, mention, plainly
from nnshim.text import printable, scaled
from nnshim.versions import version_with

# Browsers slow down, and nobody reads, past this many boxes.
MOST_DRAWN = 2000


def drawn_operators(report: Report) -> list[Operator]:
    """Those that do work in a run; of a larger model, the stretch around its most serious finding."""
    operators = [operator for operator in report.operators if not operator.folded]
    level = report.level
    gravity = [(o.backend is None, not o.fits(level), bool(o.declined)) for o in operators]
    first = gravity.index(max(gravity)) if gravity else 0
    start = max(0, min(first - MOST_DRAWN // 10, len(operators) - MOST_DRAWN))
    return operators[start : start + MOST_DRAWN]


def placement(report: Report, backend: str | None) -> str:
    return "unplaced" if backend is None else "first" if backend == report.backends[0] else "slower"


def draw(report: Report) -> Element:
    operators = drawn_operators(report)
    layout = lay_out(operators)
    tabs = [_tabs(operators, version) for version in report.android]
    shown = [version.feature_level for version in report.android].index(report.level) if report.android else None
    boxes = [
        _box(report, operator, layout.boxes[operator.index], [of[operator.index] for of in tabs], shown)
        for operator in operators
    ]
    edges = tag("path", class_="edges", d="".join(_curve(*ends) for ends in layout.curves))
    width, height = round(layout.width), round(layout.height)
    return tag(
        "svg",
        tag("style", asset("graph.css")),
        edges,
        *boxes,
        xmlns="http://www.w3.org/2000/svg",
        class_="graph",
        width=width,
        height=height,
        viewBox=f"0 0 {width} {height}",
    )


def picture(report: Report) -> str:
    """The text of a `.svg` file."""
    return tostring(draw(report), encoding="unicode")


def _tabs(operators: list[Operator], version: Android) -> dict[int, str]:
    """Each operator's partition; else whether it fits and is left out, or does not fit."""
    kept = {index: str(number) for number, partition in enumerate(version.partitions, 1) for index in partition}
    refused = "\N{MULTIPLICATION SIGN}"
    return {o.index: kept.get(o.index, "-" if o.fits(version.feature_level) else refused) for o in operators}


def _curve(start: Point, end: Point) -> str:
    middle = (start[1] + end[1]) / 2
    return "M{:.0f} {:.0f}C{:.0f} {:.0f} {:.0f} {:.0f} {:.0f} {:.0f}".format(
        *start, start[0], middle, end[0], middle, *end
    )


def _box(report: Report, operator: Operator, top: Point, tabs: list[str], shown: int | None) -> Element:
    output = operator.outputs[0].type if operator.outputs else ""
    parts = [
        tag("title", _details(report, operator)),
        tag("rect", class_="body", width=BOX_WIDTH, height=BOX_HEIGHT, rx=6),
        tag("text", printable(operator.name, 21), class_="name", x=30, y=17),
        tag("text", printable(f"#{operator.index} {output}", 30), class_="type", x=30, y=32),
    ]
    partition = "" if shown is None else tabs[shown]
    if shown is not None:
        parts.append(tag("rect", class_="tab", x=3, y=3, width=21, height=BOX_HEIGHT - 6, rx=4))
        parts.append(tag("text", partition, class_="partition", x=13.5, y=24))
    return tag(
        "g",
        *parts,
        id=f"operator-{operator.index}",
        class_=f"box {placement(report, operator.backend)}",
        transform=f"translate({top[0] - BOX_WIDTH / 2:.0f} {top[1]:.0f})",
        tabindex=0,
        data_partition=partition,
        data_partitions=" ".join(tabs),
    )


def _details(report: Report, operator: Operator) -> str:
    lines = [
        f"{printable(operator.name, 200)} {mention(operator)}",
        f"Gives {', '.join(edge.type for edge in operator.outputs[:4])}; {scaled(operator.macs, 'MACs')}.",
        f"Runs on {operator.backend}." if operator.backend else "Nothing runs it.",
        *(f"    {explain(finding)}" for finding in operator.declined),
    ]
    if report.android:
        level = operator.fits_from
        lines.append(f"Fits NNAPI from Android {version_with(level)}." if level else "No version of Android takes it.")
    for finding in decisive(operator):
        lines.append(f"    {explain(finding)}")
        if finding.fix:
            lines.append(f"    Fix: {plainly(finding.fix)}")
    return "\n".join(lines)
