"""Time each family of operators alone, from small to large, beside LiteRT.

    python benchmarks/operators.py [-k TEXT] [--backend cpu:avx2] [--threads N] [--whole-calls]

Each case is a `.tflite` file of one operator. LiteRT is timed on `invoke()`, with its inputs already in place, and
nnshim on `run()`, which also makes the output arrays. What each takes for a tensor of one element is printed first and
taken off the rest. With --whole-calls both go from NumPy arrays to fresh ones, and nothing is taken off.
Each figure is the best of several alternating rounds. The exit status is 1 if an output disagrees with LiteRT's.
"""

import argparse
import statistics
import sys
import timeit
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import nnshim
import numpy as np
from ai_edge_litert.interpreter import Interpreter

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from tflite_writer import Graph, Tensor, constant, write

FLOAT, INT8 = "float32", "int8"
SIZES = {"small": (1, 14, 14, 24), "medium": (1, 36, 36, 32), "large": (1, 112, 112, 32)}
ROUNDS, ROUND_SECONDS = 7, 0.002
VALID = 1
RNG = np.random.default_rng(0)


@dataclass
class Case:
    name: str
    operator: str
    inputs: list[Any]
    outputs: list[Tensor]
    options: dict[str, Any] = field(default_factory=dict)

    def file(self) -> bytes:
        graph = Graph()
        for tensor in self.inputs:
            if isinstance(tensor, Tensor) and tensor.data is None:
                graph.input(tensor)
        return write(graph.output(*graph.add(self.operator, self.inputs, self.outputs, **self.options)))


def tensor(dtype: str, shape: Sequence[int], scale: float = 0.05, zero_point: int = -3) -> Tensor:
    return Tensor(dtype, shape, scale, zero_point) if dtype == INT8 else Tensor(dtype, shape)


def weights(dtype: str, shape: Sequence[int]) -> Tensor:
    if dtype == INT8:
        return constant(RNG.integers(-127, 128, shape, np.int8), scale=0.001)
    return constant(RNG.normal(0, 0.1, shape).astype(np.float32))


def case(operator: str, note: str, inputs: list[Any], *outputs: Tensor, **options: Any) -> Case:
    return Case(f"{operator} {note}".strip(), operator, inputs, list(outputs), options)


def elementwise(dtype: str, shape: Sequence[int]) -> Iterator[Case]:
    x, y, truth = tensor(dtype, shape), tensor(dtype, shape, 0.08, 5), Tensor("bool", shape)
    others = {"": shape, "by channel": shape[3:], "by pixel": [*shape[:3], 1], "by scalar": [1]}
    for note, other in others.items():
        for operator in ("ADD", "MUL"):
            yield case(operator, note, [x, tensor(dtype, other, 0.03)], y)
    yield case("SQUARED_DIFFERENCE", "", [x, tensor(dtype, shape)], y)
    yield case("MAXIMUM", "", [x, tensor(dtype, shape)], tensor(dtype, shape))
    yield case("PRELU", "", [x, weights(dtype, [1, 1, shape[3]])], y)
    yield case("GREATER", "", [x, tensor(dtype, shape)], truth)
    yield case("SELECT", "", [truth, x, tensor(dtype, shape)], tensor(dtype, shape))
    yield case("LOGISTIC", "", [x], tensor(dtype, shape, 1 / 256, -128))
    yield case("TANH", "", [x], tensor(dtype, shape, 1 / 128, 0))
    for operator in ("RELU6", "HARD_SWISH", "GELU", "ELU", "ABS"):
        yield case(operator, "", [x], y)
    if dtype == INT8:
        yield case("QUANTIZE", "from float32", [tensor(FLOAT, shape)], x)
        yield case("QUANTIZE", "from int8", [x], y)
        yield case("DEQUANTIZE", "", [x], tensor(FLOAT, shape))
        return
    yield case("DIV", "", [x, tensor(dtype, shape)], y)
    yield case("POW", "", [x, tensor(dtype, shape)], y)
    for operator in ("EXP", "LOG", "SIN", "SQRT", "RSQRT", "FLOOR"):
        yield case(operator, "", [x], y)
    yield case("CAST", "to int32", [x], Tensor("int32", shape))
    yield case("ADD", "of int32", [Tensor("int32", shape), Tensor("int32", shape)], Tensor("int32", shape))
    yield case("LOGICAL_AND", "", [truth, Tensor("bool", shape)], Tensor("bool", shape))


