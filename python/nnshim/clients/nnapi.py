"""An app that calls NNAPI itself, so that NNAPI alone decides."""

from __future__ import annotations

from collections.abc import Sequence

from nnshim.clients.partitioning import take_turns
from nnshim.clients.protocol import Outcome
from nnshim.findings import Operator


class DirectClient:
    question = "Would Android's NNAPI take it?"

    def judge(self, operators: Sequence[Operator]) -> None:
        """NNAPI's findings stand."""

    def partition(self, operators: Sequence[Operator], level: int) -> Outcome:
        found = take_turns(operators, {operator.index for operator in operators if operator.fits(level)})
        return Outcome(found, len(found))
