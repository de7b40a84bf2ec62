"""A function for each of ONNX's operators that adds the NNAPI operations which compute it."""

from nnshim.onnx.operators import (
    control,
    convolution,
    detection,
    elementwise,
    indexing,
    movement,
    pooling,
    products,
    quantization,
    recurrent,
    reduction,
    resize,
)
from nnshim.onnx.scope import Op, Translator

TRANSLATORS: dict[str, Translator] = {
    **control.TRANSLATORS,
    **convolution.TRANSLATORS,
    **detection.TRANSLATORS,
    **elementwise.TRANSLATORS,
    **indexing.TRANSLATORS,
    **movement.TRANSLATORS,
    **pooling.TRANSLATORS,
    **products.TRANSLATORS,
    **quantization.TRANSLATORS,
    **recurrent.TRANSLATORS,
    **reduction.TRANSLATORS,
    **resize.TRANSLATORS,
}


def find_translator(op: Op) -> Translator:
    return TRANSLATORS.get(op.node.kind, control.call_function)
