"""Rewrites a model so that its client hands more of it to NNAPI. Each format brings its own rules."""
