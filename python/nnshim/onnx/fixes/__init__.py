"""The rules by which `nnshim fix` rewrites an ONNX file for ONNX Runtime's NNAPI provider."""

from collections.abc import Collection
from contextlib import suppress

from nnshim.fixing.protocol import DeclinedError, Request, Rule
from nnshim.onnx.fixes import arithmetic, images, linear, movement, quantization, tensors
from nnshim.onnx.fixes.draft import OnnxDraft
from nnshim.onnx.fixes.site import Round, Site
from nnshim.onnx.importer import Source

# A node gets the first that applies.
RULES = (
    tensors.shapes,
    tensors.defaults,
    tensors.float16,
    quantization.unsigned,
    quantization.qlinear,
    quantization.scaled_bytes,
    quantization.max_pool,
    linear.product_by_channel,
    linear.matmul,
    linear.gemm,
    arithmetic.hard_sigmoid,
    arithmetic.hard_swish,
    arithmetic.gelu,
    arithmetic.erf,
    arithmetic.normalization,
    arithmetic.square,
    arithmetic.softmax_guard,
    arithmetic.clip,
    arithmetic.formula,
    arithmetic.sums,
    images.one_dimensional,
    images.pool,
    images.resize,
    images.pixel_shuffle,
    images.transposed,
    movement.reshape,
    movement.split,
    movement.gather,
    movement.pad,
    movement.expand,
    movement.lower_rank,
    quantization.in_float,
)


def open_draft(request: Request) -> OnnxDraft:
    return OnnxDraft(request, RULES)


def remedies(source: Source, operators: Collection[int], level: int) -> dict[int, Rule[Site]]:
    """The rule by which `fix` would start to mend each of these nodes, for those that have one."""
    edits, found = Round(source, level), {}
    for index in operators:
        site = Site(edits, source.nodes[index])
        for rule in (rule for rule in RULES if rule.applies(site)):
            with suppress(DeclinedError):
                rule.apply(site)
                found[index] = rule
                break
    return found
