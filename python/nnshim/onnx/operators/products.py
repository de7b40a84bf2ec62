"""Products of matrices."""

from __future__ import annotations

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.importing.formula import NO_ACTIVATION
from nnshim.importing.shapes import product, text
from nnshim.importing.values import FLOATS, INT32, UNKNOWN, Value
from nnshim.onnx.scope import Op, Translator


def bias_for(op: Op, x: Value, weights: Value, bias: Value | None, units: int, channel_axis: int = 0) -> Value:
    """NNAPI's bias: one that is always there, and for a quantized product counts in steps of its sums."""
    if weights.channels is not None and weights.channels[0] != channel_axis:
        raise UnsupportedError("its weights have scales along another axis than that of its results")
    if x.code in FLOATS:
        return bias or x.constant(np.zeros(units))
    scales = np.float64(weights.scale) if weights.channels is None else weights.channels[1].astype(np.float64)
    steps = np.zeros(units)
    if bias is not None:
        if bias.data is None or bias.shape != (units,):
            raise UnsupportedError("its bias is not a constant vector")
        steps = np.rint(bias.data / (scales * x.scale))
    if not (np.abs(steps) < 2**31).all():
        raise UnsupportedError("its bias is too large for its sums")
    return Value(INT32, scale=x.scale * weights.scale).constant(steps)


def is_weights(op: Op, x: Value) -> bool:
    return (
        len(x.shape or ()) == 2
        and 0 not in (x.shape or ())
        and (x.data is not None or op.stored_weights(x) is not None)
    )


def fully_connected(op: Op, x: Value, weights: Value, bias: Value | None) -> Value:
    """`weights` has a row for each result."""
    units, depth = op.fixed(weights)
    if op.rank(x) == 0 or (x.shape or ())[-1] not in (UNKNOWN, depth):
        raise InvalidError(f"its input has shape {text(x.shape)}, but its weights take rows of {depth}")
    rows = x if op.rank(x) == 2 else op.reshape(x, [-1, depth])
    shape, bias = (product((x.shape or ())[:-1]), units), bias_for(op, x, weights, bias, units)
    y = op.compute(Code.FULLY_CONNECTED, rows, weights, bias, NO_ACTIVATION, shape=shape)
    return y if op.rank(x) == 2 else op.reshape(y, [*op.sizes(x)[:-1], units])


def matmul(op: Op) -> Value:
    """A third argument is a bias, which only a fusion gives it."""
    a, b = op.input(0), op.input(1)
    if is_weights(op, b) and a.shape is not None and (a.code in FLOATS or op.encoding):
        return fully_connected(op, a, op.transpose(b, [1, 0]), op.optional(2))
    if b.channels is not None or a.channels is not None:
        raise UnsupportedError("only a matrix of weights may have a scale for each channel")
    is_row, is_column = (x.shape is not None and len(x.shape) == 1 for x in (a, b))
    y = op.compute(
        Code.BATCH_MATMUL, op.unsqueeze(a, 0) if is_row else a, op.unsqueeze(b, 1) if is_column else b, False, False
    )
    return op.f.move(Code.SQUEEZE, y, [-2] * is_row + [-1] * is_column) if is_row or is_column else y


def gemm(op: Op) -> Value:
    a, b, c, f = op.input(0), op.input(1), op.optional(2), op.f
    alpha, beta = op.node.real("alpha", 1.0), op.node.real("beta", 1.0)
    swaps_a, swaps_b = (bool(op.node.integer(name, 0)) for name in ("transA", "transB"))
    if c is not None and beta != 1:
        c = f(Code.MUL, c, beta) if beta else None
    if a.shape is not None and len(a.shape) == 1:
        y = op.call(matmul, [a, op.transpose(b, [1, 0]) if swaps_b else b], op.encoding)
    elif is_weights(op, b) and (a.code in FLOATS or op.encoding):
        weights = b if swaps_b else op.transpose(b, [1, 0])
        units, bias = op.fixed(weights)[0], None
        if c is not None and alpha == 1 and c.shape in ((units,), (1, units)):
            bias, c = op.reshape(c, [units]), None
        y = fully_connected(op, op.transpose(a, [1, 0]) if swaps_a else a, weights, bias)
    else:
        y = op.compute(Code.BATCH_MATMUL, a, b, swaps_a, swaps_b)
    if op.encoding and (alpha != 1 or c is not None):
        raise UnsupportedError("it has no quantized form")
    y = y if alpha == 1 else f(Code.MUL, y, alpha)
    return y if c is None else f(Code.ADD, y, c)


