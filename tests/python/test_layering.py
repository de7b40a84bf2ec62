"""Dependencies point one way, and only a format's own folders name it."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "python" / "nnshim"

# Each may use those before it.
CORE = "base graph passes armnn nnapi convert kernels backends runtime capi bindings"
HOST = """
    _core errors text codes versions findings tensors operands options library importing clients.protocol
    clients.partitioning clients.nnapi fixing.protocol fixing.gelu_fit tflite onnx clients onnx.fixes
    formats destinations graph operations builder model imported_model
    flexible files compiled report fixing matrix stubs cli __main__
"""


def rank(module):
    order = HOST.split()
    parts = module.split(".")
    return next(order.index(name) for size in (2, 1) if (name := ".".join(parts[:size])) in order)


def imports_of(path):
    for node in ast.parse(path.read_text()).body:  # an import for a type checker, or a late one, is not here
        if isinstance(node, ast.ImportFrom) and node.module == "nnshim":
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("nnshim."):
            yield node.module.removeprefix("nnshim.")


def test_the_host_tools_depend_one_way():
    modules = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    del modules["__init__"]
    assert not [(name, used) for name, path in modules.items() for used in imports_of(path) if rank(used) > rank(name)]


@pytest.mark.parametrize("folder", CORE.split())
def test_the_core_depends_one_way(folder):
    later = CORE.split(folder, 1)[1].split()
    text = "".join(path.read_text() for path in (ROOT / "cpp" / folder).rglob("*") if path.suffix in (".h", ".cpp"))
    assert not set(re.findall(r'#include "(\w+)/', text)) & set(later)


def test_only_its_own_folders_and_the_loader_name_tflite():
    others = [path for path in PACKAGE.rglob("*.py") if "tflite" not in str(path.relative_to(PACKAGE))]
    # An operation has the word in its name.
    naming = [path.name for path in others if re.search(r"(?i)tflite(?!_detection)|litert", path.read_text())]
    assert naming == ["formats.py"]
