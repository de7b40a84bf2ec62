"""What `nnshim.fix` gives."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from nnshim import _core, destinations
from nnshim.errors import InvalidError
from nnshim.files import StrPath, as_path
from nnshim.fixing.version import left_out, target_of
from nnshim.formats import Format
from nnshim.report import Report
from nnshim.text import count, percent, printable, scaled, table

_LEFTOVERS_SHOWN = 8


class Change(NamedTuple):
    rule: str  # its id, which `skip` takes
    sentence: str
    operators: int  # how many it was applied to


class Leftover(NamedTuple):
    """Operators of one kind that NNAPI does not get from the new file."""

    name: str
    signature: str | None
    indices: tuple[int, ...]
    reason: str


@dataclass(frozen=True, repr=False)
class Fixed:
    """A rewritten model. It is true if NNAPI gets all of it."""

    data: bytes
    changes: tuple[Change, ...]
    report: Report  # of the new file
    before: Report
    size_before: int
    shapes: Mapping[str, tuple[int, ...]]  # the inputs that were flexible or had another shape, by name
    left: tuple[Leftover, ...]
    distance: float | None  # how far the outputs moved, as a share of their L1 norm; None if they were not compared
    notes: tuple[str, ...]
    format: Format
    source: Path | None

    def __bool__(self) -> bool:
        return not self.left and not target_of(self.report).failure

    def save(self, path: StrPath) -> None:
        """Write the new file. If that fails, a file that was at `path` stays whole.

        Raises:
            InvalidError: The original, or a file of another kind, is at `path`.
        """
        path = as_path(path)
        require_destination(path, self.format, self.source)
        _core.write_file(path, self.data)

    def to_dict(self) -> dict[str, Any]:
        """What `nnshim fix --json` prints."""
        return {
            "model": self.before.name,
            "ok": bool(self),
            "changes": [change._asdict() for change in self.changes],
            "shapes": dict(self.shapes),
            "before": {"bytes": self.size_before, "macs": self.before.macs, **vars(target_of(self.before))},
            "after": {"bytes": len(self.data), "macs": self.report.macs, **vars(target_of(self.report))},
            "distance": self.distance,
            "left": [leftover._asdict() for leftover in self.left],
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return "\n".join(map(printable, self._lines()))

    def _lines(self) -> Iterator[str]:
        done = count(sum(change.operators for change in self.changes), "rewrite")
        idle = "no rewrite is needed" if self else "no rewrite helps"
        yield f"{self.before.name}, for Android {target_of(self.report).version}: {done if self.changes else idle}"
        rows = [(f"{change.operators:,}", change.rule, change.sentence) for change in self.changes]
        yield from (f"  {line}" for line in (table(rows, "><<") if rows else ()))
        yield ""
        is_new = bool(self.changes or self.shapes)
        yield f"{'Before' if is_new else 'Unchanged'}, {scaled(self.size_before, 'B')}: {_verdict(self.before)}."
        if is_new:
            yield f"After, {scaled(len(self.data), 'B')}: {_verdict(self.report)}."
        yield from (f"Input {name!r} now has the fixed shape {list(shape)}." for name, shape in self.shapes.items())
        if self.distance is not None:
            moved = f"moved by {self.distance:.1e} of their size" if self.distance else "are the same"
            yield f"On random inputs, the outputs {moved}."
        yield from self.notes
        if self.left:
            yield ""
            yield "Left on the CPU:" if not target_of(self.report).failure else "Left:"
        for leftover in self.left[:_LEFTOVERS_SHOWN]:
            where = f" in {leftover.signature!r}" if leftover.signature else ""
            yield f"  {len(leftover.indices):,} {leftover.name}{where}, from #{leftover.indices[0]}: {leftover.reason}"
        if hidden := len(self.left[_LEFTOVERS_SHOWN:]):
            yield f"  and {count(hidden, 'more kind')}; see --json"


def require_destination(path: Path, format_: Format, source: Path | None) -> None:
    suffix = path.suffix.lower()
    kinds = (*destinations.MODELS.values(), destinations.ARMNN)
    if suffix != format_.suffix and any(suffix in kind.suffixes for kind in kinds):
        raise InvalidError(f"{path}: fix writes {format_.name}, so the name cannot end in {suffix}")
    destinations.require_replaceable(path, destinations.MODELS[format_], [source] if source else [])


def _verdict(report: Report) -> str:
    target = target_of(report)
    if target.failure:
        return f"the app gets an error at {target.failure.rstrip('.')}"
    if not target.partitions:
        return "NNAPI gets nothing"
    if report.macs:
        share = f"{percent(target.macs_delegated, report.macs)} of the MACs"
    else:
        share = f"{percent(target.operators_delegated, len(report.operators))} of the operators"
    left = len(left_out(report))
    rest = f", with {count(left, 'operator')} left on the CPU" if left else ""
    return f"NNAPI gets {share} in {count(len(target.partitions), 'partition')}{rest}"
