"""The feature levels and the reasons that reports are made of."""

import nnshim
import numpy as np
import pytest
from conformance.cases import load_cases
from nnshim import ElementType, _core
from nnshim import OperandCode as Code
from validation.operands import SIGNATURES, Type, accepts, build, findings, type_of

INT, REAL, FLAG = type_of(Code.INT32), type_of(Code.FLOAT32), type_of(Code.BOOL)


def f32(*shape):
    return Type(Code.TENSOR_FLOAT32, shape)


def i32(*shape, scale=0.0):
    return Type(Code.TENSOR_INT32, shape, scale)


def u8(*shape, scale=0.5, zero_point=0):
    return Type(Code.TENSOR_QUANT8_ASYMM, shape, scale, zero_point)


def i8(*shape):
    return Type(Code.TENSOR_QUANT8_ASYMM_SIGNED, shape, 0.5)


IMAGE = f32(1, 2, 2, 1)
MASK = type_of(Code.TENSOR_BOOL8, (2,))


@pytest.mark.parametrize(
    ("name", "inputs", "output", "expected"),
    [
        ("ADD", [f32(2), f32(), INT], f32(2), []),
        ("ADD", [i32(2), i32(2), INT], i32(2), [(4, "input 0 (a)", "TENSOR_INT32")]),
        ("ADD", [f32(2), Type(Code.TENSOR_FLOAT32), INT], f32(2), [(3, "input 1 (b)", "of unknown rank")]),
        ("SUB", [i8(2), i8(2), INT], i8(2), [(2, "", "SUB"), (4, "input 0 (a)", "TENSOR_QUANT8_ASYMM_SIGNED")]),
        ("MUL", [u8(2), u8(2), INT], u8(2, scale=0.25), [(None, "output 0 (output)", "scale 0.25")]),
        ("SOFTMAX", [f32(2, 2, 2), REAL], f32(2, 2, 2), [(3, "input 0 (input)", "rank 3")]),
        ("SPACE_TO_DEPTH", [IMAGE, INT, FLAG], IMAGE, [(3, "input 2 (nchw)", "present")]),
        ("RESIZE_BILINEAR", [IMAGE, REAL, REAL], IMAGE, [(3, "input 1 (width_scale)", "present")]),
        ("CONCATENATION", [u8(2), u8(2, scale=1), INT], u8(4), [(3, "input 1 (inputs)", "quint8(1, 0)")]),
        (
            "FULLY_CONNECTED",
            [u8(1, 2), u8(3, 2), i32(3, scale=0.25), INT],
            u8(1, 3, scale=0.25),
            [(3, "output 0 (output)", "scale 0.25")],
        ),
        (
            "FULLY_CONNECTED",
            [u8(1, 2), u8(3, 2), i32(3, scale=1), INT],
            u8(1, 3),
            [(None, "input 2 (bias)", "scale 1")],
        ),
        ("MEAN", [f32(2), i32(1), INT], f32(), [(2, "", "MEAN"), (None, "output 0 (output)", "rank 0")]),
        ("RESHAPE", [f32(2), Type(Code.TENSOR_INT64, (1,))], f32(2), [(None, "input 1 (shape)", "TENSOR_INT64")]),
        ("SELECT", [MASK, f32(2), f32(1)], f32(2), [(3, "", "SELECT"), (None, "input 2 (b)", "TENSOR_FLOAT32[1]")]),
        (
            "BATCH_MATMUL",
            [f32(3, 2, 2), f32(1, 2, 2), FLAG, FLAG],
            f32(3, 2, 2),
            [(6, "", "BATCH_MATMUL"), (None, "input 1 (b)", "TENSOR_FLOAT32[1, 2, 2]")],
        ),
        ("TOPK_V2", [f32(2), INT, FLAG], [f32(1), i32(1)], [(3, "", "TOPK_V2")]),
    ],
)
def test_findings_give_the_level_the_operand_and_its_value(name, inputs, output, expected):
    found = findings(name, inputs, output if isinstance(output, list) else [output])
    assert [(finding.level, finding.operand, finding.value) for finding in found] == expected
    assert all(finding.rule for finding in found)


@pytest.mark.parametrize(("axis", "levels"), [(-1, []), (1, [3])])
def test_a_trailing_default_needs_no_level(axis, levels):
    model = _core.Model("nnapi")
    inputs = [model.add_operand(*f32(2, 2)), model.add_scalar(Code.FLOAT32, 1), model.add_scalar(Code.INT32, axis)]
    model.add_operation(SIGNATURES["SOFTMAX"].code, inputs, [model.add_operand(*f32(2, 2))])
    assert [finding.level for finding in model.validate(0)] == levels


