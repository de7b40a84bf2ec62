"""Some of TFLite's kernels work on stored values, and ignore an output's scale that differs from the input's."""

from __future__ import annotations

from dataclasses import replace

from nnshim.codes import OperationCode as Code
from nnshim.importing.formula import Formula
from nnshim.importing.values import DTYPES, INT32, QUANTIZED, Value
from nnshim.tflite.scope import Op, Translator

IGNORE_QUANTIZATION = (
    "DEPTH_TO_SPACE",
    "DYNAMIC_UPDATE_SLICE",
    "GATHER",
    "GATHER_ND",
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
# Given 8-bit or 16-bit tensors that are not quantized, these compute on integers, which wrap.
WRAP_INTEGERS = ("ADD", "MUL", "NEG")
# These do so whether or not the tensors are quantized.
INTEGERS_ALWAYS = ("BITWISE_XOR", "FLOOR_DIV", "FLOOR_MOD", "RIGHT_SHIFT")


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


def on_integers(translator: Translator) -> Translator:
    """nnshim's layers would saturate, so the operator computes in int32, and a CAST keeps the low bits."""

    def translate(op: Op) -> None:
        y, tensors = op.output(), op.scope.graph.tensors
        is_quantized = op.node.kind.name not in INTEGERS_ALWAYS and tensors[op.node.outputs[0]].quantization
        if y.code not in QUANTIZED or is_quantized:
            translator(op)
            return
        wide = [op.add(Code.CAST, x, out=Value(INT32, x.shape)) for x in op.inputs()]
        if op.node.kind.name == "RIGHT_SHIFT":
            wide[-1] = Formula(op)(Code.MINIMUM, wide[-1], 8 * DTYPES[y.code].itemsize - 1)
        result = Value(INT32, y.shape)
        translator(replace(op, arguments=[*wide], results=[result]))
        op.add(Code.CAST, result)

    return translate
