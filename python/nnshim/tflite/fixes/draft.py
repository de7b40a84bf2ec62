"""A TFLite model as `fix` edits it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress

from nnshim.fixing.protocol import DeclinedError, Request
from nnshim.tflite.edit.graph import Graph, Model, Node
from nnshim.tflite.edit.settling import has_sure_shapes, mark_foldable, settle
from nnshim.tflite.edit.tidying import tidy
from nnshim.tflite.edit.writing import Writer
from nnshim.tflite.file import File
from nnshim.tflite.fixes import RULES
from nnshim.tflite.fixes.ranks import sink_scalars


class TfliteDraft:
    rules = RULES

    def __init__(self, request: Request) -> None:
        file = File(request.contents)
        self._model = model = Model(file, request.level, self._settle)
        self._writer = Writer(model, request.contents)
        self._graphs = {name: model.graph(file.signatures[name].graph if name else 0) for name in request.shapes}
        self.is_quantized = any(x.quantization or x.blocks for graph in self._writer.graphs for x in graph.tensors)
        self.notes: Sequence[str] = ()
        for name, graph in self._graphs.items():
            graph.input_shapes = request.shapes[name]
            mark_foldable(graph)
            graph.is_settled = has_sure_shapes(graph) and name not in request.shapes_given
        for name in request.shapes_given:
            self._graphs[name].afterwards[self._settle] = None

    def operators(self, signature: str | None) -> Sequence[Node]:
        return self._graphs[signature].nodes

    def makers(self, node: Node) -> Collection[str]:
        return node.makers

    def write(self) -> bytes:
        for graph in self._graphs.values():
            with suppress(DeclinedError):
                for step in graph.afterwards:
                    step(graph)
            graph.afterwards.clear()
            if graph.is_settled:
                sink_scalars(graph)
            tidy(graph)
            mark_foldable(graph)
            for node in graph.nodes:
                node.is_stale = False
            graph.is_folded = False
        self.notes = [
            f"The metadata {name!r} is dropped, as it numbers the old graph." for name in self._writer.dropped_metadata
        ]
        return self._writer.write()

    def _settle(self, graph: Graph) -> None:
        if len(graph.input_shapes) < len(graph.inputs):
            raise DeclinedError("that takes the shapes of the model's inputs, which the file leaves open")
        for each in self._graphs.values():
            tidy(each)
        mark_foldable(graph, hopeful=True)
        written = File(memoryview(self._writer.write()))
        settle(graph, written, self._writer.kept_graphs().index(graph))
