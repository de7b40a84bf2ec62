from __future__ import annotations

from argparse import Namespace

from nnshim.cli.console import print_json, stepping
from nnshim.files import read
from nnshim.fixing.driver import fix
from nnshim.fixing.result import require_destination
from nnshim.formats import FORMATS


def main(arguments: Namespace) -> int:
    if arguments.file.is_file():  # a slip in the output's name should not wait for the work
        contents, path = read(arguments.file)
        for known in FORMATS:
            if known.recognises(contents):
                require_destination(arguments.output, known, path)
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
