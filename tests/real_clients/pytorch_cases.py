"""PyTorch modules, in each form that its NNAPI converter takes.

These are left out, since PyTorch's converter gives them another meaning than eager mode:
padded average pooling, ceil_mode, a slice whose step does not divide its length, and
softmax, slice or reshape of a channels-last image.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.ao.nn.intrinsic import ConvReLU2d
from torch.ao.nn.quantized import FloatFunctional
from torch.nn import functional

Shape = tuple[int, ...]
Factory = Callable[[], nn.Module]


@dataclass(frozen=True)
class Case:
    name: str
    make: Factory
    shapes: Sequence[Shape]
    nhwc: bool = False
    quantized: bool = False  # uint8 inputs, weights and outputs
    flexible: Sequence[int] = ()  # input axes whose size is set only at the first run
    relaxed: bool = False  # float32 may be computed as float16
    tolerance: float | None = None  # quantization steps, or for floats a share of the largest magnitude


class Apply(nn.Module):
    """A function of the inputs, followed by any constant tensors, as a module."""

    def __init__(self, function: Callable[..., object], *constant_shapes: Shape) -> None:
        super().__init__()
        self.function = function
        self.constants = nn.ParameterList(torch.randn(shape) for shape in constant_shapes)

    def forward(self, *inputs: Tensor) -> object:
        return self.function(*inputs, *self.constants)


class Residual(nn.Module):
    def __init__(self, body: nn.Module, shortcut: nn.Module, relu: bool) -> None:
        super().__init__()
        self.body, self.shortcut, self.relu, self.join = body, shortcut, relu, FloatFunctional()

    def forward(self, x: Tensor) -> Tensor:
        join = self.join.add_relu if self.relu else self.join.add
        return join(self.body(x), self.shortcut(x))


def fn(function: Callable[..., object], *constant_shapes: Shape) -> Factory:
    return partial(Apply, function, *constant_shapes)


def conv(cin: int, cout: int, size: int, stride: int = 1, groups: int = 1, relu: bool = True) -> nn.Module:
    """A convolution that keeps the signal's variance, so deep outputs depend on the input."""
    layer = nn.Conv2d(cin, cout, size, stride, size // 2, groups=groups)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu" if relu else "linear")
    return ConvReLU2d(layer, nn.ReLU()) if relu else layer


def classifier(layers: list[nn.Module], channels: int) -> nn.Module:
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 40))


def mobilenet() -> nn.Module:
    layers, cin = [conv(3, 16, 3, 2)], 16
    for cout, stride in [(16, 1), (24, 2), (24, 1), (32, 2), (32, 1), (64, 2), (64, 1)]:
        wide = 6 * cin
        body = nn.Sequential(
            conv(cin, wide, 1), nn.ReLU6(),
            conv(wide, wide, 3, stride, groups=wide), nn.ReLU6(),
            conv(wide, cout, 1, relu=False),
        )  # fmt: skip
        layers.append(Residual(body, nn.Identity(), relu=False) if stride == 1 else body)
        cin = cout
    return classifier([*layers, conv(cin, 256, 1)], 256)


def resnet() -> nn.Module:
    layers, cin = [conv(3, 16, 7, 2), nn.MaxPool2d(3, 2, 1)], 16
    for cout, stride in [(16, 1), (32, 2), (32, 1), (64, 2), (64, 1)]:
        body = nn.Sequential(conv(cin, cout, 3, stride), conv(cout, cout, 3, relu=False))
        shortcut = nn.Identity() if stride == 1 else conv(cin, cout, 1, stride, relu=False)
        layers.append(Residual(body, shortcut, relu=True))
        cin = cout
    return classifier(layers, cin)


def upscaler() -> nn.Module:
    layers = [conv(3, 8, 3, 2), conv(8, 8, 3, groups=8), nn.Upsample(scale_factor=2.0), conv(8, 3, 3, relu=False)]
    return nn.Sequential(*layers)


def prelu(channels: int) -> nn.Module:
    layer = nn.PReLU(channels)
    nn.init.uniform_(layer.weight, -1, 1)
    return layer


