from __future__ import annotations

from argparse import Namespace
from collections import Counter

from nnshim import _core
from nnshim.cli.console import port_row, print_table, working
from nnshim.destinations import SVG, require_replaceable
from nnshim.errors import InvalidError
from nnshim.files import load
from nnshim.graph import Graph
from nnshim.report import Report, check
from nnshim.report.drawing import picture
from nnshim.report.summary import headline
from nnshim.text import printable, scaled, short_name


def main(arguments: Namespace) -> int:
    if arguments.output and arguments.output.suffix.lower() != ".svg":
        raise InvalidError(f"{arguments.output}: the picture is SVG, so its name should end in .svg")
    if arguments.output:
        require_replaceable(arguments.output, SVG, [arguments.file])
    with working(f"Reading {arguments.file.name}"):
        model = load(arguments.file, signature=arguments.signature)
        shapes = dict(arguments.shape)
        if arguments.layers:
            model, shapes = model.to_graph(shapes), {}
        report = check(model, shapes=shapes)
        if arguments.output:
            _core.write_file(arguments.output, picture(report).encode())

    print(f"{printable(report.name)}: {headline(report)}")
    kinds = Counter(operator.name for operator in report.operators).most_common()
    print(", ".join(f"{number:,} {printable(name, 40)}" for name, number in kinds))
    if not isinstance(model, Graph) and model.signatures:
        print(printable(f"Signatures: {', '.join(model.signatures)}"))
    print()
    ports = {"input": report.inputs, "output": report.outputs}
    print_table([port_row(kind, *entry) for kind in ports for entry in enumerate(ports[kind])], "<<<")
    print()
    details = _fields(model) if isinstance(model, Graph) else [""] * len(report.operators)
    print_table([["#", "operator", "reads", "output", "MACs", "name"], *_rows(report, details)], "><<<><")
    return 0


def _fields(graph: Graph) -> list[str]:
    """For each layer, the fields that are not at their defaults."""
    defaults = Graph.layers()
    return [
        " ".join(f"{name}={value}" for name, value in node.fields.items() if value != defaults[node.layer][name])
        for node in map(graph.core.node, range(graph.core.node_count))
    ]


def _rows(report: Report, details: list[str]) -> list[list[str]]:
    producer = {edge.id: str(operator.index) for operator in report.operators for edge in operator.outputs}
    return [
        [
            str(operator.index),
            printable(operator.name, 40),
            printable(",".join(producer.get(tensor, "in") for tensor in operator.inputs), 20),
            printable(" ".join(edge.type for edge in operator.outputs), 40),
            scaled(operator.macs, "").rstrip() if operator.macs else "",
            f"{short_name(operator.label)} {detail}".strip(),
        ]
        for operator, detail in zip(report.operators, details, strict=True)
    ]
