"""An ONNX file that is being rewritten."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import onnx

from nnshim.errors import InvalidError, LimitError
from nnshim.fixing.protocol import Request, Rule
from nnshim.onnx.fixes.site import Round, Site
from nnshim.onnx.importer import Source, import_model
from nnshim.onnx.tensors import write_type

_MOST_BYTES = 2**31 - 1  # of a protobuf message


class OnnxDraft:
    """Each round's edits are written out and read back, so that the next round has the types of the new tensors."""

    def __init__(self, request: Request, rules: Sequence[Rule[Site]]) -> None:
        self.rules, self.notes, self._request = rules, list[str](), request
        self._contents: memoryview = request.contents
        self._makers: defaultdict[str, set[str]] = defaultdict(set)  # by the tensors that rules have written
        source = self._round.source
        self.is_quantized = any(type_.dtype in ("float16", "int8", "uint8") for type_ in source.types.values())
        self._round.fixes_shapes = bool(request.shapes_given)

    @cached_property
    def _round(self) -> Round:
        return Round(import_model(self._contents, self._request.path).source, self._request.level)

    def inner_troubles(self, *, only_failures: bool = False) -> Sequence[Site]:
        """The provider takes nothing inside a subgraph, so no rule helps there."""
        return ()

    def operators(self, signature: str | None) -> Sequence[Site]:
        return [Site(self._round, node) for node in self._round.source.nodes]

    def makers(self, node: Site) -> Collection[str]:
        return {rule for name in node.node.outputs for rule in self._makers[name]}

    def write(self) -> bytes:
        edits, model = self._round, onnx.ModelProto()
        file, graph = edits.source.file, model.graph
        if any(isinstance(name, bytes) for node in file.proto.graph.node for name in (*node.input, *node.output)):
            raise InvalidError("the file is damaged: a tensor's name is not UTF-8")
        model.CopyFrom(file.proto)
        for node, (rule, protos) in edits.replacements.items():
            history = {rule}.union(*(self._makers[name] for name in node.outputs))
            self._makers.update((name, history) for proto in protos for name in proto.output)

        nodes, read = edits.live_nodes()
        del graph.node[:]
        graph.node.extend(nodes)
        graph.initializer.extend(edits.constants)
        for index in reversed(range(len(graph.initializer))):
            if graph.initializer[index].name not in read:
                del graph.initializer[index]
        # Before IR version 4 every initializer is listed as an input, and is a constant all the same.
        kept = file.overridable & read if not edits.drops_defaults else set()
        for index in reversed(range(len(graph.input))):
            if (name := graph.input[index].name) in file.graph.constants and name not in kept:
                del graph.input[index]
        model.ir_version = max(model.ir_version, 4)
        del graph.value_info[:]
        if edits.fixes_shapes and (shapes := self._request.shapes[None]):
            _declare_ends(graph, edits.source.resized(shapes))
        self._embed_weights(model, edits.source)

        data: bytes = model.SerializeToString(deterministic=True)
        self._contents = memoryview(data)
        del self._round
        return data

    def _embed_weights(self, model: onnx.ModelProto, source: Source) -> None:
        """The new file may be saved anywhere, so it holds all of its weights."""
        external = [tensor for tensor in _tensors(model.graph) if tensor.external_data]
        size = model.ByteSize()
        for tensor in external:
            data = source.file.weights.external(tensor)
            if (size := size + len(data)) > _MOST_BYTES:
                raise LimitError("fix writes one file with all the weights, and an ONNX file holds at most 2 GiB")
            tensor.raw_data, tensor.data_location = data, onnx.TensorProto.DEFAULT
            del tensor.external_data[:]
        if external:
            self.notes.append("The new file holds the weights that were beside the old one.")


def _declare_ends(graph: onnx.GraphProto, source: Source) -> None:
    for value in (*graph.input, *graph.output):
        if value.type.HasField("tensor_type") and (type_ := source.types[value.name]).shape is not None:
            value.type.CopyFrom(write_type(type_))


def _tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        yield attribute.t
        if attribute.HasField("g"):
            yield from _tensors(attribute.g)
