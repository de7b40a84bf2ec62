"""The C++ core. Every call raises an `nnshim.Error` on bad input."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Anything contiguous with the buffer protocol. It is kept alive, and copied only if it is misaligned.
Buffer: TypeAlias = bytes | bytearray | memoryview | NDArray[Any]
# The fields of an `nnshim.ElementType`.
Element: TypeAlias = tuple[str, float | Sequence[float], int, int | None]

VERSION: str
DTYPES: dict[str, np.dtype[Any]]  # each element type's storage
BEYOND_NNAPI: int
HIGHEST_FEATURE_LEVEL: int
MAX_RANK: int
MAX_OPERATIONS: int
MAX_OPERANDS: int
MAX_SUBGRAPH_DEPTH: int
MAX_TENSOR_BYTES: int
MAX_ARENA_BYTES: int
OPERAND_CODES: dict[str, int]
OPERATION_CODES: dict[str, int]

class Operand:
    code: int
    element: Element
    shape: tuple[int, ...] | None  # None if the rank is unknown; -1 for an unknown dimension
    scale: float
    zero_point: int
    lifetime: Literal["temporary", "input", "output", "constant", "omitted", "subgraph"]
    value: NDArray[Any] | None  # of a constant; read-only
    subgraph: Model | None
    name: str

class Operation:
    code: int
    inputs: list[int]
    outputs: list[int]
    name: str

class Finding:
    """One thing about an operation that keeps it from the lowest feature level."""

    level: int | None  # the feature level that allows it; None if none does
    operand: str
    value: str
    rule: str
    fix: str
    id: str

class Model:
    """`nnapi::Model`. cpp/nnapi/model.h describes the dialects."""

    def __init__(self, dialect: Literal["nnapi", "extended", "imported"], /) -> None: ...
    def copy(self) -> Model: ...
    def add_operand(
        self, code: int, shape: Sequence[int] | None, scale: float = 0, zero_point: int = 0, name: str = ""
    ) -> int:
        """`shape` is `()` for a scalar and None for an unknown rank; -1 is an unknown dimension, and 0 is a size."""
    def add_scalar(self, code: int, value: float) -> int:
        """A constant INT32, UINT32, FLOAT32, FLOAT16 or BOOL, in one call."""
    def set_channel_scales(self, operand: int, axis: int, scales: NDArray[Any], block_size: int = 0) -> None: ...
    def set_constant(self, operand: int, value: Buffer) -> None: ...
    def set_omitted(self, operand: int) -> None: ...
    def set_subgraph(self, operand: int, subgraph: Model) -> None: ...
    def add_operation(self, code: int, inputs: Sequence[int], outputs: Sequence[int], name: str = "") -> int: ...
    def identify(self, inputs: Sequence[int], outputs: Sequence[int]) -> None: ...
    def relax(self, relaxed: bool) -> None: ...
    def finish(self) -> None: ...
    def operand(self, index: int) -> Operand: ...
    def operation(self, index: int) -> Operation: ...
    def validate(self, operation: int) -> list[Finding]: ...
    @property
    def operand_count(self) -> int: ...
    @property
    def operation_count(self) -> int: ...
    @property
    def inputs(self) -> list[int]: ...
    @property
    def outputs(self) -> list[int]: ...
    @property
    def finished(self) -> bool: ...

class Value:
    element: Element
    shape: tuple[int, ...]
    nbytes: int
    is_constant: bool
    value: NDArray[Any] | None  # of a constant; read-only
    name: str

class Node:
    layer: str
    fields: dict[str, Any]
    inputs: list[int]  # -1 for one that is left out
    outputs: list[int]
    name: str
    operation: int  # -1 if it came from no Model

class Graph:
    def add_input(self, element: Element, shape: Sequence[int], name: str, binding_id: int | None, /) -> int: ...
    def add_constant(self, element: Element, shape: Sequence[int], value: Buffer, name: str, /) -> int: ...
    def add_node(
        self, layer: str, fields: dict[str, Any], inputs: Sequence[int], outputs: Sequence[Element], name: str, /
    ) -> list[int]: ...
    def add_output(self, value: int, name: str, binding_id: int | None, /) -> None: ...
    def value(self, index: int, /) -> Value: ...
    def node(self, index: int, /) -> Node: ...
    @property
    def node_count(self) -> int: ...
    @property
    def inputs(self) -> list[tuple[int, int, str]]:
        """The value, binding id and name of each."""
    @property
    def outputs(self) -> list[tuple[int, int, str]]: ...

def layer_defaults() -> dict[str, dict[str, Any]]: ...

class Options:
    def __init__(
        self, backends: Sequence[str], threads: int, shapes: Sequence[Sequence[int]], relaxed: bool = False
    ) -> None: ...
    def share_weights_with(self, other: Options, /) -> None:
        """Compilations with either options then pack the weights that they have in common only once."""

    @property
    def backends(self) -> list[str]: ...

class Support:
    backend: str | None
    refusals: list[tuple[str, str]]  # who declined, and why
    layers: list[str]
    macs: int
    folded: bool
    deferred: bool

class Program: ...

def backend_names() -> list[str]: ...
def survey_model(model: Model, options: Options, /) -> tuple[list[Support], list[tuple[int, ...] | None]]:
    """An entry for each operation, and the shape of each operand where it is known."""

def survey_graph(graph: Graph, options: Options, /) -> list[Support]: ...
def to_graph(model: Model, options: Options, /) -> Graph: ...
def compile(source: Model | Graph, options: Options, /) -> Program: ...

class Runner:
    def __init__(
        self,
        program: Program,
        inputs: Sequence[np.dtype[Any]],
        outputs: Sequence[np.dtype[Any]],
        variables: dict[Hashable, NDArray[Any]],
        state: Sequence[Hashable],
        loop_timeout: float,
        /,
    ) -> None: ...
    def run_in_place(self, /, *inputs: ArrayLike | None, **named: ArrayLike | None) -> list[NDArray[Any]]:
        """As `run`, but an output that only updates an input, such as a cache, is written into that input's array."""

    def run(self, /, *inputs: ArrayLike | None, **named: ArrayLike | None) -> list[NDArray[Any]]:
        """Run on inputs given by position or by name, and return a list of fresh arrays."""
    def _time_steps(
        self, /, *inputs: ArrayLike | None, **named: ArrayLike | None
    ) -> list[tuple[str, str, list[int], int, float]]:
        """The label, backend, operations, MACs and seconds of each step of one run."""

