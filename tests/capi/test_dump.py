"""What the library dumps, NumPy reads and nnshim runs again."""

import ctypes

import nnshim
import numpy as np
import pytest

# NNAPI's operand code and scale for each kind of array.
OPERANDS = {"float32": (3, 0), "int32": (4, 0), "uint8": (5, 0.5), "float16": (8, 0), "bool": (9, 0), "int8": (14, 0.5)}
DEQUANTIZE, CAST, LOGICAL_NOT, QUANTIZE = 6, 45, 62, 72


class OperandType(ctypes.Structure):
    _fields_ = (
        ("code", ctypes.c_int32),
        ("rank", ctypes.c_uint32),
        ("dims", ctypes.POINTER(ctypes.c_uint32)),
        ("scale", ctypes.c_float),
        ("zero_point", ctypes.c_int32),
    )


def run_through_the_c_api(operation, inputs, output_dtype):
    """One output for each input, from a model of one operation that keeps the shape."""
    library = ctypes.CDLL(str(nnshim.library_path()))

    def call(name, *arguments):
        assert getattr(library, "ANeuralNetworks" + name)(*arguments) == 0

    def create(name, *arguments):
        call(name, *arguments, ctypes.byref(handle := ctypes.c_void_p()))
        return handle

    def integers(*values):
        return (ctypes.c_uint32 * len(values))(*values)

    shape = inputs[0].shape
    model = create("Model_create")
    for dtype in (inputs[0].dtype.name, output_dtype):
        code, scale = OPERANDS[dtype]
        call("Model_addOperand", model, ctypes.byref(OperandType(code, len(shape), integers(*shape), scale, 0)))
    call("Model_addOperation", model, operation, 1, integers(0), 1, integers(1))
    call("Model_identifyInputsAndOutputs", model, 1, integers(0), 1, integers(1))
    call("Model_finish", model)
    compilation = create("Compilation_create", model)
    call("Compilation_finish", compilation)
    outputs = [np.empty(shape, output_dtype) for _ in inputs]
    for given, output in zip(inputs, outputs, strict=True):
        execution = create("Execution_create", compilation)
        call("Execution_setInput", execution, 0, None, given.ctypes, ctypes.c_size_t(given.nbytes))
        call("Execution_setOutput", execution, 0, None, output.ctypes, ctypes.c_size_t(output.nbytes))
        call("Execution_compute", execution)
        library.ANeuralNetworksExecution_free(execution)
    library.ANeuralNetworksCompilation_free(compilation)
    library.ANeuralNetworksModel_free(model)
    return outputs


@pytest.mark.parametrize(
    ("operation", "input_dtype", "output_dtype", "shape"),
    [
        (DEQUANTIZE, "uint8", "float32", (5,)),
        (QUANTIZE, "float32", "int8", (2, 3)),
        (CAST, "float16", "int32", (1, 2, 3, 4)),
        (LOGICAL_NOT, "bool", "bool", (7, 1)),
    ],
)
def test_the_first_runs_are_dumped_and_can_be_repeated(
    tmp_path, monkeypatch, operation, input_dtype, output_dtype, shape
):
    monkeypatch.setenv("NNSHIM_DUMP_DIR", str(tmp_path))
    monkeypatch.setenv("NNSHIM_DUMP_RUNS", "2")
    inputs = list(np.random.default_rng(0).integers(-3, 4, (3, *shape)).astype(input_dtype))
    outputs = run_through_the_c_api(operation, inputs, output_dtype)

    (model,) = tmp_path.glob("*.armnn")
    assert len(list(tmp_path.glob("*.npy"))) == 4
    for run in range(2):
        given, output = (np.load(tmp_path / f"{model.stem}-run-{run}-{side}-0.npy") for side in ("input", "output"))
        np.testing.assert_array_equal(given, inputs[run], strict=True)
        np.testing.assert_array_equal(output, outputs[run], strict=True)
        np.testing.assert_array_equal(nnshim.compile(model).run(given)[0], output)
