"""The errors that bad input raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class Error(Exception):
    """The base of every error that a model, a file or an argument can cause.

    Its message is the `context`, such as the file or the operation, if there is one, and then the `reason`.
    """

    def __init__(self, reason: str = "", *, context: str = "") -> None:
        self.reason, self.context = reason, context
        self.args = (f"{context}: {reason}" if context else reason,)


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
    """Make `subject` the context of any Error that the block raises."""
    try:
        yield
    except Error as error:
        Error.__init__(error, str(error), context=str(subject))
        raise
