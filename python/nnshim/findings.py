"""What is known of each operator of a model, as the clients and the report pass it around."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple


class Finding(NamedTuple):
    """One reason why something turns an operator down."""

    by: str  # a backend's name, "importer", "converter", "nnapi", or a client's name
    rule: str
    operand: str = ""
    value: str = ""
    fix: str = ""
    level: int | None = None  # for "nnapi" and a client, the feature level that lifts it, if one does
    id: str = ""  # of the rule, the same whatever the operator and its values
    since: int = 1  # the first feature level at which it arises
    fatal: bool = False  # the app gets an error, where otherwise the operator stays on the CPU
    mended_by: str = ""  # the id of the rule by which `nnshim fix` would rewrite the operator, if it has one

    def bars(self, level: int) -> bool:
        return self.since <= level and (self.level is None or self.level > level)

    @property
    def statement(self) -> str:
        """As in "input 0 (input) is rank 5; LOGISTIC takes rank 1 to 4"."""
        return f"{self.operand} is {self.value}; {self.rule}" if self.operand else self.rule

    def __str__(self) -> str:
        return f"{self.by}: {self.statement}" + (f" (fix: {self.fix})" if self.fix else "")


class Edge(NamedTuple):
    """A tensor that an operator computes."""

    id: int
    type: str
    nbytes: int  # 0 if its shape is not known before running
    shape: tuple[int, ...] | None = None


@dataclass(slots=True)  # a frozen one takes five times as long to make
class Operator:
    """One of the file's operators, or one layer of a Graph."""

    index: int
    name: str  # "CONV_2D"
    label: str  # the model's own name for it
    macs: int
    backend: str | None  # None if nothing runs it
    declined: tuple[Finding, ...]  # why no faster backend does
    feature_level: int | None  # the lowest at which NNAPI can express it
    fits_from: int | None  # the lowest feature level at which an app hands it to NNAPI
    barriers: tuple[Finding, ...]  # what keeps it from feature level 1
    layers: tuple[str, ...] = field(repr=False)
    inputs: tuple[int, ...] = field(repr=False)  # the ids of the tensors that it reads, other than constants
    outputs: tuple[Edge, ...] = field(repr=False)
    folded: bool = field(default=False, repr=False)  # it is constant-folded
    deferred: bool = field(default=False, repr=False)  # a faster backend may take it once its shapes are known
    unpacks_weights: bool = field(default=False, repr=False)  # the client does so itself, outside any partition
    macs_known: bool = field(default=True, repr=False)  # else `macs` is only the part that could be counted

    def fits(self, level: int) -> bool:
        if self.fits_from is not None and self.fits_from <= level:
            return True
        return bool(self.barriers) and not any(finding.bars(level) for finding in self.barriers)

    def reasons(self, level: int) -> list[str]:
        """Everything that stands between it and the first backend, or NNAPI at this feature level."""
        return [str(finding) for finding in (*self.declined, *(f for f in self.barriers if f.bars(level)))]


def lowest_level(findings: Iterable[Finding]) -> int | None:
    """The feature level that lifts them all, if one does."""
    levels = [finding.level or math.inf for finding in findings]
    return None if math.inf in levels else int(max(levels, default=1))
