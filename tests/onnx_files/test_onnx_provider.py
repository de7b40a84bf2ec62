"""What `check` says of ONNX Runtime's NNAPI provider, and what `fix` does about it."""

import nnshim
import numpy as np
import pytest
from nnshim.onnx.fixes import RULES
from onnx_peer import assert_same, group, model, noise, onnx, peer_run, sample, weighted

IMAGE, ROWS, VOLUME = "float[1,4,6,6] x", "float[2,5,8] x", "float[2,3,4,5,6] x"
NORM = """m = ReduceMean<axes=[-1]>(x); c = Sub(x, m); p = Pow(c, two); v = ReduceMean<axes=[-1]>(p); e = Add(v, tiny)
          d = Sqrt(e); n = Div(c, d); s = Mul(n, g); y = Add(s, g)"""
NORM_CONSTANTS = {"two": 2.0, "tiny": 1e-5, "g": noise(8)}
BYTES = {"s": 0.03, "z": np.uint8(128)}


def partitions(data, android=13):
    target = nnshim.check(data, android=android).target
    return "fails" if target.failure else len(target.partitions)


def between(body, inputs=IMAGE, **options):
    """From `a` to `b`, with a node that the provider takes on either side."""
    return model(inputs, f"a = Tanh(x); {body}; y = Tanh(b)", **options)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (between("b = Exp(a)"), [2, 1, 1]),
        (between("b = Elu(a)"), [2, 2, 1]),
        (between("b = Clip(a, low, high)", low=0.0, high=6.0), [1, 1, 1]),
        (between("b = Clip(a, low, high)", low=0.0, high=5.0), [2, 2, 2]),
        (between("b = HardSwish(a)"), [3, 3, 3]),  # its Mul is offered again
        (between("e = Erf(k); b = Add(a, e)", k=1.0), [1, 1, 1]),  # folded
        (between("e = Erf(a); f = Erf(x); s = Sigmoid(f); b = Add(e, s)"), [2, 2, 2]),
        (between("b = MatMul(a, w)", w=noise(6, 3)), [2, 2, 2]),
        (between("m = MatMul(a, w); b = Add(m, c)", w=noise(6, 3), c=noise(3)), [1, 1, 1]),  # it becomes a Gemm
        (between("b = MatMul(a, a)"), [2, 1, 1]),
        (between("p = Pad(a, k); b = Conv(p, w)", k=[0, 0, 1, 1] * 2, w=noise(2, 4, 3, 3)), [1, 1, 1]),
        (between("b = Gather(a, i)", i=[-1]), [2, "fails", "fails"]),
        (model(IMAGE, "e = Erf(x); y = Flatten(e)"), [0, 0, 0]),
        (model(ROWS, NORM, 16, **NORM_CONSTANTS), [3, 1, 1]),
        (model(ROWS, NORM, 17, **NORM_CONSTANTS), [0, 0, 0]),  # fused into a LayerNormalization
        (weighted("t = Conv(r, w, b)", (5, 4, 3, 3), axis=0), [0, 1, 1]),
        (weighted("t = Conv(r, w, b)", (5, 4, 3, 3), dtype=np.int8), [0, 0, 0]),
        (weighted("t = Gemm(r, w, b)", (8, 5), axis=1, shape="3,8"), [0, "fails", "fails"]),
        (model("uint8[1,4,6,6] x", "y = MaxPool<kernel_shape=[2,2]>(x)"), [0, 0, 0]),
        (model(IMAGE, "q = QuantizeLinear(x, s, z); y = MaxPool<kernel_shape=[2,2]>(q)", **BYTES), [0, 1, 1]),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value),
)
def test_partitions_on_android_9_10_and_13(data, expected):
    assert [partitions(data, android) for android in (9, 10, 13)] == expected


def test_flexible_inputs_come_first():
    report = nnshim.check(between("b = Clip(a, k)", "float[n,4] x", k=1.0), android=13)
    assert not report.target.partitions
    assert "come first" in report.target.note
    assert "Once they are fixed, it makes 2 partitions" in report.target.note
    assert [finding.id for finding in report.operators[1].barriers] == ["flexible", "range/Clip"]


def test_the_parts_of_an_expanded_operator_are_not_counted_as_delegated():
    report = nnshim.check(between("b = HardSwish(a)"), android=13)
    assert report.target.partitions == ((0,), (2,), ())
    assert "expands HardSwish" in report.to_html()


