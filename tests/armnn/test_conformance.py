"""Android's conformance cases, one of each form, converted to files and run from those."""

import nnshim
import pytest
from conformance.accuracy import compare
from conformance.cases import load_cases
from nnshim import OperandCode, OperationCode, _core


def build(case):
    model = _core.Model("nnapi")
    for operand in case.main.operands:
        shape = [dim or -1 for dim in operand.dims] or (None if operand.type.startswith("TENSOR") else ())
        index = model.add_operand(OperandCode[operand.type], shape, operand.scale, operand.zero_point)
        if operand.channel_scales:
            model.set_channel_scales(index, operand.channel_dim, operand.channel_scales)
        if operand.lifetime.startswith("CONSTANT") and operand.data:
            model.set_constant(index, operand.data)
        elif operand.lifetime.startswith(("CONSTANT", "NO_VALUE")):
            model.set_omitted(index)
    for operation in case.main.operations:
        model.add_operation(OperationCode[operation.type], operation.inputs, operation.outputs)
    model.identify(case.main.inputs, case.main.outputs)
    model.finish()
    return model


@pytest.fixture(scope="module")
def converted(cts, tmp_path_factory):
    """Each case that a file can hold, with that file and its inputs."""
    forms = {}
    for case in load_cases(cts):
        skipped = case.expect_failure or case.referenced or case.relaxed or "_as_internal" in case.name
        if not skipped and all(operand.data for operand in case.inputs):
            operands = tuple((x.type, len(x.dims), x.lifetime[:8]) for x in case.main.operands)
            forms.setdefault((*case.operations, operands, "nchw" in case.name), case)
    folder, found = tmp_path_factory.mktemp("converted"), []
    for case in forms.values():
        path = folder / f"{len(found)}.armnn"
        try:
            nnshim.save(nnshim.Graph(_core.to_graph(build(case), _core.Options(["reference"], 1, []))), path)
        except nnshim.UnsupportedError:
            continue
        found.append((case, path, [x.array.astype(bool) if "BOOL" in x.type else x.array for x in case.inputs]))
    assert len(found) > 900
    return found


def test_they_pass_here(converted):
    faults = {case.name: compare(case, nnshim.compile(path).run(*inputs)) for case, path, inputs in converted}
    assert {name: fault for name, fault in faults.items() if fault} == {}


def test_they_pass_in_arm_nn_unless_we_say_why_not(armnn, converted):
    faults = {}
    for case, path, inputs in converted:
        if not _core.armnn_caveats(nnshim.load(path).core):
            try:
                faults[case.name] = compare(case, armnn.run(path, inputs))
            except armnn.OracleError as error:
                faults[case.name] = str(error)
    assert "signal 8" in faults.pop("div_int32_by_zero")  # that depends on the data, so we cannot foresee it
    assert {name: fault for name, fault in faults.items() if fault} == {}
