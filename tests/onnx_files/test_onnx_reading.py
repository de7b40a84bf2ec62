"""Reading ONNX files: external weights, damage, and what users without the extra see."""

import random
import subprocess
import sys
from contextlib import suppress

import nnshim
import numpy as np
import pytest
from nnshim.cli import main
from onnx_cases import CASES, GROUPS
from onnx_peer import model, noise, onnx

OPERATORS = sorted(schema.name for schema in onnx.defs.get_all_schemas())
WEIGHTS = noise(4, 300)
DENSE = model("float[1,4] x", "m = MatMul(x, w); y = HardSigmoid(m)", w=WEIGHTS)


def with_external_weights(folder, location="weights.bin", **entries):
    proto = onnx.ModelProto.FromString(DENSE)
    (tensor,) = proto.graph.initializer
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    (path := folder / "model.onnx").write_bytes(proto.SerializeToString())
    return path


def test_external_weights_load_from_beside_the_model(tmp_path):
    path, x = with_external_weights(tmp_path, offset=3), noise(1, 4)
    (tmp_path / "weights.bin").write_bytes(b"abc" + WEIGHTS.tobytes() + b"more")
    expected = nnshim.compile(DENSE).run(x)
    np.testing.assert_array_equal(nnshim.compile(path).run(x), expected)
    np.testing.assert_allclose(nnshim.compile(nnshim.fix(path).data).run(x), expected, atol=1e-6)
    with pytest.raises(nnshim.InvalidError, match="load the model by its path"):
        nnshim.load(path.read_bytes())


@pytest.mark.parametrize("location", ["../weights.bin", "absolute", "link", "linked/weights.bin"])
def test_external_weights_load_from_nowhere_else(tmp_path, location):
    (outside := tmp_path / "weights.bin").write_bytes(WEIGHTS.tobytes())
    path = with_external_weights(tmp_path / "model", outside if location == "absolute" else location)
    (path.parent / "link").symlink_to(outside)
    (path.parent / "linked").symlink_to(tmp_path)
    with pytest.raises(nnshim.InvalidError, match="only from the model's folder"):
        nnshim.load(path)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "absent"}, "cannot read its data from 'absent'"),
        ({"location": "."}, "not a regular file"),
        ({"offset": 8}, "does not fit shape"),
        ({"length": 10**9}, "has 4800 bytes"),
        ({"offset": -1}, "offset and length"),
    ],
)
def test_faulty_external_weights_are_named(tmp_path, entries, message):
    (tmp_path / "weights.bin").write_bytes(WEIGHTS.tobytes())
    with pytest.raises(nnshim.Error, match=f"tensor 'w': .*{message}"):
        nnshim.load(with_external_weights(tmp_path, **entries))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (DENSE[:-900], "damaged or cut short"),
        (model("float[1] x", "y = Add(x, z)"), "nothing writes the tensor 'z'"),
        (model("float[1] x", "a = Add(x, y); y = Neg(a)"), "cycle"),
        (model("float[1] x", "y = Neg(x); y = Abs(x)"), "written twice"),
        (model("float[1,2] x", "y = Det(x)"), r"operator 0 \(Det\): nnshim does not implement"),
        (model("double[1] x", "y = Neg(x)"), '"x" is float64'),
        (model("float[1,1,4,4] x", "y = MaxPool<kernel_shape=[2,2], strides=[0,1]>(x)"), r"strides \[0, 1\]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_model_is_told_why(data, message):
    with pytest.raises(nnshim.Error, match=message):
        nnshim.compile(data)


def test_nodes_may_come_in_any_order():
    assert nnshim.compile(model("float[1] x", "y = Neg(a); a = Add(x, x)")).run([2])[0].tolist() == [-4]


def test_a_function_that_calls_itself_ends():
    text = """<ir_version: 9, opset_import: ["" : 18, "own" : 1]> main (float[1] x) => (y) { y = own.F(x) }
              <domain: "own", opset_import: ["" : 18, "own" : 1]> F (a) => (c) { b = own.F(a) c = own.F(b) }"""
    with pytest.raises(nnshim.LimitError, match="call themselves"):
        nnshim.compile(onnx.parser.parse_model(text).SerializeToString())


def damaged(data, rng):
    """Most changes to bytes only break the protobuf, so fields are changed too."""
    if rng.random() < 0.25:
        changed = bytearray(data)
        changed[rng.randrange(len(data))] = rng.randrange(256)
        return bytes(changed)
    proto = onnx.ModelProto.FromString(data)
    graph, number = proto.graph, rng.choice([-(2**63), -5, -2, -1, 0, 1, 2, 3, 7, 100, 2**31, 2**63 - 1])
    node, names = rng.choice(graph.node), ["", *(x.name for x in (*graph.input, *graph.initializer))]
    lists = [node.input, node.output, *(x.ints for x in node.attribute), *(x.dims for x in graph.initializer)]
    dims = [x.type.tensor_type.shape.dim for x in graph.input]
    match rng.randrange(8):
        case 0 if found := rng.choice([*lists, *dims, node.attribute]):
            del found[rng.randrange(len(found))]
        case 1 if node.input:
            node.input[rng.randrange(len(node.input))] = rng.choice(names)
        case 2 if node.attribute:
            found = rng.choice(node.attribute)
            found.i, found.f = number, number
            found.ints[:] = [rng.choice([x, number]) for x in found.ints]
        case 3 if graph.initializer:
            tensor = rng.choice(graph.initializer)
            array = onnx.numpy_helper.to_array(tensor)
            with np.errstate(all="ignore"):
                filled = np.where(noise(*array.shape) > 0, array, np.int64(number)).astype(array.dtype)
                array = rng.choice(
                    [filled, array.ravel(), array.ravel()[:0], array[None], array.astype(rng.choice("?blf"))]
                )
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.asarray(array), tensor.name))
        case 4 if dims and (found := rng.choice(dims)):
            rng.choice(found).dim_value = number
        case 5 if graph.input:
            rng.choice(graph.input).type.tensor_type.elem_type = rng.randrange(14)
        case 6:
            proto.opset_import[0].version = rng.randrange(26)
        case _:
            node.op_type = rng.choice(OPERATORS)
    return proto.SerializeToString()


