from __future__ import annotations

from argparse import Namespace

import numpy as np

from nnshim.cli.arrays import pack_outputs, read_inputs
from nnshim.cli.console import print_table, working, write_output
from nnshim.compiled import Compiled, compile
from nnshim.tensors import Array, describe
from nnshim.text import printable


def compile_file(arguments: Namespace) -> Compiled:
    return compile(
        arguments.file,
        backends=arguments.backends,
        threads=arguments.threads,
        shapes=dict(arguments.shape),
        signature=arguments.signature,
    )


def main(arguments: Namespace) -> int:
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
            write_output(arguments.output, pack_outputs(arguments.output, compiled.outputs, outputs), arguments.file)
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
