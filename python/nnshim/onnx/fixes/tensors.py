"""Rules on the shapes and types of tensors."""

from __future__ import annotations

from functools import partial

import numpy as np
from onnx import TensorProto

from nnshim.clients.onnxruntime.optimizers import DQ, Q
from nnshim.clients.onnxruntime.support import FLEXIBLE
from nnshim.fixing.protocol import DeclinedError, Rule
from nnshim.importing.values import UNKNOWN
from nnshim.onnx.fixes.site import Site, rule


def _has_flexible_inputs(site: Site) -> bool:
    return FLEXIBLE in site.causes and not all(map(site.is_fixed, site.graph.inputs))


def _fix_shapes(site: Site) -> None:
    for name in site.graph.inputs:
        shape = site.source.types[name].shape
        if shape is None or UNKNOWN in shape[1:]:
            raise DeclinedError(f"give the shape of input {name!r:.80} with --shape or shapes=")
    site.edits.fixes_shapes = True


def _drop_defaults(site: Site) -> None:
    site.edits.drops_defaults = True


shapes = Rule("shapes", "fix a flexible batch at 1", _has_flexible_inputs, _fix_shapes)
defaults = Rule[Site](
    "defaults",
    "make constants of the weights that are also listed as inputs",
    lambda site: not site.source.file.overridable.isdisjoint(site.node.inputs),
    _drop_defaults,
)


def _computes_in_half(site: Site) -> bool:
    return site.kind not in (Q, DQ, "Cast") and "float16" in map(site.dtype, site.node.inputs)


def _widened(site: Site, name: str) -> str:
    if name in site.source.data:
        return site.name_of(site.data(name).astype(np.float32))
    cast = site.graph.maker(name, "Cast")
    if cast and site.dtype(cast.inputs[0]) == "float32":
        return cast.inputs[0]
    return site.add("Cast", name, to=TensorProto.FLOAT)


@rule("float16", "compute float16 in float32", "", "type operator rank", _computes_in_half)
def float16(site: Site) -> list[str]:
    names = [site.input(index) for index in range(len(site.node.inputs))]
    inputs = [site.shared(("wide", x), partial(_widened, site, x)) if site.dtype(x) == "float16" else x for x in names]
    results = site.again(*inputs)
    for index, (name, wide) in enumerate(zip(site.node.outputs, results, strict=True)):
        if site.dtype(name) == "float16":
            site.shared(("wide", name), partial(str, wide))
            results[index] = site.add("Cast", wide, to=TensorProto.FLOAT16)
    return results
