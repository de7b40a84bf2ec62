"""The options that checking, converting and compiling share."""

from __future__ import annotations

import operator
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

from nnshim import _core
from nnshim.errors import InvalidError
from nnshim.tensors import Port

DEFAULT_BACKENDS = ("cpu", "reference")

# Shapes for flexible inputs, each under the input's name or position.
Shapes: TypeAlias = Mapping[str | int, Sequence[int]]


def find_input(inputs: Sequence[Port], key: str | int) -> int:
    """The position of the input that has this name, signature name or position."""
    found = [i for i, port in enumerate(inputs) if key == port.alias] or [
        i for i, port in enumerate(inputs) if key in (i, port.name)
    ]
    if len(found) > 1:
        raise InvalidError(f"{len(found)} inputs are named {key!r}; give them by position")
    if not found:
        raise InvalidError(f"there is no input {key!r}; {list_inputs(inputs)}")
    return found[0]


def list_inputs(inputs: Sequence[Port]) -> str:
    listed = [f"{port.alias or port.name or i!r} {port}" for i, port in enumerate(inputs[:8])]
    return f"the model takes {', '.join(listed + ['...'] * (len(inputs) > 8)) or 'none'}"


def expected_shapes(inputs: Sequence[Port], shapes: Shapes | None) -> list[tuple[int, ...]]:
    """A shape for each input, from `shapes` or else from the file; or none at all, if some input has none."""
    chosen = [port.default_shape for port in inputs]
    if not isinstance(shapes, Mapping | None):
        raise InvalidError(f"expected shapes by input, as in {{0: [1, 224, 224, 3]}}, not {shapes!r}")
    for key, given in (shapes or {}).items():
        index, shape = find_input(inputs, key), _checked_sizes(key, given)
        if not inputs[index].admits(shape):
            raise InvalidError(f"input {key!r} is {inputs[index]}, and cannot take shape {list(shape)}")
        chosen[index] = shape
    fixed = [tuple(dim for dim in shape or () if dim is not None) for shape in chosen]
    return fixed if fixed == chosen else []


def _checked_sizes(key: str | int, sizes: Sequence[int]) -> tuple[int, ...]:
    with suppress(TypeError):
        shape = tuple(map(operator.index, sizes))
        if min(shape, default=0) >= 0:
            return shape
    raise InvalidError(f"the shape of input {key!r} is {sizes!r}; expected a list of whole numbers from 0")


def left_to_default(inputs: Sequence[Port], shapes: Shapes | None) -> list[int]:
    """The positions of the flexible inputs for which `shapes` has none."""
    given = {find_input(inputs, key) for key in shapes or ()}
    return [index for index, port in enumerate(inputs) if port.is_flexible and index not in given]


def shape_advice(inputs: Sequence[Port], shapes: Shapes | None) -> str:
    """How to give a shape to the first flexible input that has none; empty if all have one."""
    left = left_to_default(inputs, shapes)
    if not left:
        return ""
    port = inputs[left[0]]
    key, dims = port.alias or port.name or left[0], ["N" if dim is None else str(dim) for dim in port.shape or [None]]
    argument = shlex.quote(f"{key}={'x'.join(dims)}")
    return (
        f"input {key!r} is flexible: give its shape with --shape {argument} or shapes={{{key!r}: [{', '.join(dims)}]}}"
    )


def make_options(
    backends: Sequence[str] = DEFAULT_BACKENDS, threads: int = 1, shapes: Sequence[Sequence[int]] = ()
) -> _core.Options:
    return _core.Options([backends] if isinstance(backends, str) else list(backends), int(threads), shapes)
