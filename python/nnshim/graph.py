"""Networks of layers: what a Model converts to, what backends run, and what a `.armnn` file holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from nnshim import _core
from nnshim.errors import about
from nnshim.options import Shapes, expected_shapes
from nnshim.tensors import Array, ElementLike, ElementType, Port, Tensor, as_constant, as_element

_LEFT_OUT = -1


@dataclass(frozen=True)
class Node:
    """A layer in its place in a Graph."""

    layer: str
    fields: dict[str, Any]
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    name: str
    operation: int | None  # the index of the Model's operation that it came from


class Graph:
    """Arm NN's layers, and a few of nnshim's own, over tensors of fixed shapes.

    >>> graph = Graph()
    >>> x = graph.input(ElementType("qint8", 0.5, -10), [1, 8, 8, 3])
    >>> weights = graph.constant([[[[1, 2, 3]]]], ElementType("qsymm8", [0.25], axis=0))
    >>> y = graph.add("Convolution2d", x, weights, stride_x=2, stride_y=2, layout="NHWC", output="float32")
    >>> y.shape
    (1, 4, 4, 1)
    >>> graph.output(y)

    `nnshim.check`, `nnshim.compile` and `nnshim.save` take it as they take a Model.
    """

    def __init__(self, core: _core.Graph | None = None, name: str = "graph") -> None:
        self.core = core or _core.Graph()
        self.name = name

    @staticmethod
    def layers() -> dict[str, dict[str, Any]]:
        """Every layer's name, with its fields and their defaults."""
        return _core.layer_defaults()

    def input(
        self, element: ElementLike, shape: Sequence[int], name: str = "", binding_id: int | None = None
    ) -> Tensor:
        """Add an input. Its binding id in a `.armnn` file defaults to its position."""
        return self._tensor(self.core.add_input(as_element(element), shape, name, binding_id))

    def constant(self, values: ArrayLike, element: ElementLike | None = None, name: str = "") -> Tensor:
        """Add a copy of `values`. For a quantized type, integers are taken as stored and floats are quantized."""
        array, element = as_constant(values, element)
        return self._tensor(self.core.add_constant(element, array.shape, array, name))

    def add_node(
        self,
        layer: str,
        /,
        *inputs: Tensor | ArrayLike | None,
        output: ElementLike | list[ElementLike] | None = None,
        name: str = "",
        **fields: Any,
    ) -> tuple[Tensor, ...]:
        """Add a layer and return its outputs, whose shapes are inferred.

        An array among the inputs becomes a constant, and None leaves out an optional input. `output` is the outputs'
        element type, or a list with one for each; it defaults to the first input's.

        Raises:
            InvalidError: The layer or a field is unknown, or the inputs do not fit the layer's rule.
        """
        with about(layer):
            tensors = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in inputs]
            if output is None:
                output = tensors[0].element if tensors and tensors[0] else "float32"
            elements = [as_element(element) for element in (output if isinstance(output, list) else [output])]
            indices = [_LEFT_OUT if tensor is None else tensor.index_in(self) for tensor in tensors]
            return tuple(map(self._tensor, self.core.add_node(layer, fields, indices, elements, name)))

    def add(self, layer: str, /, *inputs: Tensor | ArrayLike | None, **options: Any) -> Tensor:
        """`add_node` for a layer with one output, which it returns."""
        return self.add_node(layer, *inputs, **options)[0]

    def output(self, *tensors: Tensor, name: str = "", binding_id: int | None = None) -> None:
        """Make each of `tensors` an output."""
        for tensor in tensors:
            self.core.add_output(tensor.index_in(self), name, binding_id)

    def value(self, tensor: Tensor) -> Array | None:
        """A constant's contents, read-only; None for any other tensor."""
        return self.core.value(tensor.index_in(self)).value

    @property
    def inputs(self) -> tuple[Port, ...]:
        return tuple(self._port(value, name) for value, _, name in self.core.inputs)

    @property
    def outputs(self) -> tuple[Port, ...]:
        return tuple(self._port(value, name) for value, _, name in self.core.outputs)

    @property
    def nodes(self) -> list[Node]:
        """The layers, in an order in which they can run."""
        return [self._node(self.core.node(index)) for index in range(self.core.node_count)]

    def expected_shapes(self, shapes: Shapes | None = None) -> list[tuple[int, ...]]:
        """The inputs' shapes. Raises if `shapes` asks for others."""
        return expected_shapes(self.inputs, shapes)

    def resized(self, shapes: Shapes | None) -> Graph:
        """The graph itself, whose shapes are fixed."""
        return self

    def to_graph(self, shapes: Shapes | None = None) -> Graph:
        """The graph itself, so that a Graph can stand wherever a Model does."""
        self.expected_shapes(shapes)
        return self

    def _tensor(self, index: int) -> Tensor:
        value = self.core.value(index)
        return Tensor(index, ElementType(*value.element), value.shape, self)

    def _port(self, index: int, name: str) -> Port:
        tensor = self._tensor(index)
        return Port(name, tensor.element, tensor.shape, tensor.shape)

    def _node(self, node: _core.Node) -> Node:
        inputs = tuple(None if index == _LEFT_OUT else self._tensor(index) for index in node.inputs)
        outputs = tuple(map(self._tensor, node.outputs))
        return Node(node.layer, node.fields, inputs, outputs, node.name, None if node.operation < 0 else node.operation)

    def __repr__(self) -> str:
        return f"<Graph {self.name!r}: {self.core.node_count} layers>"
