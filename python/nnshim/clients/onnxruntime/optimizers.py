"""Those of ONNX Runtime's basic optimizers that change what the provider is offered, or how it is split."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from nnshim.clients.onnxruntime.plan import Plan, Step
from nnshim.onnx.file import Graph

Q, DQ = "QuantizeLinear", "DequantizeLinear"
_NEVER_FOLDED = (DQ, "Bernoulli", "If", "Loop", "Multinomial", "Scan")
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}
_RESHAPERS = ("Reshape", "Squeeze", "Unsqueeze")
PASS_QUANTIZATION = ("MaxPool", "Slice", "Transpose", *_RESHAPERS)
# The operators that have no CPU kernel, as the chains of steps that define them. The Mul is by the operator's input.
DEFINITIONS = {"HardSwish": ("HardSigmoid", "Mul"), "Mish": ("Softplus", "Tanh", "Mul"), "Swish": ("Sigmoid", "Mul")}


def optimize(plan: Plan) -> None:
    for optimizer in _OPTIMIZERS:
        for step in plan:
            optimizer(plan, step)


def expand(plan: Plan, step: Step) -> Iterator[Step]:
    kinds = DEFINITIONS[step.kind]
    names = [step.input(), *(plan.tensor(step.output) for _ in kinds[1:]), step.output]
    for kind, before, after in zip(kinds, names, names[1:], strict=False):
        yield Step(kind, [step.input(), before] if kind == "Mul" else [before], [after])


def _fuse(plan: Plan, old: list[Step], new: Step) -> None:
    plan.remove(*old)
    plan.add(replace(new, outputs=old[-1].outputs, operators=tuple(i for step in old for i in step.operators)))


def _fold_constants(plan: Plan, step: Step) -> None:
    is_known_shape = step.kind == "Shape" and plan.is_fixed(step.input())
    is_foldable = step.kind not in _NEVER_FOLDED and not step.kind.startswith("Random")
    if is_known_shape or (is_foldable and plan.constants.issuperset(step.reads)):
        plan.remove(step)
        plan.constants.update(step.outputs)
    elif step.kind == "If" and (condition := plan.number(step.input())) is not None:
        _take_branch(plan, step, step.attributes.get("then_branch" if condition else "else_branch"))


def _take_branch(plan: Plan, step: Step, branch: object) -> None:
    """Exporters make an If of a squeeze whose axis may not be of size 1."""
    nodes = [node for node in branch.nodes if node.kind != "Constant"] if isinstance(branch, Graph) else []
    if len(nodes) == 1 and nodes[0].kind in ("Identity", "Squeeze"):
        _fuse(plan, [step], Step(nodes[0].kind, list(nodes[0].inputs[:1]), []))


def _unchanged_input(plan: Plan, step: Step) -> str:
    x = step.input()
    keeps_type = plan.is_fixed(x) and plan.types.get(x) == plan.types.get(step.output)
    if step.kind in ("Identity", "Dropout") or (step.kind == "Expand" and keeps_type):
        return x
    if step.kind in ("Cast", "CastLike") and plan.dtype(x) == plan.dtype(step.output):
        return x
    if step.kind == "Slice":
        bounds = [set(plan.numbers(step.input(index)) or ()) for index in (1, 2, 4)]
        return x if bounds[:2] == [{0}, {2**63 - 1}] and bounds[2] <= {1} else ""
    if step.kind in _NEUTRAL:
        orders = [(x, step.input(1)), (step.input(1), x)][: 1 + (step.kind in ("Add", "Mul"))]
        for kept, other in orders:
            if plan.number(other) == _NEUTRAL[step.kind] and len(plan.sizes(other)) <= len(plan.sizes(kept)):
                return kept
    return ""


def _drop_no_op(plan: Plan, step: Step) -> None:
    if not (x := _unchanged_input(plan, step)):
        return
    if step.output in plan.outputs:
        if step.kind != "Identity" or plan.only_reader(plan.maker(x), "Identity") is not step:
            return
        plan.outputs.add(x)
    plan.remove(step)
    for reader in plan.readers(step.output):
        plan.redirect(reader, step.output, x)


def _fuse_into_conv(plan: Plan, step: Step) -> None:
    conv = plan.maker(step.input(), "Conv")
    if conv is None or plan.only_reader(conv, "Add", "BatchNormalization", "Mul") is not step:
        return
    sizes = plan.sizes(step.input(1))
    is_by_channel = step.kind == "BatchNormalization" or set(sizes[2 - len(plan.sizes(conv.output)) :]) <= {1}
    if is_by_channel and plan.constants.issuperset([*conv.reads[1:], *step.reads[1:]]):
        _fuse(plan, [conv, step], conv)


def _fuse_relu_into_clip(plan: Plan, step: Step) -> None:
    if step.kind == "Relu" and (clip := plan.only_reader(step, "Clip")) and plan.opset >= 11:
        low = plan.number(clip.input(1)) if clip.input(1) else 0
        if low is not None:
            _fuse(
                plan,
                [step, clip],
                Step("Clip", [step.input(), plan.constant(np.array(max(low, 0))), clip.input(2)], []),
            )


def _fuse_pad(plan: Plan, step: Step) -> None:
    if step.kind != "Pad" or (after := plan.only_reader(step, "AveragePool", "Conv", "MaxPool")) is None:
        return
    pads = step.listed("pads") or plan.numbers(step.input(1)) or []
    value = plan.number(step.input(2)) if step.input(2) else step.attributes.get("value", 0)
    is_plain = step.attributes.get("mode", "constant") == "constant" and value == 0 and not step.input(3)
    if not is_plain or min(pads, default=-1) < 0 or any(pads[:2] + pads[len(pads) // 2 :][:2]):
        return
    if after.attributes.get("auto_pad", "NOTSET") != "NOTSET" or after.input() != step.output:
        return
    attributes, origin = after.attributes, after.origin
    if after.kind == "AveragePool":
        if any(after.listed("pads")) and not attributes.get("count_include_pad"):
            return
        attributes, origin = attributes | {"count_include_pad": 1}, "ONNX Runtime fuses the Pad before it"
    _fuse(plan, [step, after], Step(after.kind, [step.input(), *after.inputs[1:]], [], attributes, origin=origin))


def _fuse_matmul_and_add(plan: Plan, step: Step) -> None:
    if step.kind != "MatMul" or (add := plan.only_reader(step, "Add")) is None:
        return
    x, weights = step.input(0), step.input(1)
    bias = add.input(1) if add.input(0) == step.output else add.input(0)
    if not plan.dtype(x).startswith("float") or len(plan.sizes(weights)) != 2 or not plan.sizes(x):
        return
    (*leading, depth), units = plan.sizes(x), plan.sizes(weights)[1]
    if len(leading) == 1:
        if plan.sizes(bias) in ((units,), (1, units), (*leading, 1), (*leading, units)):
            _fuse(plan, [step, add], Step("Gemm", [x, weights, bias], []))
    elif plan.is_fixed(x) and plan.sizes(bias) == (units,):
        rows, results = plan.tensor(x, (math.prod(leading), depth)), plan.tensor(x, (math.prod(leading), units))
        plan.remove(step, add)
        plan.add(_reshape(plan, x, rows))
        plan.add(Step("Gemm", [rows, weights, bias], [results], {}, step.operators + add.operators))
        plan.add(_reshape(plan, results, add.output))


def _reshape(plan: Plan, x: str, y: str) -> Step:
    return Step("Reshape", [x, plan.constant(np.array(plan.sizes(y), np.int64))], [y])


def _fuse_reshapes(plan: Plan, step: Step) -> None:
    chain = [step]
    while (
        step.kind == "Reshape" and (after := plan.only_reader(chain[-1], *_RESHAPERS)) and plan.is_fixed(after.output)
    ):
        if after.input() != chain[-1].output:
            break
        chain.append(after)
    if len(chain) > 1:
        _fuse(plan, chain, _reshape(plan, step.input(), chain[-1].output))


def _chain(plan: Plan, first: Step, *kinds: str) -> list[Step]:
    """The steps from `first` on, if they are of these kinds and each has only the next as its reader."""
    steps = [first]
    for kind in kinds:
        if (after := plan.only_reader(steps[-1], kind)) is None:
            return []
        steps.append(after)
    return steps


def _fuse_layer_normalization(plan: Plan, step: Step) -> None:
    if plan.opset < 17 or step.kind != "ReduceMean" or (centre := plan.only_reader(step, "Sub")) is None:
        return
    readers = {reader.kind: reader for reader in plan.readers(centre.output)}
    if centre.input() != step.input() or set(readers) != {"Pow", "Div"}:
        return
    rest = _chain(plan, readers["Pow"], "ReduceMean", "Add", "Sqrt", "Div", "Mul", "Add")
    if rest and rest[4] is readers["Div"]:
        fused = Step("LayerNormalization", [step.input()], [], origin="ONNX Runtime fuses these nodes into one")
        _fuse(plan, [step, centre, *rest], fused)


def _fuse_gelu(plan: Plan, step: Step) -> None:
    if plan.opset < 20 or step.kind != "Div" or not (steps := _chain(plan, step, "Erf", "Add", "Mul")):
        return
    halves = [
        before for name in steps[-1].inputs if (before := plan.maker(name, "Mul")) and step.input() in before.inputs
    ]
    whole = [*halves[:1], *steps] if halves else _chain(plan, step, "Erf", "Add", "Mul", "Mul")
    if whole:
        _fuse(plan, whole, Step("Gelu", [step.input()], [], origin="ONNX Runtime fuses these nodes into one"))


def _cancel_transposes(plan: Plan, step: Step) -> None:
    if step.kind != "Transpose" or (after := plan.only_reader(step, "Transpose")) is None:
        return
    first, second = step.listed("perm"), after.listed("perm")
    if first and len(first) == len(second) and all(axis in range(len(first)) for axis in first + second):
        order = [first[axis] for axis in second]
        _fuse(
            plan,
            [step, after],
            Step("Identity" if order == sorted(order) else "Transpose", step.inputs, [], {"perm": order}),
        )


def _requantized(plan: Plan, name: str, like: Step, integers: str) -> str:
    stored, again = plan.tensor(integers, plan.sizes(name)), plan.tensor(name)
    plan.add(Step(Q, [name, *like.inputs[1:]], [stored]))
    plan.add(Step(DQ, [stored, *like.inputs[1:]], [again]))
    return again


def _propagate_quantization(plan: Plan, step: Step) -> None:
    """An operator that only moves numbers is put between quantizers, if it has one on either side."""
    if step.kind not in (Q, DQ) or plan.number(step.input(1)) is None or step.input() in plan.constants:
        return
    if step.kind == Q:
        name = step.input()
        while (mover := plan.maker(name, *PASS_QUANTIZATION)) and not plan.maker(name := mover.input(), DQ):
            plan.redirect(mover, name, _requantized(plan, name, step, step.output))
        return
    movers = [reader for reader in plan.readers(step.output) if reader.kind in PASS_QUANTIZATION]
    while movers:
        name = movers.pop().output
        readers = plan.readers(name)
        if not any(reader.kind == Q for reader in readers):
            again = _requantized(plan, name, step, step.input())
            for reader in readers:
                plan.redirect(reader, name, again)
            if name in plan.outputs:
                plan.outputs ^= {name, again}
            movers += [reader for reader in readers if reader.kind in PASS_QUANTIZATION]


def _copy_dequantizers(plan: Plan, step: Step) -> None:
    """Each reader gets its own, so that it can be part of that reader's group."""
    if step.kind == DQ:
        for reader in plan.readers(step.output)[step.output not in plan.outputs :]:
            copy = plan.add(replace(step, inputs=list(step.inputs), outputs=[plan.tensor(step.output)]))
            plan.redirect(reader, step.output, copy.output)


_OPTIMIZERS: tuple[Callable[[Plan, Step], None], ...] = (
    _fold_constants,
    _cancel_transposes,
    _drop_no_op,
    _fuse_relu_into_clip,
    _fuse_pad,
    _fuse_into_conv,
    _fuse_layer_normalization,
    _fuse_gelu,
    _fuse_matmul_and_add,
    _fuse_reshapes,
    _propagate_quantization,
    _copy_dequantizers,
)
