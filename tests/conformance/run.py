"""Builds, compiles and executes one case."""

from __future__ import annotations

import argparse
import ctypes as ct
import mmap
import os
import tempfile
from contextlib import ExitStack
from typing import Any

import numpy as np

from conformance.accuracy import compare
from conformance.cases import Case, Operation, Subgraph
from conformance.codes import FEATURE_LEVELS, OPERATION_CODES, TYPE_CODES
from conformance.library import U32, CallError, CaseError, ChannelParams, Library, OperandType, P

# The calls that may turn an invalid model down; any other must succeed even then.
MAY_REJECT = (
    "Model_add", "Model_set", "Model_identify", "Compilation_finish", "Execution_compute",
    "Execution_startCompute", "Execution_burstCompute", "Burst_create", "Event_wait",
)  # fmt: skip
FILL = 0x5B  # outputs start as this byte; so do the GUARD bytes after every buffer
GUARD = 64
Outcome = tuple[str, str]  # passed, failed, skipped or unsupported; and why


def _u32(values: list[int]) -> Any:
    return (U32 * len(values))(*values) if values else None


class Arena:
    """Buffers, 4-byte aligned, in one mapping that the library may also see as a Memory."""

    def __init__(self, contents: list[bytes]) -> None:
        self.contents = contents
        ends = np.cumsum([0] + [(len(data) + GUARD + 3) & ~3 for data in contents]).tolist()
        self.offsets, self.size = ends[:-1], max(ends[-1], 1)
        self.memory: int | None = None

    def open(self, run: Run, shared: bool) -> None:
        if shared:
            with os.fdopen(os.memfd_create("conformance"), "r+b") as file:  # closed early, as CTS does
                file.truncate(self.size)
                self.map = mmap.mmap(file.fileno(), self.size)
                run.stack.callback(self.map.close)
                protect = mmap.PROT_READ | mmap.PROT_WRITE
                self.memory = run.create("Memory_createFromFd", self.size, protect, file.fileno(), 0)
        else:
            self.map = mmap.mmap(-1, self.size)
            run.stack.callback(self.map.close)
        self.address = ct.addressof(ct.c_char.from_buffer(self.map))
        self.reset()

    def reset(self) -> None:
        ct.memset(self.address, FILL, self.size)
        for offset, data in zip(self.offsets, self.contents, strict=True):
            self.map[offset : offset + len(data)] = data

    def bind(self, lib: Library, function: str, args: tuple[Any, ...], slot: int) -> None:
        """Pass a buffer to setOperandValue, setInput or setOutput; an empty one is omitted."""
        offset, size = self.offsets[slot], len(self.contents[slot])
        if size and self.memory:
            lib.call(function + "FromMemory", *args, self.memory, offset, size)
        else:
            lib.call(function, *args, self.address + offset if size else None, size)

    def read(self, slot: int) -> bytes:
        start = self.offsets[slot]
        end = start + len(self.contents[slot])
        if self.map[end : end + GUARD].count(FILL) != GUARD:
            raise CaseError(f"output {slot}: written past the end of its buffer")
        return self.map[start:end]


