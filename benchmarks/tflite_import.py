#!/usr/bin/env python3
"""Time the import of `.tflite` files, and count the bytes of weights that it copies.

python benchmarks/tflite_import.py MODEL.tflite ...
"""

import argparse
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import nnshim
import numpy as np
from nnshim import _core

# Parameters such as shapes and paddings are made by the importer, and are no larger than this.
MAX_PARAMETER_BYTES = 64


def copied_bytes(model: _core.Model, data: bytes) -> int:
    file = np.frombuffer(data, np.uint8)
    constants = (model.operand(index).value for index in range(model.operand_count))
    weights = (array for array in constants if array is not None and array.nbytes > MAX_PARAMETER_BYTES)
    return sum(array.nbytes for array in weights if not np.may_share_memory(array, file))


def best_ms(function: Callable[[], object]) -> float:
    """In processor time, so that other work on the machine counts for little."""
    return 1e3 * min(timeit.repeat(function, timer=time.process_time, number=1, repeat=25))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    paths = parser.parse_args().models

    start = time.perf_counter()
    from nnshim.tflite import import_model

    print(f"importing the importer: {1e3 * (time.perf_counter() - start):.1f} ms")
    print(f"{'model':28}{'operators':>10}{'load ms':>9}{'ms each':>9}{'check ms':>10}{'bytes copied':>14}")
    for path in paths:
        data = path.read_bytes()
        imported = import_model(data)
        count, load = len(imported.operators), best_ms(lambda path=path: nnshim.load(path))
        check, copied = best_ms(lambda path=path: nnshim.check(path)), copied_bytes(imported.model, data)
        print(f"{path.stem:28}{count:10}{load:9.2f}{load / count:9.3f}{check:10.2f}{copied:14}")


if __name__ == "__main__":
    main()
