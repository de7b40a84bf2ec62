"""Writes small `.tflite` files with LiteRT's own schema.

graph = Graph()
x = graph.input(Tensor("int8", [1, 4], scale=0.5))
y = graph.add("SOFTMAX", [x], Tensor("int8", [1, 4], scale=1 / 256, zero_point=-128), beta=1.0)
data = write(graph.output(y))
"""

import re
from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

# The option tables that are not named after their operator.
OPTION_TABLES = {
    **dict.fromkeys(["AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"], "Pool2D"),
    **dict.fromkeys(["MEAN", "SUM", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"], "Reducer"),
    "CONV_3D_TRANSPOSE": "Conv3D",
    "L2_NORMALIZATION": "L2Norm",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
}


@dataclass(eq=False)
class Tensor:
    dtype: str
    shape: list | tuple | None = None  # None leaves even the rank unsaid
    scale: object = None  # a number, or one for each index along `axis`
    zero_point: object = 0  # likewise
    axis: int = 0
    data: object = None  # a constant's array, or its bytes as stored
    name: str = ""
    flexible: tuple = ()  # axes
    is_variable: bool = False
    sparsity: object = None
    blocks: tuple | None = None  # of blockwise quantization: a constant of scales, and the size


def constant(values, dtype=None, **fields):
    """Python's integers become int32, and its floats float32."""
    array = np.asarray(values, dtype)
    if dtype is None and not hasattr(values, "dtype"):
        array = array.astype({"i": np.int32, "f": np.float32, "b": bool}[array.dtype.kind])
    return Tensor(array.dtype.name, array.shape, data=array, **fields)


class Graph:
    def __init__(self, signature=None):
        self.signature = signature
        self.inputs, self.outputs, self.operators = [], [], []

    def input(self, tensor):
        self.inputs.append(tensor)
        return tensor

    def output(self, *tensors):
        self.outputs += tensors
        return self

    def add(self, name, inputs, outputs, /, *, version=1, custom=None, intermediates=(), **options):
        """Add an operator and return `outputs`, a tensor or a list of them.

        An input is a Tensor, None if it is absent, or the values of a constant. `options` are the fields of the
        operator's table. With `custom`, the bytes of its options, it is a custom operator.
        """
        inputs = [x if x is None or isinstance(x, Tensor) else constant(x) for x in inputs]
        results = outputs if isinstance(outputs, list) else [outputs]
        self.operators.append((name, version, inputs, results, intermediates, custom, options))
        return outputs


def write(*graphs, marks_ranks=True, buffers_outside=False):
    """The file of these graphs, the main one first. `buffers_outside` puts the weights past the FlatBuffer."""
    model = schema.ModelT()
    model.version, model.buffers, model.operatorCodes, model.signatureDefs = 3, [schema.BufferT()], [], []
    model.buffer_of = {}  # graphs share a constant's buffer
    model.subgraphs = [_subgraph(model, graph, index, marks_ranks) for index, graph in enumerate(graphs)]
    if not buffers_outside:
        return pack(model)

    contents = [bytes(buffer.data) for buffer in model.buffers[1:]]
    for buffer, content in zip(model.buffers[1:], contents, strict=True):
        buffer.data, buffer.offset, buffer.size = None, 2, len(content)
    start, tail = len(pack(model)), b""
    for buffer, content in zip(model.buffers[1:], contents, strict=True):
        tail += bytes(-(start + len(tail)) % 16)
        buffer.offset = start + len(tail)
        tail += content
    return pack(model) + tail


class _AlignedBuffer(schema.BufferT):
    def Pack(self, builder):  # noqa: N802
        if self.data is not None:
            builder.Prep(16, len(self.data))  # the schema asks for this, and the generated code ignores it
        return super().Pack(builder)


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _subgraph(model, graph, graph_index, marks_ranks):
    subgraph, indices = schema.SubGraphT(), {None: -1}
    subgraph.tensors, subgraph.operators = [], []

    def index_of(tensors):
        for tensor in tensors:
            if tensor not in indices:
                indices[tensor] = len(subgraph.tensors)
                subgraph.tensors.append(_tensor(model, tensor, f"t{indices[tensor]}", marks_ranks))
                if tensor.blocks:
                    scales, size = tensor.blocks
                    subgraph.tensors[indices[tensor]].quantization = schema.QuantizationParametersT(
                        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
                        details=schema.BlockwiseQuantizationT(index_of([scales])[0], -1, size),
                    )
        return [indices[tensor] for tensor in tensors]

    subgraph.inputs = index_of(graph.inputs)
    for name, version, inputs, outputs, intermediates, custom, options in graph.operators:
        operator = schema.OperatorT()
        operator.opcodeIndex = _operator_code(model, name, version, custom is not None)
        operator.inputs, operator.outputs = index_of(inputs), index_of(outputs)
        operator.intermediates = index_of(intermediates) or None
        operator.customOptions = list(custom) if custom else None
        if options:
            _set_options(operator, name, options)
        subgraph.operators.append(operator)
    subgraph.outputs = index_of(graph.outputs)

    if graph.signature:
        signature = schema.SignatureDefT(signatureKey=graph.signature, subgraphIndex=graph_index)
        signature.inputs = [schema.TensorMapT(f"in{n}", index) for n, index in enumerate(subgraph.inputs)]
        signature.outputs = [schema.TensorMapT(f"out{n}", index) for n, index in enumerate(subgraph.outputs)]
        model.signatureDefs.append(signature)
    return subgraph


def _tensor(model, tensor, default_name, marks_ranks):
    entry = schema.TensorT(name=tensor.name or default_name, isVariable=tensor.is_variable, sparsity=tensor.sparsity)
    entry.type = getattr(schema.TensorType, tensor.dtype.upper())
    entry.shape, entry.hasRank = list(tensor.shape or ()), marks_ranks and tensor.shape is not None
    if tensor.flexible:
        entry.shapeSignature = [-1 if axis in tensor.flexible else size for axis, size in enumerate(tensor.shape)]
    if tensor.scale is not None:
        scales = np.atleast_1d(tensor.scale).astype(np.float32)
        entry.quantization = schema.QuantizationParametersT(
            scale=scales,
            zeroPoint=np.broadcast_to(tensor.zero_point, scales.shape).tolist(),
            quantizedDimension=tensor.axis,
        )
    if tensor.data is not None:
        if tensor not in model.buffer_of:
            model.buffer_of[tensor] = len(model.buffers)
            model.buffers.append(_AlignedBuffer(np.frombuffer(np.asarray(tensor.data).tobytes(), np.uint8)))
        entry.buffer = model.buffer_of[tensor]
    return entry


def _operator_code(model, name, version, is_custom):
    builtin = getattr(schema.BuiltinOperator, "CUSTOM" if is_custom else name)
    key = (builtin, name if is_custom else None, version)
    keys = [(code.builtinCode, code.customCode, code.version) for code in model.operatorCodes]
    if key not in keys:
        model.operatorCodes.append(schema.OperatorCodeT(min(builtin, 127), key[1], version, builtin))
    return [*keys, key].index(key)


def _set_options(operator, name, options):
    wanted = OPTION_TABLES.get(name, name).replace("_", "").lower() + "options"
    for union, suffix in ((schema.BuiltinOptions, ""), (schema.BuiltinOptions2, "2")):
        for table, code in vars(union).items():
            if table.lower() == wanted:
                fields = {re.sub(r"_(.)", lambda m: m[1].upper(), key): value for key, value in options.items()}
                if "activation" in fields:
                    fields["fusedActivationFunction"] = fields.pop("activation")
                setattr(operator, f"builtinOptions{suffix}Type", code)
                setattr(operator, f"builtinOptions{suffix}", getattr(schema, f"{table}T")(**fields))
                return
    raise ValueError(f"{name} has no options")