@pytest.mark.parametrize(
    ("begin", "end", "stride", "fix"),
    [
        (1, 2, 1, None),
        (-1, 9, 1, None),
        (0, 2, 2, None),
        (-1, 0, 1, "2 to 3"),
        (0, 2, 1, "0 to 1"),
        (1, 0, -1, "1 to 2"),
    ],
)
def test_a_shrunk_axis_must_select_one_element(begin, end, stride, fix):
    model = nnshim.Model(extended=True)
    model.strided_slice(model.input("float32", [3]), [begin], [end], [stride], shrink_axis_mask=1)
    fixes = [finding.fix for finding in model.core.validate(0) if finding.level is None]
    assert fixes == ([f"slice it from {fix} with stride 1"] if fix else [])


def test_a_fix_names_the_types_of_earlier_levels():
    [finding] = findings("RELU", [i8(2)], [i8(2)])
    assert finding.fix == "use TENSOR_FLOAT32, TENSOR_QUANT8_ASYMM or TENSOR_FLOAT16"


@pytest.mark.parametrize(
    ("name", "inputs", "output", "message"),
    [
        ("CONV_2D", [IMAGE] * 3, IMAGE, "number of inputs is 3, but CONV_2D has 7, 8, 10, 11 or 13"),
        ("PACK", [INT], IMAGE, "PACK has 2 or more"),
        ("ADD", [f32(2), u8(2), INT], f32(2), r"input 1 \(b\) is TENSOR_QUANT8_ASYMM: ADD needs TENSOR_FLOAT32"),
        ("ADD", [f32(2), f32(2), i32(1)], f32(2), r"input 2 \(activation\) is TENSOR_INT32: ADD needs INT32"),
        ("CAST", [f32(2)], i32(3), "CAST keeps the shape"),
        ("FULLY_CONNECTED", [f32(1, 5), f32(3, 2), f32(3), INT], f32(1, 3), "rows of 2"),
        ("FULLY_CONNECTED", [f32(1, 2), f32(3, 2), f32(4), INT], f32(1, 3), "3 units"),
        ("PACK", [INT, f32(2), f32(2, 1)], f32(2, 2), "call for rank 1"),
        ("REVERSE", [f32(2), i32(1)], f32(2, 1), "call for rank 2"),
        ("MIRROR_PAD", [f32(2), i32(2, 2), INT], f32(2), "a pair for each axis"),
    ],
)
@pytest.mark.parametrize("extended", [False, True])
def test_a_malformed_operation_is_refused_in_either_dialect(name, inputs, output, message, extended):
    with pytest.raises(nnshim.InvalidError, match=rf"operation 0 \({name}\): .*{message}"):
        build(name, inputs, [output], extended)


def test_per_channel_scales_must_run_along_the_output_channels():
    model = nnshim.Model()
    weights = model.constant(np.ones([2, 1, 1, 2]), ElementType("qsymm8", [1, 2], axis=3))
    with pytest.raises(nnshim.InvalidError, match="needs them along axis 0"):
        model.conv_2d(model.input(ElementType("qint8", 1), [1, 1, 1, 2]), weights)


@pytest.mark.parametrize(
    ("name", "inputs", "output", "message"),
    [
        ("LOGISTIC", [u8(2)], u8(2), "needs scale 0.0039"),
        ("SELECT", [MASK, f32(2), f32(1)], f32(2), "does not broadcast"),
        ("EMBEDDING_LOOKUP", [i32(1), f32(2)], f32(1), "takes rank 2 or more"),
    ],
)
def test_nnapi_refuses_some_things_only_when_compiling(name, inputs, output, message):
    assert accepts(name, inputs, [output])
    refusals = {}
    for extended in (False, True):
        model = build(name, inputs, [output], extended)
        model.identify(range(len(inputs)), [len(inputs)])
        model.finish()
        [support], _ = _core.survey_model(model, _core.Options(["reference"], 1, []))
        refusals[extended] = " ".join(reason for _, reason in support.refusals)
    assert message in refusals[False]
    assert not refusals[True]


def test_levels_agree_with_the_conformance_cases(cts):
    wrong = {}
    for case in load_cases(cts):
        if not case.feature_level or case.expect_failure or case.referenced or "_as_" in case.name:
            continue
        model = _core.Model("nnapi")
        for operand in case.main.operands:
            shape = [dim or -1 for dim in operand.dims] or None
            index = model.add_operand(Code[operand.type], shape, operand.scale, operand.zero_point)
            if operand.lifetime.startswith("CONSTANT") and operand.data:
                model.set_constant(index, operand.data)
        levels = [1]
        for operation in case.main.operations:
            index = model.add_operation(SIGNATURES[operation.type].code, operation.inputs, operation.outputs)
            levels += [finding.level or 99 for finding in model.validate(index)]
        if max(levels) != case.feature_level:
            wrong[case.name] = max(levels), case.feature_level
    assert not wrong, str(wrong)
