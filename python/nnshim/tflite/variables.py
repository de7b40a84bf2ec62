"""Which resource variables a file's graphs name."""

from nnshim.tflite.file import File, Node
from nnshim.tflite.schema import read_options

# The operators that run subgraphs, with their options and the fields there that hold the subgraphs' indices.
CALLERS = {
    "IF": ("If", ("then_graph", "else_graph")),
    "WHILE": ("While", ("cond_graph", "body_graph")),
    "STABLEHLO_COMPOSITE": ("StableHLOComposite", ("decomposition_graph",)),
}


def variable_of(handle: Node) -> str:
    options = read_options("VarHandle", handle.options_code, handle.options)
    return f"{options.container}/{options.shared_name}".lstrip("/")


def callees(node: Node) -> list[int]:
    """The subgraphs that an operator runs."""
    if node.kind.is_custom or node.kind.name not in CALLERS:
        return []
    table, fields = CALLERS[node.kind.name]
    options = read_options(table, node.options_code, node.options)
    return [getattr(options, field) for field in fields]


def variables_named_in(file: File, graphs: list[int]) -> set[str]:
    """In those subgraphs, and in those that they run."""
    names: set[str] = set()
    if not file.has_operator("VAR_HANDLE"):
        return names
    seen, waiting = set(graphs), list(graphs)
    while waiting:
        for node in file.subgraph(waiting.pop()).nodes:
            if node.kind.name == "VAR_HANDLE":
                names.add(variable_of(node))
            waiting += (further := set(callees(node)) - seen)
            seen |= further
    return names
