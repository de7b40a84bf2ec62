"""All that the report knows of a client."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from nnshim.findings import Operator


class Outcome(NamedTuple):
    """What a client does with a model at one feature level."""

    partitions: tuple[tuple[int, ...], ...] = ()  # the operators of each one that it hands to NNAPI
    partitions_found: int = 0  # those included that it then leaves on the CPU
    failure: str | None = None  # why the app gets an error, in which case nothing is handed over
    at_fault: tuple[int, ...] = ()  # the operators that cause it
    note: str = ""  # for the reader, on how the partitions came about
    partition_limit: int | None = None  # how many it keeps of those that it finds
    inner_partitions: int = 0  # those that it hands over within the subgraphs that operators run
    inner_macs: int = 0  # of those, in one run of the model


class App(NamedTuple):
    """What an app sets before it hands a model to a client."""

    input_shapes: tuple[tuple[int, ...], ...] = ()
    max_partitions: int | None = None  # None for the client's default, and 0 for no limit
    nnapi_cpu: bool = False  # NNAPI's own CPU device may run operations too


class Client(Protocol):
    @property
    def question(self) -> str:
        """What the report asks of it, such as "Would Android's NNAPI take it?"."""

    def judge(self, operators: Sequence[Operator]) -> None:
        """Each operator comes with NNAPI's own findings. Replaces its `barriers` and `fits_from` with the client's."""

    def partition(self, operators: Sequence[Operator], level: int) -> Outcome:
        """Splits the judged operators between NNAPI and the CPU."""


@runtime_checkable
class Configurable(Protocol):
    """A client whose answer depends on the app."""

    def configure(self, app: App) -> None:
        """Comes before `judge`."""
