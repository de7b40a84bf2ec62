"""Some of TFLite's kernels work on stored values, and ignore an output's scale that differs from the input's."""

from __future__ import annotations

from dataclasses import replace

from nnshim.codes import OperationCode as Code
from nnshim.tflite.scope import Op, Translator
from nnshim.tflite.steps import Value

IGNORE_QUANTIZATION = (
    "AVERAGE_POOL_2D",
    "DEPTH_TO_SPACE",
    "GATHER",
    "GATHER_ND",
    "MAX_POOL_2D",
    "RESHAPE",
    "RESIZE_BILINEAR",
    "RESIZE_NEAREST_NEIGHBOR",
    "REVERSE_V2",
    "SLICE",
    "SPACE_TO_DEPTH",
    "SQUEEZE",
    "STRIDED_SLICE",
    "TILE",
    "TRANSPOSE",
)


def is_relabelled(x: Value, y: Value) -> bool:
    return x.code == y.code and (x.scale, x.zero_point) != (y.scale, y.zero_point)


def on_stored_values(translator: Translator) -> Translator:
    """nnshim's layers would requantize, so the operator keeps its input's scale, and a CAST relabels the result."""

    def translate(op: Op) -> None:
        x, y = op.input(), op.output()
        if is_relabelled(x, y):
            result = x.like(y.shape)
            translator(replace(op, results=[result]))
            op.add(Code.CAST, result)
        else:
            translator(op)

    return translate
