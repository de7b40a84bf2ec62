"""Works out the shapes that a file leaves out or no longer has right, by converting one operator at a time."""

from collections.abc import Sequence
from dataclasses import replace

from nnshim import _core
from nnshim.errors import Error
from nnshim.importing.values import FLOAT32, UNKNOWN, Operation, Value
from nnshim.importing.writer import ModelWriter
from nnshim.options import make_options

# A constant that is any larger decides no shape, and folding it would take time.
MOST_ELEMENTS_FOLLOWED = 1024


def convert(operations: Sequence[Operation], inputs: list[Value], results: list[Value]) -> list[_core.Value]:
    """The results as the core has them once it has converted and folded the operations."""
    writer = ModelWriter()
    writer.write(operations, "")
    # A Model needs an input even if the operations read only constants.
    graph = _core.to_graph(writer.finish([Value(FLOAT32, (1,)), *inputs], results), make_options(["reference"]))
    return [graph.value(index) for index, _, _ in graph.outputs]


class Tracer:
    """Follows a sample of each value: its shape when the graph's inputs have theirs, and its data if it is small."""

    def __init__(self, most_elements: int = MOST_ELEMENTS_FOLLOWED) -> None:
        self._most_elements = most_elements
        self._samples: dict[Value, Value] = {}
        self._is_exact = True  # whether every run has the samples' shapes

    def assume(self, value: Value, shape: tuple[int, ...]) -> None:
        """Takes a flexible input at this shape. From then on, only ranks are concluded."""
        self._samples[value], self._is_exact = value.like(shape), False

    def trace(self, steps: Sequence[Operation]) -> None:
        """Gives a shape to each of the steps' outputs that has none, if their inputs' samples tell it."""
        trial: dict[Value, Value] = {}
        results = [value for step in steps for value in step.outputs]
        made = set(results)
        for value in (x for step in steps for x in step.inputs if isinstance(x, Value) and x not in made):
            if (sample := self.sample(value)) is None:
                return
            trial[value] = sample
        inputs = [x for x in trial.values() if x.data is None and not x.omitted]
        trial.update((value, value.like(None)) for value in results)
        sampled = [
            Operation(
                code, tuple(trial[x] if isinstance(x, Value) else x for x in given), tuple(trial[x] for x in made)
            )
            for code, given, made in steps
        ]
        try:
            converted = convert(sampled, inputs, [trial[value] for value in results])
        except Error:
            return  # the shapes depend on data, or the operator is wrong, which compiling it will tell
        for value, found in zip(results, converted, strict=True):
            self._samples[value] = replace(value.like(found.shape), data=found.value)
            if value.shape is None:
                value.shape = found.shape if self._is_exact else (UNKNOWN,) * len(found.shape)

    def sample(self, value: Value) -> Value | None:
        sample = self._samples.get(value, value)
        if not (sample.is_static or sample.omitted) or sample.problem:
            return None
        is_followed = sample.data is None or sample.data.size <= self._most_elements
        return replace(sample) if is_followed else sample.like(sample.shape)
