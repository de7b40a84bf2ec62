from __future__ import annotations

from argparse import Namespace
from pathlib import Path

import numpy as np

from nnshim import _core
from nnshim.cli.arrays import pack_outputs, read_inputs, split_spec
from nnshim.cli.console import print_table, working
from nnshim.compiled import Compiled, compile
from nnshim.destinations import ARRAYS, require_replaceable
from nnshim.tensors import Array, describe
from nnshim.text import printable


def compile_file(arguments: Namespace) -> Compiled:
    return compile(
        arguments.file,
        backends=arguments.backends,
        threads=arguments.threads,
        shapes=dict(arguments.shape),
        signature=arguments.signature,
        loop_timeout=arguments.loop_timeout,
        relaxed=arguments.relaxed,
    )


def main(arguments: Namespace) -> int:
    if arguments.output:
        sources = [arguments.file, *(Path(split_spec(spec)[1]) for spec in arguments.inputs)]
        require_replaceable(arguments.output, ARRAYS, sources)
    with working(f"Running {arguments.file.name}"):
        compiled = compile_file(arguments)
        if arguments.inputs:
            inputs, named = read_inputs(arguments.inputs, compiled.inputs)
        else:
            inputs, named = compiled.sample_inputs(abs(arguments.seed)), {}
            if arguments.float:
                inputs = [port.element.dequantize(array) for port, array in zip(compiled.inputs, inputs, strict=True)]
        outputs = (compiled.run_float if arguments.float else compiled.run)(*inputs, **named)
        if arguments.output:
            _core.write_file(arguments.output, pack_outputs(arguments.output, compiled.outputs, outputs))
    rows = [
        [f"output {i}", printable(port.alias or port.name, 40), describe(array.dtype.name, array.shape), _gist(array)]
        for i, (port, array) in enumerate(zip(compiled.outputs, outputs, strict=True))
    ]
    print_table(rows, "<<<<")
    return 0


def _gist(array: Array) -> str:
    if array.size <= 8:
        return " ".join(f"{value:g}" for value in array.ravel().tolist())
    with np.errstate(invalid="ignore"):
        mean = array.mean(dtype=np.float64)
    return f"min {array.min().item():g}, mean {mean:.4g}, max {array.max().item():g} at {array.argmax()}"
