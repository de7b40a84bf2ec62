"""Runs unmodified PyTorch on an NNAPI library. `make test-pytorch` sets it up.

Each case is traced, converted with `convert_model_to_nnapi`, run twice on different inputs, and compared with eager
PyTorch.
"""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from functools import partial

import torch
from isolation import Verdict, preload, run_all
from pytorch_cases import Case, cases
from torch import Tensor, nn
from torch.ao import quantization
from torch.backends._nnapi.prepare import convert_model_to_nnapi

FLOAT_TOLERANCE = 1e-4  # as a share of the largest expected magnitude


def sample(case: Case) -> list[Tensor]:
    tensors = [3 * torch.randn(shape) for shape in case.shapes]
    if case.quantized:
        tensors = [torch.quantize_per_tensor(t, 0.06 + 0.01 * i, 120 + i, torch.quint8) for i, t in enumerate(tensors)]
    return tensors


def quantize(model: nn.Module, case: Case) -> nn.Module:
    """Post-training quantization with per-tensor weights, the only kind PyTorch converts."""
    model = nn.Sequential(model)
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.ReLU6):  # the converter has no quantized::relu6; a fused ReLU precedes it
                setattr(parent, name, nn.Identity())
    model.qconfig = quantization.QConfig(quantization.MinMaxObserver, quantization.default_weight_observer)
    model = quantization.prepare(model)
    for _ in range(4):
        model(*(t.dequantize() for t in sample(case)))
    return quantization.convert(model)


def template(tensor: Tensor, case: Case) -> Tensor:
    """What the converter is told of an input: a size of 0 marks a flexible axis."""
    if case.flexible:
        tensor = torch.zeros([0 if axis in case.flexible else n for axis, n in enumerate(tensor.shape)])
    tensor.nnapi_nhwc = case.nhwc
    return tensor


def difference(actual: Tensor, expected: Tensor) -> float:
    """The largest error, in quantization steps or as a share of the largest magnitude."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        raise ValueError(f"got {actual.dtype} {list(actual.shape)}, expected {expected.dtype} {list(expected.shape)}")
    if expected.is_quantized:
        return float((actual.int_repr().int() - expected.int_repr().int()).abs().max())
    return float((actual - expected).abs().max() / expected.abs().max())


def check(case: Case, library: str) -> Verdict:
    preload(library)
    torch.manual_seed(0)
    model = case.make().eval()
    if case.quantized and any(True for _ in model.parameters()):
        model = quantize(model, case).eval()
    inputs = sample(case)
    converted = convert_model_to_nnapi(
        torch.jit.trace(model, tuple(inputs), check_trace=False),
        [template(t, case) for t in inputs],
        relax_f32_to_f16=case.relaxed,
    )
    worst = 0.0
    for run in (1, 2):
        inputs = sample(case)
        expected, actual = model(*inputs), converted(*inputs)
        pairs = zip(actual, expected, strict=True) if isinstance(expected, tuple) else [(actual, expected)]
        for index, (got, want) in enumerate(pairs):
            error = difference(got, want)
            limit = case.tolerance or (1 if want.is_quantized else FLOAT_TOLERANCE)
            if not error <= limit:  # so that NaN fails
                return "failed", f"run {run}, output {index}: error {error:.3g}, limit {limit:g}"
            worst = max(worst, error)
    return "passed", f"error {worst:.3g}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=os.path.abspath)
    parser.add_argument("-k", default="", metavar="SUBSTRING", help="only cases whose name holds this")
    parser.add_argument("--list", action="store_true", help="print the cases' names and stop")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for one case")
    args = parser.parse_args()
    chosen = [case for case in cases() if args.k in case.name]
    if args.list:
        print("\n".join(case.name for case in chosen))
        return 0

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    torch.backends.quantized.engine = "qnnpack"
    return run_all({case.name: partial(check, case, args.library) for case in chosen}, args.timeout)


if __name__ == "__main__":
    sys.exit(main())
