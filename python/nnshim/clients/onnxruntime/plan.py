"""The graph as ONNX Runtime holds it while it prepares a session."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from nnshim.importing.values import UNKNOWN, Shape
from nnshim.onnx.importer import Source
from nnshim.onnx.tensors import TensorType
from nnshim.tensors import Array

_UNTYPED = TensorType("untyped", None)


@dataclass(eq=False)
class Step:
    """One of the session's nodes."""

    kind: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any] = field(default_factory=dict)
    operators: tuple[int, ...] = ()  # the file's nodes that it stands for
    captures: Sequence[str] = ()
    origin: str = ""  # how the session came by it, unless it is the file's own

    def input(self, index: int = 0) -> str:
        return self.inputs[index] if index < len(self.inputs) else ""

    @property
    def output(self) -> str:
        return self.outputs[0] if self.outputs else ""

    @property
    def reads(self) -> list[str]:
        return [name for name in (*self.inputs, *self.captures) if name]

    def listed(self, attribute: str) -> list[Any]:
        found = self.attributes.get(attribute)
        return found if isinstance(found, list) else []


class Plan:
    def __init__(self, source: Source) -> None:
        graph = source.file.graph
        self.opset, self.outputs = source.file.opset, set(graph.outputs)
        self.types, self.data, self.constants = (
            dict(source.types),
            dict(source.data),
            set(graph.constants) - source.file.overridable,
        )
        self._makers: dict[str, Step] = {}
        self._readers: defaultdict[str, dict[Step, None]] = defaultdict(dict)
        self._steps: dict[Step, None] = {}
        for index, node in enumerate(graph.nodes):
            self.add(
                Step(node.kind, list(node.inputs), list(node.outputs), dict(node.attributes), (index,), node.captures)
            )

    def __iter__(self) -> Iterator[Step]:
        """The steps as they are now, less any that is removed meanwhile. New ones come last."""
        return (step for step in list(self._steps) if step in self._steps)

    def add(self, step: Step) -> Step:
        self._steps[step] = None
        self._makers.update((name, step) for name in step.outputs if name)
        for name in step.reads:
            self._readers[name][step] = None
        return step

    def remove(self, *steps: Step) -> None:
        for step in steps:
            del self._steps[step]
            for name in step.outputs:
                self._makers.pop(name, None)
            for name in step.reads:
                self._readers[name].pop(step, None)

    def redirect(self, step: Step, old: str, new: str) -> None:
        """Makes a step read another tensor."""
        step.inputs = [new if name == old else name for name in step.inputs]
        step.captures = [new if name == old else name for name in step.captures]
        self._readers[old].pop(step, None)
        self._readers[new][step] = None

    def tensor(self, like: str, shape: Shape = None) -> str:
        """A new one, of the same type."""
        name = f"{like}\0{len(self.types)}"
        self.types[name] = TensorType(self.dtype(like), self.shape(like) if shape is None else shape)
        return name

    def constant(self, data: Array) -> str:
        name = f"\0{len(self.types)}"
        self.types[name], self.data[name] = TensorType(data.dtype.name, data.shape), data
        self.constants.add(name)
        return name

    def maker(self, name: str, *kinds: str) -> Step | None:
        step = self._makers.get(name)
        return step if step and (not kinds or step.kind in kinds) else None

    def readers(self, name: str) -> list[Step]:
        return list(self._readers[name])

    def only_reader(self, step: Step | None, *kinds: str) -> Step | None:
        """The step after this one, if it is of one of the kinds and nothing else sees the result."""
        if step is None or step.output in self.outputs or len(readers := self._readers[step.output]) != 1:
            return None
        return next((reader for reader in readers if reader.kind in kinds), None)

    def dtype(self, name: str) -> str:
        return self.types.get(name, _UNTYPED).dtype

    def shape(self, name: str) -> Shape:
        return self.types.get(name, _UNTYPED).shape

    def sizes(self, name: str) -> tuple[int, ...]:
        return self.shape(name) or ()

    def is_fixed(self, name: str) -> bool:
        return (shape := self.shape(name)) is not None and UNKNOWN not in shape

    def numbers(self, name: str) -> list[Any] | None:
        """The elements of a constant."""
        data = self.data.get(name) if name in self.constants else None
        return None if data is None else list(data.ravel().tolist())

    def number(self, name: str) -> float | None:
        return found[0] if set(self.sizes(name)) <= {1} and (found := self.numbers(name)) else None
