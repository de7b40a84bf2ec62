"""A compiled model among threads, forks and files that change."""

import multiprocessing
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nnshim
import numpy as np
import pytest
from nnshim import Model
from numpy.testing import assert_array_equal

forks_among_threads = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def convolution(height):
    rng = np.random.default_rng(0)
    model = Model()
    x = model.input("float32", [1, height, 32, 32])
    for _ in range(2):
        x = model.conv_2d(x, rng.random((32, 3, 3, 32), np.float32), np.ones(32, np.float32), padding="same")
    return model


def image(height):
    return np.random.default_rng(height).random((1, height, 32, 32), np.float32)


def succeeds_in_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(60)
    child.kill()
    return child.exitcode == 0


@pytest.mark.parametrize("height", [16, None])
def test_overlapping_runs_give_what_serial_ones_do(height):
    compiled = nnshim.compile(convolution(height), threads=2)
    images = [image(height or 1 + i) + i for i in range(20)]
    serial = nnshim.compile(convolution(height))
    with ThreadPoolExecutor(8) as threads:
        for x, (y,) in zip(images, threads.map(compiled.run, images), strict=True):
            assert_array_equal(y, serial.run(x)[0])


@forks_among_threads
def test_a_child_runs_and_frees_a_model_whose_workers_stayed_behind():
    compiled = [nnshim.compile(convolution(16), threads=3) for _ in range(2)]
    expected = [model.run(image(16)) for model in compiled]

    def work():
        assert_array_equal(compiled[0].run(image(16)), expected[0])
        compiled.clear()

    assert succeeds_in_child(work)
    assert_array_equal(compiled[1].run(image(16)), expected[1])


@forks_among_threads
def test_a_fork_while_another_thread_is_converting():
    compiled = nnshim.compile(convolution(None), threads=2)
    images = [image(height) for height in range(1, 20)]
    expected = compiled.run(images[3])
    stop = threading.Event()

    def keep_converting():
        while not stop.is_set():
            for x in images:
                compiled.run(x)

    thread = threading.Thread(target=keep_converting)
    thread.start()
    try:
        for _ in range(10):
            assert succeeds_in_child(lambda: assert_array_equal(compiled.run(images[3]), expected))
    finally:
        stop.set()
        thread.join()


def test_workers_end_with_their_model():
    def thread_ids():
        return {task.name for task in Path("/proc/self/task").iterdir()}

    before = thread_ids()
    model, x = convolution(16), image(16)
    for _ in range(20):
        nnshim.compile(model, threads=4).run(x)
    # The kernel may list a thread for a moment after it has been joined.
    assert len(thread_ids() - before) <= 3


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_file_may_be_rewritten_after_compiling(tmp_path, backend):
    path = tmp_path / "model.armnn"
    nnshim.save(convolution(1), path)
    expected = nnshim.compile(convolution(1), backends=[backend, "reference"]).run(image(1))
    compiled = nnshim.compile(path, backends=[backend, "reference"])
    path.write_bytes(b"")
    assert_array_equal(compiled.run(image(1)), expected)


def slow_to_fold():
    """Convolutions of a constant, which compiling computes."""
    graph = nnshim.Graph()
    x, weights = graph.constant(np.ones((1, 16, 16, 256), np.float32)), np.zeros((256, 1, 1, 256), np.float32)
    for _ in range(200):
        x = graph.add("Convolution2d", x, weights, stride_x=1, stride_y=1, layout="NHWC")
    graph.output(x)
    return graph


@pytest.mark.parametrize("use", [nnshim.compile, nnshim.check])
def test_signals_are_handled_during_a_long_compilation(use):
    """Signals that wait for a call to end are handled as one, so a third shows that they did not wait."""
    graph, handled = slow_to_fold(), []

    def handle(*_):
        handled.append(graph.add("Floor", graph.input("float32", [1])))  # the graph may grow meanwhile
        if len(handled) == 3:
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGVTALRM, handle)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05, 0.05)
    try:
        with pytest.raises(KeyboardInterrupt):
            use(graph, backends=["reference"])
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


DAEMON = """
import sys, threading, time, nnshim, numpy as np
model = nnshim.Model()
model.conv_2d(model.input("float32", [1, 64, 64, 16]), np.ones((16, 3, 3, 16)), padding="same")
compiled, x = nnshim.compile(model, threads=2), np.ones((1, 64, 64, 16), "f4")

def work():
    while True:
        eval(sys.argv[1])

threading.Thread(target=work, daemon=True).start()
time.sleep(0.05)
"""


@pytest.mark.parametrize(
    "work", ["compiled.run(x)", "compiled.run(x[:, ::-1])", "nnshim.compile(model)", "nnshim.check(model)"]
)
def test_the_program_ends_while_a_daemon_thread_works(work):
    done = subprocess.run([sys.executable, "-c", DAEMON, work], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
