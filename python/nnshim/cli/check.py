from __future__ import annotations

from argparse import Namespace

from nnshim import _core
from nnshim.cli.console import print_json, working
from nnshim.destinations import HTML, require_replaceable
from nnshim.report import check
from nnshim.report.terminal import show


def main(arguments: Namespace) -> int:
    if arguments.html:
        require_replaceable(arguments.html, HTML, [arguments.file])
    with working(f"Checking {arguments.file.name}") as progress:
        report = check(
            arguments.file,
            android=arguments.android,
            verify=arguments.verify,
            backends=arguments.backends,
            shapes=dict(arguments.shape),
            signature=arguments.signature,
            max_partitions=arguments.max_partitions,
            nnapi_cpu=arguments.nnapi_cpu,
            progress=progress,
        )
        if arguments.html:
            _core.write_file(arguments.html, report.to_html().encode())
    if arguments.json:
        print_json(report.to_dict())
    else:
        show(report, everything=arguments.all)
    return 0 if report else 1
