"""Keeps an output from destroying a file of another kind, as a slip on the command line would have it do."""

import mmap
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from nnshim import _core
from nnshim.errors import InvalidError
from nnshim.formats import FORMATS


class Kind(NamedTuple):
    name: str  # "a NumPy file"
    suffixes: tuple[str, ...]
    recognises: Callable[[memoryview], object]  # given the whole of a file


def _starts_with(pattern: bytes) -> Callable[[memoryview], object]:
    return lambda contents: re.match(pattern, contents[:1024], re.DOTALL)


MODELS = {known: Kind(known.name, (known.suffix,), known.recognises) for known in FORMATS}
ARMNN = Kind("a .armnn model", (".armnn",), _core.looks_like_armnn)
ARRAYS = Kind("a NumPy file", (".npy", ".npz"), _starts_with(rb"\x93NUMPY|PK\x03\x04.{26}[^\0]*?\.npy"))
HTML = Kind("an HTML page", (".html", ".htm"), _starts_with(rb"(?i)\s*<(!doctype html|html)"))
SVG = Kind("an SVG picture", (".svg",), _starts_with(rb"\s*(<\?xml.*?)?<svg"))
_KINDS = (*MODELS.values(), ARRAYS, HTML, SVG, ARMNN)


def _mapped(path: Path) -> memoryview:
    """A few pages tell a file's kind, but those of a .armnn file may lie anywhere in it."""
    try:
        with path.open("rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError:  # a file system may be unable to map; if it cannot read either, this says why
        return memoryview(_core.read_file(path))


def require_replaceable(path: Path, kind: Kind, inputs: Iterable[Path] = ()) -> None:
    """Raises if writing a file of this kind to `path` would replace an input, or a file of another kind.

    A file whose contents say nothing, such as a damaged one, is taken for what its name says.
    """
    if not path.is_file():
        return
    if any(source.exists() and path.samefile(source) for source in inputs):
        raise InvalidError(f"{path} is an input, which the output would replace; choose another name")
    if _core.names_descriptor(path) or path.stat().st_size == 0:
        return
    contents = _mapped(path)
    found = next((known for known in _KINDS if known.recognises(contents)), None)
    if found is not kind and (found or path.suffix.lower() not in kind.suffixes):
        what = found.name if found else f"not {kind.name}"
        raise InvalidError(f"{path} is {what}, and the output would replace it; choose another name")
