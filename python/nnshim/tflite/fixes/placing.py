"""Rules for an operator that stays on the CPU: it must not fail the model, and should not cut it in two."""

from __future__ import annotations

from nnshim.fixing.protocol import Stage
from nnshim.tflite.edit.editor import Editor
from nnshim.tflite.edit.graph import Graph, Node, Tensor
from nnshim.tflite.edit.tidying import has_effects
from nnshim.tflite.fixes.rule import rule

# The first version of each operator that the delegate turns down before it tries to build it, where LiteRT has one.
CPU_VERSIONS = {
    **dict.fromkeys(
        [
            "ABS",
            "CAST",
            "COS",
            "DIV",
            "EMBEDDING_LOOKUP",
            "EXP",
            "FILL",
            "LEAKY_RELU",
            "LOG",
            "LOG_SOFTMAX",
            "REDUCE_PROD",
        ],
        2,
    ),
    **dict.fromkeys(
        [
            "BIDIRECTIONAL_SEQUENCE_LSTM",
            "RNN",
            "SIN",
            "SQRT",
            "SQUEEZE",
            "SUM",
            "SVDF",
            "TILE",
            "UNIDIRECTIONAL_SEQUENCE_RNN",
        ],
        2,
    ),
    **dict.fromkeys(
        [
            "ADD",
            "ARG_MAX",
            "ARG_MIN",
            "AVERAGE_POOL_2D",
            "BATCH_MATMUL",
            "BATCH_TO_SPACE_ND",
            "CONCATENATION",
            "DEQUANTIZE",
            "EQUAL",
            "GATHER",
            "GREATER_EQUAL",
            "LESS",
            "LOGISTIC",
            "MAX_POOL_2D",
            "MEAN",
            "MIRROR_PAD",
            "NOT_EQUAL",
            "PACK",
            "PAD",
            "PADV2",
            "QUANTIZE",
            "REDUCE_MAX",
            "REDUCE_MIN",
            "RELU",
            "RELU6",
            "RSQRT",
            "SELECT",
            "SLICE",
            "SOFTMAX",
            "SPACE_TO_BATCH_ND",
            "SPLIT_V",
            "STRIDED_SLICE",
            "TANH",
            "TOPK_V2",
            "TRANSPOSE",
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            "UNPACK",
        ],
        3,
    ),
    **dict.fromkeys(
        ["DEPTHWISE_CONV_2D", "LSTM", "MAXIMUM", "MINIMUM", "MUL", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"], 4
    ),
    **dict.fromkeys(("REVERSE_V2", "SPLIT", "SUB"), 4),
    "TRANSPOSE_CONV": 5,
    "CONV_2D": 6,
    "FULLY_CONNECTED": 6,
}


@rule(
    "keep-on-cpu",
    "give it a version that the delegate leaves on the CPU, in place of one that fails the model",
    CPU_VERSIONS,
    lambda node: node.version < CPU_VERSIONS[node.name],
    needs_shapes=False,
    stage=Stage.RETREAT,
)
def keep_on_cpu(edit: Editor, node: Node) -> None:
    node.version, node.is_pinned = CPU_VERSIONS[node.name], True


def _is_ready_at_start(x: Tensor) -> bool:
    return x.producer is None or x.producer.is_first


def _move_to_front(graph: Graph) -> None:
    graph.nodes = sorted(graph.nodes, key=lambda node: not node.is_first)


@rule(
    "run-first",
    "run it before all that NNAPI gets",
    None,
    lambda node: not node.is_first and not has_effects(node) and all(map(_is_ready_at_start, node.given)),
    needs_shapes=False,
    stage=Stage.ARRANGE,
)
def run_first(edit: Editor, node: Node) -> None:
    """The CPU then has the first turn, so what NNAPI gets no longer starts without this operator's result."""
    node.is_first = True
    node.graph.afterwards[_move_to_front] = None
