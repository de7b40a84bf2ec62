"""What ONNX Runtime's NNAPI provider makes of a model, with its default flags, as of ONNX Runtime 1.29."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from nnshim import _core
from nnshim.clients.onnxruntime.session import Session
from nnshim.clients.onnxruntime.support import FLEXIBLE, cause, finding
from nnshim.clients.protocol import App, Outcome
from nnshim.errors import Error, InvalidError
from nnshim.findings import Operator, lowest_level
from nnshim.importing.result import Imported
from nnshim.importing.values import UNKNOWN
from nnshim.onnx.importer import Source
from nnshim.text import count

_FLEXIBLE_INPUTS = finding(
    FLEXIBLE,
    "the provider takes only fixed shapes, and the inputs are flexible",
    fix="give their shapes to `nnshim fix --shape`",
)


class Provider:
    question = "Would ONNX Runtime hand it to NNAPI?"

    def __init__(self, imported: Imported) -> None:
        source: Source = imported.source
        declared = [source.file.graph.types[name].shape for name in source.file.graph.inputs]
        self._is_flexible = any(shape is None or UNKNOWN in shape for shape in declared)
        # nnshim may have fixed the inputs to import the file, but ONNX Runtime gets it as it is.
        is_resized = self._is_flexible and declared != [source.types[name].shape for name in source.file.graph.inputs]
        self._source, self._session = source, Session(source.resized([]) if is_resized else source)
        self._once_fixed: Session | None = None

    def configure(self, app: App) -> None:
        """Flexible inputs hide every other reason, so those are taken from the model as it would be with fixed ones."""
        if app != App(app.input_shapes):
            raise InvalidError("an ONNX model does not reach NNAPI through the delegate, so its options do not apply")
        if self._is_flexible and app.input_shapes:
            with suppress(Error):
                self._once_fixed = Session(self._source.resized(app.input_shapes))

    def judge(self, operators: Sequence[Operator]) -> None:
        now = self._session.barriers()
        later = self._once_fixed.barriers() if self._once_fixed else now
        for operator in operators:
            found = now.get(operator.index, [])
            if self._is_flexible and found:
                lasting = [each for each in later.get(operator.index, ()) if each.id != FLEXIBLE]
                goes_away = operator.index not in later or any(cause(each) in (FLEXIBLE, "constant") for each in found)
                found = [_FLEXIBLE_INPUTS, *lasting] if goes_away else found
            operator.barriers = tuple(dict.fromkeys(found))
            operator.fits_from, operator.unpacks_weights = lowest_level(found), operator.index not in now

    def partition(self, operators: Sequence[Operator], level: int) -> Outcome:
        outcome = self._session.outcome(level)
        return outcome._replace(note=self._flexible_note) if self._is_flexible else outcome

    @cached_property
    def _flexible_note(self) -> str:
        note = "The flexible inputs come first: the provider takes only fixed shapes."
        if self._once_fixed is None:
            return note
        then = self._once_fixed.outcome(_core.HIGHEST_FEATURE_LEVEL)
        result = "loading fails" if then.failure else f"it makes {count(len(then.partitions), 'partition')}"
        return f"{note} Once they are fixed, {result} on the latest Android."
