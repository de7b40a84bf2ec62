"""Runs Android's conformance cases through a library's C API. It needs only NumPy, and nothing of nnshim's."""