def cases() -> Iterator[Case]:
    image, matrix, cube, photo = (2, 5, 9, 12), (3, 37), (2, 6, 7), (2, 3, 64, 80)

    def images(name: str, make: Factory, shapes: Sequence[Shape] = (image,), *, uint8: bool = True,
               steps: float = 1, flexible: Sequence[int] = ()) -> Iterator[Case]:  # fmt: skip
        for layout, nhwc in (("nchw", False), ("nhwc", True)):
            yield Case(f"{name}/{layout}", make, shapes, nhwc)
            if uint8:
                yield Case(f"{name}/{layout}/uint8", make, shapes, nhwc, quantized=True, tolerance=steps)
            if flexible:
                yield Case(f"{name}/{layout}/flexible", make, shapes, nhwc, flexible=flexible)

    for name, function in (("add", torch.add), ("sub", torch.sub), ("mul", torch.mul), ("div", torch.div)):
        yield Case(name, fn(function), [matrix, matrix])
        yield Case(f"{name}/broadcast", fn(function), [(2, 1, 7), (1, 6, 7)])
        yield Case(f"{name}/constant", fn(function, (1, 37)), [matrix])
    yield Case("add/flexible", fn(torch.add), [matrix, matrix], flexible=(0, 1))
    yield Case("mul/same_operand", fn(lambda x: x * x), [matrix])
    yield Case("two_outputs", fn(lambda x, y: (x - y, torch.relu(x))), [matrix, matrix])
    yield Case("output_feeds_output", fn(lambda x: (y := torch.relu(x), torch.sigmoid(y))), [matrix])
    for name in ("add", "add_relu", "mul"):
        op = getattr(torch.ops.quantized, name)
        yield Case(f"{name}/uint8", fn(lambda x, y, op=op: op(x, y, 0.08, 110)), [image, image], True, True)
    yield Case("quantize", fn(lambda x: torch.quantize_per_tensor(x, 0.02, 100, torch.quint8)), [image], True)
    yield Case("dequantize", fn(torch.dequantize), [image], True, True)
    yield Case("linear", partial(nn.Linear, 37, 19), [matrix])
    yield Case("linear/uint8", partial(nn.Linear, 37, 19), [matrix], quantized=True)
    yield Case("linear/flexible", partial(nn.Linear, 37, 19), [matrix], flexible=(0,))
    for axis in (0, 1, -1):
        yield Case(f"softmax/{axis}", partial(nn.Softmax, axis), [cube])
        yield Case(f"log_softmax/{axis}", partial(nn.LogSoftmax, axis), [cube])
        yield Case(f"unsqueeze/{axis}", fn(partial(torch.unsqueeze, dim=axis)), [cube])
        yield Case(f"mean/{axis}", fn(partial(torch.mean, dim=[axis])), [cube])
    yield Case("softmax/large", fn(lambda x, c: functional.softmax(x * (c * c), 1), (1, 37)), [matrix])
    yield Case("reshape", fn(lambda x: x.reshape(4, -1, 3)), [cube])
    yield Case("flatten/flexible", nn.Flatten, [cube], flexible=(0,))
    yield Case("slice", fn(lambda x: x[:, 1:5:2, 2:-1]), [cube])
    yield Case("slice/flexible", fn(lambda x: x[:, 1:4]), [cube], flexible=(0,))
    yield Case("prelu/channels/nhwc", partial(prelu, 5), [image], nhwc=True)

    yield from images("relu", nn.ReLU, flexible=(2, 3))
    yield from images("relu1", nn.Hardtanh)
    yield from images("relu6", nn.ReLU6)
    yield from images("sigmoid", nn.Sigmoid)
    yield from images("prelu", partial(prelu, 1), uint8=False, flexible=(2, 3))
    yield from images("mean_hw", fn(partial(torch.mean, dim=[2, 3], keepdim=True)), uint8=False)
    yield from images("squeeze_excite", fn(lambda x: x * functional.adaptive_avg_pool2d(x, 1).sigmoid()), uint8=False)
    yield from images("cat_channels", fn(lambda x, y: torch.cat([x, y, x], 1)), [image, (2, 3, 9, 12)],
                      uint8=False, flexible=(2, 3))  # fmt: skip
    yield from images("max_pool", partial(nn.MaxPool2d, (3, 2), (2, 1), (1, 0)))
    yield from images("avg_pool", partial(nn.AvgPool2d, (2, 3), (1, 2)), flexible=(2, 3))
    yield from images("global_pool", partial(nn.AdaptiveAvgPool2d, 1), [(1, 3, 33, 40)])
    yield from images("upsample_size", partial(nn.Upsample, size=(18, 48)))
    yield from images("upsample_scale", partial(nn.Upsample, scale_factor=(2.0, 0.5)), flexible=(2, 3))
    yield from images("conv_1x1", partial(conv, 5, 19, 1))
    yield from images("conv_3x3", partial(conv, 5, 7, 3), flexible=(0, 2, 3))
    yield from images("conv_3x5_s2x1", partial(nn.Conv2d, 5, 7, (3, 5), (2, 1), (0, 2)), flexible=(2, 3))
    yield from images("conv_overpadded", partial(nn.Conv2d, 5, 4, 1, 1, 2))
    yield from images("conv_no_bias", partial(nn.Conv2d, 5, 4, 2, bias=False), uint8=False)
    yield from images("depthwise_3x3", partial(conv, 5, 5, 3, groups=5))
    yield from images("depthwise_5x5_s2", partial(conv, 5, 5, 5, 2, groups=5), flexible=(2, 3))
    yield from images("conv_transpose", partial(nn.ConvTranspose2d, 5, 4, (4, 3), (2, 3), (1, 0)))
    yield from images("upscaler", upscaler, [photo], steps=5, flexible=(2, 3))
    for net in (mobilenet, resnet):
        yield from images(net.__name__, net, [photo], steps=8)
        yield Case(f"{net.__name__}/nhwc/relaxed", net, [photo], True, relaxed=True, tolerance=2e-2)
