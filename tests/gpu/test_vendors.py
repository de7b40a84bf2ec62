"""Each vendor's sizes of groups, tiles and panels, on whichever device is at hand."""

import pytest

SCRIPT = """
import ctypes, nnshim
from gpu import test_attention, test_linear
from layer_checks import FLOAT

ctypes.c_uint.in_dll(ctypes.CDLL("libvulkan.so.1"), "feigned_vendor").value = {vendor}
test_linear.test_any_division_of_the_work(FLOAT, False)
test_linear.test_any_division_of_the_work(test_linear.U8, False)
test_attention.test_attention_is_one_dispatch((70, 300, 8), 2, "causal", nnshim.Model(extended=True))
"""


@pytest.mark.parametrize("vendor", [0x13B5, 0x5143, 0x1010, 0x10DE], ids=["Arm", "Qualcomm", "Imagination", "NVIDIA"])
def test_a_row_of_the_table_of_tunings(vendor, behind_faulty_loader):
    behind_faulty_loader(SCRIPT.format(vendor=vendor))
