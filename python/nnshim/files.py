"""Reading and writing model files."""

from __future__ import annotations

import os
import re
from contextlib import nullcontext
from pathlib import Path
from typing import TypeAlias

from nnshim import _core, destinations
from nnshim.errors import InvalidError, about
from nnshim.formats import FORMATS, SUFFIXES, format_of
from nnshim.graph import Graph
from nnshim.imported_model import ImportedModel
from nnshim.model import Model
from nnshim.options import Shapes

StrPath: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = StrPath | bytes | bytearray | memoryview

# How files start that get mistaken for a model.
_OTHER_FORMATS = {
    rb"\Z": "empty",
    rb"version https://git-lfs": "a Git LFS pointer, not the model itself; run `git lfs pull`",
    rb"PK\x03\x04": "a zip archive (as .task, .keras, .pt and .npz files are); unpack or convert the model in it",
    rb"\x1f\x8b\x08": "gzip-compressed; unpack it",
    rb"\x89HDF": "an HDF5 (Keras) file; convert it to {}",
    rb"\x93NUMPY": "a NumPy array, not a model",
    rb"....ORTM": "an ONNX Runtime model; convert the original to {}",
    rb"....ET\d\d": "an ExecuTorch program; convert the original to {}",
    rb"\xff\xd8\xff|\x89PNG": "an image, not a model",
    rb"(?i)\s*<(!doctype|html)": "a web page; the download probably failed",
}


def load(source: Source, *, signature: str | None = None) -> Model | Graph:
    """Read a `.armnn` file as a Graph, or a file of another format as a Model, from a path or from bytes.

    The contents tell the format. `signature` chooses one of a file's named graphs.

    Raises:
        FileError: The file cannot be read.
        InvalidError: It is damaged or in another format.
    """
    return parse(*read(source), signature)


def read(source: Source) -> tuple[memoryview, Path | None]:
    """The contents, and the path if there is one."""
    if isinstance(source, bytes | bytearray | memoryview):
        return memoryview(bytes(source)), None
    if not isinstance(source, str | os.PathLike):
        raise InvalidError(f"expected a model's path or bytes, not {type(source).__name__}")
    path = as_path(source)
    return memoryview(_core.read_file(path)), path


def parse(contents: memoryview, path: Path | None, signature: str | None) -> Model | Graph:
    with about(path) if path else nullcontext():
        return _parse(contents, path, signature)


def as_path(path: StrPath) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InvalidError(f"expected a path, not {path!r:.60}")
    return Path(path)


def _parse(contents: memoryview, path: Path | None, signature: str | None) -> Model | Graph:
    name = path.name if path else "model"
    if known := format_of(contents):
        return ImportedModel(name, known, known.read(contents, signature, path))
    for start, what in _OTHER_FORMATS.items():
        if re.match(start, contents[:64], re.DOTALL):
            raise InvalidError(f"the file is {what.format(SUFFIXES)}")
    if not _core.looks_like_armnn(contents):
        raise InvalidError(f"expected a {SUFFIXES} or .armnn file, but it starts with {bytes(contents[:12])!r}")
    if signature is not None:
        raise InvalidError(f"a .armnn file has no signatures, so none named {signature!r}")
    return Graph(_core.read_armnn(contents), name)


def as_model(source: Source | Model | Graph, signature: str | None = None) -> Model | Graph:
    if not isinstance(source, Model | Graph):
        return load(source, signature=signature)
    if signature is not None:
        raise InvalidError("a signature is chosen when the file is read: pass it to load()")
    return source


def save(source: Source | Model | Graph, path: StrPath, *, shapes: Shapes | None = None) -> None:
    """Write a `.armnn` file. If that fails, a file that was at `path` stays whole.

    The format's shapes are fixed, so flexible inputs take `shapes`, or else the file's own.

    Raises:
        InvalidError: A file of another kind is at `path`.
        UnsupportedError: The format cannot hold the model. The message names the cause.
    """
    path = as_path(path)
    if (suffix := path.suffix.lower()) in (known.suffix for known in FORMATS):
        raise InvalidError(f"{path}: nnshim writes .armnn files, not {suffix}")
    destinations.require_replaceable(path, destinations.ARMNN)
    _core.save_armnn(as_model(source).to_graph(shapes).core, path)
