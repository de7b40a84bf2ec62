"""Rules that spell a function out with the arithmetic that NNAPI has."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from nnshim.fixing.gelu_fit import EXACT, REACH, TANH
from nnshim.tflite.edit.constants import integers, is_readable, stored
from nnshim.tflite.edit.converting import EXACT_IN_FLOAT, as_float, is_within, restored
from nnshim.tflite.edit.editor import RESHAPES, Editor
from nnshim.tflite.edit.graph import Node, Tensor
from nnshim.tflite.edit.moving import broadcast, split, transpose
from nnshim.tflite.fixes.linear import times_matrix
from nnshim.tflite.fixes.rule import axis_of, has_constants, is_float, rule

_RELU6 = 3
_ELU_FROM_LEVEL = 4


_MOST_SUMMED_BY_MATRIX = 1024
_MOST_TRANSFORMED_BY_MATRIX = 2048


@rule("gelu", "spell GELU out with MUL, ADD and LOGISTIC", "GELU", is_float, needs_shapes=False)
def gelu(edit: Editor, node: Node) -> Tensor:
    x = node.input()
    first, *others = TANH if node.option("approximate") else EXACT
    u = edit.map("MUL", edit.map("MUL", x, 6 / REACH**2), x, activation=_RELU6)
    p: Tensor | float = first
    for coefficient in others:
        p = edit.map("ADD", edit.map("MUL", u, p), coefficient)
    return edit.map("MUL", x, edit.map("LOGISTIC", edit.map("MUL", x, p)))


def _elu(edit: Editor, x: Tensor) -> Tensor:
    below = edit.map("SUB", edit.map("EXP", edit.map("MINIMUM", x, 0)), 1)
    return edit.map("ADD", edit.map("RELU", x), below)


def _sign(edit: Editor, x: Tensor) -> Tensor:
    return edit.map("SUB", *(as_float(edit, edit.map(name, x, 0)) for name in ("GREATER", "LESS")))


def _round(edit: Editor, x: Tensor) -> Tensor:
    """A tie goes to the even neighbour."""
    low = edit.map("FLOOR", x)
    rest, half = edit.map("SUB", x, low), edit.map("MUL", low, 0.5)
    is_odd_tie = edit.map(
        "LOGICAL_AND", edit.map("EQUAL", rest, 0.5), edit.map("NOT_EQUAL", half, edit.map("FLOOR", half))
    )
    return edit.map("ADD", low, as_float(edit, edit.map("LOGICAL_OR", edit.map("GREATER", rest, 0.5), is_odd_tie)))


_OF_ONE: dict[str, Callable[[Editor, Tensor], Tensor]] = {
    "CEIL": lambda edit, x: edit.map("NEG", edit.map("FLOOR", edit.map("NEG", x))),
    "ELU": _elu,
    "RELU_0_TO_1": lambda edit, x: edit.map("RELU_N1_TO_1", edit.map("RELU", x)),
    "ROUND": _round,
    "SIGN": _sign,
    "SQUARE": lambda edit, x: edit.map("MUL", x, x),
}
_OF_TWO: dict[str, Callable[[Editor, Tensor, Tensor], Tensor]] = {
    "ADD_N": lambda edit, a, b: edit.map("ADD", a, b),
    "FLOOR_DIV": lambda edit, a, b: edit.map("FLOOR", edit.map("DIV", a, b)),
}


def _has_formula(node: Node) -> bool:
    return is_float(node) and (node.name != "ELU" or node.graph.model.level < _ELU_FROM_LEVEL)


@rule("formula", "spell an elementwise function out with those that NNAPI has", (*_OF_ONE, *_OF_TWO), _has_formula)
def formula(edit: Editor, node: Node) -> Tensor:
    if node.name in _OF_ONE:
        return _OF_ONE[node.name](edit, node.input())
    return reduce(partial(_OF_TWO[node.name], edit), node.given)


def _divides_small_integers(node: Node) -> bool:
    a, b = node.given
    is_positive = is_readable(b) and stored(b).min() > 0
    return a.type in ("int32", "int64") and is_positive and all(is_within(x, EXACT_IN_FLOAT >> 4) for x in (a, b))


@rule("integer-division", "divide small integers as floats", "FLOOR_DIV FLOOR_MOD", _divides_small_integers)
def integer_division(edit: Editor, node: Node) -> Tensor:
    a, b = (as_float(edit, x) for x in node.given)
    # The half keeps a driver's rounding from taking an exact multiple to the integer below.
    quotient = edit.map("FLOOR", edit.map("DIV", edit.map("ADD", a, 0.5), b))
    result = quotient if node.name == "FLOOR_DIV" else edit.map("SUB", a, edit.map("MUL", quotient, b))
    return restored(edit, result, node.output)


@rule("reduce-all", "compute REDUCE_ALL with REDUCE_ANY", "REDUCE_ALL", needs_shapes=False)
def reduce_all(edit: Editor, node: Node) -> Tensor:
    operands, y = [edit.map("LOGICAL_NOT", node.input()), node.input(1)], node.output
    return edit.map("LOGICAL_NOT", edit.op("REDUCE_ANY", operands, y, y.shape, keep_dims=node.option("keep_dims")))


def _is_short_sum(node: Node) -> bool:
    x = node.input()
    if not has_constants(node, 1) or max(x.shape) > _MOST_SUMMED_BY_MATRIX:
        return False
    return x.type == "float32" or is_within(x, EXACT_IN_FLOAT // _MOST_SUMMED_BY_MATRIX)


@rule("cumsum", "compute CUMSUM as a product with a triangle of ones", "CUMSUM", _is_short_sum)
def cumsum(edit: Editor, node: Node) -> Tensor:
    x = as_float(edit, node.input())
    axis = axis_of(integers(node.input(1))[0], x.rank)
    ones = np.tri(x.shape[axis], k=-1 if node.option("exclusive") else 0)
    order = [*range(axis), *range(axis + 1, x.rank), axis]
    sums = times_matrix(edit, transpose(edit, x, order), ones.T if node.option("reverse") else ones)
    return restored(edit, transpose(edit, sums, np.argsort(order).tolist()), node.output)


def _transform_of(node: Node) -> Node | None:
    """The RFFT2D along one axis whose result the operator reads."""
    x = node.input()
    while reshape := x.made_by(*RESHAPES):
        x = reshape.input()
    if (transform := x.made_by("RFFT2D")) is None or not transform.input(1).is_constant:
        return None
    height, length = integers(transform.input(1))
    return transform if height == transform.input().shape[-2] == 1 and length <= _MOST_TRANSFORMED_BY_MATRIX else None


@rule("fourier", "compute RFFT2D as a matrix product", "COMPLEX_ABS IMAG REAL", _transform_of)
def fourier(edit: Editor, node: Node) -> Tensor:
    transform = _transform_of(node)
    assert transform
    x, length = transform.input(), integers(transform.input(1))[1]
    times, bins = np.arange(x.shape[-1]), length // 2 + 1
    angles = 2 * np.pi / length * (np.outer(np.arange(bins), times) % length)
    rows = {"REAL": [np.cos(angles)], "IMAG": [-np.sin(angles)], "COMPLEX_ABS": [np.cos(angles), np.sin(angles)]}
    y = times_matrix(edit, edit.reshape(x, (-1, x.shape[-1])), np.concatenate(rows[node.name]) * (times < length))
    if node.name == "COMPLEX_ABS":
        y = edit.map("SQRT", edit.map("ADD", *split(edit, edit.map("MUL", y, y), 1, [bins, bins])))
    return edit.reshape(y, node.output.shape)


@rule(
    "select",
    "give SELECT three inputs of one shape",
    "SELECT SELECT_V2",
    lambda n: n.name != "SELECT" or n.input().shape != n.output.shape,
)
def select(edit: Editor, node: Node) -> Tensor:
    (condition, *choices), y = node.given, node.output
    if node.name == "SELECT":  # its condition lies along the first axis
        condition = edit.reshape(condition, condition.shape + (1,) * (y.rank - condition.rank))
    return edit.op("SELECT", [broadcast(edit, x, y.shape) for x in (condition, *choices)], y, y.shape)
