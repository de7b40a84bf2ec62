"""One version of the file, with the client's verdict on each of its graphs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from nnshim.formats import Format
from nnshim.imported_model import ImportedModel
from nnshim.options import Shapes
from nnshim.report import Android, Report, check

_SHARE_DIGITS = 3  # a rewrite may add a few MACs, which is no gain in itself


class Setting(NamedTuple):
    """What all versions of one file have in common."""

    name: str
    path: Path | None
    format: Format
    android: float | str
    shapes: Mapping[str | None, Shapes | None]  # the user's, for each signature, the main one first


class Score(NamedTuple):
    """Greater is better."""

    works: float
    largest_share: float  # of the MACs
    delegated_share: float
    fewer_partitions: float
    fewer_on_cpu: float
    fewer_unfit: float


class Version:
    def __init__(self, setting: Setting, data: bytes | memoryview) -> None:
        self.setting, self.data = setting, data
        main, *others = setting.shapes
        first = ImportedModel(setting.name, setting.format, setting.format.read(memoryview(data), main, setting.path))
        self.models = {main: first} | {name: first.of_signature(name) for name in others if name is not None}
        self.reports = {
            name: check(model, android=setting.android, shapes=setting.shapes[name], remedies=False)
            for name, model in self.models.items()
        }

    @cached_property
    def score(self) -> Score:
        return Score(*map(sum, zip(*map(_score, self.reports.values()), strict=True)))

    def beats(self, other: Version) -> bool:
        """A gain in one graph makes up for no loss in another."""
        pairs = zip(self.reports.values(), other.reports.values(), strict=True)
        return self.score > other.score and all(_largest_share(a) >= _largest_share(b) for a, b in pairs)

    def troubles(self, *, only_failures: bool = False) -> Iterator[tuple[str | None, int]]:
        """The signature and index of each operator that NNAPI does not get."""
        for name, report in self.reports.items():
            target = target_of(report)
            is_spoilt = target.partitions_found and not target.partitions and not target.failure  # by one of them
            indices = target.at_fault if only_failures and not is_spoilt else left_out(report)
            yield from ((name, index) for index in sorted(indices))


def target_of(report: Report) -> Android:
    assert report.target
    return report.target


def left_out(report: Report) -> list[int]:
    """The operators that do not fit, or that fail the model."""
    at_fault, level = set(target_of(report).at_fault), report.level
    return [op.index for op in report.operators if op.index in at_fault or not op.fits(level)]


def _largest_share(report: Report) -> float:
    """Of the MACs, or of the operators if there are none."""
    work = [operator.macs for operator in report.operators] if report.macs else [1] * len(report.operators)
    shares = (sum(work[index] for index in partition) / sum(work) for partition in target_of(report).partitions)
    return round(max(shares, default=0), _SHARE_DIGITS)


def _score(report: Report) -> Score:
    target = target_of(report)
    if target.failure:
        return Score(0, 0, 0, 0, 0, 0)
    rest = target.operators_delegated - len(report.operators), -len(left_out(report))
    if not report.macs:  # a share of the operators would grow with any rewrite that adds some
        return Score(1, 0, bool(target.partitions), -len(target.partitions), *rest)
    delegated = round(target.macs_delegated / report.macs, _SHARE_DIGITS)
    return Score(1, _largest_share(report), delegated, -len(target.partitions), *rest)
