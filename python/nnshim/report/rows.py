"""Makes a report's row for each operator, from the validation table, a survey and the importer's notes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from nnshim import _core
from nnshim.model import Model
from nnshim.report.result import Edge, Finding, Operator
from nnshim.tensors import describe
from nnshim.text import without_operation

if TYPE_CHECKING:
    from nnshim import tflite

_NOT_JUDGED = "it could not be imported, so it counts as not fitting"
_OPERATION_NAMES = {code: name for name, code in _core.OPERATION_CODES.items()}
_DTYPE_NAMES = {code: _core.operand_kind(code)[0] for code in _core.OPERAND_CODES.values()}


@lru_cache(maxsize=1024)  # a model has few kinds of tensor
def _type_and_bytes(dtype: str, shape: tuple[int, ...] | None) -> tuple[str, int]:
    return describe(dtype, shape), 0 if shape is None else math.prod(shape) * _core.DTYPES[dtype].itemsize


def _declined(refusals: list[tuple[str, str]]) -> tuple[Finding, ...]:
    if not refusals:
        return ()
    return tuple(dict.fromkeys(Finding(by, without_operation(reason)) for by, reason in refusals))


def _barriers(by: str, findings: Iterable[_core.Finding | tflite.Refusal]) -> tuple[Finding, ...]:
    return tuple(dict.fromkeys(Finding(by, f.rule, f.operand, f.value, f.fix, f.level) for f in findings))


def _rewritten(rewrite: tflite.Rewrite) -> tuple[Finding, ...]:
    """These are about a form that is not in the file, so each says how that came about."""
    note = f" (in the delegate, {rewrite.description})"
    return tuple(finding._replace(rule=finding.rule + note) for finding in _barriers("nnapi", rewrite.findings))


def _lowest_level(findings: Iterable[Finding]) -> int | None:
    levels = [finding.level or math.inf for finding in findings]
    return None if math.inf in levels else int(max(levels, default=1))


def graph_rows(graph: _core.Graph, options: _core.Options) -> Iterator[Operator]:
    for index, support in enumerate(_core.survey_graph(graph, options)):
        node = graph.node(index)
        outputs = ((output, graph.value(output)) for output in node.outputs)
        yield Operator(
            index=index,
            name=node.layer,
            label=node.name,
            macs=support.macs,
            backend=support.backend,
            declined=_declined(support.refusals),
            feature_level=None,
            fits_from=None,
            barriers=(),
            layers=tuple(support.layers),
            inputs=tuple(value for value in node.inputs if value >= 0 and not graph.value(value).is_constant),
            outputs=tuple(Edge(i, *_type_and_bytes(value.element[0], value.shape)) for i, value in outputs),
            folded=support.folded,
        )


class _Joined(NamedTuple):
    """As a `_core.Support`, for the operations of one operator together."""

    backend: str | None
    refusals: list[tuple[str, str]]
    layers: list[str]
    macs: int
    folded: bool
    deferred: bool


class ModelRows:
    """Most operators have no findings and are one operation, so those take the shortest way."""

    def __init__(
        self, model: Model, backends: list[str], supports: list[_core.Support], shapes: list[tuple[int, ...] | None]
    ) -> None:
        self._model, self._imported = model.core, model.imported
        self._supports, self._shapes = supports, shapes
        self._preference: list[str | None] = [*backends, None]
        self._stand_ins = model.imported.stand_ins if model.imported else {}

    def __iter__(self) -> Iterator[Operator]:
        if self._imported:
            return map(self._file_operator, self._imported.operators, self._imported.delegations())
        return self._own_operators()

    def _own_operators(self) -> Iterator[Operator]:
        variables = set(self._model.inputs)  # a Model's methods add operations in an order in which they can run
        for index in range(self._model.operation_count):
            operation = self._model.operation(index)
            inputs, outputs = tuple([i for i in operation.inputs if i in variables]), operation.outputs
            variables.update(outputs)
            yield self._operator(index, _OPERATION_NAMES[operation.code], operation.name, (index,), inputs, outputs)

    def _file_operator(self, source: tflite.Operator, delegation: tflite.Delegation) -> Operator:
        operator = self._operator(
            source.index, source.name, source.output_name, source.operations, source.inputs, source.outputs
        )
        if source.failure:
            operator.declined = (Finding("importer", str(source.failure)),)
            # The table has seen only the placeholder, so its finding says nothing of this operator.
            is_barred = any(refusal.level is None for refusal in delegation.refusals)
            operator.barriers = () if is_barred else (Finding("nnapi", _NOT_JUDGED),)
        if delegation.refusals or delegation.rewrite:
            own = _rewritten(delegation.rewrite) if delegation.rewrite else operator.barriers
            operator.barriers = _barriers("delegate", delegation.refusals) + own
            operator.fits_from, operator.unpacks_weights = _lowest_level(operator.barriers), delegation.folded
        return operator

    def _operator(
        self,
        index: int,
        name: str,
        label: str,
        operations: Sequence[int],
        inputs: tuple[int, ...],
        outputs: Sequence[int],
    ) -> Operator:
        if len(operations) == 1:
            support: _core.Support | _Joined = self._supports[operations[0]]
            findings = self._model.validate(operations[0])
        else:
            support = self._join([self._supports[operation] for operation in operations])
            findings = [found for operation in operations for found in self._model.validate(operation)]
        barriers = _barriers("nnapi", findings) if findings else ()
        level = _lowest_level(barriers) if barriers else 1
        return Operator(
            index=index,
            name=name,
            label=label,
            macs=support.macs,
            backend=support.backend,
            declined=_declined(support.refusals),
            feature_level=level,
            fits_from=level,
            barriers=barriers,
            layers=tuple(support.layers),
            inputs=inputs,
            outputs=tuple(map(self._edge, outputs)),
            folded=support.folded,
            deferred=support.deferred,
        )

    def _join(self, parts: list[_core.Support]) -> _Joined:
        return _Joined(
            backend=max((part.backend for part in parts), key=self._preference.index, default=self._preference[0]),
            refusals=[refusal for part in parts for refusal in part.refusals],
            layers=[layer for part in parts for layer in part.layers],
            macs=sum(part.macs for part in parts),
            folded=all(part.folded for part in parts),
            deferred=any(part.deferred for part in parts),
        )

    def _edge(self, operand: int) -> Edge:
        if operand in self._stand_ins:
            return Edge(operand, self._stand_ins[operand], 0)
        return Edge(operand, *_type_and_bytes(_DTYPE_NAMES[self._model.operand(operand).code], self._shapes[operand]))
