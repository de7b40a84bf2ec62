from __future__ import annotations

from argparse import Namespace
from collections import defaultdict

from nnshim import _core
from nnshim.cli.console import working
from nnshim.destinations import ARMNN, require_replaceable
from nnshim.files import load, save
from nnshim.text import count, printable, scaled


def main(arguments: Namespace) -> int:
    require_replaceable(arguments.output, ARMNN, [arguments.file])
    with working(f"Converting {arguments.file.name}"):
        model = load(arguments.file, signature=arguments.signature)
        graph = model.to_graph(dict(arguments.shape))
        save(graph, arguments.output)
    size = scaled(arguments.output.stat().st_size, "B")
    print(f"Wrote {printable(arguments.output)}: {count(graph.core.node_count, 'layer')}, {size}.")
    if state := len(graph.inputs) - len(model.inputs):
        print(f"The model's state is its last {count(state, 'input')} and {count(state, 'output')}: feed it back.")

    layers = defaultdict(list)
    for layer, reason in _core.armnn_caveats(graph.core):
        layers[reason].append(layer)
    if layers:
        print(f"Arm NN itself would not run {count(sum(map(len, layers.values())), 'layer')}:")
    for reason, (first, *others) in layers.items():
        print(f"  {printable(first, 100)}{f' and {len(others):,} more' if others else ''}: {printable(reason)}")
    return 0
