"""Turns a TensorFlow Lite file into an NNAPI Model."""

from nnshim.tflite.importer import import_model
from nnshim.tflite.result import Delegation, Imported, Operator, Port, Refusal, Rewrite, State

__all__ = ["Delegation", "Imported", "Operator", "Port", "Refusal", "Rewrite", "State", "import_model"]
