"""Gathers a Report from the validation table, the Converter, the backends and the importer's notes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from nnshim import _core
from nnshim.codes import OperationCode
from nnshim.files import Source, as_model
from nnshim.graph import Graph
from nnshim.model import Model
from nnshim.options import DEFAULT_BACKENDS, Shapes, make_options
from nnshim.report.partition import TFLITE_PARTITIONS, android_versions
from nnshim.report.result import Edge, Finding, Operator, Report
from nnshim.report.versions import feature_level_of
from nnshim.tensors import ElementType, describe
from nnshim.text import without_operation

if TYPE_CHECKING:
    from nnshim import tflite


def check(
    source: Source | Model | Graph,
    *,
    android: float | str | None = None,
    verify: bool = False,
    backends: Sequence[str] = DEFAULT_BACKENDS,
    shapes: Shapes | None = None,
    signature: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Report:
    """Say who runs each operator and why, and which versions of Android would hand it to NNAPI.

    The report is true if nnshim runs every operator; with `android`, if every operator fits that version instead.
    `verify` also runs the model, comparing each layer with the reference backend's, and calls `progress` with the
    layers done and their total.
    """
    level = None if android is None else feature_level_of(android)
    model = as_model(source, signature)
    options = make_options(backends, shapes=model.expected_shapes(shapes))
    imported = isinstance(model, Model) and model.imported is not None
    if isinstance(model, Graph):
        operators, versions = tuple(_layers(model.core, options)), None
    else:
        operators = tuple(_ModelJudge(model, options).operators())
        versions = android_versions(operators, TFLITE_PARTITIONS if imported else None)
    report = Report(
        model.name, model.inputs, model.outputs, tuple(options.backends), operators, versions or (), imported
    )

    if level is not None:
        report.fits(level=level)  # raises for a Graph
        report = replace(report, target=next(version for version in report.android if version.feature_level == level))
    if verify and report.runs:
        from nnshim.report.verify import verify_model

        report = replace(report, verification=verify_model(model, options.backends, shapes, progress))
    return report


def _edge(index: int, element: _core.Element, shape: tuple[int, ...] | None) -> Edge:
    type_ = ElementType(*element)
    nbytes = 0 if shape is None else math.prod(shape) * type_.storage.itemsize
    return Edge(index, describe(type_.dtype, shape), nbytes)


def _declined(supports: Iterable[_core.Support]) -> tuple[Finding, ...]:
    refusals = (refusal for support in supports for refusal in support.refusals)
    return tuple(dict.fromkeys(Finding(by, without_operation(reason)) for by, reason in refusals))


def _barriers(by: str, findings: Iterable[_core.Finding | tflite.Refusal]) -> tuple[Finding, ...]:
    return tuple(dict.fromkeys(Finding(by, f.rule, f.operand, f.value, f.fix, f.level) for f in findings))


def _lowest_level(findings: Iterable[Finding]) -> int | None:
    levels = [finding.level or math.inf for finding in findings]
    return None if math.inf in levels else int(max(levels, default=1))


def _layers(graph: _core.Graph, options: _core.Options) -> Iterator[Operator]:
    for index, support in enumerate(_core.survey_graph(graph, options)):
        node = graph.node(index)
        outputs = ((output, graph.value(output)) for output in node.outputs)
        yield Operator(
            index=index,
            name=node.layer,
            label=node.name,
            macs=support.macs,
            backend=support.backend,
            declined=_declined([support]),
            feature_level=None,
            fits_from=None,
            barriers=(),
            layers=tuple(support.layers),
            inputs=tuple(value for value in node.inputs if value >= 0 and not graph.value(value).is_constant),
            outputs=tuple(_edge(output, value.element, value.shape) for output, value in outputs),
            folded=support.folded,
        )


class _ModelJudge:
    def __init__(self, model: Model, options: _core.Options) -> None:
        self._model, self._imported = model.core, model.imported
        self._supports, self._shapes = _core.survey_model(self._model, options)
        self._preference: list[str | None] = [*options.backends, None]

    def operators(self) -> Iterator[Operator]:
        if self._imported:
            return map(self._file_operator, self._imported.operators, self._imported.delegations())
        return map(self._own_operator, range(self._model.operation_count))

    def _own_operator(self, index: int) -> Operator:
        operation = self._model.operation(index)
        inputs = [i for i in operation.inputs if self._model.operand(i).lifetime in ("input", "temporary", "output")]
        name = OperationCode(operation.code).name
        return self._operator(index, name, operation.name, range(index, index + 1), inputs, operation.outputs)

    def _file_operator(self, source: tflite.Operator, delegation: tflite.Delegation) -> Operator:
        operator = self._operator(
            source.index, source.name, source.output_name, source.operations, source.inputs, source.outputs
        )
        if source.failure:
            operator = replace(operator, declined=(Finding("importer", source.failure),))
        if delegation.refusals or delegation.rewrite:
            own = _barriers("nnapi", delegation.rewrite.findings) if delegation.rewrite else operator.barriers
            barriers = _barriers("delegate", delegation.refusals) + own
            return replace(
                operator, barriers=barriers, fits_from=_lowest_level(barriers), unpacks_weights=delegation.folded
            )
        return operator

    def _operator(
        self, index: int, name: str, label: str, operations: range, inputs: Sequence[int], outputs: Sequence[int]
    ) -> Operator:
        supports = [self._supports[operation] for operation in operations]
        barriers = _barriers("nnapi", (found for operation in operations for found in self._model.validate(operation)))
        level = _lowest_level(barriers)
        return Operator(
            index=index,
            name=name,
            label=label,
            macs=sum(support.macs for support in supports),
            backend=max(
                (support.backend for support in supports), key=self._preference.index, default=self._preference[0]
            ),
            declined=_declined(supports),
            feature_level=level,
            fits_from=level,
            barriers=barriers,
            layers=tuple(layer for support in supports for layer in support.layers),
            inputs=tuple(inputs),
            outputs=tuple(_edge(i, self._model.operand(i).element, self._shapes[i]) for i in outputs),
            folded=all(support.folded for support in supports),
            deferred=any(support.deferred for support in supports),
        )
