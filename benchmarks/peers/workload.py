"""A model with inputs for it, and the engines that can run it."""

import copy
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from peers import engines
from peers.engines import Arrays, Loader
from peers.inputs import decode_inputs, make_input
from peers.unrounded import with_float_weights

DECODE = "decode"
LARGE_FILE_BYTES = 8e6  # a larger model gets fewer samples
REFERENCE_LIMIT_BYTES = 24e6  # on a larger one, LiteRT's reference kernels take too long


def can_decode(path: Path) -> bool:
    return DECODE in engines.open_interpreter(path, "builtin").get_signature_list()


class Workload:
    """A file's first graph; or with `decodes`, one token of a language model's `decode` signature."""

    def __init__(self, path: Path, decodes: bool = False) -> None:
        self.path, self.signature = path, DECODE if decodes else None
        model = schema.Model.GetRootAs(np.memmap(path, mode="r"), 0)
        graph = model.Subgraphs(0)
        tensors = [graph.Tensors(index) for index in range(graph.TensorsLength())]
        custom = {model.OperatorCodes(index).CustomCode() for index in range(model.OperatorCodesLength())}
        narrow = (schema.TensorType.INT4, schema.TensorType.INT8, schema.TensorType.UINT8)
        self.is_detector = b"TFLite_Detection_PostProcess" in custom
        self.is_stateful = any(tensor.IsVariable() for tensor in tensors)
        self.is_quantized = any(tensor.Type() in narrow for tensor in tensors)

        rng, draws = np.random.default_rng(0), range(2 if path.stat().st_size > LARGE_FILE_BYTES else 8)
        interpreter = engines.open_interpreter(path, "xnnpack" if decodes else "builtin")
        if decodes:
            runner = interpreter.get_signature_runner(DECODE)
            self.samples = decode_inputs(runner, len(draws))
            outputs = [detail for _, detail in sorted(runner.get_output_details().items())]
        else:
            self.samples = [[make_input(detail, rng) for detail in interpreter.get_input_details()] for _ in draws]
            outputs = interpreter.get_output_details()
        self.output_zero_points = [detail["quantization"][1] for detail in outputs]
        self._like = [np.empty(detail["shape"], detail["dtype"]) for detail in outputs]

    @property
    def litert_modes(self) -> tuple[str, ...]:
        return engines.INTERPRETER_MODES + (() if self.signature else engines.COMPILED_MODES)

    def litert(self, mode: str, threads: int = 1) -> Loader:
        if self.signature:
            return partial(engines.load_signature_runner, self.path, mode, threads, self.signature)
        if mode in engines.COMPILED_MODES:
            return partial(engines.load_compiled_model, self.path, mode, threads, self._like)
        return partial(engines.load_interpreter, self.path, mode, threads)

    def nnshim(self, threads: int = 1) -> Loader:
        if self.signature:
            return partial(engines.load_nnshim_signature, self.path, threads, self.signature)
        return partial(engines.load_nnshim, self.path, threads)

    def kernel_sets(self) -> list[Loader]:
        """LiteRT's independent implementations, the quickest first."""
        slowest = ["reference"] if self.path.stat().st_size < REFERENCE_LIMIT_BYTES else []
        return [self.litert(mode) for mode in ("xnnpack", "builtin", *slowest)]

    def float_result(self) -> list[Arrays] | None:
        """What LiteRT gives for a dynamic-range model once its weights are floats, so that it rounds no input."""
        contents = with_float_weights(self.path)
        if contents is None:
            return None
        with tempfile.TemporaryDirectory() as folder:
            floats = copy.copy(self)
            floats.path = Path(folder) / self.path.name
            floats.path.write_bytes(contents)
            return self.outputs(floats.litert("builtin"))

    def outputs(self, load: Loader) -> list[Arrays]:
        """An engine's outputs for each sample. A recurrent model starts each from its initial state."""
        run = load()
        return [(load() if self.is_stateful else run)(*sample) for sample in self.samples]
