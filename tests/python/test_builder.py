from pathlib import Path

import nnshim
import numpy as np
import pytest
from nnshim import ElementType, Model, matrix, stubs

QUINT8 = ElementType("quint8", 0.5, 128)


def run(model, *inputs):
    return [output.tolist() for output in nnshim.compile(model).run(*inputs)]


def test_every_nnapi_operation_has_a_method():
    names = [code.name.lower() for code in nnshim.OperationCode if code < 1000]
    assert len(names) == 106
    assert all(hasattr(Model, name) or hasattr(Model, f"{name}_") for name in names)


def test_the_stubs_are_current():
    written = Path(stubs.__file__).with_name("operations.pyi").read_text()
    assert written == stubs.stub(), "run: python -m nnshim.stubs > python/nnshim/operations.pyi"


@pytest.mark.parametrize("signature", matrix.operations(), ids=lambda signature: signature.name)
def test_what_the_matrix_lists_builds_and_runs(signature):
    for dtype, level in matrix.data_types(signature).items():
        model = matrix.example(signature, dtype, extended=level is None)
        (operator,) = nnshim.check(model).operators
        assert operator.backend, dtype
        assert (operator.feature_level is None) == (level is None), dtype
        compiled = nnshim.compile(model)
        outputs = compiled.run(*(np.ones(port.shape, port.dtype) for port in model.inputs))
        for port, output in zip(model.outputs, outputs, strict=True):
            assert output.dtype == port.dtype
            assert port.admits(output.shape)


def test_keywords_choose_the_form():
    model = Model()
    x = model.input("float32", [1, 1, 4, 1])
    ones = np.ones((1, 1, 3, 1))
    model.conv_2d(x, ones, padding="same", stride=(1, 2))
    model.conv_2d(x, ones, [-7], pad_left=1, activation="relu")
    assert run(model, [[[[1], [2], [3], [4]]]]) == [[[[[6], [7]]]], [[[[0], [0], [2]]]]]


@pytest.mark.parametrize(("options", "level"), [({}, 1), ({"dilation": 1, "nchw": False}, 1), ({"dilation": 2}, 3)])
def test_a_default_does_not_raise_the_feature_level(options, level):
    model = Model()
    model.conv_2d(model.input("float32", [1, 8, 8, 3]), np.ones((4, 3, 3, 3)), **options)
    report = nnshim.check(model)
    assert report.operators[0].feature_level == level
    assert report.fits(level=level)
    assert not report.fits(level=level - 1)


def test_quantized_outputs_and_biases_get_their_scales():
    model = Model()
    x = model.input(QUINT8, [1, 2])
    weights = model.constant([[1.0, 2.0]], ElementType("quint8", 0.25))
    assert model.fully_connected(x, weights, [8], output=ElementType("quint8", 1.0)).shape == (1, 1)
    assert model.softmax(x).element == ("quint8", 1 / 256, 0, None)
    assert model.relu(x).element == QUINT8
    assert model.less(x, x).element.dtype == "bool"
    assert run(model, [[130, 132]])[0] == [[1 + 4 + 1]]


def test_operations_with_several_outputs():
    model = Model()
    left, right = model.split(model.input("float32", [4]), axis=0, num_splits=2)
    values, indices = model.topk_v2(model.concatenation([right, left], axis=0), k=1)
    model.output(indices, values)
    assert run(model, [1, 9, 3, 4]) == [[3], [9]]


def test_a_parameter_may_be_an_input():
    model = Model()
    y = model.argmax(model.input("float32", [2, 3]), axis=model.input("int32", ()))
    assert y.shape is None
    assert run(model, [[1, 5, 0], [2, 3, 4]], 0) == [[1, 0, 1]]


def test_a_loop():
    test, body, model = Model(), Model(), Model()
    test.less(test.input("float32", [1]), 100)
    body.mul(body.input("float32", [1]), 2)
    model.while_(test, body, [model.input("float32", [1])])
    assert run(model, [3]) == [[192]]
    with pytest.raises(nnshim.LimitError, match="WHILE"):
        nnshim.compile(model, loop_timeout=0.01).run([0])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m, x: m.add(x, np.ones(5)), r"^ADD: .*do not broadcast"),
        (lambda m, x: m.add(x, m.constant([1])), r"input 1 \(b\) is TENSOR_INT32"),
        (lambda m, x: m.add(x, x, activation="gelu"), "activation: 'gelu' is not one of none, relu"),
        (lambda m, x: m.add(x), "needs b"),
        (lambda m, x: m.add(x, x, b=x), "b is given twice"),
        (lambda m, x: m.add(x, "one"), "b: expected numbers, not str"),
        (lambda m, x: m.softmax(x, axes=1), "did you mean 'axis'"),
        (lambda m, x: m.softmax(x, axis=7), "axis 7"),
        (lambda m, x: m.softmax(x, axis=0.5), "0.5 does not fit int32"),
        (lambda m, x: m.softmax(x, axis=[1]), "expected one number"),
        (lambda m, x: m.relu(x, x), "at most 1 operands"),
        (lambda m, x: m.relu(Model().input("float32", [1])), "belongs to another Model"),
        (lambda m, x: m.relu(m.constant(np.ones((1,) * 5))), "rank 5"),
        (lambda m, x: m.concatenation([], axis=0), "one or more tensors"),
        (lambda m, x: m.quantize(x), "needs the output's type"),
        (lambda m, x: m.gelu(x), "NNAPI has no such operation"),
        (lambda m, x: m.add_operation("CONV2D"), "did you mean CONV_2D"),
        (lambda m, x: m.constant(np.ones(2, np.uint8)), "needs an ElementType"),
        (lambda m, x: m.constant([300], QUINT8), "300 does not fit uint8"),
        (lambda m, x: m.constant([1, 2], ElementType("qsymm8", [1.0], axis=0)), "a positive scale for each index"),
        (lambda m, x: m.input("float", [1]), "'float' is not one of float32"),
        (lambda m, x: m.input("quint8", [1]), "scale"),
        (lambda m, x: m.input("float32", [-1]), "write an unknown one as None"),
        (lambda m, x: m.output(x), "no operation computes it"),
    ],
)
def test_a_mistake_raises_at_once_and_leaves_the_model_usable(mistake, message):
    model = Model()
    x = model.input("float32", [1, 2])
    with pytest.raises(nnshim.InvalidError, match=message):
        mistake(model, x)
    model.neg(x)
    assert run(model, [[1, 2]]) == [[[-1, -2]]]


def test_building_goes_on_after_compiling():
    model = Model()
    weights = np.float32([1, 2])
    y = model.add(model.input("float32", [2]), weights)
    first = nnshim.compile(model)
    weights[:] = 0
    model.neg(y)
    assert run(model, [1, 1]) == [[-2, -3]]
    assert first.run([1, 1])[0].tolist() == [2, 3]


def test_a_loaded_model_cannot_be_changed(dense):
    with pytest.raises(nnshim.InvalidError, match="cannot be changed"):
        nnshim.load(dense).input("float32", [1])


@pytest.mark.parametrize(("dilation", "blamed"), [((2, 1), ["dilation_height"]), ((1, 2), ["dilation_width"])])
def test_a_default_that_only_holds_a_place_is_not_blamed(dilation, blamed):
    model = nnshim.Model()
    model.conv_2d(model.input("float32", [1, 8, 8, 3]), np.ones((8, 3, 3, 3)), padding="same", dilation=dilation)
    (operator,) = nnshim.check(model).operators
    assert operator.fits_from == 3
    assert [finding.operand.split()[-1].strip("()") for finding in operator.barriers] == blamed
