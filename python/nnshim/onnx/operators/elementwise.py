"""Operators that map each element on its own."""

from __future__ import annotations

import math
from functools import partial, reduce

import numpy as np

from nnshim.codes import OperationCode as Code
from nnshim.errors import InvalidError, UnsupportedError
from nnshim.importing import formula
from nnshim.importing.formula import NO_ACTIVATION
from nnshim.importing.values import BOOL, DTYPES, FLOAT32, FLOATS, INT32, QUANTIZED, Value
from nnshim.onnx.scope import Op, Translator
from nnshim.onnx.tensors import TensorType, dtype_name, new_value

# Abramowitz and Stegun's formula 7.1.26, which is within 1.5e-7.
_ERF_RATE, _ERF_TERMS = 0.3275911, (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)
CLAMPS = {(0.0, math.inf): Code.RELU, (0.0, 6.0): Code.RELU6, (-1.0, 1.0): Code.RELU1}


def in_float32(translator: Translator) -> Translator:
    """For a formula whose steps would lose too much in float16."""

    def translate(op: Op) -> Value:
        x = op.floats()
        wide = [a and (op.f.cast(a, Value(FLOAT32)) if a.code in FLOATS else a) for a in op.arguments]
        return op.f.cast(op.call(translator, wide), x)

    return translate


def _operands(op: Op) -> tuple[Value, Value]:
    a, b = op.input(0), op.input(1)
    if op.node.integer("broadcast", 0) and "axis" in op.node.attributes:  # before opset 7
        b = op.reshape(b, op.sizes(b) + [1] * min(op.rank(a), op.rank(a) - op.rank(b) - op.node.integer("axis")))
    return a, b


def _arithmetic(code: Code, op: Op) -> Value:
    a, b = _operands(op)
    if a.code in FLOATS or op.encoding:
        return op.compute(code, a, b, NO_ACTIVATION)
    # Narrow integers wrap, where quantized numbers would saturate.
    x, y = (op.f.cast(value, Value(INT32)) if value.code in QUANTIZED else value for value in (a, b))
    return op.f.cast(op.compute(Code.TRUNCATE_DIV if code == Code.DIV else code, x, y, NO_ACTIVATION), a)


def _mod(op: Op) -> Value:
    (a, b), f = _operands(op), op.f
    if not op.node.integer("fmod", 0):
        return f(Code.FLOOR_MOD, a, b)
    remainder = f(Code.FLOOR_MOD, f(Code.ABS, a), f(Code.ABS, b))
    return f(Code.SELECT, f(Code.LESS, a, 0), f(Code.NEG, remainder), remainder)


def _pow(op: Op) -> Value:
    (base, exponent), f = _operands(op), op.f
    if exponent.data is not None and exponent.data.size == 1 and exponent.data.ndim <= len(base.shape or ()):
        if exponent.data.item() == 2:
            return f(Code.MUL, base, base)
        if exponent.data.item() == 3:
            return f(Code.MUL, f(Code.MUL, base, base), base)
    working = exponent if exponent.code in FLOATS and base.code not in FLOATS else base
    return f.cast(f(Code.POW, f.cast(base, working), f.cast(exponent, working)), base)


def _variadic(code: Code, op: Op) -> Value:
    return reduce(partial(op.f, code), op.inputs())


def _direct(code: Code, op: Op) -> Value:
    return op.f(code, *op.inputs())


def _activation(code: Code, op: Op) -> Value:
    return op.compute(code, op.floats())


def clamp(op: Op, x: Value, low: float, high: float) -> Value:
    if x.code in FLOATS and (code := CLAMPS.get((low, high))):
        return op.f(code, x)
    x = x if low == -math.inf else op.f(Code.MAXIMUM, x, low)
    return x if high == math.inf else op.f(Code.MINIMUM, x, high)


def clip_bounds(op: Op) -> tuple[float, float] | None:
    """Of a Relu or a Clip; None unless they are constants."""
    if op.node.kind == "Relu":
        return 0, math.inf
    bounds = [op.node.real("min", -math.inf), op.node.real("max", math.inf)]
    for side, given in enumerate((op.optional(1), op.optional(2))):
        if given is not None:
            if given.data is None or given.data.size != 1:
                return None
            bounds[side] = given.data.item()
    return bounds[0], bounds[1]


def _clip(op: Op) -> Value:
    x = op.input()
    if (bounds := clip_bounds(op)) and (x.code in FLOATS or op.node.kind == "Relu"):
        return clamp(op, x, *bounds)
    for code, bound in ((Code.MAXIMUM, op.optional(1)), (Code.MINIMUM, op.optional(2))):
        x = x if bound is None else op.f(code, x, bound)
    return x


def hard_sigmoid_line(op: Op) -> tuple[float, float]:
    return op.node.real("alpha", 0.2), op.node.real("beta", 0.5)


def _hard_sigmoid(op: Op) -> Value:
    slope, offset = hard_sigmoid_line(op)
    return clamp(op, op.f(Code.ADD, op.f(Code.MUL, op.floats(), slope), offset), 0, 1)


def _elu(op: Op) -> Value:
    x, f, alpha = op.floats(), op.f, op.node.real("alpha", 1.0)
    if alpha >= 0:
        return f.move(Code.ELU, x, alpha)
    return f(Code.SELECT, f(Code.LESS, x, 0), f(Code.MUL, f.move(Code.ELU, x, 1.0), alpha), x)


