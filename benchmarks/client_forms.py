"""Time MobileNetV2 in the forms in which NNAPI clients hand it over.

PyTorch passes NCHW images, some clients float16 tensors, and TensorFlow Lite 2.4 passes float16 weights as inputs.
Each form is an NNAPI model, compiled as the C API compiles it; `nnshim_execution_overhead` times what that API adds.
"""

import math
import timeit
from collections.abc import Callable
from functools import partial

import nnshim
import numpy as np
from nnshim import Tensor

# The expansion, output channels, repeats and first stride of each stage.
STAGES = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
FORMS = {
    "NHWC float32": {},
    "NCHW float32": {"nchw": True},
    "NHWC float16": {"dtype": "float16"},
    "Weights as inputs": {"weights_are_inputs": True},
}


def prepare(dtype: str = "float32", nchw: bool = False, weights_are_inputs: bool = False) -> Callable[[], object]:
    model, rng, arrays = nnshim.Model(), np.random.default_rng(0), []

    def values(*shape: int, is_input: bool = weights_are_inputs) -> Tensor | np.ndarray:
        array = (rng.standard_normal(shape) / math.sqrt(math.prod(shape[1:]))).astype(dtype)
        if not is_input:
            return array
        arrays.append(array)
        return model.input(dtype, shape)

    def conv(x: Tensor, channels: int, size: int = 1, stride: int = 1, activation: str = "relu6") -> Tensor:
        filters = values(channels, size, size, x.shape[1 if nchw else 3])
        return model.conv_2d(
            x, filters, values(channels), padding="same", stride=stride, activation=activation, nchw=nchw
        )

    x = conv(values(*((1, 3, 224, 224) if nchw else (1, 224, 224, 3)), is_input=True), 32, size=3, stride=2)
    for expansion, channels, repeats, first_stride in STAGES:
        for stride in [first_stride] + [1] * (repeats - 1):
            wide = expansion * x.shape[1 if nchw else 3]
            y = conv(x, wide) if expansion > 1 else x
            y = model.depthwise_conv_2d(
                y, values(1, 3, 3, wide), values(wide), padding="same", stride=stride, activation="relu6", nchw=nchw
            )
            y = conv(y, channels, activation="none")
            x = model.add(x, y) if x.shape == y.shape else y
    features = model.mean(conv(x, 1280), [2, 3] if nchw else [1, 2])
    model.output(model.fully_connected(features, values(1000, 1280), values(1000)))
    return partial(nnshim.compile(model).run, *arrays)


def main() -> None:
    runs = {name: prepare(**form) for name, form in FORMS.items()}
    rounds = [[min(timeit.repeat(run, number=1, repeat=5)) for run in runs.values()] for _ in range(10)]
    best = np.min(rounds, axis=0)
    print("| Form | ms |\n| --- | ---: |")
    for name, seconds in zip(runs, best, strict=True):
        print(f"| {name} | {seconds * 1e3:.2f} |")


if __name__ == "__main__":
    main()
