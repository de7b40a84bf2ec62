"""What the subcommands share: progress on a terminal, and printing."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from nnshim.tensors import Port
from nnshim.text import printable, table


@contextmanager
def stepping(what: str) -> Iterator[Callable[[str], None]]:
    """Shows a spinner while the block runs, if stderr is a terminal. The block may name the step that it is at."""
    if not sys.stderr.isatty():
        yield lambda step: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(printable(what))) as status:
        yield lambda step: status.update(Text(printable(f"{what}: {step}")))


@contextmanager
def working(what: str) -> Iterator[Callable[[int, int], None]]:
    """The same, for a block that counts how far it has come."""
    with stepping(what) as announce:
        yield lambda done, total: announce(f"{done:,} of {total:,}")


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2 if sys.stdout.isatty() else None))


def print_table(rows: Sequence[Sequence[str]], alignments: str) -> None:
    if rows:
        print("\n".join(table(rows, alignments)))


def port_row(kind: str, index: int, port: Port) -> list[str]:
    return [f"{kind} {index}", printable(port.alias or port.name, 60), str(port)]
