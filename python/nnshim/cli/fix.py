from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path

from nnshim.cli.console import print_json, stepping
from nnshim.fixing.driver import fix
from nnshim.fixing.result import require_destination
from nnshim.formats import HEAD_SIZE, format_of


def _head(path: Path) -> bytes:
    """Empty if the file cannot be read; `fix` then says why."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return b""
    with path.open("rb") as file:
        return file.read(HEAD_SIZE)


def main(arguments: Namespace) -> int:
    if known := format_of(memoryview(_head(arguments.file))):  # a slip in the output's name should not wait
        require_destination(arguments.output, known, arguments.file)
    with stepping(f"Fixing {arguments.file.name}") as progress:
        fixed = fix(
            arguments.file,
            android=arguments.android,
            shapes=dict(arguments.shape),
            signature=arguments.signature,
            tolerance=arguments.tolerance,
            skip=arguments.skip,
            progress=progress,
        )
        fixed.save(arguments.output)
    if arguments.json:
        print_json(fixed.to_dict())
    else:
        print(fixed)
    return 0 if fixed else 1
