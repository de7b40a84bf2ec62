"""What TFLite's NNAPI delegate makes of an operator, with its default options, as of LiteRT in August 2026."""

from collections.abc import Sequence

from nnshim.clients.partitioning import take_turns
from nnshim.clients.protocol import Outcome
from nnshim.clients.tflite_delegate.refusals import refusals
from nnshim.clients.tflite_delegate.rewrites import rewrite
from nnshim.clients.tflite_delegate.verdicts import Delegation, Refusal, Rewrite
from nnshim.findings import Finding, Operator, lowest_level
from nnshim.importing.values import FLOAT16
from nnshim.tflite.scope import Op

# The default of the delegate's `max_number_delegated_partitions`.
_MOST_PARTITIONS = 3


class Delegate:
    question = "Would an Android app delegate it to NNAPI?"

    def __init__(self, ops: Sequence[Op]) -> None:
        self._ops = ops

    def judge(self, operators: Sequence[Operator]) -> None:
        for operator, op in zip(operators, self._ops, strict=True):
            found, rewritten, folded = judge(op)
            if not found and not rewritten:
                continue
            own = operator.barriers
            if rewritten:
                note = f" (in the delegate, {rewritten.description})"
                own = tuple(
                    Finding("nnapi", f.rule + note, f.operand, f.value, f.fix, f.level, f.id)
                    for f in rewritten.findings
                )
            elif op.failure and any(refusal.level is None for refusal in found):
                own = ()
            refused = (Finding("delegate", f.rule, f.operand, f.value, f.fix, f.level) for f in found)
            operator.barriers = tuple(dict.fromkeys((*refused, *own)))
            operator.fits_from, operator.unpacks_weights = lowest_level(operator.barriers), folded

    def partition(self, operators: Sequence[Operator], level: int) -> Outcome:
        found = take_turns(operators, {operator.index for operator in operators if operator.fits(level)})
        if len(found) <= _MOST_PARTITIONS:
            return Outcome(found, len(found))
        largest = sorted(found, key=len, reverse=True)[:_MOST_PARTITIONS]
        kept = take_turns(operators, {index for partition in largest for index in partition})
        note = f"TFLite delegates only the {_MOST_PARTITIONS} partitions that have the most operators."
        return Outcome(kept, len(found), note=note)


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
