"""What `nnshim.check` finds, as data."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from nnshim.errors import InvalidError
from nnshim.findings import Operator
from nnshim.tensors import Port
from nnshim.versions import feature_level_of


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
    failure: str | None = None  # why the app gets an error, in which case there are no partitions
    at_fault: tuple[int, ...] = ()  # the operators that cause it
    note: str = ""
    partition_limit: int | None = None  # how many the client keeps
    inner_partitions: int = 0  # in the subgraphs of loops, branches and composites; `macs_delegated` counts them


@dataclass(frozen=True)
class Mismatch:
    """A result that lies farther from the reference backend's than rounding explains."""

    where: str
    operator: int | None
    detail: str


@dataclass(frozen=True)
class Verification:
    layers: int  # how many were compared, each on the reference's inputs
    mismatch: Mismatch | None  # the first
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
    question: str = "Would Android's NNAPI take it?"  # the client's
    shapes: tuple[tuple[int, ...], ...] = ()  # at which the inputs were judged; empty if one is unknown
    notes: tuple[str, ...] = ()  # on how it was judged, such as at which shapes
    obstacle: str = ""  # what keeps nnshim from running the model, other than its operators
    target: Android | None = None
    verification: Verification | None = None
    signature: str | None = None  # the one that was judged
    signatures: tuple[str, ...] = ()  # all that the file has

    @property
    def macs(self) -> int:
        return sum(operator.macs for operator in self.operators)

    @property
    def macs_known(self) -> bool:
        """False if `macs` leaves some out, such as those of a custom operator or of a loop with no fixed count."""
        return all(operator.macs_known for operator in self.operators)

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
        version = [version for version in self.android if version.feature_level <= level][-1:]
        fails = any(v.failure and (v.feature_level == level or not v.at_fault) for v in version)
        return not fails and all(operator.fits(level) for operator in self.operators)

    def __bool__(self) -> bool:
        verified = self.verification is None or self.verification.mismatch is None
        return verified and (self.fits(level=self.target.feature_level) if self.target else self.runs)

    @property
    def judged(self) -> Android:
        """The version that the report is about: the target, or else the latest."""
        return self.target or self.android[-1]

    @property
    def level(self) -> int:
        return self.judged.feature_level if self.android else 0

    def to_dict(self) -> dict[str, Any]:
        """What `nnshim check --json` prints."""
        level = self.level
        return {
            "model": self.name,
            "ok": bool(self),
            "runs": self.runs,
            "macs": self.macs,
            "macs_known": self.macs_known,
            "signature": self.signature,
            "signatures": self.signatures,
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
