"""TFLite's NNAPI delegate, as of LiteRT in August 2026. docs/delegate.md describes its steps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from nnshim import _core
from nnshim.clients.protocol import App, Outcome
from nnshim.clients.tflite_delegate.advice import advice
from nnshim.clients.tflite_delegate.dynamic import dynamic_outputs
from nnshim.clients.tflite_delegate.graph import Graph, Node
from nnshim.clients.tflite_delegate.planning import Plan, Planner
from nnshim.clients.tflite_delegate.work import Work
from nnshim.findings import Finding, Operator, lowest_level
from nnshim.text import count
from nnshim.tflite.scope import Op
from nnshim.tflite.variables import callees

# The default of the delegate's `max_number_delegated_partitions`.
_MOST_PARTITIONS = 3
_MOST_NAMED = 3
_LEVELS = range(1, _core.HIGHEST_FEATURE_LEVEL + 1)


class Delegate:
    """TFLite applies it to every subgraph of a file, and an error in any of them is the app's error."""

    question = "Would an Android app delegate it to NNAPI?"

    def __init__(self, ops: Sequence[Op]) -> None:
        self._ops, self._scope, self._main = ops, ops[0].scope, ops[0].scope.context.main_graph
        self._graphs: list[Graph] = []
        self._plans: list[dict[int, Plan]] = []  # by subgraph and level
        self._faults: list[tuple[int, int, Finding]] = []  # with their subgraphs and operators
        self._callers: dict[int, int] = {}  # for each subgraph that the main one runs, the first operator that does
        self.configure(App())

    def configure(self, app: App) -> None:
        self._app, self._limit = app, _MOST_PARTITIONS if app.max_partitions is None else app.max_partitions

    def judge(self, operators: Sequence[Operator]) -> None:
        file, shapes = self._scope.context.file, self._propagated_shapes(operators)
        self._graphs = [Graph(file.subgraph(i), shapes if i == self._main else {}) for i in range(file.subgraph_count)]
        self._callers = _first_callers(self._graphs, self._main)
        barriers = [self._apply(index) for index in range(len(self._graphs))][self._main]
        for graph, index, fault in self._faults:
            if graph in self._callers:
                operand = f"{self._mention(graph, index)}: {fault.operand}" if fault.operand else ""
                rule = fault.rule if operand else f"{self._mention(graph, index)}: {fault.rule}"
                barriers[self._callers[graph]].insert(0, fault._replace(operand=operand, rule=rule))

        work = Work(self._graphs)
        for operator, node, found in zip(operators, self._graphs[self._main].nodes, barriers, strict=True):
            operator.barriers = tuple(f._replace(fix=f.fix or advice(f, node)) for f in found)
            operator.fits_from = lowest_level(found) if found else 1
            operator.unpacks_weights = node.widens_float16_weights or node.name == "DENSIFY"
            if not operator.macs_known:
                macs = work.of_node(node)
                operator.macs, operator.macs_known = macs or 0, macs is not None

    def partition(self, operators: Sequence[Operator], level: int) -> Outcome:
        plan = self._plans[self._main][level]
        if faults := [(graph, index, fault) for graph, index, fault in self._faults if fault.bars(level)]:
            callers = {index if graph == self._main else self._callers.get(graph) for graph, index, _ in faults}
            at_fault = tuple(sorted(index for index in callers if index is not None))
            return Outcome((), plan.partitions_found, self._failure(faults), at_fault, "", self._limit or None)

        kept = (tuple(i for i in partition if not operators[i].unpacks_weights) for partition in plan.partitions)
        inner = {graph: self._plans[graph][level].partitions for graph in self._callers}
        handed_over = {(graph, index) for graph, found in inner.items() for partition in found for index in partition}
        work = Work(self._graphs, lambda graph, index: (graph, index) in handed_over)
        calls = (node for node in self._graphs[self._main].nodes if callees(node.stored)) if inner else ()
        note = plan.note
        if not note and 0 < self._limit < plan.partitions_found:
            kept_count = count(self._limit, "partition")
            note = (
                f"TFLite keeps only the {kept_count} with the most operators; an app can raise that (--max-partitions)."
            )
        return Outcome(
            partitions=tuple(filter(None, kept)),
            partitions_found=plan.partitions_found,
            note=note,
            partition_limit=self._limit or None,
            inner_partitions=sum(map(len, inner.values())),
            inner_macs=sum(min(work.of_node(node) or 0, operators[node.index].macs) for node in calls),
        )

    def _apply(self, index: int) -> list[list[Finding]]:
        """Returns the findings on each of a subgraph's operators."""
        graph = self._graphs[index]
        planner = Planner(graph, self._limit, self._app.nnapi_cpu)
        self._plans.append(plans := planner.plans(_LEVELS))
        barriers = planner.refusals
        for node, finding in (*dynamic_outputs(graph, self._graphs), *_over_levels(plans)):
            barriers[node] = [*barriers[node], finding]
            if finding.fatal:
                self._faults.append((index, node, finding._replace(fix=advice(finding, graph.nodes[node]))))
        return barriers

    def _failure(self, faults: list[tuple[int, int, Finding]]) -> str:
        first, *others = dict.fromkeys(self._mention(graph, index) for graph, index, _ in faults)
        text = f"{first}: {faults[0][2].statement}"
        if others:
            more = f" and {len(others) - _MOST_NAMED:,} more" if len(others) > _MOST_NAMED else ""
            text += f". Also at fault: {', '.join(others[:_MOST_NAMED])}{more}"
        return text

    def _mention(self, graph: int, index: int) -> str:
        text = f"#{index} {self._graphs[graph].nodes[index].stored.kind.name}"
        if graph == self._main:
            return text
        names = [name for name, entry in self._scope.context.file.signatures.items() if entry.graph == graph]
        return f"{text} of " + (f"signature {names[0]!r}" if names else f"subgraph {graph}")

    def _propagated_shapes(self, operators: Sequence[Operator]) -> dict[int, tuple[int, ...]]:
        """TFLite works each shape out from the inputs', whatever the file says. So has nnshim, where it could."""
        graph = self._scope.graph
        shapes = dict(zip(graph.inputs, self._app.input_shapes, strict=False))
        for operator, op in zip(operators, self._ops, strict=True):
            surveyed = [edge.shape for edge in operator.outputs]
            for position, (index, value) in enumerate(zip(op.node.outputs, op.results, strict=True)):
                shape = surveyed[position] if len(surveyed) == len(op.results) else None
                if not value.problem and (shape := value.shape if shape is None else shape) is not None:
                    shapes[index] = shape
        return shapes


def _over_levels(plans: dict[int, Plan]) -> list[tuple[int, Finding]]:
    """Each finding of the plans once, with the run of levels at which it arises."""
    runs: defaultdict[tuple[int, Finding], list[list[int]]] = defaultdict(list)
    for level, plan in plans.items():
        for key in dict.fromkeys(plan.findings):
            if runs[key] and runs[key][-1][1] == level:
                runs[key][-1][1] += 1
            else:
                runs[key].append([level, level + 1])
    return [
        (index, finding._replace(since=first, level=end if end in plans else None))
        for (index, finding), spans in runs.items()
        for first, end in spans
    ]


def _first_callers(graphs: Sequence[Graph], main: int) -> dict[int, int]:
    callers: dict[int, int] = {}
    for node in graphs[main].nodes if len(graphs) > 1 else ():
        waiting: list[Node] = [node]
        while waiting:
            for index in callees(waiting.pop().stored):
                if 0 <= index < len(graphs) and index != main and index not in callers:
                    callers[index] = node.index
                    waiting += graphs[index].nodes
    return callers
