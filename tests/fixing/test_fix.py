"""What `fix` promises of a file as a whole."""

import dataclasses
import io
import json
import subprocess
import sys
import zipfile
from contextlib import suppress

import nnshim
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from fix_cases import KERNELS, MENDED, Maker
from fix_cases.control import recurrence
from fix_cases.elementwise import sixteen_bits
from fix_cases.linear import in_blocks
from fix_cases.maker import dense
from nnshim.cli import main
from nnshim.clients.tflite_delegate.validation import NEWEST_VERSIONS
from nnshim.tflite.edit import graph as editable
from nnshim.tflite.edit import writing
from nnshim.tflite.fixes import RULES, arithmetic, placing, weights
from tflite_peer import Interpreter, LiteRt, assert_close
from tflite_writer import Tensor, pack, write


def perceptron(m, flexible=()):
    x = m.x([1, 8], name="features", flexible=flexible)
    hidden = m.add("GELU", [dense(m, x, m.floats(8, 8))], Tensor("float32", [1, 8], flexible=flexible))
    return dense(m, hidden, m.floats(4, 8))


def file_of(make, *arguments, signature=None):
    maker = Maker(signature=signature)
    return maker.file(make(maker, *arguments))


def rules_of(fixed):
    return {change.rule: change.operators for change in fixed.changes}


def assert_same(data, fixed, *inputs, **tolerance):
    assert_close(LiteRt(fixed.data, KERNELS).run(*inputs), LiteRt(data, KERNELS).run(*inputs), **tolerance)


