import numpy as np
from ai_edge_litert import schema_py_generated as schema


def sparse(d, tensor):
    """The constant in a random one of TFLite's sparse layouts. Its dimensions must be even."""
    rank = len(tensor.shape)
    blocked = [axis for axis in range(rank) if d.flag()]
    split = [n for axis, size in enumerate(tensor.shape) for n in ((size // 2, 2) if axis in blocked else (size, 1))]
    blocks = tensor.data.reshape(split).transpose(*range(0, 2 * rank, 2), *range(1, 2 * rank, 2))
    order = [*map(int, d.rng.permutation(rank)), *range(rank, rank + len(blocked))]
    slices = blocks.reshape(*blocks.shape[:rank], *[2] * len(blocked)).transpose(order)[np.newaxis]

    levels = []
    for depth in range(len(order)):
        level = schema.DimensionMetadataT(denseSize=slices.shape[1])
        kept = np.ones(slices.shape[:2], bool)
        if depth < rank and (d.flag() or depth == rank - 1):
            kept = slices.any(axis=tuple(range(2, slices.ndim)))
            kept[0, 0] = True
            kind = d.pick("Int32Vector", "Uint16Vector")
            vector = getattr(schema, f"{kind}T")
            level.format = schema.DimensionType.SPARSE_CSR
            level.arraySegmentsType = level.arrayIndicesType = getattr(schema.SparseIndexVector, kind)
            level.arraySegments = vector([0, *np.cumsum(kept.sum(axis=1)).tolist()])
            level.arrayIndices = vector(np.nonzero(kept)[1].tolist())
        slices = slices[kept]
        levels.append(level)
    tensor.data, tensor.sparsity = slices, schema.SparsityParametersT(order, blocked, levels)
    return tensor
