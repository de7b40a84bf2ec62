"""A case: a model with its inputs and expected outputs. docs/testing.md describes the files."""

from __future__ import annotations

import base64
import json
import lzma
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from conformance.codes import DTYPES


@dataclass
class Operand:
    type: str
    dims: list[int]
    lifetime: str
    scale: float = 0.0
    zero_point: int = 0
    channel_scales: list[float] | None = None
    channel_dim: int = 0
    ignored: bool = False
    data: bytes = b""

    @property
    def array(self) -> np.ndarray:
        """The data, shaped like the operand; flat where that does not fit (e.g. omitted)."""
        flat = np.frombuffer(self.data, DTYPES[self.type])
        return flat.reshape(self.dims) if flat.size == np.prod(self.dims) else flat


@dataclass
class Operation:
    type: str
    inputs: list[int]
    outputs: list[int]


@dataclass
class Subgraph:
    operands: list[Operand]
    operations: list[Operation]
    inputs: list[int]
    outputs: list[int]


@dataclass
class Case:
    name: str
    feature_level: int | None
    relaxed: bool
    expect_failure: bool
    multinomial_tolerance: float
    main: Subgraph
    referenced: list[Subgraph]

    @property
    def subgraphs(self) -> list[Subgraph]:
        return [self.main, *self.referenced]

    @property
    def inputs(self) -> list[Operand]:
        return [self.main.operands[i] for i in self.main.inputs]

    @property
    def outputs(self) -> list[Operand]:
        return [self.main.operands[i] for i in self.main.outputs]

    @cached_property
    def operations(self) -> list[str]:
        return sorted({op.type for graph in self.subgraphs for op in graph.operations})

    @property
    def endless(self) -> bool:
        return self.expect_failure and self.main.operations[0].type == "WHILE"


def _subgraph(raw: dict[str, Any], blobs: list[bytes]) -> Subgraph:
    operands = [Operand(**o | {"data": blobs[o["data"]]} if "data" in o else o) for o in raw["operands"]]
    operations = [Operation(**op) for op in raw["operations"]]
    return Subgraph(operands, operations, raw["inputs"], raw["outputs"])


def load_cases(path: str | os.PathLike[str]) -> list[Case]:
    """Every case in one .json.xz file, or in all of them below a folder."""
    root = Path(path)
    cases = []
    for file in [root] if root.is_file() else sorted(root.rglob("*.json.xz")):
        content = json.loads(lzma.decompress(file.read_bytes()))
        blobs = [base64.b64decode(text) for text in content["blobs"]]
        for raw in content["cases"]:
            main, *referenced = (_subgraph(g, blobs) for g in (raw["main"], *raw["referenced"]))
            cases.append(Case(**raw | {"main": main, "referenced": referenced}))
    return cases
