"""The zip of labels and vocabularies that TFLite's metadata tools append to a model."""

from __future__ import annotations

import copy
import io
import zipfile
import zlib

from nnshim.errors import InvalidError, LimitError

Entries = list[tuple[zipfile.ZipInfo, bytes]]

_MOST_BYTES = 1 << 30
_END_OF_DIRECTORY, _MOST_END_BYTES = b"PK\x05\x06", 22 + 0xFFFF


def read_archive(contents: memoryview) -> Entries:
    if _END_OF_DIRECTORY not in bytes(contents[-_MOST_END_BYTES:]):
        return []
    try:
        archive = zipfile.ZipFile(io.BytesIO(contents))
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return []  # some weights spell the same four bytes
    if (size := sum(info.file_size for info in archive.infolist())) > _MOST_BYTES:
        raise LimitError(f"the model's associated files take {size:,} bytes; the limit is {_MOST_BYTES:,}")
    try:
        return [(info, archive.read(info)) for info in archive.infolist()]
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise InvalidError(f"the model's associated files are damaged: {error}") from None


def with_archive(model: bytes, entries: Entries) -> bytes:
    """The zip's offsets count from the start of the whole file, so it cannot just be copied."""
    if not entries:
        return model
    stream = io.BytesIO(model)
    stream.seek(0, io.SEEK_END)
    with zipfile.ZipFile(stream, "w") as archive:
        for info, data in entries:
            archive.writestr(copy.copy(info), data)
    return stream.getvalue()
