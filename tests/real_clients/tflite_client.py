"""Runs TensorFlow Lite's own NNAPI delegate on an NNAPI library. `make test-tflite-client` sets it up.

TensorFlow's Linux wheels hold the delegate up to 2.4, and in 2.4.4 the CPU's uint8 average pooling fails. So this takes
2.4.2, and therefore Python 3.8. Each model gives two cases, which are compared with TensorFlow Lite's CPU kernels:

    devices  The delegate asks which operations the devices support, leaving out "nnapi-reference", as apps do.
    runtime  The delegate asks nothing, and hands over every node that it can express.

A case fails if no node is delegated, and is skipped if 2.4.2 cannot run the model on the CPU. Two kinds of model cannot
be tested so: one from which the delegate builds an operation that NNAPI does not allow, and one whose output is
a quantized ARG_MAX.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import ctypes
import importlib.util
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any, Iterator

import numpy as np
import outside_data
from isolation import Verdict, preload, run_all

WRAPPER = "_pywrap_tensorflow_interpreter_wrapper"
CONSTRUCTOR = "_ZN6tflite21StatefulNnApiDelegateC1ENS0_7OptionsE"
SAMPLES = 4
# Limits on an output's Euclidean distance from the expected one, as a share of that one's length.
FLOAT_LIMIT = 1e-3
QUANTIZED_LIMIT = 0.2  # rounding differs between correct kernels, and grows with depth


class Options(ctypes.Structure):
    """The layout of StatefulNnApiDelegate::Options in 2.4."""

    _fields_ = (
        ("preference", ctypes.c_int),
        ("accelerator", ctypes.c_char_p),
        ("cache_dir", ctypes.c_char_p),
        ("model_token", ctypes.c_char_p),
        ("skip_reference_device", ctypes.c_bool),
        ("max_partitions", ctypes.c_int),
        ("allow_fp16", ctypes.c_bool),
        ("priority", ctypes.c_int),
        ("timeouts", ctypes.c_uint64 * 3),
        ("allow_dynamic_dimensions", ctypes.c_bool),
    )


class TFLite:
    """The wheel's interpreter module, loaded alone, and the delegate that it holds."""

    def __init__(self) -> None:
        package = importlib.util.find_spec("tensorflow")
        root = Path(package.origin).parent if package and package.origin else None
        if root is None or not (root.parent / "tensorflow_cpu-2.4.2.dist-info").exists():
            sys.exit("this Python has no tensorflow-cpu 2.4.2; `make test-tflite-client` installs it")
        path = str(root / "lite/python/interpreter_wrapper" / f"{WRAPPER}.so")
        self.module = importlib.util.module_from_spec(importlib.util.spec_from_file_location(WRAPPER, path))
        # The constructor is in the symbol table but not exported: find it from one that is.
        listing = subprocess.check_output(["nm", "--defined-only", path], text=True)
        offsets = {name: int(offset, 16) for offset, _, name in map(str.split, listing.splitlines())}
        anchor = ctypes.cast(ctypes.CDLL(path)[f"PyInit_{WRAPPER}"], ctypes.c_void_p).value
        address = anchor - offsets[f"PyInit_{WRAPPER}"] + offsets[CONSTRUCTOR]
        self.construct = ctypes.CFUNCTYPE(None, ctypes.c_void_p, Options)(address)
        self.delegate = (ctypes.c_uint64 * 512)()

    def interpreter(self, model: str, options: Options | None = None) -> Any:
        interpreter = self.module.CreateWrapperFromFile(model, [], [])
        if options is not None:
            self.construct(self.delegate, options)
            interpreter.ModifyGraphWithDelegate(ctypes.addressof(self.delegate))
        interpreter.AllocateTensors()
        return interpreter


@contextlib.contextmanager
def removing_pools() -> Iterator[None]:
    """The delegate leaves a shared memory file behind for each input and output pool."""
    before = set(Path("/dev/shm").glob("-tmp-file*"))
    try:
        yield
    finally:
        for pool in set(Path("/dev/shm").glob("-tmp-file*")) - before:
            pool.unlink(missing_ok=True)


