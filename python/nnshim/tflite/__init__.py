"""Turns a TensorFlow Lite file into an NNAPI Model."""

from nnshim.tflite.importer import import_model

__all__ = ["import_model"]
