"""The support matrix: each operation on each of its types, built as a small model and put to the real checks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnshim import _core
from nnshim.builder import is_required, usual_element
from nnshim.codes import OperandCode
from nnshim.model import Model
from nnshim.report import check
from nnshim.tensors import ElementType, Tensor

# In an example every dimension is 2, so most operands need only a rank. A tuple is a shape; anything else is a value.
_OPERANDS: dict[str, Any] = {
    "axis hidden_zero_point": 0,
    "block_size classes groups height num_splits segments width": 2,
    "axes": [1],
    "begin": [0] * 4,
    "end multiples size strides": [1] * 4,
    "block seeds shape": [2, 2],
    "batch_indices indices keys lookups segment_ids": [0, 1],
    "paddings": [[0, 0], [1, 1], [1, 1], [0, 0]],
    "anchors boxes rois": (2, 4),
    "image_sizes": (2, 2),
}
_BY_NAME = {name: given for names, given in _OPERANDS.items() for name in names.split()}
_SEQUENCE = {"input": (2, 2, 2)}
_BY_OPERATION: dict[str, dict[str, Any]] = {
    "AXIS_ALIGNED_BBOX_TRANSFORM": {"deltas": (2, 4)},
    "BATCH_TO_SPACE_ND": {"input": (4, 2, 2, 2)},
    "BIDIRECTIONAL_SEQUENCE_LSTM": _SEQUENCE,
    "BIDIRECTIONAL_SEQUENCE_RNN": _SEQUENCE,
    "BOX_WITH_NMS_LIMIT": {"scores": (2, 2), "boxes": (2, 8)},
    "BROADCAST_TO": {"shape": [2, 2, 2, 2]},
    "CONV_3D": {"input": (2,) * 5, "filter": (2,) * 5},
    "DEPTHWISE_CONV_2D": {"filter": (1, 2, 2, 2)},
    "DYNAMIC_UPDATE_SLICE": {"start": [0] * 4},
    "NON_MAX_SUPPRESSION": {"scores": (2,)},
    "UNIQUE": {"input": (2,)},
    "DEPTH_TO_SPACE": {"input": (2, 2, 2, 4)},
    "DETECTION_POSTPROCESSING": {"scores": (2, 2, 2), "deltas": (2, 2, 4)},
    "GENERATE_PROPOSALS": {"deltas": (2, 2, 2, 8)},
    "GROUPED_CONV_2D": {"filter": (2, 2, 2, 1)},
    "LSH_PROJECTION": {"hash": (2, 2)},
    "RANDOM_MULTINOMIAL": {"logits": (2, 2)},
    "RANGE": {"start": (1,), "limit": (1,), "delta": (1,)},
    "RESHAPE": {"shape": [-1]},
    "SCATTER_ND": {"indices": [[0], [1]], "updates": (2, 2)},
    "SPACE_TO_BATCH_ND": {"paddings": [[0, 0], [0, 0]]},
    "TFLITE_DETECTION_POSTPROCESS": {"box_encodings": (1, 2, 4), "scores": (1, 2, 2)},
    "TRANSPOSE_CONV_2D": {"output_shape": [2, 2, 2, 2]},
    "QUANTIZED_SEQUENCE_LSTM": _SEQUENCE,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _SEQUENCE,
    "UNIDIRECTIONAL_SEQUENCE_RNN": _SEQUENCE,
}


@dataclass(frozen=True)
class Cell:
    dtype: str
    feature_level: int | None  # None if only nnshim takes it
    backend: str | None


def operations() -> list[_core.Signature]:
    """NNAPI's by name, and then nnshim's own."""
    real = [signature for signature in _core.signatures() if signature.name != "OPAQUE"]
    return sorted(real, key=lambda signature: (signature.level is None, signature.name))


def data_types(signature: _core.Signature) -> dict[str, int | None]:
    """The dtypes that it takes, each with the feature level that allows it. IF and WHILE pass any type through."""
    of_weights = OperandCode.TENSOR_QUANT8_SYMM_PER_CHANNEL, OperandCode.TENSOR_QUANT4_SYMM
    types = [(code, level) for code, level in signature.types if code not in of_weights]
    return {_core.operand_kind(code)[0]: level for code, level in types} or dict.fromkeys(["float32"], signature.level)


def row(signature: _core.Signature) -> list[Cell]:
    return [
        Cell(dtype, level, check(example(signature, dtype, extended=level is None)).operators[0].backend)
        for dtype, level in data_types(signature).items()
    ]


def example(signature: _core.Signature, dtype: str, *, extended: bool = False) -> Model:
    """A model of this operation alone, on data of `dtype`, with constants for its other operands."""
    model = Model(signature.name, extended=extended)
    data = ElementType(dtype)
    if data.quantized:
        data = ElementType(dtype, 2.0**-7, 128 if dtype == "quint8" else 0)
    if signature.name in ("IF", "WHILE"):
        _add_control_flow(model, signature.name)
        return model

    form = min(signature.forms, key=lambda form: len(form.inputs))
    needed = [parameter for parameter in form.inputs if is_required(parameter) and not parameter.may_stop_before]
    arguments = {p.name: _argument(model, signature.name, p, data) for p in needed}
    if signature.name in ("FILL", "QUANTIZE"):
        arguments["output"] = data if signature.name == "FILL" else ElementType("quint8", 0.5, 128)
    if signature.name == "FILL":
        arguments["shape"] = model.input("int32", [2])
    model.add_operation(signature.name, **arguments)
    return model


def _argument(model: Model, operation: str, parameter: _core.Parameter, data: ElementType) -> Any:
    is_cell = operation.endswith(("LSTM", "RNN", "SVDF"))
    default: Any = 1
    if parameter.kind == "tensor":
        default = (2,) * (1 if parameter.name.endswith("bias") else 2 if is_cell else min(parameter.highest_rank, 4))
    given = (_BY_NAME | _BY_OPERATION.get(operation, {})).get(parameter.name, default)
    if not isinstance(given, tuple):
        return given
    element = usual_element(parameter, data)
    if is_cell and element.dtype == "qsymm16":
        element = element._replace(scale=2.0**-11)
    elif is_cell and element.dtype == "int32":
        element = element._replace(scale=data.single_scale**2)

    def tensor() -> Tensor:
        is_input = parameter.is_data or parameter.name in ("b", "condition") or parameter.name.endswith("state")
        return model.input(element, given) if is_input else model.constant(np.ones(given, int), element)

    return [tensor(), tensor()] if parameter.presence == "repeated" else tensor()


def _add_control_flow(model: Model, operation: str) -> None:
    step, test = Model(), Model()
    step.add(step.input("float32", [1]), [1])
    test.less(test.input("float32", [1]), [2])
    if operation == "IF":
        model.if_(model.input("bool", [1]), step, step, [model.input("float32", [1])])
    else:
        model.while_(test, step, [model.input("float32", [1])])
