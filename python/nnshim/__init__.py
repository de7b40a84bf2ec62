"""An Android NNAPI driver with Python host tooling.

model = nnshim.load(path)
print(nnshim.check(model))
outputs = nnshim.compile(model).run(image)
"""

from importlib import import_module

TYPE_CHECKING = False  # type checkers know the name, and importing `typing` would be most of this module's time
if TYPE_CHECKING:
    from nnshim.codes import OperandCode, OperationCode
    from nnshim.compiled import Compiled, backends, compile, compile_signatures
    from nnshim.errors import Error, FileError, InvalidError, LimitError, UnsupportedError
    from nnshim.files import load, save
    from nnshim.fixing.driver import fix
    from nnshim.fixing.result import Fixed
    from nnshim.graph import Graph
    from nnshim.library import library_path
    from nnshim.model import Model
    from nnshim.report import Report, check
    from nnshim.tensors import ElementType, Port, Tensor

    __version__: str

# Each name's module is imported when the name is first used, so `import nnshim` does not wait for NumPy.
_MODULES = {
    "Compiled": "compiled",
    "ElementType": "tensors",
    "Error": "errors",
    "FileError": "errors",
    "Fixed": "fixing.result",
    "Graph": "graph",
    "InvalidError": "errors",
    "LimitError": "errors",
    "Model": "model",
    "OperandCode": "codes",
    "OperationCode": "codes",
    "Port": "tensors",
    "Report": "report",
    "Tensor": "tensors",
    "UnsupportedError": "errors",
    "backends": "compiled",
    "check": "report",
    "compile": "compiled",
    "compile_signatures": "compiled",
    "fix": "fixing.driver",
    "library_path": "library",
    "load": "files",
    "save": "files",
}

__all__ = [
    "Compiled",
    "ElementType",
    "Error",
    "FileError",
    "Fixed",
    "Graph",
    "InvalidError",
    "LimitError",
    "Model",
    "OperandCode",
    "OperationCode",
    "Port",
    "Report",
    "Tensor",
    "UnsupportedError",
    "backends",
    "check",
    "compile",
    "compile_signatures",
    "fix",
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
