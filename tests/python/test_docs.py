"""The examples in the docs run, on a small stand-in for each model that they name."""

import doctest
import re
import runpy
import shlex
import sys
from importlib import import_module
from pathlib import Path

import nnshim
import numpy as np
import pytest
import tflite_writer as tflite

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SHAPE = (1, 224, 224, 3)


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, code) for language, code in found if language in languages]


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch, write_model):
    monkeypatch.chdir(tmp_path)
    graph = tflite.Graph()
    x = graph.input(tflite.Tensor("int8", SHAPE, 2 / 255, name="image"))
    x = graph.add("MEAN", [x, [1, 2]], tflite.Tensor("int8", [1, 3], 2 / 255), keep_dims=False)
    graph.output(graph.add("SOFTMAX", [x], tflite.Tensor("int8", [1, 3], 1 / 256, -128, name="scores"), beta=1.0))
    path = write_model(graph)
    nnshim.save(path, "model.armnn")
    np.save("image.npy", np.zeros(SHAPE, np.int8))
    np.save("pixels.npy", np.zeros(SHAPE, np.float32))
    return path


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python", "pycon")], ids=lambda page: page.name)
def test_python_examples(page):
    names = {}
    for language, code in blocks(page, "python", "pycon"):
        if language == "python":
            exec(code, names)
        else:
            example = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            assert doctest.DocTestRunner().run(example).failed == 0


def commands():
    """Those that need no other program, and no model but the stand-in."""
    for page in PAGES:
        for _, code in blocks(page, "sh", "bash", "console"):
            for line in re.findall(r"^(?:\$ )?nnshim (?!exec)([^|>\n]*)", code, re.MULTILINE):
                words = shlex.split(line, comments=True)
                arguments = [
                    "model.tflite" if word.endswith(".tflite") and before != "-o" else word
                    for before, word in zip(["", *words], words, strict=False)
                ]
                yield pytest.param(arguments, id=line.strip())


@pytest.mark.parametrize("arguments", list(commands()))
def test_commands(command, arguments):
    status, out, err = command(*arguments)
    assert (status, err) == (0, "")
    assert out


@pytest.mark.parametrize("page", ["README.md", "docs/checking.md"])
def test_the_report_that_a_page_shows_is_real(shared, command, page):
    pattern = r"^\$ nnshim check (\S+)\n(.*?)^```"
    name, shown = re.search(pattern, (ROOT / page).read_text("utf-8"), re.MULTILINE | re.DOTALL).groups()
    assert command("check", shared / "models" / name)[1] == shown


@pytest.mark.parametrize("page", ["README.md", "docs/fixing.md"])
def test_the_fix_that_a_page_shows_is_real(shared, command, page):
    """The page may leave out the end of an output. The last digits of a distance depend on the processor."""
    for _, code in blocks(ROOT / page, "console"):
        for line, shown in re.findall(r"^\$ nnshim (.*selfie.*)\n((?:[^$].*\n|\n)*)", code, re.MULTILINE):
            words = [shared / "models" / word if "segmentation" in word else word for word in line.split()]
            printed, shown = (re.sub(r"\d\.\de-0[67]", "", text) for text in (command(*words)[1], shown))
            assert printed.startswith(shown.removesuffix("...\n"))


@pytest.mark.parametrize("script", ["build_and_check.py", "gate_models.py"])
def test_scripts(script, model, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script, str(model)])
    monkeypatch.setattr(sys, "exit", lambda status=0: status and pytest.fail(f"exit status {status}"))
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("module", ["nnshim.graph", "nnshim.model"])
def test_docstrings(module):
    failed, attempted = doctest.testmod(import_module(module))
    assert attempted
    assert not failed


def test_the_support_matrix_is_current(command):
    written = (ROOT / "docs" / "operations.md").read_text()
    assert command("ops", "--markdown")[1] == written, "run: nnshim ops --markdown > docs/operations.md"
