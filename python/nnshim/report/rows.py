"""Makes a report's row for each operator, from the validation table, a survey and the importer's notes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from nnshim import _core
from nnshim.findings import Edge, Finding, Operator, lowest_level
from nnshim.importing.result import SourceOperator
from nnshim.model import Model
from nnshim.tensors import describe

_NOT_JUDGED = "it could not be imported, so it counts as not fitting"
_DTYPE_NAMES = {code: _core.operand_kind(code)[0] for code in _core.OPERAND_CODES.values()}
_WITH_MACS = {
    code
    for name, code in _core.OPERATION_CODES.items()
    if name in ("IF", "WHILE") or any(part in name for part in ("CONV_", "CONNECTED", "MATMUL", "LSTM", "RNN", "SVDF"))
}


@lru_cache(maxsize=1024)  # a model has few kinds of tensor
def _type_and_bytes(dtype: str, shape: tuple[int, ...] | None) -> tuple[str, int]:
    return describe(dtype, shape), 0 if shape is None else math.prod(shape) * _core.DTYPES[dtype].itemsize


def _declined(support: _core.Support | _Joined) -> tuple[Finding, ...]:
    """The core words a refusal freely, so the rule's id is who refused which layers."""
    if not support.refusals:
        return ()
    layers = "+".join(dict.fromkeys(support.layers))
    return tuple(dict.fromkeys(Finding(by, reason, id=layers) for by, reason in support.refusals))


def _barriers(findings: Iterable[_core.Finding]) -> tuple[Finding, ...]:
    return tuple(dict.fromkeys(Finding("nnapi", f.rule, f.operand, f.value, f.fix, f.level, f.id) for f in findings))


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
            declined=_declined(support),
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
        self,
        model: Model,
        backends: list[str],
        supports: list[_core.Support],
        shapes: list[tuple[int, ...] | None],
        stand_ins: dict[int, str],
    ) -> None:
        self._model, self._operators = model.core, model.operators
        self._supports, self._shapes, self._stand_ins = supports, shapes, stand_ins
        self._preference: list[str | None] = [*backends, None]

    def __iter__(self) -> Iterator[Operator]:
        return map(self._operator, self._operators)

    def _operator(self, source: SourceOperator) -> Operator:
        operations = source.operations
        if len(operations) == 1:
            support: _core.Support | _Joined = self._supports[operations[0]]
            findings = self._model.validate(operations[0])
        else:
            support = self._join([self._supports[operation] for operation in operations])
            findings = [found for operation in operations for found in self._model.validate(operation)]
        barriers, declined = _barriers(findings) if findings else (), _declined(support)
        if source.failure:
            # The table has seen only the placeholder, so its finding says nothing of this operator.
            barriers = (Finding("nnapi", _NOT_JUDGED, id="not-imported"),)
            declined = (Finding("importer", str(source.failure), id=f"{source.name}/{type(source.failure).__name__}"),)
        level = lowest_level(barriers) if barriers else 1
        is_surveyed = len(operations) == 1 and bool(support.layers)
        return Operator(
            index=source.index,
            name=source.name,
            label=source.output_name,
            macs=support.macs,
            backend=support.backend,
            declined=declined,
            feature_level=level,
            fits_from=level,
            barriers=barriers,
            layers=tuple(support.layers),
            inputs=source.inputs,
            outputs=tuple(map(self._edge, source.outputs)),
            folded=support.folded,
            deferred=support.deferred,
            macs_known=not source.failure and (is_surveyed or self._is_light(source)),
        )

    def _is_light(self, source: SourceOperator) -> bool:
        """Whether those of its operations that the survey could not convert have no MACs at any shape."""
        unseen = (index for index in source.operations if not self._supports[index].layers)
        return all(self._model.operation(index).code not in _WITH_MACS for index in unseen)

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
        shape = self._shapes[operand]
        return Edge(operand, *_type_and_bytes(_DTYPE_NAMES[self._model.operand(operand).code], shape), shape)