def with_weights_as_inputs(data):
    proto = onnx.ModelProto.FromString(data)
    proto.graph.input.extend(
        onnx.helper.make_tensor_value_info(x.name, x.data_type, x.dims) for x in proto.graph.initializer
    )
    return proto.SerializeToString()


QLINEAR = """q = QuantizeLinear(x, s, z); p = com.microsoft.QLinearGlobalAveragePool<channels_last=0>(q, s, z, s, z)
             f = Flatten(p); y = DequantizeLinear(f, s, z)"""
GUARD = "s = MatMul(a, a); p = Softmax(s); n = IsNaN(p); b = Where(n, k, p)"
FIXES = [
    ("shapes", between("b = Neg(a)", "float[n,4] x")),
    ("defaults", with_weights_as_inputs(between("b = Conv(a, w)", w=noise(2, 4, 3, 3)))),
    ("float16", model("float16[2,3] x", "a = Mul(x, k); b = Identity(a); y = Relu(b)", k=np.float16(2))),
    ("uint8", weighted("t = Conv(r, w, b)", (5, 4, 3, 3), axis=0, dtype=np.int8)),
    (
        "uint8",
        model(
            "int8[2,3] x",
            "r = DequantizeLinear(x, s); t = Tanh(r); q = QuantizeLinear(t, s, z); y = DequantizeLinear(q, s, z)",
            s=0.01,
            z=np.int8(0),
        ),
    ),
    ("qlinear", model(IMAGE, QLINEAR, **BYTES)),
    ("bytes", model(IMAGE, QLINEAR, **BYTES)),
    ("max-pool", group("t = MaxPool<kernel_shape=[2,2]>(r)", same_scales=True)),
    ("in-float", group("t = Sigmoid(r)")),
    ("in-float", group("t = Slice(r, i, j, i)", same_scales=True, i=[1], j=[3])),
    ("product-by-channel", weighted("t = Gemm(r, w, b)", (8, 5), axis=1, shape="3,8")),
    ("product-by-channel", weighted("t = MatMul(r, w)", (6, 5), axis=1)),
    ("matmul", weighted("t = MatMul(r, w)", (6, 5))),
    ("matmul", between("b = MatMul(a, w)", w=noise(6, 3))),
    ("matmul", between("b = MatMul(a, w)", "float[2,4,6,6] x", w=noise(4, 6, 3))),
    ("gemm", between("b = Gemm<transA=1, alpha=0.5, beta=2.0>(a, a, c)", "float[3,4] x", c=noise(4, 1))),
    ("hard-sigmoid", between("b = HardSigmoid<alpha=0.9>(a)", opset=10)),
    ("hard-swish", model(IMAGE, "y = HardSwish(x)")),
    ("gelu", model(IMAGE, "a = Mul(x, k); y = Gelu(a)", 20, k=4.0)),
    ("gelu", model(IMAGE, 'y = Gelu<approximate="tanh">(x)', 20)),
    ("erf", model(IMAGE, "a = Mul(x, k); y = Erf(a)", k=3.0)),
    ("normalization", between("b = LayerNormalization(a, g, g)", g=noise(6))),
    ("normalization", between("b = InstanceNormalization(a, g, g)", g=noise(4), opset=13)),
    ("square", model(ROWS, NORM, 17, **NORM_CONSTANTS)),
    ("softmax-guard", between(GUARD, k=0.0)),
    ("clip", between("b = Clip(a, k)", k=0.3)),
    *(
        ("formula", between(f"b = {call}"))
        for call in ("Ceil(a)", "Mish(a)", "Reciprocal(a)", "Softsign(a)", "Sum(a, a, x)")
    ),
    *(("sum", between(f"b = Reduce{kind}(a, k)", k=[1, -1])) for kind in ("Sum", "L1", "L2")),
    (
        "one-dimensional",
        between("c = Conv<pads=[1,2]>(a, w); b = MaxPool<kernel_shape=[2]>(c)", ROWS, w=noise(3, 5, 3)),
    ),
    ("one-dimensional", weighted("t = Conv(r, w, b)", (5, 4, 3), axis=0, shape="1,4,9")),
    ("pool", between("b = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(a)")),
    (
        "pool",
        between(
            "b = AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1], ceil_mode=1, count_include_pad=1>(a)"
        ),
    ),
    ("pool", between("p = Pad(a, k); b = AveragePool<kernel_shape=[3,3]>(p)", k=[0, 0, 1, 1] * 2)),
    ("resize", between("b = Resize(a, , s)", s=np.float32([1, 1, 2, 3]))),
    (
        "resize",
        between(
            'b = Resize<mode="linear", coordinate_transformation_mode="pytorch_half_pixel">(a, , , s)', s=[1, 4, 9, 4]
        ),
    ),
    ("pixel-shuffle", between('b = DepthToSpace<blocksize=2, mode="CRD">(a)', "float[1,12,3,2] x")),
    ("transposed", between("b = ConvTranspose<strides=[2,2]>(a, w, c)", w=noise(4, 3, 2, 2), c=noise(3))),
    (
        "transposed",
        between("b = ConvTranspose<strides=[2,2], pads=[1,0,0,1], output_padding=[1,1]>(a, w)", w=noise(4, 3, 3, 4)),
    ),
    (
        "reshape",
        between(
            "r = Reshape(a, s); p, q = Split<num_outputs=2>(r); u = Squeeze(p, k); b = Neg(u)", s=[2, 3, 2, 4, 3], k=[0]
        ),
    ),
    ("reshape", group("t = Flatten(r)", same_scales=True)),
    ("split", between("c, d = Split<axis=1>(a, s); b = Add(c, d)", s=[1, 3])),
    ("gather", between("b = Gather<axis=2>(a, i)", i=np.int64(-2))),
    ("pad", between('b = Pad<mode="reflect">(a, p)', p=[0, 0, 2, 1, 0, 0, 0, 3])),
    ("pad", between("b = Pad(a, p, k, axes)", p=[2, -1, 0, 3], k=0.5, axes=[3, 1])),
    ("expand", between("b = Expand(a, s)", s=[3, 1, 1, 1])),
    (
        "rank",
        between(
            "r = Reshape(a, s); t = Transpose<perm=[0,2,1,3,4]>(r); b = Reshape(t, o)", s=[1, 2, 2, 6, 6], o=[4, 36]
        ),
    ),
    ("rank", between("r = Reshape(a, s); t = Transpose(r); b = Reshape(t, o)", s=[2, 3, 2, 4, 3], o=[4, 36])),
    (
        "rank",
        between(
            "r = Reshape(a, s); m = Mul(r, g); t = Gather<axis=1>(m, i); b = Neg(t)",
            s=[2, 3, 2, 4, 3],
            g=noise(4, 1),
            i=np.int64(1),
        ),
    ),
]


