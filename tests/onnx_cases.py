"""Small ONNX models, for comparing and for damaging."""

import numpy as np
from onnx_peer import group, noise, weighted

IMAGE, ROWS = "float[2,4,7,9] x", "float[2,5,8] x"
LSTM = {"w": noise(2, 12, 8), "r": noise(2, 12, 3), "b": noise(2, 24), "p": noise(2, 9)}

# Each runs with its first axis and its pixels flexible, too.
CASES = {
    "conv": (
        IMAGE,
        "y = Conv<pads=[1,0,2,1], strides=[2,1], dilations=[1,2]>(x, w, b)",
        {"w": noise(6, 4, 3, 2), "b": noise(6)},
    ),
    "conv same": (IMAGE, 'y = Conv<auto_pad="SAME_UPPER", strides=[2,3]>(x, w)', {"w": noise(6, 4, 4, 2)}),
    "depthwise": (IMAGE, "y = Conv<group=4>(x, w)", {"w": noise(8, 1, 3, 3)}),
    "grouped": (IMAGE, "y = Conv<group=2, dilations=[2,1]>(x, w)", {"w": noise(6, 2, 2, 3)}),
    "conv 1-D": ("float[2,4,9] x", "y = Conv<pads=[2,1], strides=[2]>(x, w)", {"w": noise(3, 4, 3)}),
    "conv 3-D": (
        "float[1,2,4,5,6] x",
        "y = Conv<pads=[1,0,1,0,1,1], strides=[1,2,3]>(x, w)",
        {"w": noise(3, 2, 2, 3, 1)},
    ),
    "transposed": (
        IMAGE,
        "y = ConvTranspose<strides=[2,3], pads=[1,0,0,1], output_padding=[1,2]>(x, w, b)",
        {"w": noise(4, 3, 3, 2), "b": noise(3)},
    ),
    "transposed groups": (
        IMAGE,
        "y = ConvTranspose<strides=[2,2], group=2, pads=[1,1,1,1]>(x, w)",
        {"w": noise(4, 3, 4, 4)},
    ),
    "ceil": (IMAGE, "y = MaxPool<kernel_shape=[3,2], strides=[3,2], ceil_mode=1>(x)", {}),
    "counted pads": (
        IMAGE,
        "y = AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1], count_include_pad=1, ceil_mode=1>(x)",
        {},
    ),
    "doubled": (
        IMAGE,
        'y = Resize<nearest_mode="floor", coordinate_transformation_mode="asymmetric">(x, , s)',
        {"s": np.float32([1, 1, 2, 3])},
    ),
    "linear": (IMAGE, 'y = Resize<mode="linear">(x, , s)', {"s": np.float32([1, 1, 2, 2])}),
    "resized to sizes": (
        IMAGE,
        'h = Shape(x); s = Mul(h, k); y = Resize<mode="linear">(x, , , s)',
        {"k": [1, 1, 3, 2]},
    ),
    "heads": (
        ROWS,
        "h = Shape<end=2>(x); s = Concat<axis=0>(h, k); r = Reshape(x, s); y = Transpose<perm=[0,2,1,3]>(r)",
        {"k": [-1, 4]},
    ),
    "copied sizes": (IMAGE, "r = Reshape(x, s); y = Softmax<axis=1>(r)", {"s": [0, 0, -1]}),
    "flatten": (IMAGE, "y = Flatten<axis=3>(x)", {}),
    "slice": (IMAGE, "y = Slice(x, a, b, c, d)", {"a": [-1, 1], "b": [-(2**63), 2**63 - 1], "c": [3, 2], "d": [-2, 3]}),
    "split": (IMAGE, "a, b = Split<axis=1>(x, s); y = Concat<axis=1>(b, a)", {"s": [1, 3]}),
    "edge": (IMAGE, 'y = Pad<mode="edge">(x, p)', {"p": [0, 0, 2, 1, 0, 0, 0, 3]}),
    "expand": (ROWS, "m = ReduceMean(x, a); h = Shape(x); y = Expand(m, h)", {"a": [0, 1]}),
    "gather": (IMAGE, "y = Gather<axis=2>(x, i)", {"i": [[-1, 0], [2, -3]]}),
    "triangle": (IMAGE, "y = Trilu<upper=0>(x)", {}),
    "dense": (ROWS, "m = MatMul(x, w); y = Add(b, m)", {"w": noise(8, 3), "b": noise(3)}),
    "folded": (
        IMAGE,
        "c = Conv(x, w); n = BatchNormalization(c, g, g, g, v); m = Mul(n, k); y = Add(k, m)",
        {"w": noise(3, 4, 2, 2), "g": noise(3), "v": noise(3) ** 2, "k": noise(3, 1, 1)},
    ),
    "not by channel": (
        ROWS,
        "m = MatMul(x, w); a = Mul(m, k); y = Add(a, m)",
        {"w": noise(8, 3), "k": noise(2, 1, 1, 3)},
    ),
    "einsum": (ROWS, 'y = Einsum<equation="bik,bjk,kl->blij">(x, x, w)', {"w": noise(8, 2)}),
    "layer norm": (ROWS, "y = LayerNormalization(x, g, g)", {"g": noise(8)}),
    "instance norm": (IMAGE, "y = InstanceNormalization(x, g, g)", {"g": noise(4)}),
    "pixel shuffle": (
        IMAGE,
        'c = Concat<axis=1>(x, x, x); m = Mul(c, g); y = DepthToSpace<blocksize=2, mode="CRD">(m)',
        {"g": noise(12, 1, 1)},
    ),
    "lstm": (ROWS, 'y = LSTM<hidden_size=3, direction="bidirectional">(x, w, r, b, , , , p)', LSTM),
    "arg max": (IMAGE, "y = ArgMax<axis=2, select_last_index=1>(x)", {}),
    "non-zero": (ROWS, "r = Relu(x); n = NonZero(r); t = Transpose(n); y = GatherND(x, t)", {}),
    "loop": (
        ROWS,
        """y, z = Loop<body = b (int64 i, bool c, float[] v) => (d, w, m) {
               w = Concat<axis=1>(v, x); m = ReduceSum<keepdims=0>(w); d = Less(i, stop) }>(count, yes, x)""",
        {"count": np.int64(5), "stop": np.int64(2), "yes": np.True_, "outputs": "y, z"},
    ),
    "function": (IMAGE, "y = Mish(x)", {}),
    "if": (
        ROWS,
        """m = ReduceMax<keepdims=0>(x); c = Less(m, k)
        y = If<then_branch = a () => (u) { u = Neg(x) }, else_branch = b () => (v) { v = Mul(x, k) }>(c)""",
        {"k": 2.0},
    ),
}


