"""What a format gives `fix`: a model that can be edited, and the rules that edit it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Generic, NamedTuple, Protocol, TypeVar

OLDEST_ANDROID = "10"  # for which rules are written

Node = TypeVar("Node")  # an operator, as the format's draft holds it
InputShapes = tuple[tuple[int, ...], ...]


class Stage(Enum):
    """A stage has its turn only when the earlier ones have nothing left to do."""

    REWRITE = auto()  # offered each operator that NNAPI does not get
    RETREAT = auto()  # offered each one that fails the whole model, to keep it on the CPU
    ARRANGE = auto()  # offered each one that stays on the CPU, to move it out of the way


class DeclinedError(Exception):
    """A rule that applies cannot go through, and has changed nothing. The message tells the user why."""


@dataclass(frozen=True)
class Rule(Generic[Node]):
    """One rewrite. Of the rules of a stage, an operator gets the first that applies and does not decline."""

    id: str  # "gelu"
    sentence: str  # "spell GELU out with MUL, ADD and LOGISTIC"
    applies: Callable[[Node], object]  # changes nothing, since `check` asks it too
    apply: Callable[[Node], None]
    stage: Stage = Stage.REWRITE
    lossy: bool = False  # it moves the results by more than rounding does, so the user must ask for it
    costly: bool = False  # it makes the file larger for a fault that other rules may end too, so it is tried without
    follows: Collection[str] = ()  # it mends nothing, and is offered every operator once one of these rules has applied


class Request(NamedTuple):
    """What a draft is opened with."""

    contents: memoryview  # which the format's reader has accepted
    path: Path | None
    level: int  # NNAPI's feature level
    shapes: Mapping[str | None, InputShapes]  # by signature, for rules that need fixed ones; empty if one is unknown
    shapes_given: Collection[str | None]  # the signatures whose shapes the user chose, which are fixed in any case


class Draft(Protocol[Node]):
    """A model being edited. A signature of None is the graph of a file that names none."""

    @property
    def rules(self) -> Sequence[Rule[Node]]: ...

    @property
    def is_quantized(self) -> bool:
        """Whether it has quantized activations, so that a change in a float's last place can grow to a step."""

    @property
    def notes(self) -> Sequence[str]:
        """What else the user should know of the file as last written."""

    def operators(self, signature: str | None) -> Sequence[Node]:
        """Those of the file as last written, or else as read, numbered as a report numbers them."""

    def inner_troubles(self, *, only_failures: bool = False) -> Sequence[Node]:
        """The operators that NNAPI does not get in the bodies of loops and branches, which no report lists."""

    def makers(self, node: Node) -> Collection[str]:
        """The ids of the rules that led to this operator."""

    def write(self) -> bytes:
        """The whole file. The same edits give the same bytes."""
