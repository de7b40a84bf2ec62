"""Peak memory, and the speed at which the machine reads memory."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import tflite_writer as tflite

from peers import engines
from peers.engines import Arrays, Loader
from peers.timing import timed

BEYOND_CACHE_BYTES = 1 << 29


def peak_megabytes(load: Loader, sample: Arrays) -> float:
    """How far loading and running once raises the peak of a fresh process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(_growth, load, sample).result()


def _growth(load: Loader, sample: Arrays) -> float:
    _load_both_engines()
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from the present size
    before = _peak()
    load()(*sample)
    return _peak() - before


def _load_both_engines() -> None:
    """So that their own code is not counted."""
    graph = tflite.Graph()
    x = graph.input(tflite.Tensor("float32", [1, 4]))
    y = graph.add("FULLY_CONNECTED", [x, np.ones((4, 4), np.float32), None], tflite.Tensor("float32", [1, 4]))
    file = tflite.write(graph.output(y))
    engines.load_nnshim(file, 1)(np.ones((1, 4), np.float32))
    interpreter = engines.Interpreter(model_content=file)
    interpreter.allocate_tensors()
    interpreter.invoke()


def _peak() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


@cache
def read_bandwidth(threads: int) -> float:
    """Bytes a second, when each thread finds the maximum of its part of an array that no cache holds."""
    parts = np.array_split(np.ones(BEYOND_CACHE_BYTES // 4, np.int32), threads)
    with ThreadPoolExecutor(threads) as pool:
        return BEYOND_CACHE_BYTES / min(timed(lambda: list(pool.map(np.max, parts))) for _ in range(7))
