"""An output never destroys a file of another kind, and is written as the shell's `>` or `>>` would write it."""

import os
import subprocess
import sys

import nnshim
import numpy as np
import pytest
from nnshim.cli import main

WRITERS = {
    "check": ("--html", "page.html"),
    "run": ("-o", "outputs.npz"),
    "inspect": ("-o", "picture.svg"),
    "convert": ("-o", "model.armnn"),
}


def write(command, model, output):
    return main([command, str(model), WRITERS[command][0], str(output)])


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("other", [*WRITERS, "tflite", "notes"])
def test_only_a_file_of_its_own_kind_is_replaced(dense, tmp_path, command, other, capsys):
    path = tmp_path / WRITERS.get(other, ("", "other"))[1]
    if other in WRITERS:
        assert write(other, dense, path) == 0
    else:
        path.write_bytes(dense.read_bytes() if other == "tflite" else b"my notes")
    if other != "notes":  # the name must not decide
        path = path.rename(tmp_path / WRITERS[command][1])
    before = path.read_bytes()
    assert write(command, dense, path) == (0 if other == command else 2)
    if other != command:
        assert path.read_bytes() == before
        assert str(path) in capsys.readouterr().err


def test_a_glob_after_the_option_loses_no_model(dense, tmp_path):
    (first := tmp_path / "a.tflite").write_bytes(dense.read_bytes())
    assert main(["check", "--html", str(first), str(dense)]) == main(["run", "-o", str(first), str(dense)]) == 2
    assert first.read_bytes() == dense.read_bytes()


@pytest.mark.parametrize("prefix", ["", "x="])
def test_an_input_is_not_replaced(dense, tmp_path, prefix):
    np.save(path := tmp_path / "in.npy", np.ones((1, 4), "f4"))
    assert main(["run", str(dense), f"{prefix}{path}", "-o", str(path)]) == 2
    assert (np.load(path) == 1).all()


def nnshim_in_shell(line, *arguments):
    return subprocess.run(["sh", "-c", f'"$0" -m nnshim {line}', sys.executable, *arguments], capture_output=True)


@pytest.mark.parametrize("stream", ["/dev/stdout", "/dev/fd/1"])
def test_a_log_is_appended_to(dense, tmp_path, stream):
    (log := tmp_path / "log").write_text("earlier\n")
    assert nnshim_in_shell(f'check "$1" --html {stream} >> "$2"', dense, log).returncode == 0
    assert log.read_text().startswith("earlier\n<!")
    assert "Does nnshim run it?" in log.read_text().partition("</html>")[2]


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full", "<&- >&- 2>&-"])
def test_output_that_cannot_be_written_is_an_error(dense, redirection):
    done = nnshim_in_shell(f'check "$1" {redirection}', dense)
    assert done.returncode == 2
    assert done.stderr.count(b"\n") <= 1


def test_links_are_kept(dense, tmp_path):
    target, soft, hard = (tmp_path / f"{name}.armnn" for name in ("target", "soft", "hard"))
    soft.symlink_to(target.name)
    nnshim.save(dense, soft, shapes={0: [200, 4]})
    assert soft.is_symlink()
    hard.hardlink_to(target)
    nnshim.save(dense, hard, shapes={0: [2, 4]})
    assert nnshim.load(soft).inputs[0].shape == (2, 4)
    assert sorted(tmp_path.glob(".*")) == []


def test_the_owner_is_kept(dense, tmp_path):
    nnshim.save(dense, path := tmp_path / "m.armnn")
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getgroups()[-1])
    os.chown(path, *owner)
    nnshim.save(dense, path)
    assert (path.stat().st_uid, path.stat().st_gid) == owner
