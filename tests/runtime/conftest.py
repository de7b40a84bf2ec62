from functools import partial

import nnshim
import pytest


@pytest.fixture(params=[("cpu", "reference"), ("reference",)], ids=["cpu", "reference"])
def compile_(request):
    return partial(nnshim.compile, backends=request.param)