def placement(interpreter: Any, node_count: int) -> tuple[int, list[str]]:
    """The number of partitions, and the operators left on the CPU.

    Partitions are appended as nodes; each replaces the nodes between its inputs and outputs.
    """
    producer = {int(t): node for node in range(node_count) for t in interpreter.NodeOutputs(node)}
    partitions = range(node_count, interpreter.NumNodes())
    left = set(range(node_count))
    for partition in partitions:
        seen = set(interpreter.NodeInputs(partition))
        pending = list(interpreter.NodeOutputs(partition))
        while pending:
            tensor = int(pending.pop())
            if tensor not in seen and tensor in producer:
                seen.add(tensor)
                left.discard(producer[tensor])
                pending.extend(interpreter.NodeInputs(producer[tensor]))
    return len(partitions), [interpreter.NodeName(node) for node in sorted(left)]


def sample(shape: np.ndarray, dtype: type, rng: np.random.Generator) -> np.ndarray:
    """A crop of a photograph for an image, if the test data is there, else noise."""
    if len(shape) == 4 and shape[3] == 3 and (models := outside_data.find("models")):
        photo = np.load(models / "photo.npy")
        rows, columns = (np.linspace(rng.integers(len(photo) // 4), len(photo) - 1, n).astype(int) for n in shape[1:3])
        values = np.broadcast_to(photo[rows][:, columns] / 255, shape)
    else:
        values = rng.normal(0.6, 0.1, shape).clip(0, 1)
    if dtype in (np.uint8, np.int8):
        values = np.rint(values * 255) + np.iinfo(dtype).min
    return values.astype(dtype, order="C")


def results(interpreter: Any) -> list[np.ndarray]:
    """Each output over all the samples, less its zero point."""
    rng = np.random.default_rng(0)
    runs = []
    for _ in range(SAMPLES):
        for t in interpreter.InputIndices():
            interpreter.SetTensor(t, sample(interpreter.TensorSize(t), interpreter.TensorType(t), rng))
        interpreter.Invoke()
        runs.append([interpreter.GetTensor(t).astype(float) - interpreter.TensorQuantization(t)[1]
                     for t in interpreter.OutputIndices()])  # fmt: skip
    return [np.stack(output) for output in zip(*runs)]


def check(tflite: TFLite, library: str, model: str, options: Options) -> Verdict:
    try:
        cpu = tflite.interpreter(model)
    except (ValueError, RuntimeError) as error:
        if not any(text in str(error) for text in ("Didn't find op", "out of range", "unresolved custom op")):
            raise
        return "skipped", str(error).strip().splitlines()[0]
    preload(library)

    nnapi = tflite.interpreter(model, options)
    nodes = cpu.NumNodes()
    partitions, left = placement(nnapi, nodes)
    detail = f"{nodes - len(left)}/{nodes} nodes in {partitions} partition(s)"
    if not partitions:
        return "failed", detail
    if left:
        detail += " (on CPU: " + ", ".join(f"{n} {op}" for op, n in collections.Counter(left).most_common()) + ")"

    operands = {t for node in range(nodes) for t in cpu.NodeInputs(node) if t >= 0}
    quantized = any(cpu.TensorType(t) in (np.uint8, np.int8) for t in operands)
    limit = QUANTIZED_LIMIT if quantized else FLOAT_LIMIT
    # Of sorted detections only the scores compare: near ties reorder the boxes and classes.
    outputs = slice(2, 3) if "TFLite_Detection_PostProcess" in left else slice(None)
    pairs = zip(results(nnapi)[outputs], results(cpu)[outputs])
    worst = np.max([np.linalg.norm(got - want) / (np.linalg.norm(want) or 1) for got, want in pairs])  # keeps NaN
    return "passed" if worst <= limit else "failed", f"{detail}, error {worst:.2g}, limit {limit:g}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=os.path.abspath)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--device", type=str.encode, help="in the devices case, use this device alone")
    parser.add_argument("--max-partitions", type=int, default=3, help="3 as in TensorFlow Lite; 0 for no limit")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for one case")
    args = parser.parse_args()
    tflite = TFLite()
    common = {"preference": -1, "priority": 100, "max_partitions": args.max_partitions}
    modes = {
        "devices": Options(accelerator=args.device, skip_reference_device=True, **common),
        "runtime": Options(**common),
    }
    checks = {
        f"{Path(model).stem}/{mode}": partial(check, tflite, args.library, model, options)
        for model in args.models
        for mode, options in modes.items()
    }
    with removing_pools():
        return run_all(checks, args.timeout)


if __name__ == "__main__":
    sys.exit(main())
