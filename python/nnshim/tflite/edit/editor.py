"""Builds the operators that take one operator's place. Nothing changes in the graph until `finish`."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnshim.importing.values import UNKNOWN
from nnshim.tflite.edit.constants import constant
from nnshim.tflite.edit.graph import COPY, Node, Shape, Tensor

Operand = Tensor | ArrayLike

FLOAT, INT32, BOOL = Tensor("float32", ()), Tensor("int32", ()), Tensor("bool", ())  # to be `like`
RESHAPES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
_WITH_ACTIVATION = ("ADD", "SUB", "MUL", "DIV")
_MOST_BYTES_COMPARED = 1 << 16


class Editor:
    def __init__(self, node: Node, rule: str) -> None:
        self.node, self.graph, self.model = node, node.graph, node.graph.model
        self.makers = node.makers | {rule}
        self._nodes: list[Node] = []
        self._shared: dict[Hashable, list[Tensor]] = {}

    def add(self, node: Node) -> list[Tensor]:
        node.graph, node.makers = self.graph, self.makers
        for tensor in node.outputs:
            tensor.producer = node
        self._nodes.append(node)
        return node.outputs

    def many(self, name: str, inputs: Sequence[Operand | None], outputs: list[Tensor], **options: Any) -> list[Tensor]:
        """A new operator, unless this round has already made the same one."""
        operands = [None if x is None else self.tensor(x) for x in inputs]
        key = name, *operands, *((y.element, y.shape) for y in outputs), *options.items()
        if found := self._shared.get(key) or self.graph.shared.get(key):
            return found
        node = Node(self.graph, name, operands, outputs, options)
        node.version = node.lowest_version or 1
        for tensor in outputs:
            tensor.name = f"{self.node.operands[-1].name}/{name.lower()}"
        self._shared[key] = self.add(node)
        return outputs

    def op(
        self, name: str, inputs: Sequence[Operand | None], like: Tensor, shape: Sequence[int], **options: Any
    ) -> Tensor:
        return self.many(name, inputs, [like.like(tuple(shape))], **options)[0]

    def again(self, inputs: Sequence[Operand | None], outputs: Sequence[Tensor], **changes: Any) -> list[Tensor]:
        """The operator that is being replaced, on other operands. The outputs are only models for new ones."""
        node = replace(
            self.node,
            inputs=[None if x is None else self.tensor(x) for x in inputs],
            outputs=[y.like(y.shape) for y in outputs],
            changes=self.node.changes | changes,
            keeps_values=False,
        )
        node.version = node.lowest_version or node.version
        return self.add(node)

    def tensor(self, operand: Operand) -> Tensor:
        if isinstance(operand, Tensor):
            return operand.source
        made = constant(operand)
        assert made.data is not None
        if len(made.data) > _MOST_BYTES_COMPARED:
            return self.model.once(made, len(made.data), lambda: made)
        return self.model.once((made.type, made.shape, bytes(made.data)), len(made.data), lambda: made)

    def map(self, name: str, *operands: Tensor | float, **options: Any) -> Tensor:
        """An elementwise operator. A number takes the type of the tensors."""
        like = next(x for x in operands if isinstance(x, Tensor))
        tensors = [x if isinstance(x, Tensor) else self.tensor(np.array([x], like.type)) for x in operands]
        if like.rank == 0:
            tensors = [self.reshape(x, ()) if x.is_constant and x.size == 1 else x for x in tensors]
        if name in _WITH_ACTIVATION:
            options.setdefault("activation", 0)
        return self.op(name, tensors, BOOL if name in COMPARISONS else like, broadcast_shape(tensors), **options)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        """It starts from whatever `x` was reshaped from, so that the shapes in between drop out of the graph."""
        x, rest = x.source, math.prod(size for size in shape if size != -1)
        shape = tuple(x.size // max(rest, 1) if size == -1 else size for size in shape)
        if x.shape == shape:
            return x
        while (earlier := x.made_by(*RESHAPES)) and earlier.input().element == x.element:
            if (x := earlier.input()).shape == shape:
                return x
        if x.is_constant and not (x.is_by_channel or x.is_blockwise or x.is_sparse):
            return self.model.once((x, shape), 0, lambda: Tensor(x.type, shape, x.name, x.quantization, x.data))
        if not shape:  # the delegate cannot pass RESHAPE an empty shape
            return self.op("SQUEEZE", [x], x, shape, squeeze_dims=tuple(range(x.rank)))
        return self.op("RESHAPE", [x, np.array(shape, np.int32)], x, shape)

    def finish(self, results: Sequence[Tensor]) -> None:
        """The results stand for the operator's outputs from now on."""
        self.model.require_room(operators=len(self._nodes) - 1)
        self.model.spare_operators -= len(self._nodes) - 1
        for result, output in zip(results, self.node.outputs, strict=True):
            if result.producer and result.producer.makers is self.makers:
                result.name = output.name
            self.add(Node(self.graph, COPY, [result], [output]))
        self.graph.shared |= self._shared
        self.node.replacement = self._nodes


def broadcast_shape(tensors: Sequence[Tensor]) -> Shape:
    rank = max(x.rank for x in tensors)
    columns = zip(*((1,) * (rank - x.rank) + x.shape for x in tensors), strict=True)
    return tuple(max(set(sizes) - {1, UNKNOWN}, default=min(sizes)) for sizes in columns)