def _softplus(op: Op) -> Value:
    """As max(x, 0) + log1p(exp(-|x|)), which does not overflow."""
    x, f = op.floats(), op.f
    small = f(Code.EXP, f(Code.NEG, f(Code.ABS, x)))
    series = f(Code.MUL, small, f(Code.SUB, 1, f(Code.MUL, small, 0.5)))
    tail = f(Code.SELECT, f(Code.LESS, small, 4e-3), series, f(Code.LOG, f(Code.ADD, small, 1)))
    return f(Code.ADD, f(Code.RELU, x), tail)


def _erf(op: Op) -> Value:
    x, f = op.floats(), op.f
    t = f(Code.DIV, 1, f(Code.ADD, f(Code.MUL, f(Code.ABS, x), _ERF_RATE), 1))
    series = f(Code.MUL, t, _ERF_TERMS[0])
    for term in _ERF_TERMS[1:]:
        series = f(Code.MUL, f(Code.ADD, series, term), t)
    magnitude = f(Code.SUB, 1, f(Code.MUL, series, f(Code.EXP, f(Code.NEG, f(Code.MUL, x, x)))))
    return f(Code.MUL, magnitude, formula.sign(f, x))


def _is_inf(op: Op) -> Value:
    x, f = op.floats(), op.f
    positive, negative = op.node.integer("detect_positive", 1), op.node.integer("detect_negative", 1)
    if positive and negative:
        return f(Code.EQUAL, f(Code.ABS, x), math.inf)
    return f(Code.EQUAL, x, math.inf if positive else -math.inf if negative else math.nan)


def _convert(op: Op, like: Value) -> Value:
    if like.problem:
        raise UnsupportedError(str(like.problem))
    source = op.arguments[0] if op.arguments else None
    foreign = op.scope.context.foreign.get(source) if source else None
    if foreign and foreign[1] is not None and foreign[1].dtype.kind in "fiuV":
        return op.scope.context.constant(np.asarray(foreign[1].astype(DTYPES[like.code])))
    x = op.input()
    return op.f(Code.NOT_EQUAL, x, 0) if like.code == BOOL != x.code else op.f.cast(x, like)


def _cast(op: Op) -> Value:
    return _convert(op, new_value(TensorType(dtype_name(op.node.integer("to")), None)))


def _dropout(op: Op) -> Value:
    if op.optional(2) is not None and op.data(2).any():
        raise UnsupportedError("it is in training mode")
    return op.input()


def _identity(op: Op) -> Value:
    if not op.arguments or op.arguments[0] is None:
        raise InvalidError("it lacks input 0")
    return op.arguments[0]


_DIRECT = {
    "Abs": Code.ABS,
    "And": Code.LOGICAL_AND,
    "Ceil": Code.CEIL,
    "Equal": Code.EQUAL,
    "Exp": Code.EXP,
    "Floor": Code.FLOOR,
    "Greater": Code.GREATER,
    "GreaterOrEqual": Code.GREATER_EQUAL,
    "Less": Code.LESS,
    "LessOrEqual": Code.LESS_EQUAL,
    "Log": Code.LOG,
    "Neg": Code.NEG,
    "Not": Code.LOGICAL_NOT,
    "Or": Code.LOGICAL_OR,
    "PRelu": Code.PRELU,
    "Sin": Code.SIN,
    "Sqrt": Code.SQRT,
    "Xor": Code.NOT_EQUAL,
}
TRANSLATORS: dict[str, Translator] = {
    **{name: partial(_direct, code) for name, code in _DIRECT.items()},
    **{name: partial(_arithmetic, Code[name.upper()]) for name in ("Add", "Div", "Mul", "Sub")},
    "Cast": _cast,
    "CastLike": lambda op: _convert(op, op.input(1)),
    "Clip": _clip,
    "Cos": in_float32(lambda op: formula.cosine(op.f, op.input())),
    "Dropout": _dropout,
    "Elu": in_float32(_elu),
    "Erf": in_float32(_erf),
    "Gelu": lambda op: op.compute(Code.GELU, op.floats(), op.node.word("approximate", "none", "tanh") == "tanh"),
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": partial(_activation, Code.HARD_SWISH),
    "Identity": _identity,
    "IsInf": _is_inf,
    "IsNaN": lambda op: op.f(Code.NOT_EQUAL, op.floats(), op.floats()),
    "LeakyRelu": lambda op: op.f(Code.PRELU, op.floats(), op.node.real("alpha", 0.01)),
    "Max": partial(_variadic, Code.MAXIMUM),
    "Mean": lambda op: op.f(Code.DIV, _variadic(Code.ADD, op), len(op.arguments)),
    "Min": partial(_variadic, Code.MINIMUM),
    "Mod": _mod,
    "Pow": _pow,
    "Reciprocal": lambda op: op.f(Code.DIV, 1, op.floats()),
    "Relu": _clip,
    "Round": lambda op: formula.round_half_even(op.f, op.floats()),
    "Sigmoid": partial(_activation, Code.LOGISTIC),
    "Sign": lambda op: formula.sign(op.f, op.input()),
    "Softplus": in_float32(_softplus),
    "Sum": partial(_variadic, Code.ADD),
    "Tanh": partial(_activation, Code.TANH),
    "Where": lambda op: op.f(Code.SELECT, op.input(0), op.input(1), op.input(2)),
    "com.microsoft.Gelu": lambda op: op.compute(Code.GELU, op.floats(), False),
}
