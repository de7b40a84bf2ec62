import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import nnshim
import numpy as np
import pytest
import tflite_writer as tflite

NNSHIM = [sys.executable, "-m", "nnshim"]
A, B = np.int8([[0, 10], [20, 30]]), np.int8([[-10, -8], [-6, -4]])


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("operator", "options", "status"),
    [
        ("EXP", [], 0),
        ("EXP", ["--verify"], 0),
        ("EXP", ["--android", "10"], 0),
        ("EXP", ["--android", "9"], 1),
        ("GELU", [], 0),
        ("GELU", ["--android", "14"], 1),
        ("Mystery", [], 1),
    ],
)
def test_checks_exit_status(command, chain, operator, options, status):
    assert command("check", chain(operator), *options)[0] == status
    code, out, _ = command("check", "--json", *options, chain(operator))
    assert (code, json.loads(out)["ok"]) == (status, status == 0)


def test_all_lists_every_operator_of_a_finding(command, chain):
    assert "    #0 #2\n" in command("check", chain("CEIL", "RELU", "CEIL"), "--all")[1]


def test_check_writes_json_and_a_page(command, dense, tmp_path):
    _, out, _ = command("check", dense, "--json", "--html", "report.html", "--shape", "2x4")
    expected = {"index": 0, "name": "FULLY_CONNECTED", "backend": "cpu", "reasons": [], "macs": 32, "feature_level": 1}
    assert json.loads(out)["operations"][0].items() >= expected.items()
    assert "FULLY_CONNECTED" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "COMMAND"),
        ("frobnicate", "invalid choice"),
        ("check missing.tflite", "missing.tflite"),
        ("check dense.tflite --android 7", "Android 7"),
        ("check dense.tflite --backends gpu", "gpu"),
        ("check dense.tflite --shape big", "1x224x224x3"),
        ("check dense.tflite --html dense.tflite", "is an input"),
        ("check dense.tflite --html no/such.html", "no/such.html"),
        ("check wide.npy", "a NumPy array"),
        ("run dense.tflite missing.npy", "cannot read 'missing.npy'"),
        ("run dense.tflite dense.tflite", "expected a .npy or .npz"),
        ("run dense.tflite objects.npy", "expected a .npy or .npz"),
        ("run dense.tflite wide.npy", "[1, 5]"),
        ("run dense.tflite wide.npy wide.npy", "got 2"),
        ("run dense.tflite --threads 99999999999999999999", "threads"),
        ("run dense.tflite --shape 99999999999999999999x4", "limit"),
        ("bench dense.tflite --seconds nan", "--seconds"),
        ("convert dense.tflite", "--output"),
        ("inspect dense.tflite -o graph.png", ".svg"),
        ("ops conv2d", "CONV_2D"),
        ("ops sum", "REDUCE_SUM"),
        ("run dense.tflite doubles.npy", "--float converts"),
        ("exec", "expected a command"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(command, dense, arguments, message):
    np.save("wide.npy", np.ones((1, 5), "f4"))
    np.save("doubles.npy", np.ones((1, 4)))
    np.save("objects.npy", np.array([{}]))
    status, out, err = command(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize("inputs", ["a.npy b.npy", "b=b.npy a=a.npy", "named.npz", "plain.npz", "a.npy in1=b.npy"])
def test_run_takes_files_as_people_have_them(command, difference, inputs):
    np.save("a.npy", np.asfortranarray(A))
    np.save("b.npy", B)
    np.savez_compressed("named.npz", b=B, a=A)
    np.savez("plain.npz", A, B)
    status, out, _ = command("run", difference, "-o", "out.npz", *inputs.split())
    assert status == 0
    assert "0 8 16 24" in out
    assert {name: array.tolist() for name, array in np.load("out.npz").items()} == {"out0": [[0, 8], [16, 24]]}


def test_run_quantizes_floats_of_either_byte_order(command, difference):
    np.savez("in.npz", np.full((2, 2), 3, ">f4"), np.full((2, 2), 1, "<f8"))
    assert command("run", difference, "in.npz", "--float", "-o", "out.npy")[0] == 0
    assert np.load("out.npy").tolist() == [[2, 2], [2, 2]]


def test_random_inputs_follow_the_seed(command, dense):
    assert command("run", dense) == command("run", dense) != command("run", dense, "--seed", 1)


@pytest.mark.parametrize(("name", "entry"), [("file", "file"), ("../../x", "output_0")])
def test_an_outputs_name_is_used_only_if_it_is_safe(command, chain, name, entry):
    command("run", chain("RELU", label=name), "-o", "out.npz")
    assert np.load("out.npz").files == [entry]


def test_bench(command, dense):
    _, out, _ = command("bench", dense, "--seconds", 0, "--profile")
    assert all(word in out for word in ("latency", "first result", "memory", "#0", "FullyConnected"))
    result = json.loads(command("bench", dense, "--seconds", 0, "--profile", "--json")[1])
    assert (result["runs"], sum(step["macs"] for step in result["profile"])) == (1, 16)


def test_a_converted_file_works_in_every_command(command, dense):
    assert "Wrote m.armnn" in command("convert", dense, "-o", "m.armnn")[1]
    assert command("run", "m.armnn") == command("run", dense)
    assert command("check", "m.armnn", "--verify")[0] == 0
    assert command("bench", "m.armnn", "--seconds", 0)[0] == 0
    assert "has_bias=True" in command("inspect", "m.armnn")[1]


def test_convert_says_what_arm_nn_would_not_run(command, write_model):
    graph = tflite.Graph()
    x = graph.input(tflite.Tensor("float32", [2]))
    graph.output(graph.add("SELECT", [graph.input(tflite.Tensor("bool", [2])), x, x], tflite.Tensor("float32", [2])))
    assert (
        "Arm NN itself would not run 1 layer:\n  Select" in command("convert", write_model(graph), "-o", "m.armnn")[1]
    )


def test_inspect(command, difference, tmp_path):
    _, out, _ = command("inspect", difference, "-o", "graph.svg")
    assert all(part in out for part in ("Signatures: subtract", "qint8(0.5, -10)[2, 2]", "SUB", "a/minus:b"))
    assert "SUB" in (tmp_path / "graph.svg").read_text()
    assert "operation=Sub" in command("inspect", difference, "--layers")[1]


def test_ops(command):
    _, out, _ = command("ops", "conv_2d")
    assert all(part in out for part in ("explicit padding", "dilation_width", "level 4 (Android 11)"))
    (entry,) = json.loads(command("ops", "ADD", "--json")[1])
    assert {"dtype": "int32", "feature_level": 4}.items() <= next(
        t for t in entry["types"] if t["dtype"] == "int32"
    ).items()


def test_exec_puts_the_driver_on_the_loader_path(tmp_path):
    client = (
        "import ctypes, os, sys; ctypes.CDLL('libneuralnetworks.so').ANeuralNetworksModel_create;"
        "print(os.environ['NNSHIM_DUMP_DIR'], os.environ['NNSHIM_THREADS'], sys.argv[1]);"
        "print(os.getenv('OPENBLAS_NUM_THREADS')); sys.exit(7)"
    )
    arguments = ["exec", "--dump", "dumps", "--threads", "2", "--", sys.executable, "-c", client, "--threads"]
    result = subprocess.run([*NNSHIM, *arguments], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (
        7,
        f"{tmp_path / 'dumps'} 2 --threads\n{os.getenv('OPENBLAS_NUM_THREADS')}\n",
    )
    assert (tmp_path / "dumps").is_dir()


def test_a_closed_pipe_and_an_ascii_terminal_cause_no_traceback(chain):
    model = chain(*["RELU"] * 2000, label="模型")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*NNSHIM, "inspect", model], env=environment, **pipes) as process:
        assert rb"\u6a21" in process.stdout.read(1000)
        process.stdout.close()
        assert process.stderr.read() == b""


def test_progress_shows_on_a_terminal_and_ctrl_c_is_quiet(dense):
    master, terminal = pty.openpty()
    command = [*NNSHIM, "bench", dense, "--seconds", "60"]
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        while shown.count(b"Timing dense.tflite") < 3:
            shown += os.read(master, 4096)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):  # how a pseudo-terminal ends
            while True:
                shown += os.read(master, 4096)
    os.close(master)
    assert process.returncode == 130
    assert b"Traceback" not in shown


def test_version(command, capsys):
    with pytest.raises(SystemExit):
        command("--version")
    assert capsys.readouterr().out == f"nnshim {nnshim.__version__}\n"
