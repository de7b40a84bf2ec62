"""The `nnshim` command. Each subcommand is the `main` of a module here, imported only once it is chosen."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from nnshim.cli.arguments import make_parser
from nnshim.errors import Error
from nnshim.text import printable

BAD_INPUT = 2
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


@contextmanager
def _quick_imports() -> Iterator[None]:
    """Keeps NumPy's BLAS, which nnshim never calls, from starting threads that spin for longer than most commands take.

    The collector is also kept off the imported modules, at exit too.
    """
    if "numpy" in sys.modules or _BLAS_THREADS in os.environ:
        yield
        return
    os.environ[_BLAS_THREADS] = "1"
    gc.disable()
    try:
        yield
    finally:
        del os.environ[_BLAS_THREADS]  # `exec` passes the environment on
        gc.freeze()
        gc.enable()


def _replace_closed_streams() -> None:
    """Writing to a stream that the caller has closed then fails as any other write does, and reaches no later file."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_WRONLY if name == "stderr" else os.O_RDONLY), number)
            setattr(sys, name, os.fdopen(number, "w" if number else "r"))


def _flush_or_drop_output() -> None:
    """Python would complain at exit of output that cannot be written."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    _replace_closed_streams()
    try:
        with _quick_imports():
            arguments = make_parser().parse_args(argv)
            subcommand = import_module(f"nnshim.cli.{arguments.subcommand}")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        status: int = subcommand.main(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has left, as `head` does
        return 128 + signal.SIGPIPE
    except (Error, OSError, MemoryError) as error:
        print(f"nnshim: {printable(str(error) or 'there is not enough memory')}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        _flush_or_drop_output()
    return status
