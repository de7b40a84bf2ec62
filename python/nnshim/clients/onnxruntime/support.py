"""Why the NNAPI provider refuses a unit, or takes it and then fails."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

from nnshim.clients.onnxruntime.optimizers import DQ, Q
from nnshim.clients.onnxruntime.plan import Plan
from nnshim.clients.onnxruntime.units import Operand, Unit
from nnshim.findings import Finding
from nnshim.importing.shapes import text

Findings = Iterator[Finding]
FLEXIBLE = "flexible"

# By the feature level from which the provider takes them.
_OPERATORS = {
    1: """Add BatchNormalization Clip Concat DepthToSpace DequantizeLinear Flatten Floor Gemm Identity LeakyRelu MatMul
          Mul Relu Reshape Sigmoid Tanh Unsqueeze""",
    2: """AveragePool Conv Div GlobalAveragePool GlobalMaxPool LRN MaxPool ReduceMean Slice Softmax Squeeze Sub
          Transpose""",
    3: "Abs Cast Exp Gather Log Max Min Neg PRelu Pad Pow QuantizeLinear Resize Sin Split Sqrt",
    4: "Elu",
}
LEVELS = {kind: level for level, kinds in _OPERATORS.items() for kind in kinds.split()}
GROUPS = ("Add", "AveragePool", "Concat", "Conv", "Gemm", "MatMul", "Mul", "Reshape", "Resize", "Softmax", "Transpose")
# These take bytes without being told their scale, so the bytes must come from within the same partition.
ON_BYTES = ("Concat", "MaxPool", "Resize", "Transpose")
_FIRST_OPSETS = dict.fromkeys(("Add", "BatchNormalization", "Div", "Gemm", "Mul", "Pow", "Sub"), 7)
_FIRST_OPSETS |= {"Cast": 6, "Pad": 11, "Reshape": 5, "Resize": 11, "Slice": 10}
_BINARY = ("Add", "Div", "Max", "Min", "Mul", "PRelu", "Pow", "Sub")
_ON_IMAGES = ("AveragePool", "Conv", "DepthToSpace", "GlobalAveragePool", "GlobalMaxPool", "LRN", "MaxPool", "Resize")
_ANY_RANK = ("Cast", "Gemm", "Identity", "MatMul", "Softmax", "Split")
_TAKE_SCALARS = (*_BINARY, "Clip", "Elu", "Relu", Q, DQ)
# The inputs that must be constants.
_PARAMETERS = {
    "BatchNormalization": ("scale", "bias", "mean", "variance"),
    "Clip": ("min", "max"),
    "Conv": ("weights",),
    "Pad": ("pads", "value"),
    "ReduceMean": ("axes",),
    "Reshape": ("shape",),
    "Resize": ("", "scales", "sizes"),
    "Slice": ("starts", "ends", "axes", "steps"),
    "Split": ("split",),
    "Squeeze": ("axes",),
    "Unsqueeze": ("axes",),
}


def finding(
    id_: str, rule: str, operand: str = "", value: object = "", *, level: int | None = None, fix: str = ""
) -> Finding:
    return Finding("provider", rule, operand, str(value), fix, level, id_)


def _fatal(id_: str, rule: str, since: int = 1) -> Finding:
    return finding(id_, rule)._replace(fatal=True, since=since)


def findings(plan: Plan, unit: Unit) -> list[Finding]:
    kind, origin = unit.kind, unit.step.origin
    if kind not in LEVELS or not unit.outputs:
        found = [finding("operator", f"the provider has no {kind}")]
    elif flexible := [x.name for x in unit.inputs if x.name and not plan.is_fixed(x.name)]:
        found = [finding(FLEXIBLE, "the provider takes only fixed shapes", "its input", text(plan.shape(flexible[0])))]
    else:
        check = _Check(plan, unit)
        found = [*check.versions(), *check.types(), *check.ranks(), *check.parameters()]
        if all(each.level or each.fatal for each in found) and kind in _OWN_RULES:
            found += _OWN_RULES[kind](check)
    found = [each if each.id == FLEXIBLE else each._replace(id=f"{each.id}/{kind}") for each in found]
    return [each._replace(rule=f"{each.rule} ({origin})") for each in found] if origin else found


def cause(found: Finding) -> str:
    """The part of an id that is the same for every operator."""
    return found.id.partition("/")[0]


class _Check:
    """The rules, for a unit whose operator the provider maps and whose inputs' shapes are fixed."""

    def __init__(self, plan: Plan, unit: Unit) -> None:
        self.plan, self.unit, self.kind, self.step = plan, unit, unit.kind, unit.step
        self.shape, self.dtype = plan.sizes(unit.input().name), plan.dtype(unit.input().name)

    def get(self, attribute: str, default: object = 0) -> Any:
        """A damaged file may hold anything, so what is not of the default's type counts as the default."""
        found = self.step.attributes.get(attribute)
        return found if isinstance(found, type(default)) else default

    def sizes(self, index: int) -> tuple[int, ...]:
        return self.plan.sizes(self.unit.input(index).name)

    def numbers(self, index: int) -> list[Any]:
        return self.plan.numbers(self.unit.input(index).name) or []

    def is_constant(self, index: int) -> bool:
        return self.unit.input(index).name in self.plan.constants

    def encoding(self, operand: Operand) -> tuple[float | None, float]:
        return self.plan.number(operand.scale), self.plan.number(operand.zero_point) or 0

    def unless(self, attribute: str, *allowed: object, default: object = None) -> Findings:
        if (found := self.get(attribute, allowed[0] if default is None else default)) not in allowed:
            rule = f"the provider takes {self.kind} only with {' or '.join(map(str, allowed))}"
            yield finding(attribute, rule, attribute, found)

    def versions(self) -> Findings:
        level = 2 if self.kind == "Resize" and self.dtype == "uint8" else LEVELS[self.kind]
        if level > 1:
            yield finding("level", f"the provider takes {self.kind} from feature level {level}", level=level)
        if self.plan.opset < (first := _FIRST_OPSETS.get(self.kind, 1)):
            yield finding("opset", f"the provider takes {self.kind} from opset {first}", "the opset", self.plan.opset)

    def types(self) -> Findings:
        if self.unit.is_group and self.kind not in GROUPS:
            yield finding("group", f"the provider has no {self.kind} between {DQ} and {Q}")
        elif self.unit.is_quantized or self.kind in (Q, DQ):
            yield from self._quantization()
        else:
            allowed = ["float32", *["uint8"] * (self.kind in ON_BYTES), *["int32"] * (self.kind == "Cast")]
            for index in range(1 + (self.kind == "Pow")):
                if (dtype := self.plan.dtype(self.unit.input(index).name)) not in allowed:
                    yield finding(
                        "type", f"the provider takes {self.kind} on {' or '.join(allowed)}", f"input {index}", dtype
                    )

    def _quantization(self) -> Findings:
        plan, is_weighted = self.plan, self.kind in ("Conv", "Gemm", "MatMul")
        inputs = self.unit.inputs[: 2 if is_weighted else None]
        operands = {f"input {index}": x for index, x in enumerate(inputs)} | {"its output": self.unit.outputs[0]}
        for label, (name, scale, zero_point) in operands.items():
            dtype, is_by_channel = plan.dtype(name), math.prod(plan.sizes(scale)) > 1
            if not scale:
                continue
            if not plan.constants.issuperset(filter(None, (scale, zero_point))):
                yield finding("scale", "the provider needs a constant scale and zero point")
            elif plan.dtype(scale) != "float32":
                yield finding("type", "the provider takes scales in float32", "a scale", plan.dtype(scale))
            elif is_weighted and label == "input 1" and dtype == "int8":
                yield from self._signed_weights(is_by_channel, any(plan.numbers(zero_point) or ()))
            elif dtype != "uint8":
                yield finding("signed", "the provider takes quantized tensors only as uint8", label, dtype)
                return
            elif self.get("block_size") and plan.sizes(scale)[:1] == (1,) and is_by_channel:
                yield _fatal("blocks", "the provider takes it, but ignores the blocks and gives wrong values")
            elif is_by_channel:
                yield finding("by-channel", "the provider takes a scale for each channel only on int8 weights")

    def _signed_weights(self, is_by_channel: bool, is_offset: bool) -> Findings:
        if is_offset:
            yield finding("signed", "the provider takes int8 weights only with a zero point of 0")
        if is_by_channel and self.kind == "MatMul":
            yield finding("by-channel", "the provider takes MatMul's weights only with one scale")
        elif is_by_channel:
            yield finding("by-channel-level", "a scale for each channel needs feature level 3", level=3)
            if self.kind == "Gemm":
                yield _fatal(
                    "by-channel", "the provider takes a Gemm with a scale for each channel, and fails to load it", 3
                )

    def ranks(self) -> Findings:
        lowest = 4 if self.kind in _ON_IMAGES else int(self.kind not in _TAKE_SCALARS)
        for index in range(0 if self.kind in _ANY_RANK else 1 + (self.kind in _BINARY)):
            if not lowest <= (rank := len(self.sizes(index))) <= 4:
                allowed = "rank 4" if lowest == 4 else f"rank {lowest} to 4"
                yield finding("rank", f"the provider takes {self.kind} at {allowed}", f"input {index}", f"rank {rank}")

    def parameters(self) -> Findings:
        for index, label in enumerate(_PARAMETERS.get(self.kind, ()), 1):
            if label and self.unit.input(index).name and not self.is_constant(index):
                yield finding("constant", f"the provider needs {self.kind}'s {label} as a constant")

    def conv(self) -> Findings:
        if any(dilation != 1 for dilation in self.step.listed("dilations")):
            yield finding("dilation-level", "a dilated Conv needs feature level 3", level=3)
            if self.get("group", 1) != 1 and self.sizes(1)[1:2] != (1,):
                yield finding("dilation", "the provider has no dilated Conv in groups")
        if self.unit.is_quantized and self.unit.input(2).name and not self.is_constant(2):
            yield finding("constant", "the provider needs a quantized Conv's bias as a constant")

    def pool(self) -> Findings:
        for attribute in ("count_include_pad", "ceil_mode", "storage_order"):
            yield from self.unless(attribute, 0)
        yield from self.unless("dilations", [1, 1])
        if len(self.unit.outputs) != 1:
            yield finding("indices", "the provider's MaxPool gives no indices")
        elif self.unit.is_quantized and self.encoding(self.unit.input()) != self.encoding(self.unit.outputs[0]):
            yield finding("requantizes", "the provider needs the same scale and zero point before and after a pool")

    def matmul(self) -> Findings:
        a, b = self.shape, self.sizes(1)
        if len(a) == len(b) == 2:
            if not self.is_constant(1):
                yield finding("constant", "the provider multiplies a matrix only by a constant")
        elif self.unit.is_quantized:
            yield finding("batches", "the provider takes a quantized MatMul only on matrices")
        elif min(len(a), len(b)) < 3 or a[:-2] != b[:-2]:
            rule = "the provider takes MatMul on matrices, or on batches of one shape"
            yield finding("batches", rule, "their shapes", f"{text(a)} and {text(b)}")
        else:
            yield finding("batches-level", "a batched MatMul needs feature level 3", level=3)

    def gemm(self) -> Findings:
        for attribute, allowed in (("transA", 0), ("alpha", 1.0), ("beta", 1.0)):
            yield from self.unless(attribute, allowed)
        if len(self.shape) != 2 or len(self.sizes(1)) != 2:
            yield finding("rank", "the provider takes Gemm on matrices")
            return
        if not self.get("transB") and not self.is_constant(1):
            yield finding("constant", "without transB, the provider needs Gemm's weights as a constant")
        if self.unit.input(2).name:
            bias, units = self.sizes(2), self.sizes(1)[not self.get("transB")]
            if bias[-1:] != (units,) or math.prod(bias) != units:
                yield finding("bias", "the provider takes a bias of one number for each unit", "input 2", text(bias))
            elif len(bias) > 1:
                yield finding("bias-level", "a bias of rank 2 needs feature level 2", level=2)

    def clip(self) -> Findings:
        low, high = (
            next(iter(self.numbers(i)), self.get(name, end))
            for i, name, end in ((1, "min", -math.inf), (2, "max", math.inf))
        )
        if (low, high) not in ((0, 6), (-1, 1)):
            yield finding("range", "the provider clips only to [0, 6] or [-1, 1]", "the range", f"[{low:g}, {high:g}]")

    def concat(self) -> Findings:
        operands = (*self.unit.inputs, *self.unit.outputs)
        if self.unit.is_quantized and len(set(map(self.encoding, operands))) > 1:
            yield finding("requantizes-level", "joining tensors of different scales needs feature level 3", level=3)

    def probabilities(self) -> Findings:
        if self.unit.is_quantized and (found := self.encoding(self.unit.outputs[0])) != (1 / 256, 0):
            rule = f"the provider needs a scale of 1/256 and a zero point of 0 after {self.kind}"
            yield finding("requantizes", rule, "its output's scale", f"{found[0]:g}" if found[0] else "not one number")

    def softmax(self) -> Findings:
        yield from self.probabilities()
        rank = len(self.shape)
        if self.plan.opset >= 13 and rank > 4:
            yield finding("rank", "the provider takes Softmax at rank 1 to 4", "input 0", f"rank {rank}")
        elif self.plan.opset >= 13 and (rank not in (2, 4) or self.get("axis", 1) not in (-1, rank - 1)):
            yield finding("axis-level", "below feature level 3, Softmax is on the last of 2 or 4 axes", level=3)

    def resize(self) -> Findings:
        yield from self.unless("mode", "nearest", "linear")
        for attribute, allowed in (("exclude_outside", 0), ("antialias", 0), ("keep_aspect_ratio_policy", "stretch")):
            yield from self.unless(attribute, allowed)
        if self.step.listed("axes"):
            yield finding("axes", "the provider takes Resize only without axes")
        mapping = "coordinate_transformation_mode"
        if self.get("mode", "nearest") == "linear":
            yield from self.unless(mapping, "half_pixel", "align_corners", "asymmetric")
            if self.get(mapping, "half_pixel") != "asymmetric":
                yield finding("mapping-level", "half_pixel and align_corners need feature level 4", level=4)
        else:
            yield from self.unless(mapping, "asymmetric", default="half_pixel")
            yield from self.unless("nearest_mode", "floor", default="round_prefer_floor")
        same = [a == b for a, b in zip(self.shape, self.plan.sizes(self.step.output), strict=False)]
        if len(same) == 4 and not (same[0] and (same[1] or same[3])):
            yield finding("axes", "the provider resizes only an image's height and width")
        elif same[1:2] == [True]:
            yield finding("layout-level", "resizing with the channels first needs feature level 3", level=3)

    def reshape(self) -> Findings:
        if self.get("allowzero") and 0 in self.numbers(1):
            yield finding("empty", "the provider does not reshape to a size of 0")

    def slice(self) -> Findings:
        if 0 in self.shape:
            yield finding("empty", "the provider does not slice an empty tensor")
        elif 0 in self.plan.sizes(self.step.output):
            yield _fatal("empty", "the provider takes a Slice whose result is empty, and the run then fails")

    def split(self) -> Findings:
        shapes = {self.plan.sizes(name) for name in self.step.outputs}
        if len(shapes) > 1:
            yield finding("uneven", "the provider splits only into equal parts")
        elif any(0 in shape for shape in shapes):
            yield _fatal("empty", "the provider takes a Split of an empty tensor, and the run then fails")

    def gather(self) -> Findings:
        if not self.is_constant(1) and (dtype := self.plan.dtype(self.step.input(1))) != "int32":
            yield finding("indices", "the provider takes indices that are int32 or constant", "input 1", dtype)
        elif min(self.numbers(1), default=0) < 0:
            yield _fatal("negative", "the provider takes a Gather with a negative index, and the run then fails")
        elif len(self.shape) == 1 and not self.sizes(1):
            yield _fatal("scalar", "the provider gives a scalar from a vector the wrong rank, and loading fails")

    def pad(self) -> Findings:
        yield from self.unless("mode", "constant")
        if min(self.numbers(1), default=0) < 0:
            yield finding("negative", "the provider's Pad does not crop")
        elif self.step.input(3):
            yield _fatal("axes", "the provider takes a Pad with axes, and fails to load it")

    def cast(self) -> Findings:
        if (dtype := self.plan.dtype(self.step.output)) not in ("float32", "int32"):
            yield finding("type", "the provider casts to float32 or int32", "its output", dtype)

    def extreme(self) -> Findings:
        if len(self.unit.inputs) != 2:
            yield finding("inputs", f"the provider takes {self.kind} of two inputs")


_OWN_RULES: dict[str, Callable[[_Check], Findings]] = {
    "AveragePool": _Check.pool,
    "Cast": _Check.cast,
    "Clip": _Check.clip,
    "Concat": _Check.concat,
    "Conv": _Check.conv,
    "DepthToSpace": lambda check: check.unless("mode", "DCR"),
    "Gather": _Check.gather,
    "Gemm": _Check.gemm,
    "MatMul": _Check.matmul,
    "Max": _Check.extreme,
    "MaxPool": _Check.pool,
    "Min": _Check.extreme,
    "Pad": _Check.pad,
    "ReduceMean": lambda check: check.unless("noop_with_empty_axes", 0),
    "Reshape": _Check.reshape,
    "Resize": _Check.resize,
    "Sigmoid": _Check.probabilities,
    "Slice": _Check.slice,
    "Softmax": _Check.softmax,
    "Split": _Check.split,
}
