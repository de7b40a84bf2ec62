"""Writes an edited model through LiteRT's object API, taking from the original whatever no rule has changed."""

from __future__ import annotations

import copy
import struct
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import flatbuffers  # type: ignore[import-untyped]
import numpy as np

from nnshim.errors import InvalidError, UnsupportedError
from nnshim.tflite.edit.archive import read_archive, with_archive
from nnshim.tflite.edit.constants import address
from nnshim.tflite.edit.graph import Blocks, Graph, Model, Node, Tensor
from nnshim.tflite.file import ABSENT
from nnshim.tflite.options import GRAPH_OPTIONS, attribute_of, table_of
from nnshim.tflite.tensors import declared_shape

try:
    from ai_edge_litert import schema_py_generated as schema  # type: ignore[import-untyped]
except ImportError as error:
    raise UnsupportedError("writing a .tflite file needs LiteRT's schema: pip install ai-edge-litert") from error

_ALIGNMENT = 16  # the schema asks for it, and the generated code ignores that
_MOST_INLINE_BYTES = 2**31 - 2**27  # of weights, in a FlatBuffer that ends at 2 GiB
_PLACEHOLDER_CODE = 127  # in the old field of one byte, for a code that has outgrown it
# These entries of the metadata list operators or tensors by number.
_NUMBERED_METADATA = (b"model_control_dependencies", b"OfflineMemoryAllocation")


class Writer:
    def __init__(self, model: Model, contents: memoryview) -> None:
        self._model, self._contents = model, contents
        self.graphs = model.graphs  # the checked reader goes first
        try:
            self._original = schema.ModelT.InitFromPackedBuf(contents)
            _require_same(self._original, self.graphs)
        except (struct.error, IndexError, TypeError, ValueError) as error:
            raise InvalidError(f"the file is damaged: {error}") from None
        self._archive = read_archive(contents)
        called = {callee for graph in self.graphs for node in graph.nodes for callee in node.callees}
        entered = {0, *(signature.graph for signature in model.file.signatures.values())}
        self._roots = [graph for graph in self.graphs if graph not in called or graph.index in entered]
        for graph in self.graphs:
            if graph.misplaced:
                raise InvalidError(f'the file is damaged: tensor "{graph.misplaced.name}" is written out of turn')
            self._link_blocks(graph)

    @property
    def dropped_metadata(self) -> list[str]:
        return [entry.name.decode() for entry in self._original.metadata or () if entry.name in _NUMBERED_METADATA]

    def _link_blocks(self, graph: Graph) -> None:
        for tensor, entry in zip(graph.tensors, self._original.subgraphs[graph.index].tensors or (), strict=True):
            details = entry.quantization and entry.quantization.details
            if isinstance(details, schema.MultiAxisQuantizationT):
                raise UnsupportedError(f'tensor "{tensor.name}" is quantized along several axes, which fix cannot keep')
            if isinstance(details, schema.BlockwiseQuantizationT):
                if not (0 <= details.scales < len(graph.tensors) > details.zeroPoints):
                    raise InvalidError(f'the file is damaged: the scales of tensor "{tensor.name}" are missing')
                zero_points = graph.tensors[details.zeroPoints] if details.zeroPoints >= 0 else None
                tensor.blocks = Blocks(graph.tensors[details.scales], zero_points, details.blockSize)

    def kept_graphs(self) -> list[Graph]:
        """Without those that were inlined wherever they were called, which the delegate would still try to take."""
        names = {node.name for graph in self.graphs for node in graph.nodes}
        if any(name.startswith("STABLEHLO_") and name not in GRAPH_OPTIONS for name in names):
            return self.graphs  # it may name subgraphs in options that are not read here
        kept, waiting = set(self._roots), list(self._roots)
        while waiting:
            further = {callee for node in waiting.pop().nodes for callee in node.callees} - kept
            kept |= further
            waiting += further
        return [graph for graph in self.graphs if graph in kept]

    def write(self) -> bytes:
        """The graphs must be tidy."""
        tables = _Tables(self._original, self.kept_graphs())
        model = copy.copy(self._original)
        model.subgraphs = [tables.subgraph(graph) for graph in tables.graph_numbers]
        model.signatureDefs = [tables.signature(each, self.graphs) for each in model.signatureDefs or ()] or None
        model.metadata = [
            schema.MetadataT(entry.name, tables.buffer(self._buffer(entry.buffer)))
            for entry in model.metadata or ()
            if entry.name not in _NUMBERED_METADATA
        ] or None
        if model.metadataBuffer is not None:
            model.metadataBuffer = [tables.buffer(self._buffer(index)) for index in model.metadataBuffer]
        model.operatorCodes = [schema.OperatorCodeT(*code) for code in tables.codes]
        return with_archive(_pack(model, tables.buffers), self._archive)

    def _buffer(self, index: int) -> memoryview:
        if not 0 <= index < len(self._original.buffers or ()):
            raise InvalidError(f"the file is damaged: its metadata is in buffer {index}, which it lacks")
        entry = self._original.buffers[index]
        return self._contents[entry.offset :][: entry.size] if entry.data is None else memoryview(entry.data)