def _einsum(op: Op) -> Value:
    """Takes the operands in pairs, each as one batch of products."""
    terms, arrow, wanted = op.node.attribute("equation", str).replace(" ", "").partition("->")
    operands = op.inputs()
    if terms.count(",") + 1 != len(operands):
        raise InvalidError(f"its equation does not have {len(operands)} operands")
    # Digits name the axes under an ellipsis.
    hidden = [
        op.rank(x) - len(term) + 3 if "..." in term else 0 for term, x in zip(terms.split(","), operands, strict=True)
    ]
    digits = "9876543210"
    labels = [term.replace("...", digits[10 - count :]) for term, count in zip(terms.split(","), hidden, strict=True)]
    if not arrow:
        wanted = "..." + "".join(sorted(label for label in terms if label.isalpha() and terms.count(label) == 1))
    wanted = wanted.replace("...", digits[10 - max(hidden) :])
    if any(len(set(axes)) != len(axes) for axes in (*labels, wanted)):
        raise UnsupportedError("its equation takes a diagonal")
    if list(map(len, labels)) != list(map(op.rank, operands)) or not set(wanted) <= set("".join(labels)):
        raise InvalidError("its equation does not fit its operands")
    y, axes = operands[0], labels[0]
    for index in range(1, len(operands)):
        y, axes = _contract(op, y, axes, operands[index], labels[index], wanted + "".join(labels[index + 1 :]))
    y, axes = _sum_unless(op, y, axes, wanted)
    return op.transpose(y, list(map(axes.index, wanted)))


def _sum_unless(op: Op, x: Value, axes: str, kept: str) -> tuple[Value, str]:
    summed = [index for index, label in enumerate(axes) if label not in kept]
    return op.f.move(Code.REDUCE_SUM, x, summed, False) if summed else x, "".join(filter(kept.__contains__, axes))


def _contract(op: Op, a: Value, a_axes: str, b: Value, b_axes: str, kept: str) -> tuple[Value, str]:
    (a, a_axes), (b, b_axes) = _sum_unless(op, a, a_axes, kept + b_axes), _sum_unless(op, b, b_axes, kept + a_axes)
    batch = [label for label in a_axes if label in b_axes and label in kept]
    inner = [label for label in a_axes if label not in kept]
    rows, columns = [x for x in a_axes if x not in b_axes], [x for x in b_axes if x not in a_axes]
    a_sizes, b_sizes = dict(zip(a_axes, op.sizes(a), strict=True)), dict(zip(b_axes, op.sizes(b), strict=True))
    matrices = []
    for x, axes, sizes, down, across in ((a, a_axes, a_sizes, rows, inner), (b, b_axes, b_sizes, inner, columns)):
        ordered = op.transpose(x, list(map(axes.index, batch + down + across)))
        sides = (op.times([sizes[label] for label in side]) for side in (down, across))
        matrices.append(op.reshape(ordered, [*(sizes[label] for label in batch), *sides]))
    y = op.compute(Code.BATCH_MATMUL, *matrices, False, False)
    shape = [*op.sizes(y)[:-2], *(a_sizes[label] for label in rows), *(b_sizes[label] for label in columns)]
    return op.reshape(y, shape), "".join(batch + rows + columns)


TRANSLATORS: dict[str, Translator] = {
    "Einsum": _einsum,
    "Gemm": gemm,
    "MatMul": lambda op: op.call(matmul, op.arguments[:2], op.encoding),
}