@pytest.mark.parametrize(("rule", "data"), FIXES, ids=[rule for rule, _ in FIXES])
def test_a_fix_makes_one_partition_with_the_same_outputs(rule, data):
    fixed, arrays = nnshim.fix(data, android=13), sample(data)
    assert rule in [change[0] for change in fixed.changes]
    assert partitions(fixed.data) == 1
    assert {left.name for left in fixed.left} <= {"Cast", "DequantizeLinear", "QuantizeLinear"}
    expected = peer_run(data, arrays)
    assert_same(peer_run(fixed.data, arrays), expected, within=1e-5 if expected[0].dtype.kind == "f" else 1)
    assert not nnshim.fix(fixed.data, android=13).changes


def test_check_names_the_rule_that_would_mend_a_node():
    data = between('h = HardSwish(a); b = Resize<mode="cubic">(h, , s)', s=np.float32([1, 1, 2, 2]))
    _, mended, left, _ = nnshim.check(data, android=13).operators
    assert mended.barriers[0].mended_by == "hard-swish"
    assert not any(finding.mended_by for finding in left.barriers)


def test_every_rule_is_tested():
    assert {rule.id for rule in RULES} == {rule for rule, _ in FIXES}


@pytest.mark.parametrize(
    "data",
    [
        between("b = Neg(a)"),
        between('b = Resize<mode="cubic">(a, , s)', s=np.float32([1, 1, 2, 2])),
        between("b = Resize(a, , s)", s=np.float32([1, 1, 1.5, 1.5])),
        between(GUARD.replace("p = Softmax(s)", "m = Add(s, i); p = Softmax(m)"), k=0.0, i=-np.inf),
        between("b = Neg(a)", "float[1,n] x"),
        model(VOLUME, "y = Det(x)"),
    ],
    ids=range(6),
)
def test_what_no_rule_fits_is_left_as_it_is(data):
    assert nnshim.fix(data).data == data
