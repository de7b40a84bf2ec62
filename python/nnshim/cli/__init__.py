"""The `nnshim` command. Each subcommand is the `main` of a module here, imported only once it is chosen."""

from __future__ import annotations

import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from nnshim.cli.arguments import make_parser
from nnshim.errors import Error
from nnshim.text import printable

BAD_INPUT = 2


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    try:
        arguments = make_parser().parse_args(argv)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        status: int = import_module(f"nnshim.cli.{arguments.subcommand}").main(arguments)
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
