"""Holds the gpu backend, alone, to `reference`."""

import nnshim
import numpy as np
from layer_checks import FLOAT, HALF, assert_close, operand
from nnshim import ElementType

# Few types make few pipelines, and compiling those is most of the time that these tests take.
U8, I8 = ElementType("quint8", 1 / 16, 120), ElementType("qint8", 1 / 16, -9)
REALS = [FLOAT, HALF, U8, I8]


class Net:
    """A graph, and random data for its inputs."""

    def __init__(self, seed=0):
        self.graph, self.arrays, self.rng = nnshim.Graph(), [], np.random.default_rng(seed)

    def given(self, array, element=FLOAT, constant=False):
        array = np.asarray(array, element.storage)
        if constant:
            return self.graph.constant(array, element)
        self.arrays.append(array)
        return self.graph.input(element, array.shape)

    def random(self, shape, element=FLOAT, constant=False, gain=1.0):
        stored = operand(self.rng, element, shape).stored
        return self.given(stored * gain if stored.dtype.kind == "f" else stored, element, constant)

    def add(self, layer, *inputs, **fields):
        outputs = self.graph.add_node(layer, *inputs, **fields)
        return outputs[0] if len(outputs) == 1 else outputs

    def binary(self, operation, a, b, **fields):
        return self.add("ElementwiseBinary", a, b, operation=operation, **fields)

    def check(self, *outputs, exact=False, relaxed=False, slack=0):
        """Returns the number of dispatches."""
        self.graph.output(*outputs)
        expected = nnshim.compile(self.graph, backends=["reference"]).run(*self.arrays)
        compiled = nnshim.compile(self.graph, backends=["gpu"], relaxed=relaxed)
        compiled.run(*[np.full_like(x, np.nan if x.dtype.kind == "f" else 99) for x in self.arrays])
        for port, ours, theirs in zip(self.graph.outputs, compiled.run(*self.arrays), expected, strict=True):
            what = f"{port} of {self.graph.nodes}"
            assert not exact or ours.tobytes() == theirs.tobytes(), what
            relaxation = 5 * 2**-10 * (1 + abs(theirs)) if relaxed else 0
            assert_close(ours, theirs, port.element, what, slack + relaxation)
        return len(dispatches(compiled.profile(*self.arrays)))


def dispatches(profile):
    """The lines of the one partition on the GPU, but for its own."""
    *parts, partition = [step for step in profile if step.backend == "gpu"]
    assert partition.label == f"Partition of {len(parts)} dispatches"
    return parts
