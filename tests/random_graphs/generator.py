"""Random NNAPI graphs, built one operation at a time so that every value is known."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import nnshim
import numpy as np
from nnshim import ElementType, Model
from nnshim.tensors import Array, Tensor

T = TypeVar("T")
CHANNELS = (1, 2, 3, 4, 5, 7, 8, 12, 15, 16, 16, 17, 24, 31, 32, 32, 33, 48, 64, 65, 96)
MOST_ELEMENTS = 250_000
MOST_MACS = 30_000_000
ROUNDING = {"float32": 3e-6, "float16": 1e-3}


class UnsuitableError(Exception):
    """The operation that was drawn does not suit its input."""


@dataclass(eq=False)
class Value:
    """A tensor with its contents. It is an input, a constant, or the result of `operation`."""

    element: ElementType
    array: Array
    is_constant: bool = False
    operation: Operation | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def reals(self) -> Array:
        return self.element.dequantize(self.array).astype(np.float32)


@dataclass(eq=False)
class Operation:
    """A call of one of Model's methods. Values may stand anywhere among the operands."""

    name: str
    operands: tuple[Any, ...]
    options: dict[str, Any]
    is_exact: bool
    result: int = 0

    def __post_init__(self) -> None:
        flat = [x for operand in self.operands for x in (operand if isinstance(operand, list) else [operand])]
        self.reads = list(dict.fromkeys(x for x in flat if isinstance(x, Value) and not x.is_constant))
        self._alone: nnshim.Compiled | None = None

    def add_to(self, model: Model, tensors: dict[Value, Tensor]) -> Tensor:
        def operand(x: Any) -> Any:
            if isinstance(x, list):
                return [operand(item) for item in x]
            if not isinstance(x, Value):
                return x
            if x not in tensors:
                tensors[x] = model.constant(x.array, x.element)
            return tensors[x]

        return model.add_operation(self.name, *map(operand, self.operands), **self.options)[self.result]

    def run_alone(self, arrays: Sequence[Array]) -> tuple[ElementType, Array]:
        if self._alone is None:
            model = Model(extended=True)
            model.output(self.add_to(model, {x: model.input(x.element, x.shape) for x in self.reads}))
            self._alone = nnshim.compile(model, backends=["reference"])
        return self._alone.outputs[0].element, self._alone.run(*arrays)[0]


