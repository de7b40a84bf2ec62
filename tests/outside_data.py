"""Finds the test data that is not part of the repository. docs/testing.md says how to get it."""

from __future__ import annotations

import os
from pathlib import Path

# Absolute, since some tests change folder.
HOME = Path(os.environ.get("NNSHIM_TEST_DATA") or Path(__file__).resolve().parents[2] / "shared").resolve()
PARTS = {
    "cts": "the conformance cases from Android's NeuralNetworks module",
    "models": "the trained models from Coral, MediaPipe, MLPerf Tiny and TensorFlow",
}


def find(part: str) -> Path | None:
    return HOME / part if (HOME / part).is_dir() else None


def why_missing(part: str) -> str:
    return f"{HOME / part} lacks {PARTS[part]}; set NNSHIM_TEST_DATA, as docs/testing.md describes"
