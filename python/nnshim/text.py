"""Numbers and names as people read them."""

from __future__ import annotations

from collections.abc import Sequence


def printable(text: object, limit: int | None = None) -> str:
    """The text with control characters spelled out, so that a name from a model cannot steer a terminal.

    Past `limit` characters its start is dropped, since names in models tend to differ at the end.
    """
    shown = str(text)
    if limit is not None and len(shown) > limit:
        shown = "…" + shown[1 - limit :]
    if shown.isprintable():
        return shown
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in shown)


def short_name(name: str, limit: int = 48) -> str:
    """A converter joins the names of fused layers with semicolons. If they are too long, the first will do."""
    first, joined, _ = name.partition(";")
    return printable(f"{first};…" if joined and len(name) > limit else name, limit)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def scaled(number: float, unit: str) -> str:
    """As in "1.23 MB"."""
    for prefix in ("", "k", "M", "G"):
        if number < 999.5:
            return f"{number:.3g} {prefix}{unit}"
        number /= 1000
    return f"{number:,.3g} T{unit}"


def duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:,.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 0.9995e-3 else f"{seconds * 1e6:.3g} µs"


def percent(part: float, whole: float) -> str:
    """It says 0% or 100% only if that is exact."""
    if whole == 0:
        return "-"
    if part in (0, whole):
        return f"{part / whole:.0%}"
    share = part / whole
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"


def table(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """Lines of aligned columns. `alignments` has a "<" or a ">" for each."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    line = "  ".join(f"{{:{alignment}{width}}}" for alignment, width in zip(alignments, widths, strict=True))
    return [line.format(*row).rstrip() for row in rows]
