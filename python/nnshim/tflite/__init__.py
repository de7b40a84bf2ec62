"""Turns a TensorFlow Lite file into an NNAPI Model."""

from nnshim.tflite.importer import import_model
from nnshim.tflite.result import Delegation, Imported, Operator, Refusal, Rewrite

__all__ = ["Delegation", "Imported", "Operator", "Refusal", "Rewrite", "import_model"]
