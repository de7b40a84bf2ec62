"""Finds shapes that a model works at. A converter writes 1 for each flexible dimension, which may be too small."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from nnshim import _core
from nnshim.errors import LimitError
from nnshim.model import Model
from nnshim.options import Shapes, left_to_default, make_options
from nnshim.tensors import Port

_SIZES = [2**power for power in range(13)]


def workable_shapes(model: Model, shapes: Shapes | None) -> Shapes | None:
    """`shapes`, with the smallest that work for the other flexible inputs, from the file's own up; None if none do."""
    for trial in _trials(model.inputs, shapes):
        try:
            options = make_options(["reference"], shapes=model.expected_shapes(trial))
            survey = _core.survey_model(model.core, options)
        except LimitError:
            break
        if not has_misfit(model, *survey):
            return trial
    return None


def has_misfit(model: Model, supports: list[_core.Support], shapes: list[tuple[int, ...] | None]) -> bool:
    """Whether a survey met shapes that an operation refuses, or that leave a tensor empty which the file does not."""
    core, operators = model.core, model.operators
    opaque = {operation for operator in operators if operator.failure for operation in operator.operations}
    if any(i not in opaque and _is_refused(support) for i, support in enumerate(supports) if not support.backend):
        return True
    return any(0 not in (core.operand(i).shape or ()) for i, shape in enumerate(shapes) if shape and 0 in shape)


def _is_refused(support: _core.Support) -> bool:
    """Whether an operation breaks a rule on shapes or values, rather than lacks a kernel."""
    return not support.deferred and any(by == "converter" for by, _ in support.refusals)


def is_more_than_batch(inputs: Sequence[Port], shapes: Shapes | None) -> bool:
    """Whether an input that `shapes` leaves out is flexible along another axis than its first."""
    return any(None in (inputs[index].shape or ())[1:] for index in left_to_default(inputs, shapes))


def _trials(inputs: Sequence[Port], shapes: Shapes | None) -> Iterator[Shapes]:
    """The batch stays as it is, unless nothing else is flexible."""
    first_axis = int(is_more_than_batch(inputs, shapes))
    for size in _SIZES:
        trial = dict(shapes or {})
        for index in left_to_default(inputs, shapes):
            dims = enumerate(zip(inputs[index].shape or (), inputs[index].default_shape or (), strict=False))
            trial[index] = [
                max(default or 1, size if axis >= first_axis else 1) if dim is None else dim
                for axis, (dim, default) in dims
            ]
        yield trial