GROUPS = {
    "conv": weighted("t = Conv<pads=[1,1,1,1]>(r, w, b)", (5, 4, 3, 3)),
    "conv uint8": weighted("t = Conv(r, w, b)", (5, 4, 3, 3), np.uint8),
    "conv int8": weighted("c = Conv(r, w, b); t = Relu(c)", (5, 4, 3, 3), axis=0, dtype=np.int8),
    "depthwise": weighted("t = Conv<group=4>(r, w, b)", (4, 1, 3, 3), axis=0),
    "conv 1-D": weighted("t = Conv(r, w, b)", (5, 4, 3), axis=0, shape="1,4,9"),
    "transposed": weighted("t = ConvTranspose<strides=[2,2]>(r, w, b)", (4, 3, 2, 2), axis=1),
    "wide bias": weighted("t = Conv(r, w, b)", (1100, 4, 1, 1), axis=0),
    "trained": group(
        "k = QuantizeLinear<axis=0>(f, ws, wz); w = DequantizeLinear<axis=0>(k, ws, wz); t = Conv(r, w, b)",
        f=noise(40, 4, 3, 3) / 9,
        ws=np.linspace(0.002, 0.004, 40, dtype=np.float32),
        wz=np.zeros(40, np.int8),
        b=noise(40),
    ),
    "gemm": weighted("t = Gemm(r, w, b)", (8, 5), axis=1, shape="3,8"),
    "matmul": weighted("t = MatMul(r, w)", (6, 5), axis=1),
    **{name: group(f"t = {name}(r, r)") for name in ("Add", "Mul", "Concat<axis=1>")},
    **{
        name: group(f"t = {name}(r)")
        for name in ("Sigmoid", "Tanh", "HardSwish", "Softmax", "GlobalAveragePool", "Flatten")
    },
    **{name: group(f"t = {name}<kernel_shape=[2,3], pads=[1,0,0,1]>(r)") for name in ("MaxPool", "AveragePool")},
    "counted pads": group("t = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(r)"),
}
