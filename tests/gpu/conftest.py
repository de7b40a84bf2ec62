"""These tests need a Vulkan device. `make test-gpu` runs them on Mesa's software one."""

import os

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
