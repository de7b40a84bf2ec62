"""What the delegate says of one operator."""

from __future__ import annotations

from typing import NamedTuple

from nnshim import _core


class Refusal(NamedTuple):
    """One thing that keeps TFLite's NNAPI delegate from handing an operator to NNAPI."""

    operand: str  # "input 1 (shape)"; empty if it is about the whole operator
    value: str
    rule: str
    fix: str = ""
    level: int | None = None  # the feature level that lifts it; None if no level does


class Rewrite(NamedTuple):
    """A form that the delegate gives an operator, and that fits a lower feature level than the Model's operations."""

    description: str  # "int8 is passed as uint8"
    findings: tuple[_core.Finding, ...]  # on that form; they replace those on the Model's operations


class Delegation(NamedTuple):
    """The delegate's own view of an operator.

    An operator fits a feature level that lifts every refusal, and every finding on its rewrite or else its operations.
    """

    refusals: tuple[Refusal, ...] = ()
    rewrite: Rewrite | None = None
    folded: bool = False  # it only unpacks constant weights, which the delegate does itself: it splits no partition
