"""A TFLite model as `fix` edits it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress

from nnshim.fixing.protocol import DeclinedError, Request
from nnshim.tflite.edit.graph import Graph, Model, Node
from nnshim.tflite.edit.settling import has_sure_shapes, mark_foldable, settle
from nnshim.tflite.edit.tidying import tidy
from nnshim.tflite.edit.writing import Writer
from nnshim.tflite.file import File
from nnshim.tflite.fixes import RULES
from nnshim.tflite.fixes.ranks import sink_scalars

# Given a file, some of its subgraphs and a feature level: the subgraph and index of each operator that NNAPI does not
# get, and whether it fails the model.
Judge = Callable[[File, Iterable[int], int], Iterable[tuple[int, int, bool]]]


class TfliteDraft:
    rules = RULES

    def __init__(self, request: Request, judge: Judge) -> None:
        self._written, self._judge = File(request.contents), judge
        self._model = model = Model(self._written, request.level, self._settle)
        self._writer = Writer(model, request.contents)
        self._graphs = self._writer.graphs  # as the file was last written
        signatures = self._written.signatures
        self._entries = {name: model.graph(0 if name is None else signatures[name].graph) for name in request.shapes}
        self.is_quantized = any(y.quantization for graph in self._graphs for node in graph.nodes for y in node.outputs)
        self.notes: Sequence[str] = ()
        self._judged = [graph.nodes for graph in self._graphs]
        for graph in self._graphs:
            graph.input_shapes = tuple(x.shape for x in graph.inputs if x.is_static)
            mark_foldable(graph)
            graph.is_settled = has_sure_shapes(graph)
        for name, graph in self._entries.items():
            # TFLite works shapes out from the inputs', so a file whose input was resized by hand misstates the rest.
            graph.input_shapes, graph.is_settled = request.shapes[name], False
            if name in request.shapes_given:
                graph.afterwards[self._settle] = None

    def operators(self, signature: str | None) -> Sequence[Node]:
        return self._entries[signature].nodes

    def inner_troubles(self, *, only_failures: bool = False) -> Sequence[Node]:
        entries = set(self._entries.values())
        inner = [index for index, graph in enumerate(self._graphs) if graph not in entries]
        found = self._judge(self._written, inner, self._model.level) if inner else ()
        return [self._judged[graph][index] for graph, index, fails in found if fails or not only_failures]

    def makers(self, node: Node) -> Collection[str]:
        return node.makers

    def write(self) -> bytes:
        for graph in self._graphs:
            for step in (*graph.afterwards, sink_scalars):
                graph.shared.clear()  # each starts over from the first operator
                with suppress(DeclinedError):
                    step(graph)
            graph.afterwards.clear()
        for graph in self._graphs:  # once all steps are done, since one may reach into another graph
            tidy(graph)
            mark_foldable(graph)
            for node in graph.nodes:
                node.is_stale = False
            graph.is_folded = False
        self.notes = [
            f"The metadata {name!r} is dropped, as it numbers the old graph." for name in self._writer.dropped_metadata
        ]
        data = self._writer.write()
        self._written, self._graphs = File(memoryview(data)), self._writer.kept_graphs()
        self._judged = [graph.nodes for graph in self._graphs]
        return data

    def _settle(self, graph: Graph) -> None:
        if len(graph.input_shapes) < len(graph.inputs):
            raise DeclinedError("that takes the shapes of its graph's inputs, which the file leaves open")
        written, graphs = self._written, self._graphs
        if graph.nodes is not self._judged[graphs.index(graph)] or any(n.replacement is not None for n in graph.nodes):
            for each in graphs:
                tidy(each)
            written, graphs = File(memoryview(self._writer.write())), self._writer.kept_graphs()
        if graph not in graphs:
            raise DeclinedError("nothing calls its graph any more")
        mark_foldable(graph, hopeful=True)
        settle(graph, written, graphs.index(graph))
