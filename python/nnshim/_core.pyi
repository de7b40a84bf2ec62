"""The C++ core. Every call raises an `nnshim.Error` on bad input."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from numpy.typing import NDArray

# Anything contiguous with the buffer protocol. It is kept alive, and copied only if it is misaligned.
Buffer: TypeAlias = bytes | bytearray | memoryview | NDArray[Any]

BEYOND_NNAPI: int
HIGHEST_FEATURE_LEVEL: int
MAX_RANK: int
MAX_OPERATIONS: int
MAX_OPERANDS: int
MAX_SUBGRAPH_DEPTH: int
MAX_TENSOR_BYTES: int
OPERAND_CODES: dict[str, int]
OPERATION_CODES: dict[str, int]

class Operand:
    code: int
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

class Model:
    """`nnapi::Model`. With `extended`, it also takes the operations, types and ranks that only nnshim runs."""

    def __init__(self, extended: bool = False) -> None: ...
    def add_operand(
        self, code: int, shape: Sequence[int] | None, scale: float = 0, zero_point: int = 0, name: str = ""
    ) -> int:
        """`shape` is `()` for a scalar and None for an unknown rank; -1 is an unknown dimension, and 0 is a size."""
    def add_scalar(self, code: int, value: float) -> int:
        """A constant INT32, UINT32, FLOAT32, FLOAT16 or BOOL, in one call."""
    def set_channel_scales(self, operand: int, axis: int, scales: Sequence[float] | NDArray[Any]) -> None: ...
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
