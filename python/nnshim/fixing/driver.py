"""`nnshim.fix`: finds the best version of a model, and hands it over only if its results are the original's."""

from __future__ import annotations

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from numbers import Real
from typing import Any, NamedTuple

from nnshim.compiled import compile
from nnshim.errors import InvalidError, UnsupportedError, about
from nnshim.files import Source, parse, read
from nnshim.fixing.comparing import Baseline, Comparison
from nnshim.fixing.protocol import OLDEST_ANDROID, Request, Rule
from nnshim.fixing.result import Change, Fixed, Leftover
from nnshim.fixing.search import Attempt, Search
from nnshim.fixing.version import Setting, Version, target_of
from nnshim.imported_model import ImportedModel
from nnshim.options import Shapes
from nnshim.report import check
from nnshim.versions import FEATURE_LEVELS, feature_level_of

_MOST_PASSES = 4


class _Pass(NamedTuple):
    search: Search
    attempt: Attempt


def fix(
    source: Source,
    *,
    android: float | str | None = None,
    shapes: Shapes | None = None,
    signature: str | None = None,
    tolerance: float | None = None,
    skip: Collection[str] = (),
    progress: Callable[[str], None] | None = None,
) -> Fixed:
    """Rewrite a model so that an app on this version of Android, by default the latest, hands more of it to NNAPI.

    Every signature is rewritten. `shapes` fixes the inputs of the main one, or of `signature`, which the reports are
    then about. A `tolerance` allows rewrites that move the outputs, by at most that share of their size. `skip` names
    rules to leave out, and `progress` is told of each step.

    Raises:
        UnsupportedError: The new file's results differ from the original's. The message names the rule.
    """
    android = next(reversed(FEATURE_LEVELS)) if android is None else android
    level = feature_level_of(android)
    if level < FEATURE_LEVELS[OLDEST_ANDROID]:
        raise InvalidError(f"fix rewrites models for Android {OLDEST_ANDROID} and later, not {android}")
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 < float(tolerance) < math.inf):
        raise InvalidError(f"expected a tolerance above 0, such as 0.01, not {tolerance!r}")
    announce = progress or (lambda step: None)

    announce("checking")
    original = _original(source, android, shapes, signature)
    setting, reports = original.setting, original.reports
    main = next(iter(reports))
    if shapes and not reports[main].runs and check(original.models[main]).runs:
        with about("the model does not take those shapes"):
            compile(original.models[main], shapes=shapes)
    judged = {name: report.shapes for name, report in reports.items()}
    request = Request(memoryview(original.data), setting.path, level, judged, [main] if shapes else [])
    search = Search(original, request, tolerance is not None, announce)
    skip = _known_rules(search, [skip] if isinstance(skip, str) else skip)
    passes = list(_passes(search, skip))
    best = passes[-1].attempt

    comparison = Comparison(None)
    if best.version is not original:
        announce("comparing the outputs")
        comparison = _require_agreement(passes, tolerance)
    counts = sum((Counter(each.attempt.counts) for each in passes), Counter[Rule[Any]]())
    return Fixed(
        data=bytes(best.version.data),
        changes=tuple(Change(rule.id, rule.sentence, times) for rule, times in counts.items()),
        report=best.version.reports[main],
        before=reports[main],
        size_before=len(original.data),
        shapes=dict(_changed_shapes(original, best.version)),
        left=tuple(_leftovers(best)),
        distance=comparison.distance,
        notes=(*passes[0].attempt.notes, *comparison.notes),
        format=setting.format,
        source=setting.path and setting.path.absolute(),
    )


def _original(source: Source, android: float | str, shapes: Shapes | None, signature: str | None) -> Version:
    contents, path = read(source)
    model = parse(contents, path, signature)
    if not isinstance(model, ImportedModel):
        raise InvalidError(f"{model.name} holds Arm NN layers, not NNAPI operations, so there is nothing to fix")
    if model.format.draft is None:
        raise UnsupportedError(f"fix has no rules for {model.format.name}")
    main = model.imported.signature
    by_signature = {main: shapes} | {name: None for name in model.signatures if name != main}
    return Version(Setting(model.name, path, model.format, android, by_signature), contents)


def _known_rules(search: Search, ids: Collection[str]) -> Collection[str]:
    known = [rule.id for rule in search.open().rules] if ids else []
    if unknown := [name for name in ids if name not in known]:
        raise InvalidError(f"there is no rule {unknown[0]!r}; the rules are {', '.join(known)}")
    return ids


def _passes(search: Search, skip: Collection[str]) -> Iterator[_Pass]:
    """Searches again from the best version until that finds no better, so that fixing a fixed file changes nothing."""
    for _ in range(_MOST_PASSES):
        yield _Pass(search, best := search.best(skip))
        if best.version is search.original or not any(best.version.troubles()):
            return
        search = search.onward(best.version)


def _require_agreement(passes: Sequence[_Pass], tolerance: float | None) -> Comparison:
    baseline, is_quantized = Baseline(passes[0].search.original), passes[0].attempt.is_quantized
    limit = tolerance if any(rule.lossy for each in passes for rule in each.attempt.counts) else None

    def compare(attempt: Attempt) -> Comparison:
        return baseline.compare(attempt.version, is_quantized=is_quantized, tolerance=limit)

    if (comparison := compare(passes[-1].attempt)).agrees:
        return comparison
    if math.isfinite(comparison.distance or 0):
        fault = f"moves the outputs by {comparison.distance:.2g} of their size, and the limit is {comparison.limit:.2g}"
    else:
        fault = "changes the outputs" + "".join(f" ({note})" for note in comparison.notes)
    search, best = next(each for each in passes if not compare(each.attempt).agrees)
    # The rules are dropped from the last to the first, since the later ones work on what the earlier ones wrote.
    unused = {rule.id for rule in search.open().rules} - {rule.id for rule in best.counts}
    for rule in reversed(best.counts):
        unused.add(rule.id)
        if compare(deque(search.rounds(unused), maxlen=1)[0]).agrees:
            raise UnsupportedError(f"the rule {rule.id!r} ({rule.sentence}) {fault}; skip it to apply the others")
    raise UnsupportedError(f"fixing the shapes {fault}")


def _changed_shapes(original: Version, fixed: Version) -> Iterator[tuple[str, tuple[int, ...]]]:
    for name, model in original.models.items():
        for old, new in zip(model.inputs, fixed.models[name].inputs, strict=True):
            if new.shape is not None and new.shape != old.shape:
                yield new.name, tuple(size or 0 for size in new.shape)


def _leftovers(attempt: Attempt) -> Iterator[Leftover]:
    reports = attempt.version.reports
    groups = defaultdict[tuple[str | None, str, str], list[tuple[int, str]]](list)
    for signature, index in attempt.version.troubles():
        report = reports[signature]
        operator = report.operators[index]
        barring = (finding for finding in operator.barriers if finding.bars(report.level))
        finding = max(barring, key=lambda each: each.fatal, default=None)
        reason = finding.statement if finding else target_of(report).failure or ""
        advice = attempt.declined.get((signature, index))
        cause = finding.id or finding.rule if finding else ""
        groups[signature, operator.name, cause].append((index, f"{reason}; {advice}" if advice else reason))
    for (signature, name, _), members in groups.items():
        yield Leftover(name, signature if len(reports) > 1 else None, tuple(i for i, _ in members), members[0][1])
