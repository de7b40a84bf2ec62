import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import nnshim
import numpy as np
import pytest
import tflite_writer as tflite

A, B = np.int8([[0, 10], [20, 30]]), np.int8([[-10, -8], [-6, -4]])
A_MINUS_B = [[0, 8], [16, 24]]


def endless_loop(**options):
    test, body, model = nnshim.Model(), nnshim.Model(), nnshim.Model()
    test.less(test.input("float32", [1]), 1)
    body.neg(body.input("float32", [1]))
    model.while_(test, body, [model.input("float32", [1])])
    return nnshim.compile(model, **options)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, nnshim; assert not {'numpy', 'rich', 'nnshim._core'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert all(getattr(nnshim, name) for name in nnshim.__all__)


def test_inputs_go_by_position_name_or_signature_name(difference):
    run = nnshim.compile(difference).run
    for outputs in (run(A, B), run(b=B, a=A), run(A, in1=B), run(A.tolist(), B.tolist())):
        assert [(output.dtype, output.tolist()) for output in outputs] == [(np.int8, A_MINUS_B)]


def test_run_float_quantizes_both_ways(difference):
    (output,) = nnshim.compile(difference).run_float([[1, 2], [3, 1000]], b=np.full((2, 2), 0.5))
    assert (output.dtype, output.tolist()) == (np.float32, [[0.5, 1.5], [2.5, 68]])


@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
        np.ma.array,
    ],
    ids=["fortran", "strided", "reversed", "byte-swapped", "read-only and misaligned", "subclass"],
)
def test_any_layout_of_an_array_works(dense, arrange):
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    np.testing.assert_array_equal(nnshim.compile(dense).run(arrange(x))[0], 2 * x + 1, strict=True)


@pytest.mark.parametrize(
    ("inputs", "named", "message"),
    [
        ([A], {}, r"expected 2 inputs, got 1; the model takes 'in0' qint8\(0.5, -10\)\[2, 2\]"),
        ([A, B, B], {}, "got 3"),
        ([A], {"c": B}, "there is no input 'c'"),
        ([A], {"a": B}, r"input 0 \(a\) is given twice"),
        ([A, B.astype("f4")], {}, r"input 1 \(b\): expected int8 .* got float32; run_float"),
        ([A, B.view("u1")], {}, "got uint8"),
        ([A, B.ravel()], {}, r"input 1.*\[4\].*\[2, 2\]"),
        ([A, np.zeros((1,) * 20, "i1")], {}, r"at most \d+ dimensions"),
        ([A, [[1, 2], [3]]], {}, "expected an array"),
        ([A, [[1, 2], [3, 200]]], {}, "200 does not fit int8"),
        ([A, "B.npy"], {}, "expected numbers, not str"),
        ([A, None], {}, "input 1"),
    ],
)
def test_wrong_inputs_are_named(difference, inputs, named, message):
    with pytest.raises(nnshim.Error, match=message):
        nnshim.compile(difference).run(*inputs, **named)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backends": ["npu"]}, "npu.*reference"),
        ({"backends": []}, "no backend"),
        ({"threads": 0}, "threads is 0"),
        ({"loop_timeout": float("nan")}, "loop_timeout"),
        ({"shapes": {"x": [1, 5]}}, r"\[1, 5\].*does not divide into rows of 4"),
        ({"signature": "nope"}, "nope"),
    ],
)
def test_wrong_options_are_named(dense, options, message):
    with pytest.raises(nnshim.Error, match=message):
        nnshim.compile(dense, **options)


@pytest.mark.parametrize("backend", nnshim.backends())
def test_every_listed_backend_can_be_chosen(dense, backend):
    compiled = nnshim.compile(dense, backends=[backend, "reference"])
    assert compiled.run([[1, 2, 3, 4]])[0].tolist() == [[3, 5, 7, 9]]


@pytest.mark.parametrize("rows", [0, 1, 50_000])
def test_outputs_are_never_overwritten(dense, rows):
    compiled = nnshim.compile(dense)
    kept = []
    for value in range(8):
        (output,) = compiled.run(np.full((rows, 4), value, "f4"))
        assert output.flags.writeable
        if value % 3 == 0:
            kept.append(output[-1:, 0])  # a view alone must keep the memory from being used again
    del compiled
    assert [view.tolist() for view in kept] == [[value][:rows] for value in (1, 7, 13)]


def test_state_carries_over_until_reset(write_model):
    graph = tflite.Graph()
    x, state = graph.input(tflite.Tensor("float32", [1, 1])), tflite.Tensor("float32", [1, 1], is_variable=True)
    y = graph.add("RNN", [x, [[1.0]], [[1.0]], [0.0], state], tflite.Tensor("float32", [1, 1]), activation=0)
    compiled = nnshim.compile(write_model(graph.output(y)))
    assert [compiled.run([[2]])[0].item() for _ in range(3)] == [2, 4, 6]
    compiled.reset()
    assert compiled.run([[1]])[0].item() == 1


def test_a_signature_chooses_the_graph(write_model):
    graphs = [tflite.Graph(signature=name) for name in ("NEG", "ABS")]
    for graph in graphs:
        x = graph.input(tflite.Tensor("float32", [1]))
        graph.output(graph.add(graph.signature, [x], tflite.Tensor("float32", [1])))
    path = write_model(*graphs)
    assert set(nnshim.load(path).signatures) == {"NEG", "ABS"}
    assert [nnshim.compile(path, signature=name).run(in0=[3])[0].item() for name in (None, "ABS")] == [-3, 3]


def test_a_profile_names_each_steps_operators(dense):
    compiled = nnshim.compile(dense, backends="reference", shapes={0: [3, 4]})
    steps = compiled.profile(*compiled.sample_inputs())
    assert [(step.backend, step.operators, step.macs) for step in steps if step.macs] == [("reference", (0,), 48)]


def test_threads_share_one_compilation(dense):
    compiled = nnshim.compile(dense, threads=2)

    def work(value):
        return all((compiled.run(np.full((2000, 4), value, "f4"))[0] == 2 * value + 1).all() for _ in range(10))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))


def test_ctrl_c_from_another_thread_stops_a_long_run():
    """The timer's thread can only run if the GIL is released."""
    compiled = endless_loop(loop_timeout=30)
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        compiled.run([0])
    assert compiled.run([5])[0].tolist() == [5]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_goes_on_running(dense):
    compiled, x = nnshim.compile(dense, threads=2), np.ones((20_000, 4), "f4")
    compiled.run(x)
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(int(compiled.run(x)[0].mean())))
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 3
