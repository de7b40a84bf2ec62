"""An Android NNAPI driver with Python host tooling.

model = nnshim.load("model.tflite")
print(nnshim.check(model))
outputs = nnshim.compile(model).run(image)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from nnshim.errors import Error, FileError, InvalidError, LimitError, UnsupportedError

if TYPE_CHECKING:
    from nnshim.codes import OperandCode, OperationCode
    from nnshim.compiled import Compiled, backends, compile
    from nnshim.files import library_path, load, save
    from nnshim.graph import Graph
    from nnshim.model import Model
    from nnshim.tensors import ElementType, Port, Tensor

# Each name's module is imported when the name is first used, so `import nnshim` does not wait for NumPy.
_MODULES = {
    "Compiled": "compiled",
    "ElementType": "tensors",
    "Graph": "graph",
    "Model": "model",
    "OperandCode": "codes",
    "OperationCode": "codes",
    "Port": "tensors",
    "Tensor": "tensors",
    "backends": "compiled",
    "compile": "compiled",
    "library_path": "files",
    "load": "files",
    "save": "files",
}

__all__ = [
    "Compiled",
    "ElementType",
    "Error",
    "FileError",
    "Graph",
    "InvalidError",
    "LimitError",
    "Model",
    "OperandCode",
    "OperationCode",
    "Port",
    "Tensor",
    "UnsupportedError",
    "backends",
    "compile",
    "library_path",
    "load",
    "save",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("nnshim._core").VERSION
        if name not in _MODULES:
            raise AttributeError(f"module 'nnshim' has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module(f"nnshim.{_MODULES[name]}"), name))

    def __dir__() -> list[str]:
        return __all__
