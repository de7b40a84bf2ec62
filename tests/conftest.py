"""Fixtures and settings that all tests share."""

import signal

import outside_data
import pytest
from hypothesis import HealthCheck, settings

# A shell ignores SIGINT in a job that it starts with `&`, and children inherit that. The tests of Ctrl-C need it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def _find_or_skip(part):
    return outside_data.find(part) or pytest.skip(outside_data.why_missing(part))


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test data."""
    return _find_or_skip("models").parent


@pytest.fixture(scope="session")
def cts():
    """The folder of Android's conformance cases."""
    return _find_or_skip("cts")
