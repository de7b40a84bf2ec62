"""Gathers a Report: surveys a model at the right shapes, and partitions it for each version of Android."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from nnshim import _core
from nnshim.clients.protocol import App, Configurable
from nnshim.errors import Error, InvalidError, LimitError, about
from nnshim.files import Source, as_model
from nnshim.fixing.protocol import OLDEST_ANDROID
from nnshim.flexible import has_misfit, is_more_than_batch, workable_shapes
from nnshim.graph import Graph
from nnshim.imported_model import ImportedModel
from nnshim.model import Model
from nnshim.options import DEFAULT_BACKENDS, Shapes, left_to_default, make_options, shape_advice
from nnshim.report.partition import android_versions
from nnshim.report.result import Report
from nnshim.report.rows import ModelRows, graph_rows
from nnshim.versions import feature_level_of

# A backend may hold a tensor in a wider type, and its copy in a halo.
_MOST_PADDING = 8


def check(
    source: Source | Model | Graph,
    *,
    android: float | str | None = None,
    verify: bool = False,
    backends: Sequence[str] = DEFAULT_BACKENDS,
    shapes: Shapes | None = None,
    signature: str | None = None,
    max_partitions: int | None = None,
    nnapi_cpu: bool = False,
    remedies: bool = True,
    progress: Callable[[int, int], None] | None = None,
) -> Report:
    """Say who runs each operator and why, and which versions of Android would hand it to NNAPI.

    The report is true if nnshim runs every operator; with `android`, if every operator fits that version instead.
    `max_partitions` (0 for no limit) and `nnapi_cpu` are the options that an app gives the delegate.
    With `remedies`, each finding that `nnshim.fix` has a rule for says so, in place of advice to follow by hand.
    `verify` also runs the model, comparing each layer with the reference backend's, and calls `progress` with the
    layers done and their total.
    """
    level = None if android is None else feature_level_of(android)
    if max_partitions is not None and max_partitions < 0:
        raise InvalidError(f"max_partitions is {max_partitions}; expected a positive number, or 0 for no limit")
    model = as_model(source, signature).resized(shapes)
    if isinstance(model, Graph):
        report = _judge_graph(model, backends, shapes)
    else:
        report = _judge_model(model, backends, shapes, App(max_partitions=max_partitions, nnapi_cpu=nnapi_cpu))

    if report.runs:
        report = replace(report, obstacle=_memory_obstacle(model, report))
    if level is not None:
        report.fits(level=level)  # raises for a Graph
        report = replace(report, target=next(version for version in report.android if version.feature_level == level))
    if remedies and isinstance(model, ImportedModel):
        _add_remedies(model, report)
    if verify and report.runs:
        from nnshim.report.verify import verify_model

        judged = dict[str | int, Sequence[int]](enumerate(report.shapes)) or shapes
        with about("cannot verify"):
            report = replace(report, verification=verify_model(model, report.backends, judged, progress))
    return report


def _add_remedies(model: ImportedModel, report: Report) -> None:
    level, rules = report.level, {}
    left_out = [operator.index for operator in report.operators if not operator.fits(level)]
    if left_out and model.format.remedies and level >= feature_level_of(OLDEST_ANDROID):
        with suppress(Error):  # a file may be too damaged to rewrite, and still be judged
            rules = dict(model.format.remedies(model.imported, left_out, level))
    for index, rule in rules.items():
        operator, fix = report.operators[index], f"`nnshim fix` can {rule.sentence}"
        operator.barriers = tuple(
            finding._replace(fix=fix, mended_by=rule.id) if finding.bars(level) else finding
            for finding in operator.barriers
        )


def _memory_obstacle(model: Model | Graph, report: Report) -> str:
    """Only a compilation knows how much memory a run needs, so a model that might be past the limit is compiled."""
    tensor_bytes = sum(edge.nbytes for operator in report.operators for edge in operator.outputs)
    if tensor_bytes * _MOST_PADDING > _core.MAX_ARENA_BYTES:
        shapes = model.expected_shapes(dict[str | int, Sequence[int]](enumerate(report.shapes)))
        with suppress(Error):
            try:
                _core.compile(model.core, make_options(report.backends, shapes=shapes))
            except LimitError as error:
                return str(error)
    return ""


def _judge_graph(graph: Graph, backends: Sequence[str], shapes: Shapes | None) -> Report:
    expected = graph.expected_shapes(shapes)
    options = make_options(backends, shapes=expected)
    operators = tuple(graph_rows(graph.core, options))
    return Report(
        graph.name, graph.inputs, graph.outputs, tuple(options.backends), operators, (), shapes=tuple(expected)
    )


def _judge_model(model: Model, backends: Sequence[str], shapes: Shapes | None, app: App) -> Report:
    inputs, imported = model.inputs, model.imported if isinstance(model, ImportedModel) else None
    expected = model.expected_shapes(shapes)
    options = make_options(backends, shapes=expected)
    survey = _core.survey_model(model.core, options)

    note = ""
    if advice := shape_advice(inputs, shapes):
        misfit = bool(expected) and has_misfit(model, *survey)
        why = "the file's default"
        if misfit and (workable := workable_shapes(model, shapes)):
            expected, why = model.expected_shapes(workable), "as the file's default is too small"
            survey = _core.survey_model(model.core, make_options(backends, shapes=expected))
        if not expected:
            note = f"Judged without shapes; {advice}."
        elif misfit or is_more_than_batch(inputs, shapes):
            note = f"Judged at {list(expected[left_to_default(inputs, shapes)[0]])}, {why}; {advice}."

    operators = tuple(ModelRows(model, options.backends, *survey, imported.stand_ins if imported else {}))
    client = model.client()
    if isinstance(client, Configurable):
        client.configure(app._replace(input_shapes=tuple(expected[: len(inputs)])))
    elif app != App():
        raise InvalidError(f"{model.name} does not reach NNAPI through the delegate, so its options do not apply")
    client.judge(operators)
    return Report(
        name=model.name,
        inputs=inputs,
        outputs=model.outputs,
        backends=tuple(options.backends),
        operators=operators,
        android=android_versions(operators, client),
        question=client.question,
        shapes=tuple(expected[: len(inputs)]),
        notes=(*filter(None, [note]), *(imported.notes if imported else ())),
        obstacle=str(imported.obstacle or "") if imported else "",
        signature=imported.signature if imported else None,
        signatures=imported.signatures if imported else (),
    )
