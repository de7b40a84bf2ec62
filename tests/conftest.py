"""Fixtures and settings that all tests share."""

import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).resolve().parents[1]

# A shell ignores SIGINT in a job that it starts with `&`, and children inherit that. The tests of Ctrl-C need it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real models, conformance cases and judges, which is not part of the repository."""
    path = Path(os.environ.get("NNSHIM_TEST_DATA", ROOT.parent / "shared")).resolve()  # some tests change folder
    if not (path / "models").is_dir():
        reason = f"no test data in {path}; set NNSHIM_TEST_DATA"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return path
