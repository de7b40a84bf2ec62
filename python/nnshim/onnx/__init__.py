"""Reads ONNX files. Only this package and its client need `onnx`, and they are loaded only for such a file."""

from nnshim.onnx.importer import import_model

__all__ = ["import_model"]
