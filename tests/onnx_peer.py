"""Writes ONNX files from text, and runs them in ONNX Runtime."""

import os

import nnshim
import numpy as np
import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its wheels report to Microsoft otherwise
onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def noise(*shape, dtype=np.float32):
    rng = np.random.default_rng([len(shape), *shape])
    if np.dtype(dtype).kind == "f":
        return rng.normal(size=shape).astype(dtype)
    return rng.integers(max(np.iinfo(dtype).min, -127), min(np.iinfo(dtype).max, 255), shape, dtype)


def model(inputs, body, opset=18, outputs="y", **constants):
    """Bytes, from ONNX's own text format. A constant is an array, a float, or a list of int64."""
    header = f'<ir_version: 9, opset_import: ["" : {opset}, "com.microsoft" : 1]>'
    proto = onnx.parser.parse_model(f"{header} main ({inputs}) => ({outputs}) {{ {body.replace(';', chr(10))} }}")
    for name, data in constants.items():
        array = np.asarray(
            data, np.float32 if isinstance(data, float) else np.int64 if isinstance(data, list) else None
        )
        proto.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return proto.SerializeToString()


def sample(data, shapes=None):
    ports = nnshim.load(data).inputs
    return {port.name: noise(*(shapes or {}).get(port.name, port.default_shape), dtype=port.dtype) for port in ports}


def peer_run(data, inputs):
    """Without optimizers, so that each node computes what ONNX defines."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"]).run(None, inputs)


def assert_same(actual, expected, within=1e-5):
    """`within` is a share of the largest value, or for bytes a number of steps."""
    assert [(x.dtype, x.shape) for x in actual] == [(x.dtype, x.shape) for x in expected]
    for got, wanted in zip(actual, expected, strict=True):
        size = np.abs(wanted).max(initial=1e-9) if wanted.dtype.kind == "f" else 1
        np.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol=0, atol=within * size)


def layers(data, **options):
    return [layer for operator in nnshim.check(data, **options).operators for layer in operator.layers]


def group(operator, dtype=np.uint8, *, same_scales=False, opset=18, shape="1,4,6,6", **constants):
    """`operator` from `r` to `t`, between quantizers. The model takes floats and gives bytes."""
    zero = np.array(0 if dtype == np.int8 else 128, dtype)
    body = "q = QuantizeLinear(x, s, z); r = DequantizeLinear(q, s, z);"
    body += f"{operator}; y = QuantizeLinear(t, {'s, z' if same_scales else 'os, oz'})"
    scales = {"s": 0.031, "z": zero} | ({} if same_scales else {"os": 0.047, "oz": np.array(zero + 3, dtype)})
    return model(f"float[{shape}] x", body, opset, **scales, **constants)


def weighted(operator, sizes, stored=np.int8, axis=None, **options):
    """A group whose operator also reads the weights `w` and the bias `b`."""
    units = sizes[axis or 0]
    step = np.float32(0.002) if axis is None else np.linspace(0.001, 0.003, units, dtype=np.float32)
    zero = np.full(step.shape, 0 if stored == np.int8 else 120, stored)
    body = f"w = DequantizeLinear<axis={axis or 0}>(wq, ws, wz); {operator}"
    constants = {"wq": noise(*sizes, dtype=stored), "ws": step, "wz": zero}
    if ", b)" in operator:
        body = f"b = DequantizeLinear<axis=0>(bq, bs); {body}"
        constants |= {"bq": noise(units, dtype=np.int32) * 20, "bs": step * np.float32(0.031)}
    return group(body, **options, **constants)
