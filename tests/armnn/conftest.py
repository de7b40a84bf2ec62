import importlib.util
import os

import nnshim
import pytest


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.armnn"


@pytest.fixture
def reloaded(path):
    """Saves a model or a graph, and loads it again."""

    def reload(source):
        nnshim.save(source, path)
        return nnshim.load(path)

    return reload


@pytest.fixture(scope="session")
def oracle_home():
    if "NNSHIM_ARMNN_ORACLE" not in os.environ:
        pytest.skip("set NNSHIM_ARMNN_ORACLE to the folder that armnn_oracle/setup.sh made")
    return os.environ["NNSHIM_ARMNN_ORACLE"]


@pytest.fixture
def armnn(shared, oracle_home, monkeypatch):
    """The real Arm NN 23.08."""
    monkeypatch.setenv("ARMNN_ORACLE", oracle_home)
    spec = importlib.util.spec_from_file_location("oracle", shared / "tools/armnn_oracle/oracle.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
