"""What `nnshim.check` finds, as data."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from nnshim.errors import InvalidError
from nnshim.versions import feature_level_of
from nnshim.tensors import Port


class Finding(NamedTuple):
    """One reason why something turns an operator down."""

    by: str  # a backend's name, "importer", "converter", "nnapi" or "delegate"
    rule: str
    operand: str = ""
    value: str = ""
    fix: str = ""
    level: int | None = None  # for "nnapi" and "delegate", the feature level that lifts it, if one does

    def bars(self, level: int) -> bool:
        return self.level is None or self.level > level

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
    folded: bool = field(default=False, repr=False)  # nnshim settles it at compilation
    deferred: bool = field(default=False, repr=False)  # a faster backend may take it once its shapes are known
    unpacks_weights: bool = field(default=False, repr=False)  # the delegate does so itself, outside any partition

    def fits(self, level: int) -> bool:
        return self.fits_from is not None and self.fits_from <= level

    def reasons(self, level: int) -> list[str]:
        """Everything that stands between it and the first backend, or NNAPI at this feature level."""
        return [str(finding) for finding in (*self.declined, *(f for f in self.barriers if f.bars(level)))]


@dataclass(frozen=True)
class Android:
    """What an app on one version of Android hands to a driver that takes all that NNAPI allows."""

    version: str
    feature_level: int
    operators_fit: int
    macs_fit: int
    partitions_found: int
    partitions: tuple[tuple[int, ...], ...] = field(repr=False)  # the operators of each one that is kept
    operators_delegated: int
    macs_delegated: int
    crossing_bytes: int  # of the tensors that pass between a partition and the CPU or another partition, in each run


@dataclass(frozen=True)
class Departure:
    """A result that lies farther from the reference backend's than rounding explains."""

    where: str
    operator: int | None
    detail: str


@dataclass(frozen=True)
class Verification:
    layers: int  # how many were compared, each on the reference's inputs
    departure: Departure | None  # the first
    output_drift: float  # the largest difference in a whole run's outputs, as a share of the largest value
    note: str = ""


@dataclass(frozen=True, repr=False)
class Report:
    """The answers of `nnshim.check`. It is true if the model passes, so `assert nnshim.check(path)` makes a test."""

    name: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    backends: tuple[str, ...]
    operators: tuple[Operator, ...]
    android: tuple[Android, ...]  # empty for a Graph, which is past the point where NNAPI has a say
    imported: bool  # from a .tflite file, so TFLite's delegate has a say
    shapes: tuple[tuple[int, ...], ...] = ()  # at which the inputs were judged; empty if one is unknown
    notes: tuple[str, ...] = ()  # on how it was judged, such as at which shapes
    obstacle: str = ""  # what keeps nnshim from running the model, other than its operators
    target: Android | None = None
    verification: Verification | None = None

    @property
    def macs(self) -> int:
        return sum(operator.macs for operator in self.operators)

    @property
    def runs(self) -> bool:
        """Whether nnshim runs every operator."""
        return not self.obstacle and all(operator.backend for operator in self.operators)

    def share(self, backend: str) -> float:
        """The share of the MACs that a backend runs; of the operators, if the model has no MACs."""
        if backend not in self.backends:
            raise InvalidError(f"the report is on the backends {', '.join(self.backends)}, not {backend!r}")
        by_macs = self.macs > 0
        weights = [(operator.macs if by_macs else 1, operator.backend) for operator in self.operators]
        return sum(weight for weight, name in weights if name == backend) / max(sum(w for w, _ in weights), 1)

    def fits(self, android: float | str | None = None, *, level: int | None = None) -> bool:
        """Whether every operator fits a version of Android, or an NNAPI feature level; by default the latest."""
        if not self.android:
            raise InvalidError(f"{self.name} holds Arm NN layers, not NNAPI operations, so no Android version applies")
        if level is None:
            level = self.android[-1].feature_level if android is None else feature_level_of(android)
        return all(operator.fits(level) for operator in self.operators)

    def __bool__(self) -> bool:
        verified = self.verification is None or self.verification.departure is None
        return verified and (self.fits(level=self.target.feature_level) if self.target else self.runs)

    @property
    def level(self) -> int:
        """The feature level that the report is about: the target's, or else the latest."""
        return (self.target or self.android[-1]).feature_level if self.android else 0

    def to_dict(self) -> dict[str, Any]:
        """What `nnshim check --json` prints."""
        level = self.level
        return {
            "model": self.name,
            "ok": bool(self),
            "runs": self.runs,
            "macs": self.macs,
            "inputs": [port.to_dict() for port in self.inputs],
            "outputs": [port.to_dict() for port in self.outputs],
            "shapes": self.shapes,
            "notes": [note for note in (self.obstacle, *self.notes) if note],
            "android": [vars(version) for version in self.android],
            "verification": self.verification and asdict(self.verification),
            "operations": [
                {
                    "index": operator.index,
                    "name": operator.name,
                    "label": operator.label,
                    "backend": operator.backend,
                    "reasons": operator.reasons(level),
                    "macs": operator.macs,
                    "feature_level": operator.feature_level,
                    "fits_from": operator.fits_from,
                    "layers": operator.layers,
                    "findings": [finding._asdict() for finding in (*operator.declined, *operator.barriers)],
                }
                for operator in self.operators
            ],
        }

    def to_html(self) -> str:
        """One self-contained page, with the graph."""
        from nnshim.report import page

        return page.whole_page(self)

    def _repr_html_(self) -> str:
        from nnshim.report import page

        return page.notebook_fragment(self)

    def __repr__(self) -> str:
        from nnshim.report import terminal

        return terminal.plain_text(self)
