"""Splits a graph between NNAPI and the CPU."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from nnshim.findings import Operator


def take_turns(operators: Sequence[Operator], chosen: set[int]) -> tuple[tuple[int, ...], ...]:
    """NNAPI and the CPU take turns, and each turn runs all of that side's operators whose inputs are ready."""
    if len(chosen) == len(operators):
        whole = tuple([operator.index for operator in operators if not operator.unpacks_weights])
        return (whole,) if whole else ()
    turn_of: dict[int, int] = {}
    turns: defaultdict[int, list[int]] = defaultdict(list)
    starts_delegated = None
    for operator in operators:
        if operator.unpacks_weights:
            continue
        delegated = operator.index in chosen
        if starts_delegated is None:
            starts_delegated = delegated
        turn = max([0] + [turn_of[tensor] for tensor in operator.inputs if tensor in turn_of])
        if (turn % 2 == 0) != (delegated == starts_delegated):
            turn += 1
        for edge in operator.outputs:
            turn_of[edge.id] = turn
        if delegated:
            turns[turn].append(operator.index)
    return tuple(tuple(turns[turn]) for turn in sorted(turns))
