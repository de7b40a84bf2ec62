"""NonMaxSuppression, as one operation for each image and class."""

from __future__ import annotations

import math

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError
from nnshim.importing.algebra import END, longs
from nnshim.importing.values import FLOAT32, INT32, INT64, UNKNOWN, Argument, Value
from nnshim.onnx.scope import Op, Translator

_OPERATIONS_PER_CLASS = 12


def _number(op: Op, index: int, default: float) -> float:
    if op.optional(index) is None or not op.data(index).size:
        return default
    return float(op.data(index).flat[0])


def _corners(op: Op, boxes: Value) -> Value:
    if not op.node.integer("center_point_box", 0):
        return boxes
    centres, reach = op.cut(boxes, 2, 0, 2), op.f(Code.MUL, op.cut(boxes, 2, 2, 4), 0.5)
    return op.concatenate([op.f(Code.SUB, centres, reach), op.f(Code.ADD, centres, reach)], 2)


def _non_max_suppression(op: Op) -> Value:
    f, scores = op.f, op.floats(1)
    if (op.rank(op.floats()), op.rank(scores)) != (3, 3):
        raise InvalidError("its boxes and scores are not of rank 3")
    boxes, (images, classes) = _corners(op, op.input()), op.fixed(scores, [0, 1])
    op.scope.context.spend(images * classes * _OPERATIONS_PER_CLASS)
    most = int(np.nan_to_num(min(max(_number(op, 2, 0), 0), END)))
    # The operation suppresses an overlap that reaches the threshold, and ONNX only one that passes it.
    overlap = float(np.nextafter(np.float32(_number(op, 3, 0)), np.float32(2)))
    limit = f(Code.MINIMUM, op.vector([op.size(scores, 2)]), most)
    rows = [longs(np.zeros((0, 3)))]
    for image, label in np.ndindex(images, classes):
        candidates = op.reshape(op.cut(boxes, 0, image, image + 1), [-1, 4])
        own = op.reshape(op.slice(scores, {0: (image, image + 1, 1), 1: (label, label + 1, 1)}), [-1])
        found, count = Value(INT32, (UNKNOWN,)), Value(INT32, ())
        inputs: list[Argument] = [candidates, own, limit, overlap, _number(op, 4, -math.inf), 0.0]
        op.add_many(Code.NON_MAX_SUPPRESSION, inputs, [found, Value(FLOAT32, (UNKNOWN,)), count])
        kept = op.cut(f.cast(found, Value(INT64)), 0, 0, op.reshape(f.cast(count, Value(INT64)), [1]))
        rows.append(f(Code.ADD, op.pad(op.unsqueeze(kept, 1), [(0, 0), (2, 0)]), longs([image, label, 0])))
    return op.concatenate(rows, 0)


TRANSLATORS: dict[str, Translator] = {"NonMaxSuppression": _non_max_suppression}
