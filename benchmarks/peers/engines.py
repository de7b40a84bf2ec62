"""The ways to run a file. Each loader gives a function from NumPy arrays to fresh NumPy arrays."""

from collections.abc import Callable, Sequence
from pathlib import Path

import nnshim
import numpy as np
from ai_edge_litert import compiled_model
from ai_edge_litert.interpreter import Interpreter, OpResolverType

Arrays = Sequence[np.ndarray]
Run = Callable[..., Arrays]
Loader = Callable[[], Run]

_RESOLVERS = {"builtin": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, "reference": OpResolverType.BUILTIN_REF}
INTERPRETER_MODES = ("xnnpack", "xnnpack-latest", "builtin")
COMPILED_MODES = ("compiled", "compiled-ynnpack")


def open_interpreter(path: Path, mode: str, threads: int = 1) -> Interpreter:
    return Interpreter(
        str(path),
        num_threads=threads,
        experimental_op_resolver_type=_RESOLVERS.get(mode, OpResolverType.AUTO),
        experimental_default_delegate_latest_features=mode == "xnnpack-latest",
    )


def load_interpreter(path: Path, mode: str, threads: int) -> Run:
    interpreter = open_interpreter(path, mode, threads)
    interpreter.allocate_tensors()
    inputs = [detail["index"] for detail in interpreter.get_input_details()]
    outputs = [detail["index"] for detail in interpreter.get_output_details()]

    def run(*arrays: np.ndarray) -> Arrays:
        for index, array in zip(inputs, arrays, strict=False):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def load_compiled_model(path: Path, mode: str, threads: int, like: Arrays) -> Run:
    """`like` has the outputs' shapes and types, which its buffers do not keep."""
    cpu = compiled_model.CpuOptions(num_threads=threads, enable_ynnpack=mode == "compiled-ynnpack")
    model = compiled_model.CompiledModel.from_file(str(path), options=compiled_model.Options(cpu_options=cpu))
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)

    def run(*arrays: np.ndarray) -> Arrays:
        for buffer, array in zip(inputs, arrays, strict=False):
            buffer.write(array)
        model.run_by_index(0, inputs, outputs)
        return [buffer.read(a.size, a.dtype).reshape(a.shape) for buffer, a in zip(outputs, like, strict=False)]

    return run


def load_signature_runner(path: Path, mode: str, threads: int, signature: str) -> Run:
    """Its inputs and outputs are in the order of their names."""
    runner = open_interpreter(path, mode, threads).get_signature_runner(signature)
    inputs, outputs = sorted(runner.get_input_details()), sorted(runner.get_output_details())

    def run(*arrays: np.ndarray) -> Arrays:
        results = runner(**dict(zip(inputs, arrays, strict=False)))
        return [results[name] for name in outputs]

    return run


def load_nnshim(source: Path | nnshim.Model, threads: int) -> Run:
    return nnshim.compile(source, threads=threads).run


def load_nnshim_signature(source: Path | nnshim.Model, threads: int, signature: str | None) -> Run:
    """In the same order as `load_signature_runner`."""
    compiled = nnshim.compile(source, threads=threads, signature=signature)
    names = sorted(port.alias for port in compiled.inputs)
    inputs = [names.index(port.alias) for port in compiled.inputs]
    outputs = sorted(range(len(compiled.outputs)), key=lambda index: compiled.outputs[index].alias)

    def run(*arrays: np.ndarray) -> Arrays:
        results = compiled.run(*[arrays[index] for index in inputs])
        return [results[index] for index in outputs]

    return run
