"""Walks a file's graphs and builds a Model for each."""

from __future__ import annotations

import mmap

from nnshim.tflite.result import Imported


def import_model(data: bytes | memoryview | mmap.mmap, *, signature: str | None = None) -> Imported:
    """Import the graph of `signature`, or the file's first graph. The Model's constants point into `data`.

    Raises:
        Error: The file is damaged, or has no such signature.
    """
    raise NotImplementedError
