"""Writes a conformance case as a script of calls for capi_fuzzer."""

import enum
import math
import struct

from conformance.codes import OPERATION_CODES, TYPE_CODES

Call = enum.IntEnum(
    "Call",
    "NEW_MODEL ADD_OPERAND SET_VALUE SET_SCALES SET_SUBGRAPH ADD_OPERATION IDENTIFY FINISH COMPILE NEW_EXECUTION "
    "SET_INPUT SET_OUTPUT COMPUTE CONFIGURE",
    start=0,
)
NO_SWAPS = [0, 0, 0, 0]
PADDED_AND_REUSABLE = 3


def counted(values):
    return [len(values), *values]


def passed(data):
    """By pointer, or left out. The fuzzer repeats the pattern to fill the operand."""
    return [0 if data else 1, *counted(data[:128])]


class Script:
    def __init__(self, case, dynamic):
        self.case, self.dynamic = case, dynamic
        self.calls = list(NO_SWAPS)
        self.models = 1
        self.build(case.main)
        self.calls += [Call.COMPILE, 0, *self.execution(), Call.COMPILE, 1, *self.execution()]

    def build(self, graph):
        subgraphs = {
            index: self.build(self.case.referenced[operand.array.item()])
            for index, operand in enumerate(graph.operands)
            if operand.lifetime == "SUBGRAPH"
        }
        self.calls += [Call.NEW_MODEL]
        for index, operand in enumerate(graph.operands):
            computed = operand.lifetime in ("SUBGRAPH_OUTPUT", "TEMPORARY_VARIABLE")
            dims = [] if self.dynamic and computed else operand.dims
            quantization = struct.pack("<fi", operand.scale, operand.zero_point)
            self.calls += [Call.ADD_OPERAND, TYPE_CODES[operand.type], *quantization, *counted(dims)]
            if scales := operand.channel_scales:
                packed = struct.pack(f"<{len(scales)}f", *scales)
                self.calls += [Call.SET_SCALES, index, operand.channel_dim, *counted(packed[:128])]
            if index in subgraphs:
                self.calls += [Call.SET_SUBGRAPH, index, subgraphs[index]]
            elif not computed and operand.lifetime != "SUBGRAPH_INPUT":
                self.calls += [Call.SET_VALUE, index, *passed(operand.data)]
        for operation in graph.operations:
            code = OPERATION_CODES[operation.type]
            self.calls += [Call.ADD_OPERATION, code, *counted(operation.inputs), *counted(operation.outputs)]
        self.calls += [Call.IDENTIFY, *counted(graph.inputs), *counted(graph.outputs), Call.FINISH, self.case.relaxed]
        self.models += 1
        return self.models - 1

    def execution(self):
        calls = [Call.NEW_EXECUTION, Call.CONFIGURE, PADDED_AND_REUSABLE]
        for index, operand in enumerate(self.case.inputs):
            calls += [Call.SET_INPUT, index, *counted([]), *passed(operand.data)]
        for index, operand in enumerate(self.case.outputs):
            calls += [Call.SET_OUTPUT, index, *struct.pack("<H", len(operand.data) or 1), *passed(b"\0")]
        return [*calls, Call.COMPUTE, 0]


def is_small(case):
    return all(
        len(graph.operands) < 250 and max(operand.dims, default=0) < 250 and math.prod(operand.dims) < 2000
        for graph in case.subgraphs
        for operand in graph.operands
    )
