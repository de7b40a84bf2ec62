"""A Report's graph as SVG. Each box is filled by what becomes of its operator, and tabbed by its NNAPI partition."""

from __future__ import annotations

from itertools import groupby
from xml.etree.ElementTree import Element, tostring

from nnshim.findings import Operator
from nnshim.report.causes import decisive
from nnshim.report.layout import BOX_HEIGHT, BOX_WIDTH, Point, lay_out
from nnshim.report.markup import asset, tag
from nnshim.report.result import Android, Report
from nnshim.report.summary import explain, mention, plainly
from nnshim.text import printable, scaled
from nnshim.versions import version_with

# Browsers slow down past this many boxes.
MOST_DRAWN = 5000

# A box's tab in one view, which also decides its fill. Any other is the number of a partition.
AT_FAULT, REFUSED, LEFT_OUT, FINE = "!", "\N{MULTIPLICATION SIGN}", "-", "\N{CHECK MARK}"


def drawn_operators(report: Report) -> list[Operator]:
    """Those that do work in a run or are in the way; of a larger model, the stretch around its gravest finding."""
    level, at_fault = report.level, set(report.judged.at_fault if report.android else ())
    operators = [
        o for o in report.operators if not o.folded or (report.android and not o.unpacks_weights) or o.barriers
    ]
    gravity = [(o.index in at_fault, o.backend is None, not o.fits(level), bool(o.declined)) for o in operators]
    first = gravity.index(max(gravity)) if gravity else 0
    start = max(0, min(first - MOST_DRAWN // 10, len(operators) - MOST_DRAWN))
    return operators[start : start + MOST_DRAWN]


def first_view(report: Report) -> int:
    """There is a view for each version of Android, and then one of nnshim's backends."""
    is_about_android = report.android and (report.target or report.runs or report.judged.failure)
    return report.android.index(report.judged) if is_about_android else len(report.android)


def draw(report: Report) -> Element:
    operators = drawn_operators(report)
    layout = lay_out(operators)
    tabs = [*(_android_tabs(operators, version) for version in report.android), _backend_tabs(report)]
    shown = first_view(report)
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


def _android_tabs(operators: list[Operator], version: Android) -> dict[int, str]:
    known = {index: str(number) for number, partition in enumerate(version.partitions, 1) for index in partition}
    known |= dict.fromkeys(version.at_fault, AT_FAULT)
    return {o.index: known.get(o.index, LEFT_OUT if o.fits(version.feature_level) else REFUSED) for o in operators}


def _backend_tabs(report: Report) -> dict[int, str]:
    tabs = {None: AT_FAULT, report.backends[0]: FINE}
    return {operator.index: tabs.get(operator.backend, REFUSED) for operator in report.operators}


def _curve(start: Point, end: Point) -> str:
    middle = (start[1] + end[1]) / 2
    return "M{:.0f} {:.0f}C{:.0f} {:.0f} {:.0f} {:.0f} {:.0f} {:.0f}".format(
        *start, start[0], middle, end[0], middle, *end
    )


def _box(report: Report, operator: Operator, top: Point, tabs: list[str], shown: int) -> Element:
    output = operator.outputs[0].type if operator.outputs else ""
    parts = [
        tag("title", _details(report, operator)),
        tag("rect", class_="body", width=BOX_WIDTH, height=BOX_HEIGHT, rx=6),
        tag("text", printable(operator.name, 21), class_="name", x=30, y=17),
        tag("text", printable(f"#{operator.index} {output}", 30), class_="type", x=30, y=32),
        tag("rect", class_="tab", x=3, y=3, width=21, height=BOX_HEIGHT - 6, rx=4),
        tag("text", tabs[shown], class_="mark", x=13.5, y=24),
    ]
    return tag(
        "g",
        *parts,
        id=f"operator-{operator.index}",
        class_="box",
        transform=f"translate({top[0] - BOX_WIDTH / 2:.0f} {top[1]:.0f})",
        tabindex=0,
        data_tab=tabs[shown],
        data_tabs=" ".join(tabs),
    )


def _details(report: Report, operator: Operator) -> str:
    work = scaled(operator.macs, "MACs") if operator.macs_known else "its MACs are not known"
    lines = [
        f"{printable(operator.name, 200)} {mention(operator)}",
        f"Gives {', '.join(edge.type for edge in operator.outputs[:4]) or 'nothing'}; {work}.",
        f"Runs on {operator.backend}." if operator.backend else "Nothing runs it.",
        *(f"    {explain(finding)}" for finding in operator.declined),
    ]
    if report.android:
        level = operator.fits_from
        lines.append(f"Fits NNAPI from Android {version_with(level)}." if level else "No version of Android takes it.")
    for finding, alike in groupby(report.android, lambda version: decisive(operator, version.feature_level)):
        if finding:
            first, *rest = (version.version for version in alike)
            versions = f"{first} to {rest[-1]}" if rest else first
            lines.append(f"    Android {versions}{', an error' if finding.fatal else ''}: {explain(finding)}")
            lines += [f"        Fix: {plainly(finding.fix)}"] if finding.fix else []
    return "\n".join(lines)
