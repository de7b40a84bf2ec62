import pytest
from nnshim import ElementType
from operations.harness import Harness


@pytest.fixture(params=[["reference"], ["cpu", "reference"]], ids=["reference", "cpu"])
def ops(request):
    return Harness(request.param)


def pytest_make_parametrize_id(val):
    return val.dtype if isinstance(val, ElementType) else None
