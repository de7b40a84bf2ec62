import gzip
import os

import nnshim
import numpy as np
import pytest
import tflite_writer as tflite


@pytest.mark.parametrize("name", ["a b/модель 模型.tflite", "MODEL.TFLITE", "model", "m.armnn", os.fsdecode(b"\xff")])
def test_the_contents_tell_the_format(dense, tmp_path, name):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(dense.read_bytes())
    assert isinstance(nnshim.load(str(path)), nnshim.Model)
    assert "Yes" in str(nnshim.check(path))
    nnshim.save(dense, path.with_suffix(".bin"))
    assert isinstance(nnshim.load(path.with_suffix(".bin")), nnshim.Graph)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_bytes_load(dense, kind):
    assert nnshim.compile(kind(dense.read_bytes())).run([[0, 1, 2, 3]])[0].tolist() == [[1, 3, 5, 7]]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS pointer"),
        (b"PK\x03\x04\x14\x00\x00\x00", "a zip archive"),
        (gzip.compress(b"model", mtime=0), "gzip"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b"\x89PNG\r\n", "an image"),
        (b"\n<!DOCTYPE html>", "a web page"),
        (b"hello, world", "expected a .tflite or .onnx or .armnn file, but it starts with b'hello"),
        (b"\x1c\0\0\0TFL3", "."),
    ],
)
def test_another_kind_of_file_is_named(tmp_path, contents, message):
    path = tmp_path / "model.tflite"
    path.write_bytes(contents)
    with pytest.raises(nnshim.InvalidError, match=rf"model\.tflite: .*{message}"):
        nnshim.load(path)


@pytest.mark.parametrize("name", ["missing.tflite", "."])
def test_an_unreadable_path_is_named(tmp_path, name):
    with pytest.raises(nnshim.FileError, match=tmp_path.name):
        nnshim.load(tmp_path / name)


def test_saving_fixes_flexible_shapes(dense, tmp_path):
    nnshim.save(nnshim.load(dense), tmp_path / "m.armnn", shapes={"x": [3, 4]})
    graph = nnshim.load(tmp_path / "m.armnn")
    assert [(port.name, port.shape) for port in graph.inputs + graph.outputs] == [("x", (3, 4)), ("y", (3, 4))]
    assert (nnshim.compile(graph).run(np.ones((3, 4), "f4"))[0] == 3).all()


def test_saving_does_not_replace_a_tflite_file(dense):
    with pytest.raises(nnshim.InvalidError, match=r"writes \.armnn"):
        nnshim.save(dense, dense)


def test_saving_does_not_replace_a_tflite_file_under_another_name(dense):
    path = dense.rename(dense.with_suffix(""))
    with pytest.raises(nnshim.InvalidError, match="is a TFLite model"):
        nnshim.save(path, path)
    assert isinstance(nnshim.load(path), nnshim.Model)


def test_a_file_may_be_rewritten_once_it_is_loaded(write_model):
    graph = tflite.Graph()
    x, y = (tflite.Tensor("float32", [1, 600], flexible=(0,)) for _ in range(2))
    graph.add("FULLY_CONNECTED", [graph.input(x), np.eye(600, dtype="f4"), None], y)
    path = write_model(graph.output(y))
    model = nnshim.load(path)
    path.write_bytes(b"")
    assert (nnshim.compile(model).run(np.ones((2, 600), "f4"))[0] == 1).all()
