"""Compares nnshim with LiteRT on whole models."""
