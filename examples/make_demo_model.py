"""Build a small network in the style of MobileNetV2, with seeded weights, and save it as a .armnn file."""

import argparse
import math
from pathlib import Path

import nnshim
import numpy as np
from nnshim import Model, Tensor

# The output channels and the stride of each inverted residual block.
BLOCKS = [(16, 1), (24, 2), (24, 1), (32, 2), (32, 1), (64, 2), (64, 1)]
EXPANSION = 4
CLASSES = 10


def build() -> Model:
    model = Model("demo")
    rng = np.random.default_rng(0)

    def weights(shape: tuple[int, ...], fan_in: int) -> np.ndarray:
        return rng.normal(0, math.sqrt(1 / fan_in), shape).astype(np.float32)

    def conv(x: Tensor, inputs: int, outputs: int, size: int = 1, stride: int = 1, activation: str = "relu6") -> Tensor:
        kernel, bias = weights((outputs, size, size, inputs), size * size * inputs), weights((outputs,), 100)
        return model.conv_2d(x, kernel, bias, padding="same", stride=stride, activation=activation)

    channels = 16
    x = conv(model.input("float32", [1, 128, 128, 3], "image"), 3, channels, size=3, stride=2)
    for outputs, stride in BLOCKS:
        wide = EXPANSION * channels
        kernel, bias = weights((1, 3, 3, wide), 9), weights((wide,), 100)
        y = conv(x, channels, wide)
        y = model.depthwise_conv_2d(y, kernel, bias, padding="same", stride=stride, activation="relu6")
        y = conv(y, wide, outputs, activation="none")
        x = model.add(x, y) if (outputs, stride) == (channels, 1) else y
        channels = outputs

    features = model.mean(x, [1, 2])
    logits = model.fully_connected(features, weights((CLASSES, channels), channels), weights((CLASSES,), 100))
    model.output(model.softmax(logits, name="scores"))
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    nnshim.save(build(), parser.parse_args().output)
