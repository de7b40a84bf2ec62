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


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    try:
        with _quick_imports():
            arguments = make_parser().parse_args(argv)
            subcommand = import_module(f"nnshim.cli.{arguments.subcommand}")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        status: int = subcommand.main(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (Error, OSError, MemoryError) as error:
        print(f"nnshim: {printable(str(error) or 'there is not enough memory')}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status
