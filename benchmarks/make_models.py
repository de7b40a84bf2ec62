"""Builds benchmark networks with the layers of published architectures and seeded random weights.

    PYTHONPATH=tests python benchmarks/make_models.py OUT_DIR [NAME...]

Classifiers end at their logits, and only operators that NNAPI has are used.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from random_network import Network, Tensor


def inverted_residual(
    g: Network, x: Tensor, size: int, wide: int, out: int, stride: int, act: str, squeeze: int = 0
) -> Tensor:
    y = x if wide == x.channels else g.conv(x, wide, 1, 1, act)
    y = g.depthwise(y, size, stride, act)
    if squeeze:
        gate = g.conv(g.conv(g.mean(y, (1, 2), keep=True), squeeze, 1, 1, "RELU"), wide, 1, 1, "NONE")
        gate = g.binary("MUL", g.binary("ADD", gate, g.scalar(3), "RELU6"), g.scalar(1 / 6))
        y = g.binary("MUL", y, gate)
    if stride == 1 and out == x.channels:
        return g.binary("ADD", x, g.conv(y, out, 1, 1, "NONE", gain=0.4))
    return g.conv(y, out, 1, 1, "NONE")


def relu6_network(g: Network, stages: Sequence[tuple[int, int, int, int, int]]) -> Tensor:
    """Stages are (kernel size, expansion, channels, repeats, stride)."""
    x = g.conv(g.image(), 32, 3, 2, "RELU6")
    for size, expansion, out, repeats, stride in stages:
        for i in range(repeats):
            x = inverted_residual(g, x, size, x.channels * expansion, out, 1 if i else stride, "RELU6")
    return g.dense(g.mean(g.conv(x, 1280, 1, 1, "RELU6"), (1, 2), keep=False), 1000)


# fmt: off
mobilenet_v2 = partial(relu6_network, stages=[
    (3, 1, 16, 1, 1), (3, 6, 24, 2, 2), (3, 6, 32, 3, 2), (3, 6, 64, 4, 2),
    (3, 6, 96, 3, 1), (3, 6, 160, 3, 2), (3, 6, 320, 1, 1),
])
efficientnet_lite0 = partial(relu6_network, stages=[
    (3, 1, 16, 1, 1), (3, 6, 24, 2, 2), (5, 6, 40, 2, 2), (3, 6, 80, 3, 2),
    (5, 6, 112, 3, 1), (5, 6, 192, 4, 2), (3, 6, 320, 1, 1),
])
V3_LARGE = [  # kernel size, expanded channels, channels, stride, squeezed channels
    (3, 16, 16, 1, 0), (3, 64, 24, 2, 0), (3, 72, 24, 1, 0), (5, 72, 40, 2, 24), (5, 120, 40, 1, 32),
    (5, 120, 40, 1, 32), (3, 240, 80, 2, 0), (3, 200, 80, 1, 0), (3, 184, 80, 1, 0), (3, 184, 80, 1, 0),
    (3, 480, 112, 1, 120), (3, 672, 112, 1, 168), (5, 672, 160, 2, 168), (5, 960, 160, 1, 240),
    (5, 960, 160, 1, 240),
]
# fmt: on


def mobilenet_v3_large(g: Network) -> Tensor:
    x = g.conv(g.image(), 16, 3, 2, "HARD_SWISH")
    for i, (size, wide, out, stride, squeeze) in enumerate(V3_LARGE):
        x = inverted_residual(g, x, size, wide, out, stride, "RELU" if i < 6 else "HARD_SWISH", squeeze)
    x = g.mean(g.conv(x, 960, 1, 1, "HARD_SWISH"), (1, 2), keep=False)
    return g.dense(g.dense(x, 1280, "HARD_SWISH"), 1000)


def resnet50(g: Network) -> Tensor:
    """ResNet-50 v1.5: a stage's stride is on its 3 x 3 convolution."""
    x = g.max_pool(g.conv(g.image(), 64, 7, 2, "RELU"), 3, 2)
    for width, repeats, first_stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for i in range(repeats):
            stride = 1 if i else first_stride
            y = g.conv(g.conv(x, width, 1, 1, "RELU"), width, 3, stride, "RELU")
            y = g.conv(y, 4 * width, 1, 1, "NONE", gain=0.4)
            x = g.binary("ADD", x if i else g.conv(x, 4 * width, 1, stride, "NONE"), y, "RELU")
    return g.dense(g.mean(x, (1, 2), keep=False), 1000)


