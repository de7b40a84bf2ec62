"""Applies rules to what the client turns down, asks it again, and keeps the best version that it has seen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from nnshim.fixing.protocol import DeclinedError, Draft, Request, Rule, Stage
from nnshim.fixing.version import Version

# What one rule writes may need another, but such chains are short. This ends one that is not.
_MOST_ROUNDS = 24

Place = tuple[str | None, int]  # an operator's signature and index


@dataclass
class Attempt:
    """A version, and how it came about."""

    version: Version
    counts: dict[Rule[Any], int]  # in the order of first use
    is_quantized: bool
    notes: Sequence[str] = ()
    doubtful: Collection[str] = ()  # the rules that led to an operator which NNAPI still does not get, or are costly
    declined: dict[Place, str] = field(default_factory=dict)  # why a rule left an operator alone


class Search:
    def __init__(self, original: Version, request: Request, lossy: bool, announce: Callable[[str], None]) -> None:
        self.original, self._request, self._lossy, self._announce = original, request, lossy, announce

    def open(self) -> Draft[Any]:
        opener = self.original.setting.format.draft
        assert opener
        return opener(self._request)

    def onward(self, version: Version) -> Search:
        """The search that a user would start by fixing that version."""
        request = self._request._replace(contents=memoryview(version.data), shapes_given=())
        return Search(version, request, self._lossy, self._announce)

    def best(self, skip: Collection[str]) -> Attempt:
        """Leaves out each rule whose work stays on the CPU, unless the model is worse without it."""
        skipped = set(skip)
        best = self._first_best(skipped)
        for doubtful in sorted(best.doubtful):
            if doubtful in best.doubtful:
                other = self._first_best(skipped | {doubtful})
                if not best.version.beats(other.version):
                    best = other
                    skipped.add(doubtful)
        return best

    def _first_best(self, skip: Collection[str]) -> Attempt:
        """Whatever gains nothing after it is dropped."""
        return reduce(lambda best, now: now if now.version.beats(best.version) else best, self.rounds(skip))

    def rounds(self, skip: Collection[str]) -> Iterator[Attempt]:
        """The original, and the version after each round. An attempt's `declined` is filled in by the next."""
        draft, counts = self.open(), Counter[Rule[Any]]()
        rules = [rule for rule in draft.rules if rule.id not in skip and not rule.follows]
        followers = [rule for rule in draft.rules if rule.id not in skip and rule.follows]
        version = self._written(draft) if self._request.shapes_given else self.original
        for number in range(1, _MOST_ROUNDS + 1):
            self._announce(f"rewriting, round {number}")
            nodes = {name: draft.operators(name) for name in version.reports}
            in_vain = {rule for name, index in version.troubles() for rule in draft.makers(nodes[name][index])}
            doubtful = {rule.id for rule in counts if rule.id in in_vain or (rule.costly and len(counts) > 1)}
            yield (now := Attempt(version, dict(counts), draft.is_quantized, tuple(draft.notes), doubtful))
            for stage in Stage:
                offered, only_failures = [rule for rule in rules if rule.stage is stage], stage is Stage.RETREAT
                places = version.troubles(only_failures=only_failures)
                applied = [self._mend(nodes[place[0]][place[1]], offered, now, place) for place in places]
                if not any(applied):  # or else the bodies may be about to go
                    inner = draft.inner_troubles(only_failures=only_failures)
                    applied = [self._mend(node, offered, now) for node in inner]
                if any(applied):
                    break
            else:
                return
            if due := [rule for rule in followers if any(other and other.id in rule.follows for other in applied)]:
                applied += [self._mend(node, due, now) for graph in nodes.values() for node in graph]
            counts.update(filter(None, applied))
            version = self._written(draft)

    def _written(self, draft: Draft[Any]) -> Version:
        return Version(self.original.setting, draft.write())

    def _mend(
        self, node: object, rules: Sequence[Rule[Any]], attempt: Attempt, place: Place | None = None
    ) -> Rule[Any] | None:
        for rule in rules:
            if not rule.applies(node):
                continue
            try:
                if rule.lossy and not self._lossy:
                    raise DeclinedError(f"given a tolerance, fix would {rule.sentence}")
                rule.apply(node)
            except DeclinedError as reason:
                if place:
                    attempt.declined.setdefault(place, str(reason))
            else:
                return rule
        return None
