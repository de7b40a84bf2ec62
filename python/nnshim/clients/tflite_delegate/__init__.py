"""What TFLite's NNAPI delegate makes of an operator, with its default options, as of LiteRT in August 2026."""

from nnshim.clients.tflite_delegate.refusals import refusals
from nnshim.clients.tflite_delegate.rewrites import rewrite
from nnshim.tflite.result import Delegation, Refusal, Rewrite
from nnshim.tflite.scope import Op
from nnshim.importing.values import FLOAT16


def judge(op: Op) -> Delegation:
    name = op.node.kind.name
    if op.failure is None and (name == "DENSIFY" or (name == "DEQUANTIZE" and op.input().code == FLOAT16)):
        return _judge_unpacking(op)
    return Delegation(tuple(refusals(op)), None if op.failure else rewrite(op))


def _judge_unpacking(op: Op) -> Delegation:
    expanded = Rewrite("the delegate expands the weights itself", ())
    if op.node.kind.name == "DEQUANTIZE" and op.input().data is not None:
        return Delegation(rewrite=expanded, folded=True)
    rule = "the delegate expands sparse weights, and float16 ones that they give, from feature level 4"
    return Delegation((Refusal("", op.node.kind.name, rule, level=4),), expanded, folded=op.input().data is not None)
