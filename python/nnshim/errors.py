"""The errors that bad input raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class Error(Exception):
    """The base of every error that a model, a file or an argument can cause."""


class InvalidError(Error, ValueError):
    """A model, a file or an argument breaks a rule, or a call came out of order."""


class UnsupportedError(Error):
    """The model is valid, but no backend runs it or the file format cannot hold it."""


class LimitError(Error):
    """The model is past a limit on size, time or memory."""


class FileError(Error, OSError):
    """The operating system refused to read or write a file."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put `subject` before the message of any Error that the block raises."""
    try:
        yield
    except Error as error:
        error.args = (f"{subject}: {error}",)
        raise
