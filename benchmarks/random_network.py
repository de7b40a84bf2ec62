"""Builds a TFLite network with seeded random weights.

A sample input flows through it as it is built, so that each layer can be scaled to keep its activations alive and, for
int8, calibrated.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tflite_writer as tflite
from ai_edge_litert import schema_py_generated as schema
from numpy.lib.stride_tricks import sliding_window_view

UNARY: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "NONE": lambda v: v,
    "RELU": lambda v: np.maximum(v, 0),
    "RELU6": lambda v: np.clip(v, 0, 6),
    "HARD_SWISH": lambda v: v * np.clip(v + 3, 0, 6) / 6,
    "RSQRT": lambda v: 1 / np.sqrt(v),
    "TANH": np.tanh,
}
BINARY = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply}


@dataclass(frozen=True)
class Tensor:
    """A tensor of the graph, with its real value for the sample input."""

    declared: tflite.Tensor
    value: np.ndarray
    scale: float = 0.0

    @property
    def channels(self) -> int:
        return int(self.value.shape[-1])


def windows(x: np.ndarray, size: int, stride: int, fill: float) -> np.ndarray:
    """The SAME-padded windows of a square NHWC array, as N, H, W, C, size, size."""
    total = max((-(-x.shape[1] // stride) - 1) * stride + size - x.shape[1], 0)
    pad = (total // 2, total - total // 2)
    padded = np.pad(x, ((0, 0), pad, pad, (0, 0)), constant_values=fill)
    view = sliding_window_view(padded, (size, size), axis=(1, 2))
    return np.asarray(view[:, ::stride, ::stride])


class Network:
    """A single-input, single-output TFLite graph in float32 or per-channel int8."""

    def __init__(self, seed: int, int8: bool) -> None:
        self.rng = np.random.default_rng(seed)
        self.int8 = int8
        self.file = tflite.Graph()
        self.sample = np.empty(0)

    def normal(self, *shape: int) -> np.ndarray:
        return self.rng.standard_normal(shape, dtype=np.float32)

    def constant(self, value: np.ndarray, scale: Any = None, axis: int = 0) -> Tensor:
        return Tensor(tflite.constant(value, scale=scale, axis=axis), value)

    def ints(self, values: Sequence[int]) -> Tensor:
        return self.constant(np.array(values, np.int32))

    def scalar(self, value: float) -> Tensor:
        return self.constant(np.array([value], np.float32))

    def activation(self, value: np.ndarray, span: np.ndarray | None = None) -> Tensor:
        """Declare a run-time tensor; in int8 its range is that of `span`, or else its own."""
        if not self.int8:
            return Tensor(tflite.Tensor(value.dtype.name, value.shape), value)
        span = value if span is None else span
        low, high = min(float(span.min()), 0.0), max(float(span.max()), 1e-3)
        scale = (high - low) / 255
        zero = round(-low / scale) - 128
        return Tensor(tflite.Tensor("int8", value.shape, scale, zero), value, scale)

    def emit(self, op: str, inputs: Sequence[Tensor], out: Tensor, act: str | None = None, **options: Any) -> Tensor:
        if act:
            options["activation"] = getattr(schema.ActivationFunctionType, act)
        self.file.add(op, [tensor.declared for tensor in inputs], out.declared, **options)
        return out

    def _weighted(
        self, op: str, x: Tensor, w: np.ndarray, y: np.ndarray, act: str, gain: float, **fields: Any
    ) -> Tensor:
        """Emit a layer whose raw response to `w` is `y`, rescaled to a deviation of `gain`."""
        if act == "HARD_SWISH":
            return self.unary(act, self._weighted(op, x, w, y, "NONE", gain, **fields))
        factor = np.float32(gain / y.std())
        w, bias = w * factor, self.normal(y.shape[-1]) * np.float32(0.2 * gain)
        if self.int8:
            axis = 3 if op == "DEPTHWISE_CONV_2D" else 0
            over = tuple(a for a in range(w.ndim) if a != axis or op == "FULLY_CONNECTED")
            step = np.abs(w).max(axis=over, keepdims=True) / 127
            bias_step = step.ravel() * x.scale
            weights = self.constant(np.rint(w / step).astype(np.int8), step.ravel(), axis)
            biases = self.constant(np.rint(bias / bias_step).astype(np.int32), bias_step)
        else:
            weights, biases = self.constant(w), self.constant(bias)
        out = self.activation(UNARY[act](y * factor + bias))
        return self.emit(op, [x, weights, biases], out, act=act, **fields)

    def conv(self, x: Tensor, channels: int, size: int, stride: int, act: str, gain: float = 1.0) -> Tensor:
        w = self.normal(channels, size, size, x.channels)
        y = np.tensordot(windows(x.value, size, stride, 0), w, ((4, 5, 3), (1, 2, 3)))
        return self._weighted("CONV_2D", x, w, y, act, gain, stride_w=stride, stride_h=stride)

    def depthwise(self, x: Tensor, size: int, stride: int, act: str) -> Tensor:
        w = self.normal(1, size, size, x.channels)
        y = np.einsum("nhwcij,ijc->nhwc", windows(x.value, size, stride, 0), w[0])
        fields = {"stride_w": stride, "stride_h": stride, "depth_multiplier": 1}
        return self._weighted("DEPTHWISE_CONV_2D", x, w, y, act, 1.0, **fields)

    def dense(self, x: Tensor, units: int, act: str = "NONE", gain: float = 1.0) -> Tensor:
        w = self.normal(units, x.channels)
        return self._weighted("FULLY_CONNECTED", x, w, x.value @ w.T, act, gain)

    def max_pool(self, x: Tensor, size: int, stride: int) -> Tensor:
        out = self.activation(windows(x.value, size, stride, -np.inf).max(axis=(4, 5)), span=x.value)
        fields = {"stride_w": stride, "stride_h": stride, "filter_width": size, "filter_height": size}
        return self.emit("MAX_POOL_2D", [x], out, **fields)

    def unary(self, op: str, x: Tensor) -> Tensor:
        return self.emit(op, [x], self.activation(UNARY[op](x.value)))

    def binary(self, op: str, a: Tensor, b: Tensor, act: str = "NONE") -> Tensor:
        out = self.activation(UNARY[act](BINARY[op](a.value, b.value)))
        return self.emit(op, [a, b], out, act=act)

    def mean(self, x: Tensor, axes: tuple[int, ...], keep: bool) -> Tensor:
        out = self.activation(x.value.mean(axis=axes, keepdims=keep))
        return self.emit("MEAN", [x, self.ints(axes)], out, keep_dims=keep)

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return self.emit("RESHAPE", [x, self.ints(shape)], self.activation(x.value.reshape(shape)))

    def transpose(self, x: Tensor, *order: int) -> Tensor:
        return self.emit("TRANSPOSE", [x, self.ints(order)], self.activation(x.value.transpose(order)))

    def matmul(self, a: Tensor, b: Tensor) -> Tensor:
        return self.emit("BATCH_MATMUL", [a, b], self.activation(a.value @ b.value), adj_x=False)

    def softmax(self, x: Tensor) -> Tensor:
        e = np.exp(x.value - x.value.max(axis=-1, keepdims=True))
        return self.emit("SOFTMAX", [x], self.activation(e / e.sum(axis=-1, keepdims=True)), beta=1.0)

    def input(self, sample: np.ndarray) -> Tensor:
        self.sample = sample
        tensor = self.activation(sample)
        self.file.input(tensor.declared)
        return tensor

    def image(self) -> Tensor:
        """The 224 x 224 input: patches at several scales, in [-1, 1]."""
        layers = [self.normal(1, 224 // n, 224 // n, 3).repeat(n, 1).repeat(n, 2) for n in (1, 4, 16, 56)]
        return self.input(np.clip(np.sum(layers, axis=0) / 4, -1, 1))

    def serialize(self, output: Tensor) -> bytes:
        return tflite.write(self.file.output(output.declared))
