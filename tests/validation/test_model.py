"""The rules of building a model, apart from its operations' signatures."""

import nnshim
import numpy as np
import pytest
from nnshim import OperandCode as Code
from nnshim import OperationCode as Op
from nnshim import _core

F32, TRUTH = Code.TENSOR_FLOAT32, Code.TENSOR_BOOL8


def negations(edges, inputs, outputs, extended=False, operands=4):
    """A model in which each edge negates one operand into another."""
    model = _core.Model("extended" if extended else "nnapi")
    for _ in range(operands):
        model.add_operand(F32, [1])
    for source, target in edges:
        model.add_operation(Op.NEG, [source], [target])
    model.identify(inputs, outputs)
    return model


def finished(model):
    model.finish()
    return model


def run(model, *arrays):
    program = _core.compile(model, _core.Options(["reference"], 1, []))
    dtype = np.dtype(np.float32)
    return _core.Runner(program, [dtype] * len(arrays), [dtype] * len(model.outputs), {}, [], 2.0).run(*arrays)


@pytest.mark.parametrize(
    ("type_", "message"),
    [
        ((16, [1]), "no operand type 16"),
        ((-1, [1]), "no operand type -1"),
        ((Code.TENSOR_INT64, [1]), "no operand type 1000"),
        ((F32, []), "no tensors of rank 0"),
        ((Code.INT32, [1]), "is a scalar"),
        ((F32, [1], 1.0), "must have scale 0"),
        ((F32, [1], 0, 1), "must have zero point 0"),
        ((Code.TENSOR_INT32, [1], -1.0), "cannot have scale -1"),
        ((Code.TENSOR_QUANT8_ASYMM, [1], 0), "not a positive number"),
        ((Code.TENSOR_QUANT8_ASYMM, [1], np.nan), "not a positive number"),
        ((Code.TENSOR_QUANT8_ASYMM, [1], 1, 256), "out of range"),
        ((Code.TENSOR_QUANT8_ASYMM_SIGNED, [1], 1, -129), "out of range"),
        ((Code.TENSOR_QUANT16_ASYMM, [1], 1, 65536), "out of range"),
        ((Code.TENSOR_QUANT16_SYMM, [1], 1, 1), "must have zero point 0"),
        ((Code.TENSOR_QUANT8_SYMM_PER_CHANNEL, [1], 1), "must have scale 0"),
        ((F32, [2**16, -1, 2**16]), "past the limit"),
        ((F32, [2**30]), "past the limit"),
        ((F32, [1] * (_core.MAX_RANK + 1)), "at most"),
    ],
)
def test_a_wrong_operand_type_is_refused(type_, message):
    model = _core.Model("nnapi")
    with pytest.raises(nnshim.Error, match=message):
        model.add_operand(*type_)
    assert model.operand_count == 0


@pytest.mark.parametrize(
    ("shape", "axis", "scales"),
    [([2], 1, [1, 1]), ([2], 0, [1]), ([2], 0, [1, 0]), ([-1], 0, [1]), ([-1], 0, []), (None, 0, [1])],
)
def test_channel_scales_must_fit_the_shape(shape, axis, scales):
    model = _core.Model("nnapi")
    with pytest.raises(nnshim.InvalidError, match=r"operand 0: .*scale"):
        model.set_channel_scales(model.add_operand(Code.TENSOR_QUANT8_SYMM_PER_CHANNEL, shape), axis, scales)


def test_a_constant_must_fill_a_known_shape():
    model = _core.Model("nnapi")
    with pytest.raises(nnshim.InvalidError, match="takes 8 bytes, not 4"):
        model.set_constant(model.add_operand(F32, [2]), bytes(4))
    with pytest.raises(nnshim.InvalidError, match="not fully known"):
        model.set_constant(model.add_operand(F32, [-1]), bytes(4))
    with pytest.raises(nnshim.InvalidError, match="no operand 2"):
        model.set_constant(2, bytes(4))


@pytest.mark.parametrize(
    ("edges", "inputs", "outputs", "message"),
    [
        ([], [0, 1, 2], [3], "no operations"),
        ([(0, 4)], [0], [1], "no operand 4"),
        ([(0, 1)], [0], [4], "no operand 4"),
        ([(0, 1)], [0, 0], [1], "listed twice"),
        ([(0, 1)], [0], [0], "listed twice"),
        ([(0, 1), (1, 2), (2, 3), (0, 3)], [0], [3], "operand 3 is written twice, by operations 2 and 3"),
        ([(0, 1), (1, 2), (2, 3)], [0, 1], [3], "writes operand 1"),
        ([(0, 1), (2, 3)], [0], [1, 3], "operand 2 has no value"),
        ([(0, 1), (1, 2)], [0], [3], "operand 3 has no value"),
        ([(0, 1), (2, 3), (3, 2)], [0], [1], "cycle"),
        ([(0, 1), (1, 2), (3, 3)], [0], [2], "cycle"),
    ],
)
@pytest.mark.parametrize("extended", [False, True])
def test_a_wrong_graph_is_refused(edges, inputs, outputs, message, extended):
    with pytest.raises(nnshim.InvalidError, match=message):
        negations(edges, inputs, outputs, extended).finish()


