"""A dynamic-range model with its weights as floats, from which LiteRT gives the result that 8 bits approximate."""

from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

Type = schema.TensorType


def with_float_weights(path: Path) -> bytes | None:
    """Nothing, unless it has narrow weights and only float FULLY_CONNECTED and EMBEDDING_LOOKUP read them."""
    contents = np.memmap(path, mode="r")
    model = schema.ModelT.InitFromPackedBuf(contents, 0)
    for buffer in model.buffers:
        if buffer.size:  # it lies after the flatbuffer
            buffer.data, buffer.offset, buffer.size = contents[buffer.offset :][: buffer.size], 0, 0
    readers = (schema.BuiltinOperator.FULLY_CONNECTED, schema.BuiltinOperator.EMBEDDING_LOOKUP)
    widened: dict[int, np.ndarray] = {}
    for graph in model.subgraphs:
        for operator in graph.operators:
            code = model.operatorCodes[operator.opcodeIndex]
            for tensor in (graph.tensors[index] for index in operator.inputs if index >= 0):
                if tensor.type not in (Type.INT4, Type.INT8):
                    continue
                if code.builtinCode not in readers or graph.tensors[operator.outputs[0]].type != Type.FLOAT32:
                    return None
                if tensor.buffer not in widened:
                    widened[tensor.buffer] = _reals(tensor, graph, model.buffers)
                tensor.type, tensor.quantization = Type.FLOAT32, None
    for index, reals in widened.items():
        model.buffers[index].data = reals.view(np.uint8).ravel()
    builder = flatbuffers.Builder(len(contents) + sum(reals.nbytes for reals in widened.values()))
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output()) if widened else None


def _reals(tensor: Any, graph: Any, buffers: list[Any]) -> np.ndarray:
    steps = np.asarray(buffers[tensor.buffer].data).view(np.int8)
    if tensor.type == Type.INT4:
        steps = np.stack([steps << 4 >> 4, steps >> 4], axis=-1).ravel()[: np.prod(tensor.shape)]
    blocks = tensor.quantization.details
    scales = buffers[graph.tensors[blocks.scales].buffer].data.view(np.float16) if blocks else tensor.quantization.scale
    return np.asarray(steps.reshape(len(scales), -1) * scales[:, None].astype(np.float32))
