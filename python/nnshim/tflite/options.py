"""Which table holds an operator's options, and what the schema calls their fields."""

import re

from nnshim.tflite.variables import CALLERS

# The tables that are not named by writing their operator's name in camel case.
_TABLES = {
    **dict.fromkeys(("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"), "Pool2D"),
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"), "Reducer"),
    "BATCH_MATMUL": "BatchMatMul",
    "L2_NORMALIZATION": "L2Norm",
    "LSTM": "LSTM",
    "STABLEHLO_COMPOSITE": "StableHLOComposite",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
}

# The options that hold a subgraph's index.
GRAPH_OPTIONS = {name: fields for name, (_, fields) in CALLERS.items()} | {"CALL_ONCE": ("init_graph",)}


def table_of(name: str) -> str:
    return _TABLES.get(name) or name.title().replace("_", "")


def attribute_of(option: str) -> str:
    """Its name in the object API."""
    spelled = re.sub("^activation$", "fused_activation_function", option)
    spelled = re.sub("_graph$", "_subgraph_index", spelled)
    spelled = re.sub("^(dilation_.)$", r"\1_factor", spelled)
    return re.sub("_(.)", lambda found: found[1].upper(), spelled)