class RandomGraph:
    """Grows by one operation at a time, and knows each result, so that scales fit and numbers stay moderate."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.dtype = self.pick("float32", "float32", "float32", "float16", "quint8", "qint8", "qint8")
        self.nchw_share = self.pick(0, 0, 0, 1, 0.5)
        self.values: list[Value] = []
        self.filters: dict[tuple[Any, ...], Value] = {}
        side = self.pick(4, 9, 20, 40, 70)
        image = [self.pick(1, 1, 1, 2, 3), self.integer(1, side), self.integer(1, side), self.pick(*CHANNELS)]
        self.input([image[axis] for axis in ((0, 3, 1, 2) if self.nchw_share == 1 else range(4))])
        moves: list[Callable[[Value], Value]] = [
            *[self.convolve] * self.pick(2, 6, 12),
            *[self.binary] * self.pick(2, 4),
            *[self.unary] * self.pick(1, 3),
            *[self.move] * self.pick(1, 3),
            self.pad, self.pool, self.resize, self.concatenate, self.multiply, self.along_axis, self.convert,
            self.choose, self.residual,
        ]  # fmt: skip
        wanted, branching = self.integer(5, 40), self.pick(0.05, 0.2, 0.5)
        for _ in range(20 * wanted):
            if len(self.results) >= wanted:
                break
            before = len(self.values)
            recent = [x for x in self.values[-8:] if x.element.dtype != "bool"]
            try:
                self.pick(*moves)(self.pick(*recent) if self.chance(branching) else recent[-1])
            except (UnsuitableError, nnshim.InvalidError):
                del self.values[before:]
        read = {x for value in self.results if value.operation for x in value.operation.reads}
        shown = self.pick(0, 0.1, 0.3)
        self.outputs = [x for x in self.results if x not in read or self.chance(shown)]
        self.inputs = [x for x in self.values if not x.operation]

    @property
    def results(self) -> list[Value]:
        return [value for value in self.values if value.operation]

    def model(self, *, flexible: bool = False, folded: bool = False) -> Model:
        model = Model(extended=True)
        tensors: dict[Value, Tensor] = {}
        for x in self.values:
            if x.operation:
                tensors[x] = x.operation.add_to(model, tensors)
            elif not folded:
                tensors[x] = model.input(x.element, [None] * len(x.shape) if flexible and not tensors else x.shape)
        model.output(*(tensors[x] for x in self.outputs))
        return model

    def __str__(self) -> str:
        def show(x: Any) -> str:
            if isinstance(x, Value):
                return f"{x.element}{list(x.shape)}" if x.is_constant else f"v{self.values.index(x)}"
            return f"[{', '.join(map(show, x))}]" if isinstance(x, list) else str(x).replace("\n", "")

        lines = []
        for x in self.values:
            made = f"{x.operation.name} {show(list(x.operation.operands))} {x.operation.options}" if x.operation else ""
            lines.append(f"{'*' if x in self.outputs else ' '} {show(x)} {x.element}{list(x.shape)} {made or 'input'}")
        return "\n".join(lines)

    def pick(self, *choices: T) -> T:
        return choices[self.rng.integers(len(choices))]

    def chance(self, share: float) -> bool:
        return bool(self.rng.random() < share)

    def integer(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high, endpoint=True))

    def fitted(self, dtype: str, reals: Array) -> ElementType:
        """A type of this kind that holds most of `reals`."""
        if not dtype.startswith("q"):
            return ElementType(dtype)
        low, high = min(float(reals.min()), 0), max(float(reals.max()), 1e-2)
        scale = (high - low) / 255
        zero = round(-low / scale) - (128 if dtype == "qint8" else 0)
        return ElementType(dtype, float(np.float32(scale * self.pick(1, 1, 0.7, 1.5))), zero)

    def random(self, shape: Sequence[int], dtype: str, spread: float = 1, mean: float = 0) -> Value:
        reals = self.rng.normal(mean, spread, shape)
        element = self.fitted(dtype, reals)
        return Value(element, element.quantize(reals), is_constant=True)

    def as_input(self, value: Value) -> Value:
        value.is_constant = False
        self.values.append(value)
        return value

    def input(self, shape: Sequence[int]) -> Value:
        return self.as_input(self.random(shape, self.dtype, mean=self.pick(0, 0, 1)))

    def add(self, name: str, *operands: Any, exact: bool = False, result: int = 0, **options: Any) -> Value:
        operation = Operation(name, operands, options, exact, result)
        element, array = operation.run_alone([x.array for x in operation.reads])
        value = Value(element, array, operation=operation)
        if not 0 < array.size <= MOST_ELEMENTS or not array.ndim or not np.abs(value.reals).max() < 200:
            raise UnsuitableError
        if array.size > 8 and array.min() == array.max():
            raise UnsuitableError
        self.values.append(value)
        return value

    def add_rescaled(self, name: str, *operands: Any, **options: Any) -> Value:
        """Add an operation whose output may have any scale. A trial with a coarse one finds it."""
        dtype = (operands[0][0] if isinstance(operands[0], list) else operands[0]).element.dtype
        if dtype.startswith("q"):
            coarse = ElementType(dtype, 0.25, 128 if dtype == "quint8" else 0)
            options["output"] = self.fitted(dtype, self.add(name, *operands, output=coarse, **options).reals)
            self.values.pop()
        return self.add(name, *operands, **options)

    def activation(self) -> str:
        return self.pick("none", "none", "none", "relu", "relu6", "relu1")

    def image(self, x: Value) -> tuple[bool, int, int, int]:
        """A layout, and the height, width and channels in it."""
        if len(x.shape) != 4:
            raise UnsuitableError
        nchw = self.chance(self.nchw_share)
        return (nchw, x.shape[2], x.shape[3], x.shape[1]) if nchw else (nchw, x.shape[1], x.shape[2], x.shape[3])

    def padding(self, most: int) -> dict[str, Any]:
        if self.chance(0.7):
            return {"padding": self.pick("same", "same", "valid")}
        return {f"pad_{side}": self.integer(0, most) for side in ("left", "right", "top", "bottom")}

    def weights(self, x: Value, shape: Sequence[int], depth: int, axis: int | None) -> Value:
        key = x.element.dtype, tuple(shape), axis
        if key in self.filters and self.chance(0.7):
            return self.filters[key]
        spread = 1 / math.sqrt(depth) / max(float(np.sqrt(np.mean(x.reals**2))), 0.05)
        weights = self.random(shape, x.element.dtype, spread)
        if x.element.quantized and axis is not None and self.chance(0.5):
            scales = [float(s) for s in self.rng.uniform(0.5, 2, shape[axis]) * spread / 50]
            element = ElementType("qsymm8", scales, axis=axis)
            weights = Value(element, element.quantize(weights.reals), is_constant=True)
        return self.as_input(weights) if self.chance(0.08) else self.filters.setdefault(key, weights)

    def bias(self, weights: Value, channels: int) -> Array | Value:
        if not weights.element.quantized and self.chance(0.7):
            key = weights.element.dtype, channels
            return self.filters.setdefault(key, self.random([channels], weights.element.dtype, 0.3))
        if weights.element.quantized:
            return self.rng.integers(-1000, 1000, channels, np.int32)
        return self.rng.normal(0, 0.3, channels)

    def convolve(self, x: Value, keeps_shape: bool = False) -> Value:
        nchw, _, _, channels = self.image(x)
        name = self.pick("conv_2d", "conv_2d", "conv_2d", "depthwise_conv_2d", "depthwise_conv_2d", "grouped_conv_2d",
                         "transpose_conv_2d")  # fmt: skip
        window = self.pick((1, 1), (1, 1), (3, 3), (3, 3), (3, 3), (5, 5), (self.integer(1, 7), self.integer(1, 7)))
        options: dict[str, Any] = {"nchw": nchw, "activation": self.activation(), "padding": "same"}
        filters = channels if keeps_shape else self.pick(channels, *CHANNELS)
        if not keeps_shape:
            del options["padding"]
            options |= self.padding(3)
            options["stride"] = self.pick(1, 1, 1, 1, 2, (self.integer(1, 4), self.integer(1, 4)))
        if name == "transpose_conv_2d":
            options |= {f"pad_{side}": self.integer(0, 2) for side in ("left", "right", "top", "bottom")}
            options.pop("padding", None)
        elif self.chance(0.2):
            options["dilation"] = (self.integer(1, 4), self.integer(1, 4))
        shape, axis = (filters, *window, channels), 0
        if name == "depthwise_conv_2d":
            options["depth_multiplier"] = 1 if keeps_shape else self.pick(1, 1, 1, 2, 3)
            filters = channels * options["depth_multiplier"]
            shape, axis = (1, *window, filters), 3
        elif name == "grouped_conv_2d":
            groups = options["groups"] = self.pick(*(n for n in range(1, channels + 1) if channels % n == 0))
            filters = groups * max(filters // groups, 1)
            shape = (filters, *window, channels // groups)
        if x.array.size // channels * math.prod(shape) > MOST_MACS:
            raise UnsuitableError
        weights = self.weights(x, shape, math.prod(shape) // filters, axis)
        return self.add_rescaled(name, x, weights, self.bias(weights, filters), **options)

    def residual(self, x: Value) -> Value:
        y = x
        for _ in range(self.integer(1, 3)):
            y = self.convolve(y, keeps_shape=True)
        if self.chance(0.3):
            x = self.convolve(x, keeps_shape=True)
        elif self.chance(0.3):
            paddings = np.zeros((4, 2), np.int32)
            paddings[3, 1] = self.integer(1, 20)
            x = self.add("pad", x, paddings, exact=True)
            weights = self.weights(y, (x.shape[3], 1, 1, y.shape[3]), y.shape[3], 0)
            y = self.add_rescaled("conv_2d", y, weights, padding="same")
        return self.add_rescaled("add", *self.pick((x, y), (y, x)), activation=self.activation())

    def multiply(self, x: Value) -> Value:
        units, depth = self.pick(*CHANNELS), x.shape[-1]
        if self.chance(0.5):
            weights = self.weights(x, (units, depth), depth, None)
            y = self.add_rescaled("fully_connected", x, weights, self.bias(weights, units), self.activation())
            return self.add("reshape", y, [*x.shape[:-1], units], exact=True)
        if len(x.shape) < 2 or x.array.size * max(x.shape) > MOST_MACS:
            raise UnsuitableError
        left, right = self.chance(0.3), self.chance(0.5)
        if self.chance(0.2):
            return self.add_rescaled("batch_matmul", x, x, left, not left)
        depth = x.shape[-2 if left else -1]
        batch = [self.pick(n, n, 1) for n in x.shape[self.integer(0, len(x.shape) - 2) : -2]]
        weights = self.weights(x, [*batch, *((units, depth) if right else (depth, units))], depth, None)
        return self.add_rescaled("batch_matmul", x, weights, left, right)

    def partner(self, x: Value, mean: float = 0) -> Value:
        """Something that broadcasts with `x`."""

        def fits(y: Value) -> bool:
            pairs = zip(x.shape[::-1], y.shape[::-1], strict=False)
            return y.element.dtype == x.element.dtype and all(a == b or 1 in (a, b) for a, b in pairs)

        if not mean and self.chance(0.6):
            return self.pick(*(y for y in self.values if fits(y) and np.broadcast(x.array, y.array).size < 1e6))
        shape = [self.pick(n, 1) for n in x.shape[self.integer(0, len(x.shape) - 1) :]]
        y = self.random(shape, x.element.dtype, 0.3 if mean else 1, mean)
        return self.as_input(y) if self.chance(0.2) else y

    def binary(self, x: Value) -> Value:
        name = self.pick("add", "add", "add", "mul", "mul", "sub", "div", "maximum", "minimum", "prelu")
        y = self.partner(x, mean=2 if name == "div" else 0)
        options = {"activation": self.activation()} if name in ("add", "mul", "sub", "div") else {}
        return self.add_rescaled(name, *((y, x) if name != "div" and self.chance(0.4) else (x, y)), **options)

    def unary(self, x: Value) -> Value:
        name = self.pick("relu", "relu1", "relu6", "logistic", "tanh", "hard_swish", "hard_swish", "prelu", "abs",
                         "neg", "elu", "gelu", "sin", "exp", "pow")  # fmt: skip
        if name == "prelu":
            return self.add_rescaled(name, x, self.random([self.pick(1, x.shape[-1])], x.element.dtype, 0.5))
        if name == "pow":
            return self.add(name, x, [self.pick(2.0, 3.0)])
        return (self.add_rescaled if name == "hard_swish" else self.add)(name, x)

    def choose(self, x: Value) -> Value:
        """A SELECT that is continuous in its inputs, so that rounding cannot tip it."""
        y = self.pick(*(y for y in self.values if y.shape == x.shape and y.element.dtype == x.element.dtype))
        condition = self.add(self.pick("less", "less_equal", "greater", "greater_equal"), x, y, exact=True)
        return self.add("select", condition, x, y)

    def convert(self, x: Value) -> Value:
        if x.element.quantized:
            return self.add("dequantize", x, output=self.pick("float32", "float32", "float16"))
        dtype = self.pick(self.dtype, self.dtype, "float32", "float16", "quint8", "qint8")
        return self.add("quantize" if dtype.startswith("q") else "cast", x, output=self.fitted(dtype, x.reals))

    def pad(self, x: Value) -> Value:
        paddings = self.rng.integers(0, 3, (len(x.shape), 2), np.int32)
        if len(x.shape) == 4 and self.chance(0.8):
            paddings[[0, 1 if self.chance(self.nchw_share) else 3]] = 0
        name, extra = self.pick(("pad", ()), ("pad", ()), ("pad_v2", (1,)), ("mirror_pad", (self.integer(0, 1),)))
        y = self.add(name, x, paddings, *extra, exact=True)
        return self.convolve(y) if len(x.shape) == 4 and self.chance(0.6) else y

    def pool(self, x: Value) -> Value:
        nchw, height, width, _ = self.image(x)
        window = self.pick((2, 2), (3, 3), (height, width), (self.integer(2, 5), self.integer(2, 5)))
        options = {"padding": "valid"} if window == (height, width) else self.padding(1)
        stride = self.pick(1, 2, (self.integer(1, 3), self.integer(1, 3)))
        name = self.pick("max_pool_2d", "max_pool_2d", "average_pool_2d", "average_pool_2d", "l2_pool_2d")
        if name == "l2_pool_2d" and math.prod(window) > 1000:
            raise UnsuitableError  # its plain float sum rounds by more than ROUNDING
        return self.add(name, x, filter=window, stride=stride, nchw=nchw, activation=self.activation(), **options)

    def resize(self, x: Value) -> Value:
        nchw, height, width, _ = self.image(x)
        size = self.pick((2 * height, 2 * width), (self.integer(1, 50), self.integer(1, 50)))
        options = self.pick({}, {"align_corners": True}, {"half_pixel_centers": True})
        name = self.pick("resize_bilinear", "resize_nearest_neighbor")
        y = self.add(name, x, height=size[0], width=size[1], nchw=nchw, **options)
        if self.chance(0.4):
            y = self.concatenate(y, 1 if nchw else 3)
        if self.chance(0.5):
            channels = y.shape[1 if nchw else 3]
            weights = self.weights(y, (self.pick(*CHANNELS), 1, 1, channels), channels, 0)
            bias = self.bias(weights, weights.shape[0])
            y = self.add_rescaled("conv_2d", y, weights, bias, padding="same", nchw=nchw, activation=self.activation())
        return y

    def concatenate(self, x: Value, axis: int | None = None) -> Value:
        along = self.integer(0, len(x.shape) - 1) if axis is None else axis

        def key(y: Value) -> tuple[Any, ...]:
            return y.element.dtype, len(y.shape), y.shape[:along], y.shape[along + 1 :]

        other = self.random([*x.shape[:along], self.integer(1, 9), *x.shape[along + 1 :]], x.element.dtype)
        parts = [
            x,
            *(self.pick(other, *(y for y in self.values if key(y) == key(x))) for _ in range(self.pick(1, 2, 3))),
        ]
        parts = [parts[index] for index in self.rng.permutation(len(parts))]
        return self.pick(self.add, self.add_rescaled)("concatenation", parts, along - self.pick(0, len(x.shape)))

    def along_axis(self, x: Value) -> Value:
        rank = len(x.shape)
        axis = self.integer(-rank, rank - 1)
        name = self.pick("mean", "mean", "reduce_max", "reduce_min", "reduce_sum", "softmax", "log_softmax", "lrn")
        if name.endswith("softmax"):
            return self.add(name, x, self.pick(1.0, 0.5), axis)
        if name == "lrn":
            return self.add("local_response_normalization", x, self.integer(0, 3), 1.0, 0.1, 0.75, axis)
        y = self.add(name, x, list({axis % rank, self.integer(0, rank - 1)}), self.chance(0.7))
        return self.add_rescaled(self.pick("mul", "sub", "add"), x, y) if self.chance(0.7) else y

    def move(self, x: Value) -> Value:
        rank = len(x.shape)
        axis = self.integer(0, rank - 1)
        begin = [self.integer(0, n // 3) for n in x.shape]
        size = [self.integer((n - b + 1) // 2, n - b) for n, b in zip(x.shape, begin, strict=True)]
        divisor = self.pick(*(n for n in range(1, 9) if x.shape[axis] % n == 0))
        nchw = self.chance(self.nchw_share)
        call: tuple[Any, ...] = self.pick(
            ("transpose", self.rng.permutation(rank)),
            ("transpose", [0, 3, 1, 2]),
            ("transpose", [0, 2, 3, 1]),
            ("reshape", list(self.rng.permutation(x.shape))),
            ("reshape", [*self.rng.permutation([*x.shape[:-1], 1, 1, 1][:3]), x.shape[-1]]),
            ("slice", begin, size),
            ("strided_slice", [0] * rank, [0] * rank, [self.pick(1, 1, 2, -1, -2) for _ in begin], 15, 15),
            ("tile", [self.pick(1, 1, 2, 3) for _ in begin]),
            ("reverse", [axis]),
            ("gather", axis, self.rng.integers(0, x.shape[axis], self.integer(1, 20))),
            ("split", axis, divisor),
            ("channel_shuffle", divisor, axis),
            ("depth_to_space", 2, nchw),
            ("space_to_depth", 2, nchw),
            ("space_to_batch_nd", [2, 2], self.rng.integers(0, 3, (2, 2)), nchw),
            ("batch_to_space_nd", [2, 1], nchw),
        )
        name, *operands = call
        return self.add(name, x, *operands, exact=True, result=self.integer(0, divisor - 1) if name == "split" else 0)