def images(dtype: str, shape: Sequence[int]) -> Iterator[Case]:
    n, h, w, c = shape
    x, halved = tensor(dtype, shape), tensor(dtype, [n, h // 2, w // 2, c])
    for operator in ("MAX_POOL_2D", "AVERAGE_POOL_2D", *(["L2_POOL_2D"] if dtype == FLOAT else [])):
        for side in (2, 3):
            window = {"filter_height": side, "filter_width": side, "stride_h": 2, "stride_w": 2}
            yield case(operator, f"{side}x{side}", [x], halved, **window)
    window = {"filter_height": h, "filter_width": w, "stride_h": 1, "stride_w": 1, "padding": VALID}
    yield case("AVERAGE_POOL_2D", "global", [x], tensor(dtype, [n, 1, 1, c]), **window)
    for operator in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
        yield case(operator, "up", [halved, [h, w]], x, half_pixel_centers=True)
        yield case(operator, "down", [x, [h // 2, w // 2]], halved, half_pixel_centers=True)
    yield case("RESIZE_BILINEAR", "of RGB", [tensor(dtype, [n, h, w, 3]), [96, 96]], tensor(dtype, [n, 96, 96, 3]))


def reductions(dtype: str, shape: Sequence[int]) -> Iterator[Case]:
    n, h, w, c = shape
    x, rows = tensor(dtype, shape), tensor(dtype, [h, w * c])
    for operator in ("MEAN", "REDUCE_MAX"):
        yield case(operator, "of pixels", [x, [1, 2]], tensor(dtype, [n, c]), keep_dims=False)
        yield case(operator, "of channels", [x, [3]], tensor(dtype, [n, h, w]), keep_dims=False)
        yield case(operator, "of long rows", [rows, [1]], tensor(dtype, [h]), keep_dims=False)
    yield case("ARG_MAX", "of channels", [x, 3], Tensor("int32", [n, h, w]), output_type=2)
    yield case("ARG_MAX", "of long rows", [rows, 1], Tensor("int32", [h]), output_type=2)
    yield case("TOPK_V2", "", [rows, 5], tensor(dtype, [h, 5]), Tensor("int32", [h, 5]))
    for note, scores in {"of channels": x, "of long rows": rows}.items():
        yield case("SOFTMAX", note, [scores], tensor(dtype, scores.shape, 1 / 256, -128), beta=1.0)
    yield case("LOG_SOFTMAX", "", [x], tensor(dtype, shape, 1 / 16, 127))
    yield case("L2_NORMALIZATION", "", [x], tensor(dtype, shape, 1 / 128, 0), activation=0)
    if dtype == FLOAT:
        response = {"radius": 2, "bias": 1.0, "alpha": 0.01, "beta": 0.75}
        yield case("LOCAL_RESPONSE_NORMALIZATION", "", [x], tensor(dtype, shape), **response)


def movement(dtype: str, shape: Sequence[int]) -> Iterator[Case]:
    n, h, w, c = shape

    def of(*dims: int) -> Tensor:
        return tensor(dtype, dims)

    x, margins = of(*shape), [[0, 0], [1, 1], [1, 1], [0, 0]]
    yield case("TRANSPOSE", "to NCHW", [x, [0, 3, 1, 2]], of(n, c, h, w))
    yield case("TRANSPOSE", "to NHWC", [of(n, c, h, w), [0, 2, 3, 1]], x)
    yield case("TRANSPOSE", "of RGB", [of(n, 3, 2 * h, 2 * w), [0, 2, 3, 1]], of(n, 2 * h, 2 * w, 3))
    yield case("TRANSPOSE", "of heads", [x, [0, 2, 1, 3]], of(n, w, h, c))
    yield case("CONCATENATION", "", [x, of(*shape)], of(n, h, w, 2 * c), axis=3)
    yield case("SPLIT", "", [3, x], of(n, h, w, c // 2), of(n, h, w, c // 2), num_splits=2)
    yield case("PACK", "", [of(h, w, c), of(h, w, c)], of(h, w, c, 2), values_count=2, axis=3)
    yield case("PAD", "of pixels", [x, margins], of(n, h + 2, w + 2, c))
    yield case("PAD", "of channels", [x, [[0, 0], [0, 0], [0, 0], [0, 4]]], of(n, h, w, c + 4))
    yield case("MIRROR_PAD", "", [x, margins], of(n, h + 2, w + 2, c), mode=0)
    yield case("SLICE", "", [x, [0, 1, 1, 4], [n, h - 2, w - 2, c - 8]], of(n, h - 2, w - 2, c - 8))
    yield case("STRIDED_SLICE", "", [x, [0] * 4, shape, [1, 2, 2, 1]], of(n, h // 2, w // 2, c), begin_mask=0)
    yield case("TILE", "", [x, [1, 1, 1, 2]], of(n, h, w, 2 * c))
    yield case("REVERSE_V2", "", [x, [2]], of(*shape))
    yield case("SPACE_TO_DEPTH", "", [x], of(n, h // 2, w // 2, 4 * c), block_size=2)
    yield case("DEPTH_TO_SPACE", "", [x], of(n, 2 * h, 2 * w, c // 4), block_size=2)
    yield case("SPACE_TO_BATCH_ND", "", [x, [2, 2], [[0, 0], [0, 0]]], of(4 * n, h // 2, w // 2, c))
    yield case("BATCH_TO_SPACE_ND", "", [of(4 * n, h // 2, w // 2, c), [2, 2], [[0, 0], [0, 0]]], x)
    yield case("GATHER", "", [of(h * w, c), RNG.integers(h * w, size=h * w, dtype=np.int32)], of(h * w, c), axis=0)
    yield case("GATHER_ND", "", [of(h, w, c), RNG.integers(h, size=(h * w, 2), dtype=np.int32)], of(h * w, c))


def linear(dtype: str, shape: Sequence[int]) -> Iterator[Case]:
    n, h, w, c = shape
    x, y = tensor(dtype, shape), tensor(dtype, shape, 0.2)
    bias = constant(np.zeros(c, np.int32), scale=0.05 * 0.001) if dtype == INT8 else weights(dtype, [c])
    unit = {"stride_h": 1, "stride_w": 1}
    for side in (1, 3):
        yield case("CONV_2D", f"{side}x{side}", [x, weights(dtype, [c, side, side, c]), bias], y, **unit)
    for side in (3, 5):
        filters = weights(dtype, [1, side, side, c])
        yield case("DEPTHWISE_CONV_2D", f"{side}x{side}", [x, filters, bias], y, depth_multiplier=1, **unit)
    inputs = [shape, weights(dtype, [c, 3, 3, c]), tensor(dtype, [n, h // 2, w // 2, c]), bias]
    yield case("TRANSPOSE_CONV", "", inputs, y, stride_h=2, stride_w=2)
    inputs = [tensor(dtype, [1, h * w]), weights(dtype, [c, h * w]), bias]
    yield case("FULLY_CONNECTED", "", inputs, tensor(dtype, [1, c], 0.5), activation=0)
    inputs = [tensor(dtype, [4, h, c]), tensor(dtype, [4, c, w])]
    yield case("BATCH_MATMUL", "", inputs, tensor(dtype, [4, h, w], 2.0), adj_x=False)


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy on a cache line's boundary, where LiteRT keeps its inputs too."""
    memory = np.empty(array.nbytes + 64, np.uint8)
    copy = memory[-memory.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def best_seconds(*calls: Callable[[], object]) -> list[float]:
    timers = [timeit.Timer(call) for call in calls]
    counts = [max(1, int(ROUND_SECONDS / min(timer.repeat(3, 1)))) for timer in timers]
    rounds = [[timer.timeit(n) / n for timer, n in zip(timers, counts, strict=True)] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def measure(data: bytes, backend: str, threads: int, whole_calls: bool) -> tuple[float, float, bool]:
    """The seconds that LiteRT and nnshim take, and whether they agree."""
    compiled = nnshim.compile(data, backends=[backend, "reference"], threads=threads)
    # Positive floats are in the domain of every function.
    arrays = [aligned(abs(x) + np.float32(0.01) if x.dtype == np.float32 else x) for x in compiled.sample_inputs()]
    peer = Interpreter(model_content=data, num_threads=threads)
    peer.allocate_tensors()
    inputs, outputs = (
        [port["index"] for port in ports] for ports in (peer.get_input_details(), peer.get_output_details())
    )

    def call_peer() -> list[np.ndarray]:
        for index, array in zip(inputs, arrays, strict=True):
            peer.set_tensor(index, array)
        peer.invoke()
        return [peer.get_tensor(index) for index in outputs]

    agrees = all(
        np.allclose(result.astype(float), expected, 1e-4, 2 if result.dtype == np.int8 else 1e-4)
        for result, expected in zip(compiled.run(*arrays), call_peer(), strict=True)
    )
    theirs, ours = best_seconds(call_peer if whole_calls else peer.invoke, partial(compiled.run, *arrays))
    return theirs, ours, agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-k", default="", metavar="TEXT", help="only the rows whose family, name or type has this text")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--whole-calls", action="store_true", help="count LiteRT's copies in and out too")
    args = parser.parse_args()
    race = partial(measure, backend=args.backend, threads=args.threads, whole_calls=args.whole_calls)

    trivial = case("ABS", "", [tensor(FLOAT, [1])], tensor(FLOAT, [1]))
    *floors, _ = race(trivial.file())
    print(f"a call takes {floors[0] * 1e6:.2f} microseconds in LiteRT and {floors[1] * 1e6:.2f} in nnshim\n")
    print(f"{'microseconds':44}" + "".join(f"{size + ': LiteRT':>16}{'nnshim':>9}{'ratio':>7}" for size in SIZES))
    taken_off = 0 if args.whole_calls else floors
    disagreements = 0
    for family in (elementwise, images, reductions, movement, linear):
        ratios = []
        for dtype in (FLOAT, INT8):
            for cases in zip(*(family(dtype, shape) for shape in SIZES.values()), strict=True):
                name = f"{cases[0].name}, {dtype}"
                if args.k not in f"{family.__name__} {name}":
                    continue
                results = [race(each.file()) for each in cases]
                times = np.maximum(np.subtract([result[:2] for result in results], taken_off) * 1e6, 0.01)
                ratios += [theirs / ours for theirs, ours in times]
                cells = "".join(f"{theirs:16.2f}{ours:9.2f}{theirs / ours:7.2f}" for theirs, ours in times)
                agrees = all(result[2] for result in results)
                disagreements += not agrees
                print(f"{name:44}{cells}{'' if agrees else '  outputs differ'}", flush=True)
        if ratios:
            print(
                f"{family.__name__}: geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}\n"
            )
    return 1 if disagreements else 0


if __name__ == "__main__":
    sys.exit(main())