def test_only_an_extended_model_may_have_an_unused_temporary():
    assert finished(negations([(0, 1)], [0], [1], extended=True)).finished
    with pytest.raises(nnshim.InvalidError, match="operand 2 has no value"):
        negations([(0, 1)], [0], [1]).finish()


def test_an_input_cannot_be_given_a_value():
    model = negations([(0, 1)], [0], [1], operands=2)
    model.set_constant(0, bytes(4))
    with pytest.raises(nnshim.InvalidError, match="operand 0 is an input or output"):
        model.finish()


@pytest.mark.parametrize("code", [Code.TENSOR_QUANT8_SYMM_PER_CHANNEL, Code.MODEL])
def test_an_incomplete_operand_is_refused(code):
    model = negations([(0, 1)], [0], [1], operands=2)
    model.set_omitted(model.add_operand(code, None))
    with pytest.raises(nnshim.InvalidError, match=r"operand 2: .*(scales are not set|refer to a model)"):
        model.finish()


def test_a_long_chain_added_backwards_runs_forwards():
    count = 5001
    edges = [(index - 1, index) for index in range(count, 0, -1)]
    assert run(finished(negations(edges, [0], [count], operands=count + 1)), np.float32([3])) == [-3]


def test_a_finished_model_cannot_change():
    model = finished(negations([(0, 1)], [0], [1], operands=2))
    for method, *arguments in [
        (model.add_operand, F32, [1]),
        (model.set_constant, 0, bytes(4)),
        (model.set_omitted, 0),
        (model.set_channel_scales, 0, 0, [1]),
        (model.set_subgraph, 0, model),
        (model.add_operation, Op.NEG, [0], [1]),
        (model.identify, [0], [1]),
        (model.relax, True),
        (model.finish,),
    ]:
        with pytest.raises(nnshim.Error, match="already finished"):
            method(*arguments)


def subgraph(shape=(1,), result="same", extended=False):
    model = nnshim.Model(extended=extended)
    x = model.input("float32", shape)
    if result == "truth":
        model.less(x, x)
    else:
        model.cast(x, output="float32" if result == "same" else result)
    return model.core


def control_flow(code, operands, extended=False):
    """Each operand is a subgraph, or a code and a shape. The last is the output."""
    model = _core.Model("extended" if extended else "nnapi")
    for operand in operands:
        if isinstance(operand, _core.Model):
            model.set_subgraph(model.add_operand(Code.MODEL, ()), operand)
        else:
            model.add_operand(*operand)
    model.add_operation(code, range(len(operands) - 1), [len(operands) - 1])
    return model


X, CONDITION = (F32, [1]), (TRUTH, [1])


@pytest.mark.parametrize(
    ("code", "operands", "message"),
    [
        (Op.IF, [(TRUTH, [2]), subgraph(), subgraph(), X, X], r"a condition is a TENSOR_BOOL8 of shape \[1\]"),
        (Op.IF, [(TRUTH, None), subgraph(), subgraph(), X, X], "a condition is"),
        (Op.IF, [CONDITION, (Code.MODEL, ()), subgraph(), X, X], "does not refer to a model"),
        (Op.IF, [CONDITION, subgraph(), subgraph(), X], "has 1 inputs, but IF passes 0"),
        (Op.IF, [CONDITION, subgraph(), subgraph((2,)), X, X], r"input 2 \(else_branch\) has TENSOR_FLOAT32\[2\]"),
        (Op.IF, [CONDITION, subgraph(result="int32"), subgraph(), X, X], r"output 0 .* has TENSOR_INT32"),
        (Op.IF, [CONDITION, subgraph(extended=True), subgraph(), X, X], "cannot refer to an extended"),
        (Op.WHILE, [subgraph(), subgraph(), X, X], "a condition is"),
        (Op.WHILE, [subgraph(result="truth"), subgraph(), X, X, X], "has 1 inputs, but WHILE passes 2"),
        (Op.WHILE, [subgraph(result="truth"), subgraph(result="int32"), X, (Code.TENSOR_INT32, [1])], "turns input 0"),
    ],
)
def test_control_flow_must_fit_its_subgraphs(code, operands, message):
    with pytest.raises(nnshim.InvalidError, match=message):
        control_flow(code, operands)


def test_control_flow_needs_the_level_of_its_subgraphs():
    branch = nnshim.Model()
    branch.reverse(branch.input("float32", [1]), [0])
    model = control_flow(Op.IF, [CONDITION, subgraph(), branch.core, X, X])
    assert [(finding.level, finding.operand) for finding in model.validate(0)] == [
        (4, ""),
        (7, "input 2 (else_branch)"),
    ]


def test_subgraphs_nest_up_to_the_limit():
    def wrap(inner):
        model = control_flow(Op.IF, [CONDITION, inner, inner, X, X])
        model.set_constant(0, b"\1")
        model.identify([3], [4])
        return finished(model)

    model = subgraph()
    for _ in range(_core.MAX_SUBGRAPH_DEPTH):
        model = wrap(model)
    with pytest.raises(nnshim.LimitError, match="nested at most"):
        wrap(model)