def use(data):
    with suppress(nnshim.Error):
        repr(nnshim.check(data))
    with suppress(nnshim.Error):
        compiled = nnshim.compile(data)
        compiled.run(*compiled.sample_inputs())
    with suppress(nnshim.Error):
        nnshim.fix(data)


@pytest.mark.parametrize("seed", range(6))
def test_damage_raises_only_nnshims_errors(seed):
    rng = random.Random(seed)
    for data in [*(model(inputs, body, **constants) for inputs, body, constants in CASES.values()), *GROUPS.values()]:
        use(damaged(data, rng))


def test_the_commands_take_an_onnx_file(tmp_path, capsys):
    (path := tmp_path / "dense.onnx").write_bytes(DENSE)
    assert main(["check", str(path), "--android", "13"]) == 1
    assert "the provider has no HardSigmoid" in capsys.readouterr().out
    fixed, saved = tmp_path / "fixed.onnx", tmp_path / "dense.armnn"
    assert main(["fix", str(path), "-o", str(fixed)]) == 0
    assert main(["check", str(fixed), "--android", "13"]) == 0
    assert main(["inspect", str(path)]) == main(["run", str(path)]) == 0
    assert main(["convert", str(path), "-o", str(saved)]) == 0
    np.testing.assert_array_equal(*(nnshim.compile(each).run(noise(1, 4)) for each in (path, saved)))


def test_without_the_extra_one_line_names_it(tmp_path):
    (path := tmp_path / "dense.onnx").write_bytes(DENSE)
    program = "import sys; sys.modules['onnx'] = None; from nnshim.cli import main; sys.exit(main(sys.argv[1:]))"
    done = subprocess.run([sys.executable, "-c", program, "check", path], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "pip install 'nnshim[onnx]'" in done.stderr
