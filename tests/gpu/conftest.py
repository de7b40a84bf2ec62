"""These tests need a Vulkan device. `make test-gpu` runs them on Mesa's software one."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nnshim
import pytest


@pytest.fixture(autouse=True)
def _gpu(monkeypatch, capfd):
    monkeypatch.setenv("NNSHIM_GPU_MIN_MACS", "0")
    try:
        nnshim.compile(nnshim.Graph(), backends=["gpu"])
    except nnshim.UnsupportedError as error:
        (pytest.fail if os.environ.get("NNSHIM_GPU_DEVICE") else pytest.skip)(str(error))
    yield
    printed = capfd.readouterr()
    assert "Validation" not in printed.out + printed.err, printed  # which is all that the layers do about a fault


@pytest.fixture(scope="session")
def loader_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("loader")


@pytest.fixture
def behind_faulty_loader(loader_folder):
    """Runs a script in a process of its own."""
    if not (loader := loader_folder / "libvulkan.so.1").exists():
        real = re.search(r"/\S+/libvulkan\.so\S*", Path("/proc/self/maps").read_text())[0]
        source = Path(__file__).with_name("faulty_loader.c")
        subprocess.run(["cc", "-shared", "-fPIC", f'-DREAL_LOADER="{real}"', source, "-o", loader], check=True)

    def run_script(script, **variables):
        environment = os.environ | {"LD_LIBRARY_PATH": str(loader_folder)} | variables
        subprocess.run(
            [sys.executable, "-c", script], cwd=Path(__file__).parents[1], env=environment, check=True, timeout=300
        )

    return run_script