def _require_same(original: Any, graphs: Sequence[Graph]) -> None:
    """The two readers can make different things of a table that is out of line."""
    for graph, entry in zip(graphs, original.subgraphs, strict=True):
        counts = len(entry.tensors or ()), len(entry.operators or ())
        codes = (operator.opcodeIndex for operator in entry.operators or ())
        if counts != (len(graph.tensors), len(graph.nodes)) or max(codes, default=-1) >= len(
            original.operatorCodes or ()
        ):
            raise ValueError(f"the tables of subgraph {graph.index} are out of line")


class _Tables:
    """Numbers the graphs, tensors, buffers and operator codes of one file."""

    def __init__(self, original: Any, graphs: Sequence[Graph]) -> None:
        self._original = original
        self.graph_numbers = {graph: number for number, graph in enumerate(graphs)}
        self.codes: dict[tuple[int, bytes | None, int, int], int] = {}
        self.buffers: list[memoryview] = [memoryview(b"")]
        self._buffer_numbers: dict[Hashable, int] = {}
        self._tensor_numbers: dict[Graph, dict[Tensor, int]] = {}

    def buffer(self, data: memoryview | None) -> int:
        if data is None:
            return 0
        number = self._buffer_numbers.setdefault(address(data), len(self.buffers))
        if number == len(self.buffers):
            self.buffers.append(data)
        return number

    def subgraph(self, graph: Graph) -> Any:
        used = [*graph.inputs, *(x for n in graph.nodes for x in (*n.given, *n.outputs, *n.intermediates))]
        used += graph.outputs
        used += [part for x in used if x.blocks for part in (x.blocks.scales, x.blocks.zero_points) if part]
        numbers = self._tensor_numbers[graph] = {tensor: number for number, tensor in enumerate(dict.fromkeys(used))}
        entry = copy.copy(self._original.subgraphs[graph.index])
        entry.tensors = [self._tensor(tensor, numbers) for tensor in numbers]
        entry.inputs, entry.outputs = _indices(graph.inputs, numbers), _indices(graph.outputs, numbers)
        entry.operators = [self._operator(node, numbers) for node in graph.nodes]
        return entry

    def signature(self, original: Any, graphs: Sequence[Graph]) -> Any:
        entry = copy.copy(original)
        try:
            graph = graphs[original.subgraphIndex]
            numbers = self._tensor_numbers[graph]
            entry.inputs, entry.outputs = (
                [schema.TensorMapT(port.name, numbers[graph.tensors[port.tensorIndex]]) for port in ports or ()]
                for ports in (original.inputs, original.outputs)
            )
        except LookupError:
            raise InvalidError("the file is damaged: a signature names what is no input or output") from None
        entry.subgraphIndex = self.graph_numbers[graph]
        return entry

    def _tensor(self, tensor: Tensor, numbers: dict[Tensor, int]) -> Any:
        if tensor.origin:
            entry = copy.copy(self._original.subgraphs[tensor.origin[0]].tensors[tensor.origin[1]])
        else:
            entry = schema.TensorT(type=_type_code(tensor.type), name=tensor.name, isVariable=tensor.is_variable)
            if tensor.quantization:
                scales, zero_points, axis = tensor.quantization
                entry.quantization = schema.QuantizationParametersT(
                    scale=scales, zeroPoint=zero_points, quantizedDimension=axis
                )
        if not tensor.stored or tensor.shape != declared_shape(tensor.stored):
            entry.shape, entry.hasRank = np.abs(np.array(tensor.shape, np.int32)), True
            entry.shapeSignature = None if tensor.is_static else np.array(tensor.shape, np.int32)
        if tensor.blocks:
            entry.quantization = copy.copy(entry.quantization)
            details = entry.quantization.details = copy.copy(entry.quantization.details)
            details.scales, details.zeroPoints = _indices(tensor.blocks[:2], numbers).tolist()
        entry.buffer = self.buffer(tensor.data)
        return entry

    def _operator(self, node: Node, numbers: dict[Tensor, int]) -> Any:
        if node.origin and node.stored:
            entry = copy.copy(self._original.subgraphs[node.origin[0]].operators[node.origin[1]])
            is_lost = entry.builtinOptions is None and entry.builtinOptions2 is None
            if is_lost and node.stored.options and (entry.builtinOptionsType or entry.builtinOptions2Type):
                raise UnsupportedError(f"the options of {node.name} are newer than ai-edge-litert; upgrade that")
            if entry.largeCustomOptionsSize:
                entry.customOptions = np.frombuffer(node.stored.custom_options, np.uint8)
                entry.largeCustomOptionsOffset = entry.largeCustomOptionsSize = 0
            known = self._original.operatorCodes[entry.opcodeIndex]
            code, custom = max(known.builtinCode, known.deprecatedBuiltinCode), known.customCode
        else:
            entry, code, custom = schema.OperatorT(), getattr(schema.BuiltinOperator, node.name), None
        key = min(code, _PLACEHOLDER_CODE), custom, node.version, code
        entry.opcodeIndex = self.codes.setdefault(key, len(self.codes))
        entry.inputs, entry.outputs = _indices(node.inputs, numbers), _indices(node.outputs, numbers)
        entry.intermediates = _indices(node.intermediates, numbers) if node.intermediates else None
        callees = zip(GRAPH_OPTIONS.get(node.name, ()), node.callees, strict=False)
        if changes := node.changes | {option: self.graph_numbers[graph] for option, graph in callees}:
            _set_options(entry, table_of(node.name) + "Options", changes)
        return entry


