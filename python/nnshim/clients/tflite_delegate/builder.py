"""Collects the NNAPI operations of one partition."""

from __future__ import annotations

from nnshim.clients.tflite_delegate.graph import Graph, Node, Tensor
from nnshim.clients.tflite_delegate.operands import Operand, Operation, describe
from nnshim.codes import OperandCode
from nnshim.importing.values import SYMMETRIC_INT8


class Builder:
    """A tensor keeps the operand that it got at its first use, even where a later operator would ask for another."""

    def __init__(self, graph: Graph, level: int) -> None:
        self.graph, self.level = graph, level
        self.operands: dict[Tensor, Operand] = {}
        self.unpacked: dict[Tensor, Node] = {}  # the outputs of operators for which no operation is added
        self.operations: list[Operation] = []

    def operand(
        self,
        tensor: Tensor,
        int8: OperandCode = SYMMETRIC_INT8,
        *,
        hybrid: bool = False,
        as_vector: bool = False,
        widen: bool = False,
        by_channel: bool = False,
    ) -> Operand:
        if (operand := self.operands.get(tensor)) is None:
            operand = describe(tensor, int8, hybrid=hybrid, as_vector=as_vector, widen=widen, by_channel=by_channel)
            self.operands[tensor] = operand
        return operand

    def add(self, name: str, inputs: list[Operand], *outputs: Operand) -> Operand:
        """Returns the first output."""
        self.operations.append(Operation(name, tuple(inputs), outputs))
        return outputs[0]
