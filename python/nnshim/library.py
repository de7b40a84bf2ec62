"""Where the NNAPI library is. This needs no NumPy, so `nnshim exec` starts at once."""

from pathlib import Path

from nnshim import _core
from nnshim.errors import FileError


def library_path() -> Path:
    """The installed `libneuralnetworks.so`, for NNAPI clients to load."""
    path = Path(_core.__file__).with_name("libneuralnetworks.so")
    if not path.is_file():
        raise FileError(f"this build of nnshim has no {path}")
    return path
