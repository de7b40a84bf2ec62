"""The shared library as programs that know nothing of nnshim see it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import nnshim
import pytest

HEADER = Path(__file__).parents[2] / "cpp/capi/include/nnshim/NeuralNetworks.h"


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-2000:]
    return result.stdout


def conformance(cases, *options):
    """The last line of the runner's verdict on the library."""
    command = sys.executable, "-m", "conformance", nnshim.library_path(), cases, *options
    return output_of(*command, cwd=Path(__file__).parents[1]).splitlines()[-1]


def test_every_conformance_case_passes(cts):
    assert conformance(cts).endswith(" passed, 0 failed, 0 skipped")


@pytest.mark.parametrize("device", ["nnshim-cpu", "nnapi-reference"])
def test_a_device_passes_every_valid_case_and_declines_no_other(cts, device):
    cases = json.loads(conformance(cts, "--device", device, "--json"))["cases"]
    others = [case for case in cases if case["status"] != "passed"]
    assert all(case["status"] == "unsupported" and "invalid" in case["name"] for case in others), others


@pytest.mark.parametrize(
    "options",
    [
        "--mode async --dynamic-outputs",
        "--mode burst --memory --cache",
        "--mode fenced --entry sl",
        "--mode reusable --entry sl --memory --device nnshim-cpu",
    ],
)
def test_conformance_cases_pass_in_every_mode(cts, options):
    assert " 0 failed" in conformance(cts / "V1_3", *options.split())


def test_the_library_exports_the_header_and_the_table_and_nothing_else():
    declared = set(re.findall(r"\b(ANeuralNetworks\w+)\(", HEADER.read_text()))
    exported = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", nnshim.library_path())
    assert set(exported.split()) == declared | {"ANeuralNetworks_getSLDriverImpl"}


def test_clients_that_open_the_library_by_name_find_a_loaded_copy():
    assert "soname: [libneuralnetworks.so]" in output_of("readelf", "--dynamic", nnshim.library_path())
