"""The rules by which `fix` rewrites a TFLite model, and what `check` says of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from nnshim.fixing.protocol import Rule, Stage
from nnshim.tflite.edit.editor import RESHAPES
from nnshim.tflite.edit.graph import Model, Node, Tensor
from nnshim.tflite.edit.settling import mark_foldable
from nnshim.tflite.file import File
from nnshim.tflite.fixes import (
    arithmetic,
    control,
    convolution,
    images,
    indexing,
    linear,
    movement,
    placing,
    preparing,
    ranks,
    spreading,
    types,
    variables,
    weights,
)

# An operator gets the first that applies. Those that cost nothing at run time go first, and widening goes last.
RULES: tuple[Rule[Node], ...] = (
    preparing.fold,
    preparing.version,
    control.composite,
    control.branch,
    control.unroll,
    weights.embedding,
    weights.embedding_as_gather,
    weights.int4,
    weights.blocks,
    linear.dense_rank,
    linear.dense_as_conv,
    linear.matmul_as_dense,
    linear.matmul_batches,
    linear.matmul,
    convolution.multiplier,
    convolution.depthwise,
    convolution.groups,
    convolution.transpose_conv,
    convolution.scale_by_channel,
    convolution.conv_3d,
    linear.bias,
    images.nearest,
    images.bilinear,
    images.blocks_of_image,
    images.pool_with_argmax,
    images.unpool,
    images.wide_pool,
    arithmetic.gelu,
    arithmetic.formula,
    arithmetic.integer_division,
    arithmetic.reduce_all,
    arithmetic.cumsum,
    arithmetic.fourier,
    arithmetic.select,
    indexing.gather,
    indexing.gather_nd,
    indexing.update_slice,
    indexing.one_hot,
    movement.reshape,
    spreading.neighbours,
    movement.broadcast,
    movement.pack,
    movement.split,
    movement.slice_,
    movement.reverse,
    movement.mirror_pad,
    weights.unpack,
    ranks.rank,
    ranks.parameters,
    types.cast,
    types.int64,
    types.whole_numbers,
    ranks.scalar,
    types.rescaling_relu,
    types.quantized,
    types.int16,
    weights.hybrid,
    weights.dequantize,
    preparing.shapes,
    variables.scalar,
    types.float16_data,
    placing.keep_on_cpu,
    variables.order,
    placing.run_first,
)

# The rule for an operator reads past these, which drop out of the graph once all of their readers are mended.
_PASSED_OVER = (*RESHAPES, "CAST", "PACK", "RFFT2D")


def remedies(file: File, graph: int, operators: Collection[int], level: int) -> dict[int, Rule[Node]]:
    """The rule by which `fix` would start to mend each of these operators of a subgraph, for those that have one.

    They are the operators that NNAPI does not get at this feature level. Nothing is rewritten, and no weights are read.
    """
    if not operators:
        return {}
    read = Model(file, level).graph(graph)
    mark_foldable(read)
    offered = [rule for rule in RULES if rule.stage is Stage.REWRITE and not (rule.lossy or rule.follows)]
    readers = defaultdict[Tensor, list[int]](list)
    for index, node in enumerate(read.nodes):
        for tensor in node.given:
            readers[tensor].append(index)
    for tensor in read.outputs:
        readers[tensor].append(-1)

    found: dict[int, Rule[Node]] = {}
    for index in sorted(operators, reverse=True):
        node = read.nodes[index]
        if own := next((rule for rule in offered if rule.applies(node)), None):
            found[index] = own
        elif node.name in _PASSED_OVER:
            later = [found.get(reader) for tensor in node.outputs for reader in readers[tensor]]
            if later and later[0] and all(later):
                found[index] = later[0]
    return found