class Memory:
    """Read-only bytes that the core owns."""

    def __buffer__(self, flags: int, /) -> memoryview: ...

def read_file(path: Path, /) -> Memory: ...
def names_descriptor(path: Path, /) -> bool:
    """Whether the path leads to an open descriptor, as /dev/stdout does."""

def write_file(path: Path, contents: Buffer, /) -> None:
    """Write a whole file in one step, or leave the old one as it was."""

def looks_like_armnn(file: Buffer, /) -> bool: ...
def read_armnn(file: Buffer, /) -> Graph: ...
def save_armnn(graph: Graph, path: Path, /) -> None: ...
def armnn_caveats(graph: Graph, /) -> list[tuple[str, str]]:
    """Each layer that Arm NN itself would not run, and why."""

class Parameter:
    """One place in an operation's list of inputs or outputs."""

    name: str
    kind: Literal["tensor", "integers", "integer", "real", "flag", "activation", "padding", "subgraph"]
    presence: Literal["required", "omittable", "repeated"]
    may_stop_before: bool
    default: float | None
    is_data: bool  # its type decides the other operands'
    level: int | None  # from which the list may go on to it
    channel_axis: int | None  # of a filter's output channels
    highest_rank: int
    quantization: Literal["free", "as_data", "zero_to_one", "minus_one_to_one", "eighths", "bias"]
    def required_element(self, code: int, data_scale: float, data_zero_point: int, /) -> Element: ...
    def usual_code(self, data: int, /) -> int: ...

class Form:
    name: str
    inputs: list[Parameter]
    outputs: list[Parameter]

class Signature:
    code: int
    name: str
    level: int | None
    types: list[tuple[int, int | None]]  # each code that its data may have, and the feature level that allows it
    forms: list[Form]

def signatures() -> list[Signature]: ...
def operand_kind(code: int, /) -> tuple[str, bool]:
    """An operand code's dtype, and whether it is a scalar."""

def infer_shapes(
    model: Model, code: int, inputs: Sequence[int], outputs: Sequence[tuple[int, Element]], /
) -> list[tuple[int, ...] | None]:
    """Validate and convert an operation without adding it, and return the shapes of its outputs."""