@pytest.fixture
def model(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(file_of(perceptron))
    return path


def test_it_says_what_it_did(model):
    steps = []
    fixed = nnshim.fix(model, android=11, progress=steps.append)
    assert fixed
    assert fixed.report
    assert not fixed.before
    assert rules_of(fixed) == {"gelu": 1}
    assert 0 < fixed.distance < 1e-6
    assert steps[0] == "checking"
    assert "in 2 partitions, with 1 operator left on the CPU" in str(fixed)
    assert "100% of the MACs in 1 partition." in str(fixed)


def test_the_same_file_gives_the_same_bytes_in_another_process(tmp_path):
    (path := tmp_path / "loop.tflite").write_bytes(file_of(recurrence, 4, 4))
    subprocess.run([sys.executable, "-m", "nnshim", "fix", path, "-o", tmp_path / "out.tflite"], check=True)
    assert (tmp_path / "out.tflite").read_bytes() == nnshim.fix(path).data


def test_a_file_that_needs_nothing_is_returned_as_it_is():
    data = file_of(lambda m: dense(m, m.x([1, 3]), m.floats(2, 3))) + b"trailing"
    fixed = nnshim.fix(data)
    assert (fixed.data, fixed.changes, fixed.distance) == (data, (), None)


def test_a_rewrite_that_gains_nothing_is_dropped():
    def classifier(m):
        return m.op("ARG_MAX", perceptron(m), 1, like="int64", output_type=schema.TensorType.INT64)

    fixed = nnshim.fix(file_of(classifier))
    assert rules_of(fixed) == {"gelu": 1}
    assert [leftover.name for leftover in fixed.left] == ["ARG_MAX"]


def test_signatures_metadata_and_associated_files_stay():
    first, second = Maker(0, "encode"), Maker(1, "decode")
    for maker in (first, second):
        maker.output(maker.add("SQUARE", [maker.x([2], name=f"{maker.signature}_x")], Tensor("float32", [2])))
    tables = schema.ModelT.InitFromPackedBuf(write(first, second))
    tables.description, tables.metadata = "two", []
    for name in ("TFLITE_METADATA", "OfflineMemoryAllocation"):
        tables.metadata.append(schema.MetadataT(name, len(tables.buffers)))
        tables.buffers.append(schema.BufferT(np.frombuffer(b"about it", np.uint8)))
    stream = io.BytesIO(pack(tables))
    with zipfile.ZipFile(stream, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")

    fixed = nnshim.fix(stream.getvalue())
    assert rules_of(fixed) == {"formula": 2}
    peer = Interpreter(model_content=fixed.data)
    assert peer.get_signature_list() == Interpreter(model_content=stream.getvalue()).get_signature_list()
    assert peer.get_signature_runner("decode")(in0=np.float32([2, 3]))["out0"].tolist() == [4, 9]
    after = schema.ModelT.InitFromPackedBuf(fixed.data)
    assert after.description == b"two"
    assert [(x.name, bytes(after.buffers[x.buffer].data)) for x in after.metadata] == [
        (b"TFLITE_METADATA", b"about it")
    ]
    assert "'OfflineMemoryAllocation' is dropped" in str(fixed)
    archive = zipfile.ZipFile(io.BytesIO(fixed.data))
    assert archive.read("labels.txt") == b"cat\ndog\n"
    directory_offset = int.from_bytes(fixed.data[-6:-2], "little")  # readers in C++ count from the file's start
    assert fixed.data[directory_offset:].startswith(b"PK\x01\x02")

    with pytest.raises(nnshim.InvalidError, match="associated files are damaged"):
        nnshim.fix(stream.getvalue().replace(b"cat", b"rat"))


@pytest.mark.parametrize("outside", [False, True])
def test_weights_are_aligned_wherever_they_lie(outside, monkeypatch):
    maker = Maker()
    maker.file(perceptron(maker))
    if outside:
        monkeypatch.setattr(writing, "_MOST_INLINE_BYTES", 0)
    fixed = nnshim.fix(data := write(maker, buffers_outside=not outside))
    assert_same(data, fixed, *maker.sample())
    start = np.frombuffer(fixed.data, np.uint8).ctypes.data
    buffers = schema.ModelT.InitFromPackedBuf(fixed.data).buffers[1:]
    assert {(x.offset if outside else x.data.ctypes.data - start) % 16 for x in buffers} == {0}


def test_shapes_stay_flexible_unless_a_rule_or_the_user_fixes_them():
    data = file_of(perceptron, (0,))
    assert nnshim.fix(data).shapes == {}
    assert_same(data, nnshim.fix(data), np.ones((5, 8), np.float32))

    fixed = nnshim.fix(data, shapes={"features": [3, 8]})
    assert fixed.shapes == {"features": (3, 8)}
    assert [port.shape for port in (*fixed.report.inputs, *fixed.report.outputs)] == [(3, 8), (3, 4)]
    assert_same(data, fixed, np.ones((3, 8), np.float32))
    with pytest.raises(nnshim.Error, match="does not take those shapes"):
        nnshim.fix(data, shapes={"features": [1, 7]})


def test_a_loop_that_stays_has_its_body_mended():
    maker, shapes = Maker(), ([1], [1], [2, 2])
    (test, _), (body, _) = maker.subgraph(), maker.subgraph()
    for graph in (maker, test, body):
        graph.inputs = [Tensor("int32" if shape == [1] else "float32", shape) for shape in shapes]
    test.output(test.add("LESS", test.inputs[:2], Tensor("bool", [1])))
    at, end, x = body.inputs
    turned = body.add(
        "SQUEEZE", [body.add("EXPAND_DIMS", [at, 0], Tensor("int32", [1, 1]))], Tensor("int32", [1]), squeeze_dims=[0]
    )
    body.output(
        body.add("ADD", [turned, [1]], Tensor("int32", [1])), end, body.add("GELU", [x], Tensor("float32", [2, 2]))
    )
    outputs = [dataclasses.replace(tensor) for tensor in maker.inputs]
    data = maker.file(maker.add("WHILE", maker.inputs, outputs, cond_subgraph_index=1, body_subgraph_index=2))

    fixed = nnshim.fix(data, android=11)
    assert fixed.before.target.failure
    assert not fixed.report.target.failure
    assert {"gelu", "reshape"} <= set(rules_of(fixed))
    assert_same(data, fixed, np.int32([0]), np.int32([3]), np.float32([[1, 2], [-1, 3]]))


def test_a_coarse_rewrite_takes_a_tolerance():
    data = file_of(sixteen_bits)
    safe = nnshim.fix(data)
    assert set(rules_of(safe)) == {"keep-on-cpu"}
    assert "given a tolerance, fix would compute in float32" in str(safe)
    assert 1e-5 < nnshim.fix(data, tolerance=0.01).distance < 0.01
    with pytest.raises(nnshim.UnsupportedError, match=r"'int16' .* the limit is 1e-06"):
        nnshim.fix(data, tolerance=1e-6)


def test_a_wrong_rule_is_named_and_nothing_is_written(tmp_path, monkeypatch, capsys):
    (path := tmp_path / "model.tflite").write_bytes(file_of(lambda m: m.op("SQUARE", perceptron(m))))
    monkeypatch.setattr(arithmetic, "EXACT", (0.0, 1.702))
    assert main(["fix", str(path), "-o", str(out := tmp_path / "out.tflite")]) == 2
    assert "the rule 'gelu'" in capsys.readouterr().err
    assert not out.exists()
    assert main(["fix", str(path), "-o", str(out), "--skip", "gelu"]) == 1
    assert "1 GELU, from #" in capsys.readouterr().out


def test_growth_is_bounded(monkeypatch):
    monkeypatch.setattr(editable, "_FREE_OPERATORS", 0)
    fixed = nnshim.fix(file_of(recurrence, 100, 100))
    assert "unroll" not in rules_of(fixed)
    assert "more operators, which is too many" in str(fixed)


@pytest.mark.parametrize("android", [10, 13])
def test_weights_too_large_to_widen_are_computed_in_the_graph(android, monkeypatch):
    monkeypatch.setattr(editable, "_FREE_BYTES", 0)
    maker = Maker()
    data = maker.file(dense(maker, maker.x([2, 256]), in_blocks(maker, maker.four_bits(256, 256), 32)))
    fixed = nnshim.fix(data, android=android)
    assert fixed
    assert len(fixed.data) < 2.2 * len(data)
    assert_same(data, fixed, *maker.sample())


@pytest.mark.parametrize("rows", [1, 3])
def test_outputs_are_compared_without_spelled_out_rounding(rows, monkeypatch):
    data = file_of(lambda m: dense(m, m.x([rows, 64]), in_blocks(m, m.four_bits(8, 64), 32)))
    fixed = nnshim.fix(data)
    assert "blocks" in rules_of(fixed)
    assert fixed.distance < 1e-5

    rounded = weights._rounded
    monkeypatch.setattr(weights, "_rounded", lambda edit, x: edit.map("MUL", rounded(edit, x), 1.05))
    with pytest.raises(nnshim.UnsupportedError, match="the rule 'blocks'"):
        nnshim.fix(data)


def test_the_versions_that_keep_an_operator_on_the_cpu_do_so_and_load():
    for name, version in placing.CPU_VERSIONS.items():
        assert version == NEWEST_VERSIONS[name] + 1, name
        maker = Maker()
        maker.output(maker.add(name, [maker.x([1])], Tensor("float32", [1]), version=version))
        try:
            Interpreter(model_content=write(maker), experimental_op_resolver_type=KERNELS)
        except ValueError as error:
            assert "version" not in str(error)  # noqa: PT017  # it may well lack options


def test_the_command_guards_other_files(model, tmp_path, capsys):
    before = model.read_bytes()
    (notes := tmp_path / "notes.txt").write_text("mine")
    (link := tmp_path / "link.tflite").symlink_to(model)
    for out, message in (model, "is an input"), (link, "is an input"), (notes, "replace it"), ("a.armnn", "cannot end"):
        assert main(["fix", str(model), "-o", str(out)]) == 2
        assert message in capsys.readouterr().err
    assert (model.read_bytes(), notes.read_text()) == (before, "mine")
    with pytest.raises(nnshim.InvalidError, match="is an input"):
        nnshim.fix(model).save(model)

    for _ in range(2):
        assert main(["fix", str(model), "-o", str(tmp_path / "out.tflite"), "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["changes"][0]["rule"] == "gelu"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"android": 9}, "Android 10 and later"),
        ({"tolerance": -1}, "a tolerance above 0"),
        ({"tolerance": "1"}, "a tolerance above 0"),
        ({"skip": ["gleu"]}, "no rule 'gleu'; the rules are fold, version"),
        ({"signature": "x"}, "no signature 'x'"),
    ],
)
def test_bad_options(model, options, message):
    with pytest.raises(nnshim.InvalidError, match=message):
        nnshim.fix(model, **options)


def test_other_files_are_refused(model, tmp_path):
    nnshim.save(model, saved := tmp_path / "model.armnn")
    with pytest.raises(nnshim.InvalidError, match="nothing to fix"):
        nnshim.fix(saved)
    with pytest.raises(nnshim.InvalidError, match="cut short or damaged"):
        nnshim.fix(model.read_bytes()[:200])


def test_shapes_are_worked_out_and_not_taken_from_the_file():
    maker = Maker()
    maker.file(maker.op("REVERSE_V2", maker.op("TANH", x := maker.x([2, 3])), [0]))
    x.shape = [5, 3]
    fixed = nnshim.fix(data := write(maker), android=11)
    assert rules_of(fixed) == {"reverse": 1}
    assert_same(data, fixed, *maker.sample())


def test_operators_in_a_circle_are_refused():
    maker, (a, b) = Maker(), (Tensor("complex64", [2]) for _ in range(2))
    maker.add("RESHAPE", [maker.add("RESHAPE", [a, [2]], b), [2]], a)
    data = write(maker.output(maker.add("REAL", [a], Tensor("float32", [2])), maker.x([1])))
    assert not nnshim.check(data, android=13)
    with pytest.raises(nnshim.InvalidError, match="written out of turn"):
        nnshim.fix(data)


def test_damage_gives_only_errors_of_nnshim():
    rng = np.random.default_rng(0)
    for case in MENDED:
        data = bytearray(file_of(case.make))
        for place in 4 * rng.integers(2, len(data) // 4, 2):
            data[place : place + 4] = int(rng.choice([0, 1, 2, 3, 5, 100, -1])).to_bytes(4, "little", signed=True)
            with suppress(nnshim.Error):
                assert isinstance(nnshim.fix(data, android=case.android).data, bytes)


def test_check_needs_no_litert(model):
    code = f"import sys, nnshim; print(nnshim.check({str(model)!r})); assert 'ai_edge_litert' not in sys.modules"
    printed = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert arithmetic.gelu.sentence in printed


def test_the_manual_lists_every_rule(pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "fixing.md").read_text()
    assert not [rule.id for rule in RULES if f"`{rule.id}`" not in page]


def test_a_rule_that_follows_others_waits_for_them():
    def pooled(m):
        window = dict.fromkeys(("filter_height", "filter_width", "stride_h", "stride_w"), 64)
        return m.op("GELU", m.op("AVERAGE_POOL_2D", m.x([1, 64, 64, 2]), **window))

    assert rules_of(nnshim.fix(file_of(pooled))) == {"gelu": 1}
