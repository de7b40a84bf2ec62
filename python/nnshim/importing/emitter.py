"""Collects the NNAPI operations that one of a file's operators becomes."""

from __future__ import annotations

from collections.abc import Sequence

from nnshim.codes import OperationCode as Code
from nnshim.errors import UnsupportedError
from nnshim.importing.values import FLOAT32, INT8, QUANTIZED, Argument, Operation, Value, rank


class Emitter:
    """Each format subclasses it with the ways to read its own operators."""

    __slots__ = ()
    operations: list[Operation]

    def output(self, index: int = 0) -> Value:
        """One of the operator's own results."""
        raise NotImplementedError

    def add(self, code: int, *inputs: Argument, out: Value | None = None) -> Value:
        """Add an operation with one output: `out`, or else the operator's own."""
        out = out or self.output()
        self.operations.append(Operation(code, inputs, (out,)))
        return out

    def add_many(self, code: int, inputs: Sequence[Argument], outputs: Sequence[Value]) -> None:
        self.operations.append(Operation(code, tuple(inputs), tuple(outputs)))

    def real(self, value: Value) -> Value:
        """The value, dequantized if it is quantized."""
        if value.code not in QUANTIZED:
            return value
        return self.dequantize(value, Value(FLOAT32, value.shape))

    def dequantize(self, value: Value, out: Value) -> Value:
        if value.channels is None or value.zero_points is None:
            return self.add(Code.DEQUANTIZE, value, out=out)
        # No operand has a zero point for each channel, so they are taken off the stored values.
        axis, scales = value.channels
        along_axis = [-1] + [1] * (rank(value) - 1 - axis)
        levels = self.add(Code.CAST, self.stored(value), out=Value(FLOAT32, value.shape))
        levels = self.add(
            Code.SUB, levels, levels.constant(value.zero_points.reshape(along_axis)), 0, out=levels.like(value.shape)
        )
        reals = self.add(Code.MUL, levels, levels.constant(scales.reshape(along_axis)), 0, out=levels.like(value.shape))
        return self.add(Code.CAST, reals, out=out)

    def stored(self, constant: Value) -> Value:
        """A constant that is quantized by channel, as plain integers."""
        if constant.data is None:
            raise UnsupportedError(f'tensor "{constant.name}" is quantized by channel, but is not a constant')
        return Value(INT8, constant.shape, 1.0, data=constant.data, name=constant.name)

    def add_real(self, code: int, *inputs: Argument) -> Value:
        """Add an operation on the results of `real` that gives the operator's output, quantized if need be."""
        out = self.output()
        if out.code not in QUANTIZED:
            return self.add(code, *inputs)
        return self.add(Code.QUANTIZE, self.add(code, *inputs, out=Value(FLOAT32, out.shape)))
