"""Show that time and memory grow linearly: each model at a usual size, and at ten times that.

Each row is measured in a process of its own. Times are the processor's, so other work on the machine counts for little.
"""

import multiprocessing
import resource
import time
from collections.abc import Callable
from functools import partial

import nnshim
import numpy as np
from nnshim import Model

WIDTH = 1024


def chain(operators: int, length: int | None = 64) -> Model:
    model = Model()
    x = model.input("float32", [length])
    for index in range(operators):
        x = model.add(x, [0.5], activation="relu6") if index % 2 else model.floor(x)
    return model


def fan(operators: int) -> Model:
    """Half of the tensors are alive at once."""
    model = Model()
    x = model.input("float32", [64])
    parts = [model.add(x, [float(index)]) for index in range(operators // 2)]
    for part in parts:
        x = model.maximum(x, part)
    return model


def stages(operators: int) -> Model:
    """Every other operator needs a shape that the one before it computes."""
    model = Model()
    x, shape = model.input("float32", [64]), model.input("int32", [1])
    minus_one = model.constant(np.int32([-1]))
    for _ in range(operators // 2):
        shape = model.minimum(shape, minus_one)
        x = model.reshape(x, shape)
    return model


def dense(megabytes: int) -> Model:
    model = Model()
    x = model.input("float32", [1, WIDTH])
    weights = np.random.default_rng(0).random((WIDTH, WIDTH), np.float32) / WIDTH
    for _ in range((megabytes << 20) // weights.nbytes):
        x = model.fully_connected(x, weights, np.zeros(WIDTH, np.float32))
    return model


CASES: dict[str, tuple[Callable[[int], Model], int]] = {
    "Chain of {:,} operators": (chain, 10_000),
    "The same with a flexible shape, {:,}": (partial(chain, length=None), 10_000),
    "Fan of {:,} operators": (fan, 10_000),
    "{:,} operators, a stage for every two": (stages, 10_000),
    "{:,} MB of dense weights": (dense, 100),
}


def timed(work: Callable[[], object]) -> tuple[object, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def peak_megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def first_use(model: Model) -> list[float]:
    """The times to compile, to run, and to run again."""
    compiled, compiling = timed(lambda: nnshim.compile(model))
    inputs = [np.ones([dim or 64 for dim in port.shape], port.dtype) for port in model.inputs]
    return [compiling, *(timed(lambda: compiled.run(*inputs))[1] for _ in range(2))]


def measure(name: str, size: int) -> None:
    model = CASES[name][0](size)
    before = peak_megabytes()
    first_use(model)
    added = peak_megabytes() - before
    # Timed on a second round: a virtual machine takes many times longer to hand out memory that has lain unused.
    compiling, first, second = first_use(model)
    checking = timed(lambda: nnshim.check(model))[1]
    times = " | ".join(f"{1000 * seconds:,.1f}" for seconds in (checking, compiling, first, second))
    print(f"| {name.format(size)} | {times} | {added:,} |", flush=True)


if __name__ == "__main__":
    print("| Model | Check, ms | Compile, ms | First run, ms | Next run, ms | Added memory, MB |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |", flush=True)
    for name, (_, usual) in CASES.items():
        for size in (usual, 10 * usual):
            process = multiprocessing.Process(target=measure, args=(name, size))
            process.start()
            process.join()
            if process.exitcode != 0:
                raise SystemExit(f"{name.format(size)} failed")
