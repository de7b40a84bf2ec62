"""The C API through ctypes, by its exported symbols or by the support library's table."""

from __future__ import annotations

import ctypes as ct
from collections.abc import Callable
from pathlib import Path
from typing import Any

from conformance.codes import FEATURE_LEVELS, RESULTS

P, I32, U32, U64, SIZE = ct.c_void_p, ct.c_int32, ct.c_uint32, ct.c_uint64, ct.c_size_t
# Name after "ANeuralNetworks": (slot in NnApiSLDriverImplFL5, result type, argument types...).
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "Burst_create": (0, I32, P, P),
    "Burst_free": (1, None, P),
    "Compilation_create": (None, I32, P, P),
    "Compilation_createForDevices": (2, I32, P, P, U32, P),
    "Compilation_finish": (3, I32, P),
    "Compilation_free": (4, None, P),
    "Compilation_getPreferredMemoryAlignmentForInput": (5, I32, P, U32, P),
    "Compilation_getPreferredMemoryAlignmentForOutput": (6, I32, P, U32, P),
    "Compilation_getPreferredMemoryPaddingForInput": (7, I32, P, U32, P),
    "Compilation_getPreferredMemoryPaddingForOutput": (8, I32, P, U32, P),
    "Compilation_setCaching": (9, I32, P, P, P),
    "Device_getName": (15, I32, P, P),
    "Event_free": (20, None, P),
    "Event_wait": (22, I32, P),
    "Execution_burstCompute": (23, I32, P, P),
    "Execution_compute": (24, I32, P),
    "Execution_create": (25, I32, P, P),
    "Execution_free": (27, None, P),
    "Execution_getOutputOperandDimensions": (29, I32, P, I32, P),
    "Execution_getOutputOperandRank": (30, I32, P, I32, P),
    "Execution_setInput": (31, I32, P, I32, P, P, SIZE),
    "Execution_setInputFromMemory": (32, I32, P, I32, P, P, SIZE, SIZE),
    "Execution_setLoopTimeout": (33, I32, P, U64),
    "Execution_setOutput": (35, I32, P, I32, P, P, SIZE),
    "Execution_setOutputFromMemory": (36, I32, P, I32, P, P, SIZE, SIZE),
    "Execution_setReusable": (37, I32, P, ct.c_bool),
    "Execution_startCompute": (None, I32, P, P),
    "Execution_startComputeWithDependencies": (39, I32, P, P, U32, U64, P),
    "Memory_createFromFd": (49, I32, SIZE, I32, I32, SIZE, P),
    "Memory_free": (50, None, P),
    "Model_addOperand": (51, I32, P, P),
    "Model_addOperation": (52, I32, P, I32, U32, P, U32, P),
    "Model_create": (53, I32, P),
    "Model_finish": (54, I32, P),
    "Model_free": (55, None, P),
    "Model_getSupportedOperationsForDevices": (58, I32, P, P, U32, P),
    "Model_identifyInputsAndOutputs": (59, I32, P, U32, P, U32, P),
    "Model_relaxComputationFloat32toFloat16": (60, I32, P, ct.c_bool),
    "Model_setOperandSymmPerChannelQuantParams": (62, I32, P, I32, P),
    "Model_setOperandValue": (63, I32, P, I32, P, SIZE),
    "Model_setOperandValueFromMemory": (64, I32, P, I32, P, SIZE, SIZE),
    "Model_setOperandValueFromModel": (65, I32, P, I32, P),
    "_getDevice": (67, I32, U32, P),
    "_getDeviceCount": (68, I32, P),
    "_getRuntimeFeatureLevel": (70, ct.c_int64),
}


class OperandType(ct.Structure):
    _fields_ = (("type", I32), ("dimensionCount", U32), ("dimensions", ct.POINTER(U32)),
                ("scale", ct.c_float), ("zeroPoint", I32))  # fmt: skip


class ChannelParams(ct.Structure):
    _fields_ = (("channelDim", U32), ("scaleCount", U32), ("scales", ct.POINTER(ct.c_float)))


class DriverTable(ct.Structure):
    _fields_ = (("implFeatureLevel", ct.c_int64), ("slots", P * 71))


class CaseError(Exception):
    """The library did something that fails the case."""


class CallError(CaseError):
    def __init__(self, function: str, code: int) -> None:
        self.function = function
        self.result = RESULTS[code] if 0 <= code < len(RESULTS) else str(code)
        super().__init__(f"ANeuralNetworks{function} returned {self.result}")


class Library:
    def __init__(self, path: str, entry: str) -> None:
        dll = ct.CDLL(str(Path(path).resolve()) if Path(path).exists() else path)
        if entry == "sl":
            dll.ANeuralNetworks_getSLDriverImpl.restype = ct.POINTER(DriverTable)
            table = dll.ANeuralNetworks_getSLDriverImpl().contents
            if table.implFeatureLevel < FEATURE_LEVELS[5]:
                raise CaseError(f"implFeatureLevel is {table.implFeatureLevel}, below level 5")
        self.functions: dict[str, Callable[..., int]] = {}
        for name, (slot, *signature) in FUNCTIONS.items():
            if entry == "sl":
                address = None if slot is None else table.slots[slot]
            else:
                address = ct.cast(getattr(dll, "ANeuralNetworks" + name, 0), P).value
            if address:
                self.functions[name] = ct.CFUNCTYPE(*signature)(address)

    def function(self, name: str) -> Callable[..., int]:
        if name not in self.functions:
            raise CaseError(f"the library lacks ANeuralNetworks{name}")
        return self.functions[name]

    def call(self, name: str, *args: Any) -> None:
        if code := self.function(name)(*args):
            raise CallError(name, code)

    def get(self, kind: Any, name: str, *args: Any) -> Any:
        """Call a function whose last parameter receives its result."""
        result = kind()
        self.call(name, *args, ct.byref(result))
        return result.value

    def devices(self) -> dict[str, int]:
        handles = [self.get(P, "_getDevice", i) for i in range(self.get(U32, "_getDeviceCount"))]
        return {self.get(ct.c_char_p, "Device_getName", h).decode(): h for h in handles}
