"""The custom operators that public models rely on."""

from __future__ import annotations

import struct

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError
from nnshim.importing.formula import NO_ACTIVATION
from nnshim.importing.values import Argument, dimension
from nnshim.tflite.operators.common import NHWC
from nnshim.tflite.operators.linear import weighted
from nnshim.tflite.operators.windows import max_pool_with_argmax, max_unpool
from nnshim.tflite.scope import Op, Translator

# In the order of the operation's inputs, each with its default, which also gives its type.
_DETECTION_OPTIONS: dict[str, bool | int | float] = {
    "y_scale": 0.0,
    "x_scale": 0.0,
    "h_scale": 0.0,
    "w_scale": 0.0,
    "use_regular_nms": False,
    "max_detections": 0,
    "max_classes_per_detection": 0,
    "detections_per_class": 100,
    "nms_score_threshold": 0.0,
    "nms_iou_threshold": 0.0,
    "num_classes": 0,
}
_MAX_DETECTION_OPTIONS_BYTES = 1 << 12

# The start of TFLite's C struct TfLiteTransposeConvParams: padding, stride_width, stride_height.
_TRANSPOSE_CONV_PARAMS = struct.Struct("<3i")
_SAME = 1


def _detection_postprocess(op: Op) -> None:
    outputs = op.outputs()
    for output in outputs:
        output.shape = None  # converters cannot infer a custom operator's shapes, and what they write is often wrong
    op.add_many(Code.TFLITE_DETECTION_POSTPROCESS, [*op.inputs(), *_detection_options(op.node.custom_options)], outputs)


def _detection_options(data: memoryview) -> list[Argument]:
    from flatbuffers import flexbuffers  # type: ignore[import-untyped]  # few models need it

    if len(data) > _MAX_DETECTION_OPTIONS_BYTES:
        raise InvalidError(f"its options take {len(data)} bytes; expected a few numbers")
    try:
        entries = flexbuffers.GetRoot(bytes(data)).AsMap
        options: list[Argument] = []
        for key, default in _DETECTION_OPTIONS.items():
            try:
                number = entries[key].AsFloat if isinstance(default, float) else entries[key].AsInt
            except KeyError:
                number = default
            options.append(type(default)(number))
    except Exception as error:  # the library checks nothing, so damage shows as any kind of exception
        raise InvalidError("its options are not a FlexBuffer map of numbers") from error
    return options


def _transpose_conv_with_bias(op: Op) -> None:
    """MediaPipe's. With SAME padding, the output is the input's size times the stride."""
    if len(op.node.custom_options) < _TRANSPOSE_CONV_PARAMS.size:
        raise InvalidError(f"its options take {len(op.node.custom_options)} bytes; expected a padding and two strides")
    scheme, *strides = _TRANSPOSE_CONV_PARAMS.unpack_from(op.node.custom_options)
    x, w, b = weighted(op)
    crops = []
    for axis, stride in zip((2, 1), strides, strict=True):
        total = max(dimension(w, axis) - stride, 0) if scheme == _SAME else 0
        crops += [total // 2, total - total // 2]
    op.add(Code.TRANSPOSE_CONV_2D, x, w, b, *crops, *strides, NO_ACTIVATION, NHWC)


TRANSLATORS: dict[str, Translator] = {
    "Convolution2DTransposeBias": _transpose_conv_with_bias,
    "MaxPoolingWithArgmax2D": max_pool_with_argmax,
    "MaxUnpooling2D": max_unpool,
    "TFLite_Detection_PostProcess": _detection_postprocess,
}
