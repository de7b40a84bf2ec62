"""Splits a graph between NNAPI and the CPU."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from nnshim.findings import Operator


def take_turns(operators: Sequence[Operator], chosen: set[int]) -> tuple[tuple[int, ...], ...]:
    """The partitions of the chosen operators, but for those that only unpack weights."""
    if len(chosen) == len(operators):
        whole = tuple([operator.index for operator in operators if not operator.unpacks_weights])
        return (whole,) if whole else ()
    working = (operator for operator in operators if not operator.unpacks_weights)
    return alternate(((o.index, o.inputs, [edge.id for edge in o.outputs]) for o in working), chosen)


def alternate(
    steps: Iterable[tuple[int, Iterable[Hashable], Iterable[Hashable]]], chosen: set[int]
) -> tuple[tuple[int, ...], ...]:
    """NNAPI and the CPU take turns, and each turn runs all of that side's steps whose inputs are ready.

    A step is its index, what it reads and what it writes.
    """
    turn_of: dict[Hashable, int] = {}
    turns: defaultdict[int, list[int]] = defaultdict(list)
    starts_delegated = None
    for index, reads, writes in steps:
        delegated = index in chosen
        if starts_delegated is None:
            starts_delegated = delegated
        turn = max([0] + [turn_of[tensor] for tensor in reads if tensor in turn_of])
        if (turn % 2 == 0) != (delegated == starts_delegated):
            turn += 1
        for tensor in writes:
            turn_of[tensor] = turn
        if delegated:
            turns[turn].append(index)
    return tuple(tuple(turns[turn]) for turn in sorted(turns))
