"""Attention as converters spell it, in plain operations."""

import numpy as np


def attention(m, queries, keys, depth, *, heads=4, key_heads=4, mask=None, batches=2):
    def split(length, count):
        x = m.transpose(
            m.reshape(m.input("float32", [batches, length, count * depth]), [batches, length, count, depth]),
            [0, 2, 1, 3],
        )
        if count == heads:
            return x
        repeated = m.tile(m.reshape(x, [batches, count, 1, length, depth]), [1, 1, heads // count, 1, 1])
        return m.reshape(repeated, [batches, heads, length, depth])

    q, k, v = split(queries, heads), split(keys, key_heads), split(keys, key_heads)
    scores = m.div(m.batch_matmul(m.mul(q, [3.0]), m.transpose(k, [0, 1, 3, 2])), [depth**0.5])
    weights = m.softmax(scores if mask is None else m.add(scores, mask))
    merged = m.reshape(m.transpose(m.batch_matmul(weights, v), [0, 2, 1, 3]), [batches, queries, heads * depth])
    return weights, merged


def mask_for(masking, queries, keys):
    seen = {
        "none": None,
        "causal": np.tri(queries, keys, keys // 4, bool),
        "padding": np.arange(keys) < np.reshape([1 + keys // 3, keys], [2, 1, 1, 1]),
    }[masking]
    return None if seen is None else np.where(seen, np.random.default_rng(0).normal(size=seen.shape), -np.inf)
