"""The formats that nnshim imports. Each one's modules are loaded only when a file of it is."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from nnshim.clients.nnapi import DirectClient
from nnshim.clients.protocol import Client
from nnshim.errors import UnsupportedError
from nnshim.fixing.protocol import Draft, Request, Rule
from nnshim.importing.result import Imported

HEAD_SIZE = 64  # so many bytes of a file tell its format


class Format(NamedTuple):
    name: str  # "a TFLite model"
    suffix: str
    package: str
    start: bytes  # a pattern that its files begin with
    read: Callable[[memoryview, str | None, Path | None], Imported]  # given the contents, a signature and the path
    client: Callable[[Imported], Client]  # through which apps run such a file on NNAPI
    draft: Callable[[Request], Draft[Any]] | None = None  # opens such a file for `fix`
    # Given some operators and a feature level, the rule by which `fix` would mend each that it can.
    remedies: Callable[[Imported, Collection[int], int], Mapping[int, Rule[Any]]] | None = None

    def recognises(self, contents: memoryview) -> bool:
        return re.match(self.start, contents[:HEAD_SIZE], re.DOTALL) is not None


def _read_tflite(contents: memoryview, signature: str | None, _: Path | None) -> Imported:
    from nnshim.tflite import import_model

    return import_model(contents, signature=signature)


def _tflite_draft(request: Request) -> Draft[Any]:
    from nnshim.clients.tflite_delegate.inner import left_out
    from nnshim.tflite.fixes.draft import TfliteDraft

    return TfliteDraft(request, left_out)


def _tflite_remedies(imported: Imported, operators: Collection[int], level: int) -> Mapping[int, Rule[Any]]:
    from nnshim.tflite.fixes import remedies

    context = imported.source[0].scope.context
    return remedies(context.file, context.main_graph, operators, level)


def _tflite_delegate(imported: Imported) -> Client:
    from nnshim.clients.tflite_delegate import Delegate

    return Delegate(imported.source) if imported.operators else DirectClient()


def _read_onnx(contents: memoryview, signature: str | None, path: Path | None) -> Imported:
    if find_spec("onnx") is None:
        raise UnsupportedError("reading an ONNX model needs the onnx package: pip install 'nnshim[onnx]'")
    from nnshim.onnx import import_model

    return import_model(contents, path, signature=signature)


def _onnx_draft(request: Request) -> Draft[Any]:
    from nnshim.onnx.fixes import open_draft

    return open_draft(request)


def _onnx_remedies(imported: Imported, operators: Collection[int], level: int) -> Mapping[int, Rule[Any]]:
    from nnshim.onnx.fixes import remedies

    return remedies(imported.source, operators, level)


def _onnx_runtime(imported: Imported) -> Client:
    from nnshim.clients.onnxruntime import Provider

    return Provider(imported)


# An ONNX file has no magic number, but its first field is the version of the format, and another of its own follows.
_ONNX_START = rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]"
FORMATS = (
    Format(
        "a TFLite model",
        ".tflite",
        "nnshim.tflite",
        rb"....TFL3",
        _read_tflite,
        _tflite_delegate,
        _tflite_draft,
        _tflite_remedies,
    ),
    Format(
        "an ONNX model", ".onnx", "nnshim.onnx", _ONNX_START, _read_onnx, _onnx_runtime, _onnx_draft, _onnx_remedies
    ),
)
# For messages: what a model file may be, and what to convert any other to.
SUFFIXES = " or ".join(known.suffix for known in FORMATS)


def format_of(contents: memoryview) -> Format | None:
    return next((known for known in FORMATS if known.recognises(contents)), None)
