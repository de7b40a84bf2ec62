"""An Android NNAPI driver with Python host tooling."""

from nnshim.errors import Error, FileError, InvalidError, LimitError, UnsupportedError

__all__ = ["Error", "FileError", "InvalidError", "LimitError", "UnsupportedError"]
