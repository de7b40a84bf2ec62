"""Writes the fuzzers' first inputs:  PYTHONPATH=tests python tests/fuzz/seeds.py OUT_DIR

They come from a generated model of each operator, and from the conformance cases if the test data is there.
"""

import contextlib
import math
import sys
from pathlib import Path

import nnshim
import outside_data
from capi_script import Script, is_small
from conformance.cases import Case, Operand, Operation, Subgraph, load_cases
from conformance.codes import DTYPES, OPERATION_CODES, TYPE_CODES
from nnshim import OperandCode, OperationCode
from tflite_cases import CASES
from tflite_mutations import operator_file

LIFETIMES = {
    "temporary": "TEMPORARY_VARIABLE",
    "input": "SUBGRAPH_INPUT",
    "output": "SUBGRAPH_OUTPUT",
    "constant": "CONSTANT_COPY",
    "omitted": "NO_VALUE",
}


def as_operand(operand):
    kind, dims = OperandCode(operand.code).name, [max(dim, 0) for dim in operand.shape or ()]
    if operand.value is not None:
        data = operand.value.tobytes()
    else:
        width = int(DTYPES.get(kind, "u1")[-1])
        data = b"" if operand.lifetime == "omitted" else b"\1" * math.prod(dims) * width
    return Operand(kind, dims, LIFETIMES.get(operand.lifetime), operand.scale, operand.zero_point, data=data)


def as_case(name, model):
    """None if the C API has no codes for it."""
    operands = [as_operand(model.operand(index)) for index in range(model.operand_count)]
    operations = [
        Operation(OperationCode(operation.code).name, operation.inputs, operation.outputs)
        for operation in map(model.operation, range(model.operation_count))
    ]
    known = all(x.type in TYPE_CODES and x.lifetime for x in operands)
    if not (known and operations and all(operation.type in OPERATION_CODES for operation in operations)):
        return None
    return Case(name, None, False, False, 0, Subgraph(operands, operations, model.inputs, model.outputs), [])


def write_scripts(cases, out):
    # One case for each way of calling each operation.
    distinct = {
        (*case.operations, len(case.main.operations[-1].inputs), len(case.inputs) > 1, case.outputs[0].type): case
        for case in cases
        if case and is_small(case)
    }
    for number, case in enumerate(distinct.values()):
        dynamic = number % 4 != 0 and not case.referenced
        (out / case.name).write_bytes(bytes(Script(case, dynamic).calls))


def main(out):
    for fuzzer in ("armnn", "capi"):
        (out / fuzzer).mkdir(parents=True, exist_ok=True)
    models = {f"generated-{number}": nnshim.load(operator_file(*key)) for number, key in enumerate(CASES)}
    for name, model in models.items():
        with contextlib.suppress(nnshim.UnsupportedError):  # the format cannot hold every model
            nnshim.save(model, out / "armnn" / f"{name}.armnn")
    cases = [as_case(name, model.core) for name, model in models.items()]
    if folder := outside_data.find("cts"):
        cases += load_cases(folder)
    else:
        print(f"Seeding from generated models alone: {outside_data.why_missing('cts')}")
    write_scripts(cases, out / "capi")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
