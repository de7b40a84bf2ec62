"""A model's inputs and outputs as NumPy files."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nnshim.errors import FileError, InvalidError
from nnshim.tensors import Array, Port

# A name that is safe as a path, should the archive be unpacked.
_ENTRY_NAME = re.compile(r"(?!.*\.\.)\w[\w.:;/ -]{0,200}")


def read_inputs(specs: Sequence[str], ports: Sequence[Port]) -> tuple[list[Array], dict[str, Array]]:
    """The arrays in `FILE.npy`, `NAME=FILE.npy` and `FILE.npz`, by position and by name."""
    names = {name for port in ports for name in (port.name, port.alias) if name}
    positional: list[Array] = []
    named: dict[str, Array] = {}
    for spec in specs:
        name, path = split_spec(spec)
        arrays = _read(path)
        if name and len(arrays) != 1:
            raise InvalidError(f"{path} holds {len(arrays)} arrays, and input {name!r} takes one")
        if name:
            named[name] = arrays.popitem()[1]
        elif names.intersection(arrays):
            named.update(arrays)
        else:
            positional += arrays.values()
    return positional, named


def split_spec(spec: str) -> tuple[str, str]:
    """The input's name, which may be empty, and the file."""
    name, _, path = ("", "", spec) if "=" not in spec or Path(spec).exists() else spec.partition("=")
    return name, path


def _read(path: str) -> dict[str, Array]:
    try:
        with Path(path).open("rb") as file:
            contents = np.load(file if file.seekable() else io.BytesIO(file.read()), allow_pickle=False)
            return {"": contents} if isinstance(contents, np.ndarray) else dict(contents)
    except Exception as error:  # NumPy lets through whatever its header parser, zipfile and zlib raise
        if isinstance(error, OSError) and error.filename:
            raise FileError(f"cannot read {path!r}: {error.strerror}") from None
        cause = "" if "pickle" in str(error) else f" ({error})"
        raise InvalidError(f"{path}: expected a .npy or .npz file of numbers{cause}") from None


def pack_outputs(path: Path, ports: Sequence[Port], arrays: Sequence[Array]) -> bytes:
    """The contents for `path`: a .npy if it is named so, else a .npz in the outputs' order and under their names."""
    contents = io.BytesIO()
    if path.suffix.lower() == ".npy":
        if len(arrays) != 1:
            raise InvalidError(f"{path} can hold one array, and the model has {len(arrays)} outputs; use .npz")
        np.save(contents, arrays[0])
        return contents.getvalue()
    names = [port.alias or port.name for port in ports]
    if len(set(names)) < len(names) or not all(map(_ENTRY_NAME.fullmatch, names)):
        names = [f"output_{index}" for index in range(len(ports))]
    # np.savez takes the names as keywords, where an output named "file" would clash with its own.
    with zipfile.ZipFile(contents, "w") as archive:
        for name, array in zip(names, arrays, strict=True):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array)
    return contents.getvalue()