def _indices(tensors: Iterable[Tensor | None], numbers: dict[Tensor, int]) -> Any:
    return np.array([numbers[tensor] if tensor else ABSENT for tensor in tensors], np.int32)


def _type_code(name: str) -> Any:
    return getattr(schema.TensorType, name.upper())


def _set_options(entry: Any, table: str, changes: dict[str, Any]) -> None:
    union = "" if hasattr(schema.BuiltinOptions, table) else "2"
    kind, options = getattr(schema, f"{table}T"), getattr(entry, f"builtinOptions{union}")
    options = copy.copy(options) if isinstance(options, kind) else kind()
    for name, value in changes.items():
        assert hasattr(options, attribute_of(name)), name
        setattr(options, attribute_of(name), _type_code(value) if isinstance(value, str) else value)
    setattr(entry, f"builtinOptions{union}", options)
    setattr(entry, f"builtinOptions{union}Type", getattr(getattr(schema, f"BuiltinOptions{union}"), table))


class _AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    def Pack(self, builder: Any) -> Any:  # noqa: N802
        builder.Prep(_ALIGNMENT, len(self.data))
        return super().Pack(builder)


def _pack(model: Any, buffers: Sequence[memoryview]) -> bytes:
    size = sum(len(data) + 2 * _ALIGNMENT for data in buffers)
    if size <= _MOST_INLINE_BYTES:
        model.buffers = [schema.BufferT(), *(_AlignedBuffer(np.frombuffer(data, np.uint8)) for data in buffers[1:])]
        return _flatbuffer(model, size)

    # The weights follow the FlatBuffer, whose size does not depend on where they are.
    model.buffers = [schema.BufferT(), *(schema.BufferT(offset=1, size=len(data)) for data in buffers[1:])]
    end, tail = len(_flatbuffer(model, 0)), list[bytes | memoryview]()
    for entry, data in zip(model.buffers[1:], buffers[1:], strict=True):
        tail += bytes(-end % _ALIGNMENT), data
        entry.offset = end + -end % _ALIGNMENT
        end = entry.offset + len(data)
    return b"".join([_flatbuffer(model, 0), *tail])


def _flatbuffer(model: Any, weights: int) -> bytes:
    # Growing would double the buffer, and copy it.
    tables = sum(512 * len(graph.tensors) for graph in model.subgraphs)
    builder = flatbuffers.Builder(min(weights + weights // 16 + tables, 2**31 - 64) // _ALIGNMENT * _ALIGNMENT)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(memoryview(builder.Bytes)[builder.Head() :])
