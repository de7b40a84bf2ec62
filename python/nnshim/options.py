"""The options that checking, converting and compiling share."""

from __future__ import annotations

import operator
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

from nnshim import _core
from nnshim.errors import InvalidError
from nnshim.tensors import Port

DEFAULT_BACKENDS = ("cpu", "reference")

# Shapes for flexible inputs, each under the input's name or position.
Shapes: TypeAlias = Mapping[str | int, Sequence[int]]


class InputIndex:
    """Finds inputs by signature name, name or position."""

    def __init__(self, inputs: Sequence[Port]) -> None:
        self._inputs = inputs
        by_name: defaultdict[str | int | None, list[int]] = defaultdict(list)
        by_alias: defaultdict[str | int | None, list[int]] = defaultdict(list)
        for position, port in enumerate(inputs):
            by_name[position].append(position)
            by_name[port.name].append(position)
            by_alias[port.alias].append(position)
        self._positions = dict(by_name | by_alias)

    def __getitem__(self, key: str | int) -> int:
        found = self._positions.get(key)
        if not found:
            raise InvalidError(f"there is no input {key!r}; {list_inputs(self._inputs)}")
        if len(found) > 1:
            raise InvalidError(f"{len(found)} inputs are named {key!r}; give them by position")
        return found[0]


def list_inputs(inputs: Sequence[Port]) -> str:
    listed = [f"{port.alias or port.name or i!r} {port}" for i, port in enumerate(inputs[:8])]
    return f"the model takes {', '.join(listed + ['...'] * (len(inputs) > 8)) or 'none'}"


def shapes_by_position(inputs: Sequence[Port], shapes: Shapes | None) -> dict[int, tuple[int, ...]]:
    if not isinstance(shapes, Mapping | None):
        raise InvalidError(f"expected shapes by input, as in {{0: [1, 224, 224, 3]}}, not {shapes!r}")
    if not shapes:
        return {}
    index = InputIndex(inputs)
    return {index[key]: _checked_sizes(key, sizes) for key, sizes in shapes.items()}


def expected_shapes(inputs: Sequence[Port], shapes: Shapes | None) -> list[tuple[int, ...]]:
    """A shape for each input, from `shapes` or else from the file; or none at all, if some input has none."""
    chosen = [port.default_shape for port in inputs]
    for position, shape in shapes_by_position(inputs, shapes).items():
        if not (port := inputs[position]).admits(shape):
            raise InvalidError(f"input {port.name or position!r} is {port}, and cannot take shape {list(shape)}")
        chosen[position] = shape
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
    given = shapes_by_position(inputs, shapes)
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
    backends: Sequence[str] = DEFAULT_BACKENDS,
    threads: int = 1,
    shapes: Sequence[Sequence[int]] = (),
    relaxed: bool = False,
) -> _core.Options:
    return _core.Options([backends] if isinstance(backends, str) else list(backends), int(threads), shapes, relaxed)
