"""Declares a rule for TFLite's operators."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from nnshim.errors import InvalidError
from nnshim.fixing.protocol import DeclinedError, Rule, Stage
from nnshim.tflite.edit.editor import Editor
from nnshim.tflite.edit.graph import Node, Tensor
from nnshim.tflite.schema import TENSOR_TYPES

# Gives what stands for the operator's outputs, or None if it has changed the operator in place.
Rewrite = Callable[[Editor, Node], Tensor | Sequence[Tensor] | None]

# Rules take an operator's operands for what its kind says they are. This is how it shows when a file's are not.
_MALFORMED = (ArithmeticError, InvalidError, LookupError, TypeError, ValueError)
_LONGEST_AXIS, _MOST_ELEMENTS = 1 << 24, 2**31 - 1
_TYPES = frozenset(TENSOR_TYPES.values())
_MEDIAPIPE = ("Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D")


def rule(
    id_: str,
    sentence: str,
    names: Collection[str] | str | None,
    when: Callable[[Node], object] = lambda node: True,
    *,
    needs_shapes: bool = True,
    stage: Stage = Stage.REWRITE,
    lossy: bool = False,
    costly: bool = False,
    follows: Collection[str] = (),
) -> Callable[[Rewrite], Rule[Node]]:
    """The rule is for the operators in `names`, or for every builtin. If it `needs_shapes`, it has them fixed first."""
    kinds = None if names is None else frozenset(names.split() if isinstance(names, str) else names)

    def applies(node: Node) -> object:
        if (kinds is not None and node.name not in kinds) or node.is_custom != (node.name in _MEDIAPIPE):
            return False
        if node.is_stale or node.replacement is not None or (node.is_pinned and stage is not Stage.ARRANGE):
            return False
        try:
            return when(node)
        except _MALFORMED:
            return False

    def declare(rewrite: Rewrite) -> Rule[Node]:
        def apply(node: Node) -> None:
            if needs_shapes and not node.graph.is_settled:
                node.graph.model.settle(node.graph)
                if not applies(node):
                    raise DeclinedError("it is to be judged again")
            if needs_shapes and not all(x.is_static for x in node.operands):
                raise DeclinedError("its shapes are known only at run time")
            if not all(map(_is_workable, node.operands)):
                raise DeclinedError("one of its tensors is empty, too large, or of an unknown type")
            edit = Editor(node, id_)
            try:
                results = rewrite(edit, node)
                if results is None:
                    node.makers = edit.makers
                else:
                    edit.finish([results] if isinstance(results, Tensor) else results)
            except _MALFORMED as error:
                raise DeclinedError("it is malformed") from error

        return Rule(id_, sentence, applies, apply, stage, lossy, costly, follows)

    return declare


def _is_workable(x: Tensor) -> bool:
    is_modest = max(x.shape, default=1) <= _LONGEST_AXIS and abs(x.size) <= _MOST_ELEMENTS
    return is_modest and (x.size != 0 or x.is_constant) and x.type in _TYPES


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InvalidError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def is_float(node: Node) -> bool:
    return all(x.type == "float32" for x in (node.input(), node.output))


def has_constants(node: Node, *indices: int) -> bool:
    """Or will have them, once it is folded."""
    return all(node.input(index).is_constant or node.input(index).is_foldable for index in indices)
