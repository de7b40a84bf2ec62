"""What the provider is asked about: single steps, and operators together with the quantizers around them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from nnshim.clients.onnxruntime.optimizers import DQ, Q
from nnshim.clients.onnxruntime.plan import Plan, Step
from nnshim.onnx.operators.quantization import QLINEAR

# The operators that form groups. These do so only if the quantization is the same on both sides:
_MOVERS = "Expand Flatten Gather GatherElements MaxPool Reshape Resize Split Squeeze Tile Transpose Unsqueeze"
_ON_ONE = """
    Abs Asin Atan AveragePool Ceil Clip Cos DepthToSpace Elu Exp Floor Gelu GlobalAveragePool GlobalMaxPool HardSigmoid
    HardSwish LRN LeakyRelu Log LogSoftmax LpNormalization Neg Pad ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
    Relu Round Sigmoid Sign Sin Slice Softmax SpaceToDepth Sqrt Tanh
"""
_ON_ALL = """
    Add Concat Conv ConvTranspose Div Gemm InstanceNormalization LayerNormalization MatMul Max Min Mul PRelu Pow Sub
"""
_QUANTIZED_INPUTS: dict[str, int | None] = {
    **dict.fromkeys(f"{_MOVERS} {_ON_ONE}".split(), 1),
    **dict.fromkeys(_ON_ALL.split()),
    "BatchNormalization": 3,
}
_MAPPED = ("Add", "AveragePool", "Conv", "MatMul", "Mul", "Sigmoid")  # the QLinear operators that the provider has


class Operand(NamedTuple):
    name: str = ""
    scale: str = ""  # if it is quantized
    zero_point: str = ""

    @classmethod
    def of(cls, name: str, step: Step, scale: int = 1) -> Operand:
        return cls(name, step.input(scale), step.input(scale + 1))


@dataclass(eq=False)
class Unit:
    kind: str  # of the float operator, if it computes one on quantized tensors
    step: Step
    members: list[Step]
    inputs: list[Operand]
    outputs: list[Operand]

    @property
    def is_group(self) -> bool:
        return len(self.members) > 1

    @property
    def is_quantized(self) -> bool:
        return self.is_group or self.kind != self.step.kind

    def input(self, index: int = 0) -> Operand:
        return self.inputs[index] if index < len(self.inputs) else Operand()

    @property
    def reads(self) -> list[str]:
        made = {name for step in self.members for name in step.outputs}
        return [name for step in self.members for name in step.reads if name not in made]


def units_of(plan: Plan) -> list[Unit]:
    groups: list[Unit] = []
    grouped: set[Step] = set()
    for step in plan:
        if step not in grouped and (group := _group(plan, step)) and grouped.isdisjoint(group.members):
            groups.append(group)
            grouped.update(group.members)
    return groups + [single(step) for step in plan if step not in grouped]


def single(step: Step) -> Unit:
    kind, inputs, outputs = step.kind, list(map(Operand, step.inputs)), list(map(Operand, step.outputs))
    if kind == DQ:
        inputs = [Operand.of(step.input(), step)]
    elif kind == Q:
        inputs, outputs = inputs[:1], [Operand.of(step.output, step)]
    elif (form := QLINEAR.get(kind)) and form.kind in _MAPPED:
        quantized = [Operand.of(step.input(index), step, index + 1) for index in range(0, form.result, 3)]
        inputs, outputs = quantized + inputs[form.result + 2 :], [Operand.of(step.output, step, form.result)]
        kind = form.kind
    return Unit(kind, step, [step], inputs, outputs)


def _group(plan: Plan, step: Step) -> Unit | None:
    if step.kind not in _QUANTIZED_INPUTS:
        return None
    wanted = [name for name in step.inputs[: _QUANTIZED_INPUTS[step.kind]] if name]
    before = [found for name in wanted if (found := plan.maker(name, DQ))]
    clamp = plan.only_reader(step, "Relu", "Clip")
    clamps = [clamp] if clamp and _is_redundant(plan, clamp) else []
    results = [name for name in (clamps or [step])[0].outputs if name]
    after = [reader for name in results for reader in plan.readers(name)]
    if not wanted or len(before) < len(wanted) or len(after) != len(results) or not plan.outputs.isdisjoint(results):
        return None
    if not after or any(reader.kind != Q for reader in after):
        return None
    if plan.dtype(before[0].input()) != plan.dtype(after[0].output):
        return None
    if step.kind in _MOVERS.split() and any(_scales(plan, q) != _scales(plan, before[0]) for q in after):
        return None
    inputs = [*(Operand.of(dq.input(), dq) for dq in before), *map(Operand, step.inputs[len(before) :])]
    members = [*dict.fromkeys(before), step, *clamps, *after]
    return Unit(step.kind, step, members, inputs, [Operand.of(q.output, q) for q in after])


def _scales(plan: Plan, step: Step) -> tuple[float | None, float]:
    return plan.number(step.input(1)), plan.number(step.input(2)) or 0


def _is_redundant(plan: Plan, clamp: Step) -> bool:
    """Whether the quantizer after a Relu or a Clip saturates first."""
    if (quantizer := plan.only_reader(clamp, Q)) is None:
        return False
    scale, zero_point = _scales(plan, quantizer)
    lowest = -128 if plan.dtype(quantizer.output) == "int8" else 0
    if clamp.kind == "Relu" or scale is None:
        return zero_point == lowest
    low, high = plan.number(clamp.input(1)), plan.number(clamp.input(2))
    saturates_below = low is None or low <= (lowest + 0.5 - zero_point) * scale
    return saturates_below and (high is None or high >= (lowest + 254.5 - zero_point) * scale)