def layer_norm(g: Network, x: Tensor) -> Tensor:
    centred = g.binary("SUB", x, g.mean(x, (1,), keep=True))
    variance = g.mean(g.binary("MUL", centred, centred), (1,), keep=True)
    y = g.binary("MUL", centred, g.unary("RSQRT", g.binary("ADD", variance, g.scalar(1e-6))))
    y = g.binary("MUL", y, g.constant(1 + g.normal(x.channels) / 10))
    return g.binary("ADD", y, g.constant(g.normal(x.channels) / 10))


def gelu(g: Network, x: Tensor) -> Tensor:
    cubic = g.binary("MUL", g.binary("MUL", g.binary("MUL", x, x), x), g.scalar(0.044715))
    tanh = g.unary("TANH", g.binary("MUL", g.binary("ADD", x, cubic), g.scalar(0.7978845608)))
    return g.binary("MUL", g.binary("MUL", x, g.scalar(0.5)), g.binary("ADD", tanh, g.scalar(1)))


def bert_mini(g: Network) -> Tensor:
    """Four encoder layers over 128 tokens, with a vocabulary cut to 4096."""
    length, width, heads, vocabulary = 128, 256, 4, 4096
    tokens = g.input(g.rng.integers(vocabulary, size=length, dtype=np.int32))
    table = g.constant(g.normal(vocabulary, width))
    x = g.emit("GATHER", [table, tokens], g.activation(table.value[tokens.value]), axis=0)
    x = layer_norm(g, g.binary("ADD", x, g.constant(g.normal(length, width))))
    for _ in range(4):
        q, k, v = (
            g.transpose(g.reshape(g.dense(x, width), length, heads, width // heads), *order)
            for order in [(1, 0, 2), (1, 2, 0), (1, 0, 2)]
        )
        weights = g.softmax(g.binary("MUL", g.matmul(q, k), g.scalar((width // heads) ** -0.5)))
        context = g.reshape(g.transpose(g.matmul(weights, v), 1, 0, 2), length, width)
        x = layer_norm(g, g.binary("ADD", x, g.dense(context, width, gain=0.4)))
        x = layer_norm(g, g.binary("ADD", x, g.dense(gelu(g, g.dense(x, 4 * width)), width, gain=0.4)))
    return x


MODELS: dict[str, Callable[[Network], Tensor]] = {
    "mobilenet_v2_f32": mobilenet_v2,
    "mobilenet_v3_large_f32": mobilenet_v3_large,
    "efficientnet_lite0_int8": efficientnet_lite0,
    "resnet50_f32": resnet50,
    "resnet50_int8": resnet50,
    "bert_mini_f32": bert_mini,
}


def litert_error(path: Path, sample: np.ndarray, expected: np.ndarray) -> float:
    """The relative distance between LiteRT's result and the one computed while building."""
    interpreter = Interpreter(str(path))
    interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero = source["quantization"]
    if scale:
        sample = np.clip(np.rint(sample / scale) + zero, -128, 127).astype(np.int8)
    interpreter.set_tensor(source["index"], sample)
    interpreter.invoke()
    scale, zero = result["quantization"]
    actual = (interpreter.get_tensor(result["index"]).astype(np.float64) - zero) * (scale or 1)
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(MODELS)}")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if unknown := set(args.names) - set(MODELS):
        parser.error(f"unknown model: {' '.join(sorted(unknown))}")
    args.out_dir.mkdir(parents=True, exist_ok=True)
    for name in args.names or MODELS:
        graph = Network(args.seed, int8=name.endswith("_int8"))
        output = MODELS[name](graph)
        path = args.out_dir / f"{name}.tflite"
        path.write_bytes(graph.serialize(output))
        error = litert_error(path, graph.sample, output.value)
        print(f"{path}: {path.stat().st_size / 1e6:.1f} MB, LiteRT differs from numpy by {error:.1e}")
        if not error < (0.25 if graph.int8 else 1e-4):
            raise SystemExit(f"{name} does not compute what it was built to compute")


if __name__ == "__main__":
    main()