class Run:
    """One case, from Model_create to the last free."""

    def __init__(
        self,
        lib: Library,
        devices: list[int],
        options: argparse.Namespace,
        case: Case,
        scratch: str,
    ) -> None:
        self.lib, self.options, self.case, self.scratch = lib, options, case, scratch
        self.devices = (P * len(devices))(*devices), len(devices)
        self.stack = ExitStack()
        self.models: dict[int, int] = {}

    def create(self, function: str, *args: Any, stack: ExitStack | None = None) -> int:
        kind = "Event" if "startCompute" in function else function.split("_")[0]
        handle: int = self.lib.get(P, function, *args)
        (stack or self.stack).callback(self.lib.function(f"{kind}_free"), handle)
        return handle

    def outcome(self) -> Outcome:
        case = self.case
        try:
            with self.stack:
                self.place_constants()
                model = self.build(case.main)
                if self.options.device and (missing := self.unsupported(model)):
                    return "unsupported", " ".join(missing)
                if self.options.cache and not case.expect_failure:
                    cache = self.stack.enter_context(tempfile.TemporaryDirectory(dir=self.scratch))
                    self.compile(model, cache)
                    self.execute(self.compile(model, cache))
                else:
                    self.execute(self.compile(model))
        except CallError as error:
            if case.endless:
                expected = error.result.startswith("MISSED_DEADLINE")
            else:
                expected = case.expect_failure and error.function.startswith(MAY_REJECT)
            return ("passed", "") if expected else ("failed", str(error))
        except CaseError as error:
            return "failed", str(error)
        return "passed", ""

    def place_constants(self) -> None:
        self.constants: dict[int, tuple[Arena, int]] = {}
        operands = [o for graph in self.case.subgraphs for o in graph.operands]
        for lifetime in ("CONSTANT_COPY", "CONSTANT_REFERENCE"):
            if group := [o for o in operands if o.lifetime == lifetime]:
                arena = Arena([o.data for o in group])
                arena.open(self, self.options.memory or lifetime == "CONSTANT_REFERENCE")
                self.constants |= {id(o): (arena, slot) for slot, o in enumerate(group)}

    def build(self, graph: Subgraph) -> int:
        if id(graph) in self.models:
            return self.models[id(graph)]
        call = self.lib.call
        # Referenced models come first, so that they are freed after the model that uses them.
        referenced = {
            index: self.build(self.case.referenced[o.array.item()])
            for index, o in enumerate(graph.operands)
            if o.lifetime == "SUBGRAPH"
        }
        model = self.models[id(graph)] = self.create("Model_create")
        for index, o in enumerate(graph.operands):
            unknown = self.options.dynamic_outputs and o.lifetime == "SUBGRAPH_OUTPUT"
            dims = _u32([0] * len(o.dims) if unknown else o.dims)
            kind = OperandType(TYPE_CODES[o.type], len(o.dims), dims, o.scale, o.zero_point)
            call("Model_addOperand", model, ct.byref(kind))
            if o.channel_scales:
                scales = (ct.c_float * len(o.channel_scales))(*o.channel_scales)
                params = ChannelParams(o.channel_dim, len(scales), scales)
                call("Model_setOperandSymmPerChannelQuantParams", model, index, ct.byref(params))
            if id(o) in self.constants:
                arena, slot = self.constants[id(o)]
                arena.bind(self.lib, "Model_setOperandValue", (model, index), slot)
            elif o.lifetime == "NO_VALUE":
                call("Model_setOperandValue", model, index, None, 0)
            elif o.lifetime == "SUBGRAPH":
                call("Model_setOperandValueFromModel", model, index, referenced[index])

        def ends(node: Operation | Subgraph) -> tuple[Any, ...]:
            return len(node.inputs), _u32(node.inputs), len(node.outputs), _u32(node.outputs)

        for op in graph.operations:
            call("Model_addOperation", model, OPERATION_CODES[op.type], *ends(op))
        call("Model_identifyInputsAndOutputs", model, *ends(graph))
        if graph is self.case.main:
            call("Model_relaxComputationFloat32toFloat16", model, self.case.relaxed)
        call("Model_finish", model)
        return model

    def unsupported(self, model: int) -> list[str]:
        operations = self.case.main.operations
        flags = (ct.c_bool * len(operations))()
        self.lib.call("Model_getSupportedOperationsForDevices", model, *self.devices, flags)
        return sorted({op.type for op, supported in zip(operations, flags, strict=True) if not supported})

    def compile(self, model: int, cache: str | None = None) -> int:
        if self.options.device or self.options.entry == "sl":
            compilation = self.create("Compilation_createForDevices", model, *self.devices)
        else:
            compilation = self.create("Compilation_create", model)
        if cache:
            self.lib.call("Compilation_setCaching", compilation, os.fsencode(cache), bytes(32))
        self.lib.call("Compilation_finish", compilation)
        for side, indexes in (("Input", self.case.main.inputs), ("Output", self.case.main.outputs)):
            for what in ("Alignment", "Padding"):
                function = f"Compilation_getPreferredMemory{what}For{side}"
                for i in range(len(indexes)):
                    value = self.lib.get(U32, function, compilation, i)
                    if value.bit_count() != 1:
                        raise CaseError(f"ANeuralNetworks{function} gave {value}, not a power of two")
        return compilation

    def execute(self, compilation: int) -> None:
        lib, case, reusable = self.lib, self.case, self.options.mode == "reusable"
        inputs = Arena([o.data for o in case.inputs])
        # A zero-sized output gets one byte: no buffer at all would mean "omitted".
        outputs = Arena([bytes([FILL]) * max(len(o.data), 1) for o in case.outputs])
        for arena in (inputs, outputs):
            arena.open(self, self.options.memory)
        execution = self.create("Execution_create", compilation)
        lib.call("Execution_setReusable", execution, reusable)
        if case.endless:
            lib.call("Execution_setLoopTimeout", execution, 1_000_000)
        for function, arena in (("Execution_setInput", inputs), ("Execution_setOutput", outputs)):
            for i in range(len(arena.contents)):
                arena.bind(lib, function, (execution, i, None), i)

        for _ in range(2 if reusable else 1):
            outputs.reset()
            self.compute(compilation, execution)
            if case.expect_failure:
                raise CaseError("an invalid model ran without an error")
            for i, operand in enumerate(case.outputs):
                if not operand.ignored and (dims := self.output_dims(execution, i)) != operand.dims:
                    raise CaseError(f"output {i}: dimensions {dims}, expected {operand.dims}")
            results = [outputs.read(i)[: len(o.data)] for i, o in enumerate(case.outputs)]
            if reason := compare(case, results):
                raise CaseError(reason)

    def compute(self, compilation: int, execution: int) -> None:
        mode = self.options.mode
        with ExitStack() as stack:
            if mode == "burst":
                burst = self.create("Burst_create", compilation, stack=stack)
                self.lib.call("Execution_burstCompute", execution, burst)
            elif mode == "async":
                event = self.create("Execution_startCompute", execution, stack=stack)
                self.lib.call("Event_wait", event)
            elif mode == "fenced":
                start = "Execution_startComputeWithDependencies"
                self.lib.call("Event_wait", self.create(start, execution, None, 0, 0, stack=stack))
            else:
                self.lib.call("Execution_compute", execution)

    def output_dims(self, execution: int, index: int) -> list[int]:
        rank = self.lib.get(U32, "Execution_getOutputOperandRank", execution, index)
        if rank > 64:
            raise CaseError(f"output {index}: rank {rank}")
        dims = (U32 * 64)(*[0xFFFFFFFF] * rank)
        if rank:
            self.lib.call("Execution_getOutputOperandDimensions", execution, index, dims)
        return dims[:rank]


def skip_reason(case: Case, options: argparse.Namespace, level: int) -> str | None:
    """Why CTS would not run this case in this configuration."""
    if case.feature_level and FEATURE_LEVELS[case.feature_level] > level:
        return f"needs feature level {case.feature_level}"
    if options.dynamic_outputs and (case.expect_failure or {"IF", "WHILE", "RANK"} & {*case.operations}):
        return "not run with dynamic outputs"
    if options.mode == "fenced" and (case.expect_failure or not all(o.data for o in case.outputs)):
        return "not run fenced"
    return None
