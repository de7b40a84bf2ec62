"""Time the recurrent operators and the detection post-processor alone, beside LiteRT.

    python benchmarks/recurrent.py [--backend cpu:avx2] [--threads N]

Both engines are timed as in operators.py, but the cost of a call is not taken off.
"""

import argparse
from collections.abc import Iterator
from functools import partial

import nnshim
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from flatbuffers import flexbuffers
from operators import FLOAT, INT8, RNG, Graph, Tensor, best_seconds, constant, tensor, weights, write

TANH = 4
# Batches, steps, inputs, units.
SIZES = [(1, 1, 32, 32), (1, 1, 256, 256), (1, 50, 80, 128), (1, 50, 512, 512), (16, 20, 128, 256)]


def state(like: Tensor, batches: int, units: int) -> Tensor:
    return Tensor(like.dtype, [batches, units], like.scale, like.zero_point, is_variable=True)


def lstm(dtype: str, batches: int, steps: int, width: int, units: int) -> Graph:
    graph, quantized = Graph(), dtype == INT8
    x, y = graph.input(tensor(dtype, [batches, steps, width])), tensor(dtype, [batches, steps, units], 1 / 128)
    matrices = [weights(dtype, [units, columns]) for columns in (width, units) for _ in range(4)]
    biases = [
        constant(np.ones(units, np.int32), scale=5e-5) if quantized else weights(dtype, [units]) for _ in range(4)
    ]
    states = [state(y, batches, units), state(Tensor("int16", scale=2**-11) if quantized else y, batches, units)]
    intermediates = [*(Tensor(FLOAT, [0]) for _ in range(4)), tensor(dtype, [0], y.scale)] if quantized else []
    inputs = [x, *matrices, *[None] * 3, *biases, None, None, *states, *[None] * 4]
    return graph.output(
        graph.add("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, y, intermediates=intermediates, activation=TANH)
    )


def rnn(batches: int, steps: int, width: int, units: int) -> Graph:
    graph, y = Graph(), Tensor(FLOAT, [batches, steps, units])
    cell = [weights(FLOAT, shape) for shape in ([units, width], [units, units], [units])]
    inputs = [graph.input(Tensor(FLOAT, [batches, steps, width])), *cell, state(y, batches, units)]
    return graph.output(graph.add("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, y, activation=TANH))


def postprocessor(dtype: str, regular: bool, anchors: int = 1917, classes: int = 90) -> Graph:
    graph, scale = Graph(), None if dtype == FLOAT else 1 / 256
    inputs = [graph.input(Tensor(dtype, [1, anchors, columns], scale)) for columns in (4, 1 + classes)]
    inputs.append(constant(RNG.uniform(0.1, 1, [anchors, 4]), FLOAT))
    options = {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0, "num_classes": classes}
    options |= {"max_detections": 10, "max_classes_per_detection": 1, "use_regular_nms": regular}
    options |= {"nms_score_threshold": 1e-8, "nms_iou_threshold": 0.6}
    outputs = [Tensor(FLOAT) for _ in range(4)]
    return graph.output(*graph.add("TFLite_Detection_PostProcess", inputs, outputs, custom=flexbuffers.Dumps(options)))


def cases() -> Iterator[tuple[str, Graph]]:
    for name, make in {"LSTM, float32": partial(lstm, FLOAT), "LSTM, int8": partial(lstm, INT8), "RNN": rnn}.items():
        for size in SIZES:
            yield "{}: {} x {} steps, {} to {}".format(name, *size), make(*size)
    for dtype in (FLOAT, "uint8"):
        for regular in (False, True):
            yield f"post-processor, {dtype}: {'regular' if regular else 'fast'} NMS", postprocessor(dtype, regular)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()

    print(f"{'microseconds':48}{'LiteRT':>10}{'nnshim':>10}{'ratio':>8}")
    for name, graph in cases():
        data = write(graph)
        compiled = nnshim.compile(data, backends=[args.backend], threads=args.threads)
        peer, arrays = Interpreter(model_content=data, num_threads=args.threads), compiled.sample_inputs()
        peer.allocate_tensors()
        for details, array in zip(peer.get_input_details(), arrays, strict=True):
            peer.set_tensor(details["index"], array)
        theirs, ours = best_seconds(peer.invoke, partial(compiled.run, *arrays))
        print(f"{name:48}{theirs * 1e6:10.1f}{ours * 1e6:10.1f}{theirs / ours:8.1f}", flush=True)


if __name__ == "__main__":
    main()
