"""Rules that spell out the functions which the provider lacks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from nnshim.fixing.gelu_fit import EXACT, REACH, TANH
from nnshim.fixing.protocol import DeclinedError
from nnshim.importing.values import from_front
from nnshim.onnx.fixes.site import Operand, Site, is_float, rule
from nnshim.onnx.masks import guards_softmax_in_vain


def _relu6(site: Site, x: str) -> str:
    return site.add("Clip", x, 0.0, 6.0) if site.opset >= 11 else site.add("Clip", x, min=0.0, max=6.0)


def _scaled(site: Site, x: str, factor: float) -> str:
    return x if math.isclose(factor, 1, rel_tol=1e-6) else site.add("Mul", x, factor)


def _gate(site: Site, slope: float, offset: float) -> str:
    return site.add("Mul", _relu6(site, site.add("Add", _scaled(site, site.input(), 6 * slope), 6 * offset)), 1 / 6)


@rule("hard-sigmoid", "spell HardSigmoid out with Add, Clip and Mul", "HardSigmoid", "operator", is_float)
def hard_sigmoid(site: Site) -> str:
    return _gate(site, site.node.real("alpha", 0.2), site.node.real("beta", 0.5))


@rule("hard-swish", "spell HardSwish out with Add, Clip and Mul", "HardSwish", "operator", is_float)
def hard_swish(site: Site) -> str:
    return site.add("Mul", site.input(), _gate(site, 1 / 6, 0.5))


def _logit(site: Site, x: str, terms: Sequence[float], stretch: float = 1, gain: float = 1) -> str:
    """`gain` times the logit of the normal distribution at `stretch * x`."""
    u = _relu6(site, site.add("Mul", site.add("Mul", x, 6 * (stretch / REACH) ** 2), x))
    p: Operand = terms[0] * stretch * gain
    for term in terms[1:]:
        p = site.add("Add", site.add("Mul", u, p), term * stretch * gain)
    return site.add("Mul", x, p)


@rule("gelu", "spell Gelu out with Mul, Add and Sigmoid", "Gelu", "operator", is_float)
def gelu(site: Site) -> str:
    terms = TANH if site.node.word("approximate", "none", "tanh") == "tanh" else EXACT
    return site.add("Mul", site.input(), site.add("Sigmoid", _logit(site, site.input(), terms)))


@rule("erf", "spell Erf out with Mul, Add and Tanh", "Erf", "operator", is_float)
def erf(site: Site) -> str:
    return site.add("Tanh", _logit(site, site.input(), EXACT, math.sqrt(2), 0.5))


def _mean(site: Site, x: str, axes: list[int], keeps: int = 1) -> str:
    if site.opset >= 18:
        return site.add("ReduceMean", x, axes, keepdims=keeps)
    return site.add("ReduceMean", x, axes=axes, keepdims=keeps)


@rule(
    "normalization",
    "spell a normalization out with ReduceMean, Mul, Sqrt and Div",
    "InstanceNormalization LayerNormalization RMSNormalization",
    "operator",
    lambda site: is_float(site) and not any(site.node.outputs[1:]),
)
def normalization(site: Site) -> str:
    """The square is a Mul. With a Pow, ONNX Runtime would fuse the nodes again."""
    x, rank = site.input(), len(site.shape(site.input()))
    parameters = [name for name in (site.input(1), site.input(2)) if name]
    if site.kind == "InstanceNormalization":
        axes, parameters = list(range(2, rank)), [site.reshape(name, [-1] + [1] * (rank - 2)) for name in parameters]
    else:
        axes = list(range(site.axis(-1), rank))
    centred = x if site.kind == "RMSNormalization" else site.add("Sub", x, _mean(site, x, axes))
    variance = _mean(site, site.add("Mul", centred, centred), axes)
    y = site.add("Div", centred, site.add("Sqrt", site.add("Add", variance, site.node.real("epsilon", 1e-5))))
    for kind, parameter in zip(("Mul", "Add"), parameters, strict=False):
        y = site.add(kind, y, parameter)
    return y


@rule(
    "square",
    "square with Mul in place of Pow",
    "Pow",
    "operator type",
    lambda site: is_float(site) and site.data(site.input(1)).ravel().tolist() == [2] and site.shape(site.input()),
)
def square(site: Site) -> str:
    return site.add("Mul", site.input(), site.input())


@rule(
    "softmax-guard",
    "drop the test for NaN after a Softmax whose mask is finite",
    "Where",
    "operator",
    lambda site: guards_softmax_in_vain(site.graph, site.node),
)
def softmax_guard(site: Site) -> str:
    return site.input(2)


@rule("clip", "clip with Max and Min", "Clip", "range constant", is_float)
def clip(site: Site) -> str:
    y = site.input()
    for kind, index, name in (("Max", 1, "min"), ("Min", 2, "max")):
        if site.input(index) or name in site.node.attributes:
            y = site.add(kind, y, site.input(index) or site.node.real(name))
    return y


def _softplus(site: Site, x: str) -> str:
    tail = site.add("Log", site.add("Add", site.add("Exp", site.add("Neg", site.add("Abs", x))), 1.0))
    return site.add("Add", site.add("Relu", x), tail)


def _in_pairs(kind: str, site: Site, _: str) -> str:
    return reduce(partial(site.add, kind), site.node.inputs)


_FORMULAS: dict[str, Callable[[Site, str], str]] = {
    "Ceil": lambda site, x: site.add("Neg", site.add("Floor", site.add("Neg", x))),
    "Max": partial(_in_pairs, "Max"),
    "Min": partial(_in_pairs, "Min"),
    "Mish": lambda site, x: site.add("Mul", x, site.add("Tanh", _softplus(site, x))),
    "Reciprocal": lambda site, x: site.add("Div", 1.0, x),
    "Softplus": _softplus,
    "Softsign": lambda site, x: site.add("Div", x, site.add("Add", site.add("Abs", x), 1.0)),
    "Sum": partial(_in_pairs, "Add"),
    "Swish": lambda site, x: site.add("Mul", x, site.add("Sigmoid", _scaled(site, x, site.node.real("alpha", 1.0)))),
}


@rule(
    "formula", "spell a function out with those that the provider has", " ".join(_FORMULAS), "operator inputs", is_float
)
def formula(site: Site) -> str:
    return _FORMULAS[site.kind](site, site.input())


@rule(
    "sum", "take a sum as a mean times the count", "ReduceL1 ReduceL2 ReduceSum ReduceSumSquare", "operator", is_float
)
def sums(site: Site) -> str:
    x, shape = site.input(), site.shape(site.input())
    axes = [from_front(axis, len(shape)) for axis in site.listed("axes", 1) or range(len(shape))]
    if (site.node.integer("noop_with_empty_axes", 0) and not site.listed("axes", 1)) or 0 in shape:
        raise DeclinedError("it sums nothing")
    if site.kind != "ReduceSum":
        x = site.add("Abs", x) if site.kind == "ReduceL1" else site.add("Mul", x, x)
    total = _scaled(site, _mean(site, x, axes, site.node.integer("keepdims", 1)), float(np.prod(np.take(shape, axes))))
    return site.add("Sqrt", total) if site.kind == "ReduceL2" else total
