"""Where the NNAPI library is. This needs no NumPy, so `nnshim exec` starts at once."""

from importlib.util import find_spec
from pathlib import Path

from nnshim.errors import FileError


def library_path() -> Path:
    """The installed `libneuralnetworks.so`, for NNAPI clients to load."""
    # It is installed beside the extension module, which an editable install keeps apart from this file.
    core = find_spec("nnshim._core")
    path = Path((core and core.origin) or __file__).with_name("libneuralnetworks.so")
    if not path.is_file():
        raise FileError(f"this build of nnshim has no {path}")
    return path
