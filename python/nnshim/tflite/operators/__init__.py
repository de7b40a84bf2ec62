"""A function for each of TFLite's operators that adds the NNAPI operations which compute it."""

from nnshim.errors import UnsupportedError
from nnshim.tflite.file import Node
from nnshim.tflite.operators import (
    control,
    custom,
    elementwise,
    image,
    indexing,
    linear,
    movement,
    recurrent,
    reduction,
    relabel,
    scattering,
    spectral,
    windows,
)
from nnshim.tflite.scope import Translator

BUILTINS: dict[str, Translator] = {
    **control.TRANSLATORS,
    **elementwise.TRANSLATORS,
    **image.TRANSLATORS,
    **indexing.TRANSLATORS,
    **linear.TRANSLATORS,
    **movement.TRANSLATORS,
    **recurrent.TRANSLATORS,
    **reduction.TRANSLATORS,
    **scattering.TRANSLATORS,
    **spectral.TRANSLATORS,
    **windows.TRANSLATORS,
}
BUILTINS |= {name: relabel.on_stored_values(BUILTINS[name]) for name in relabel.IGNORE_QUANTIZATION}
BUILTINS |= {name: relabel.on_integers(BUILTINS[name]) for name in (*relabel.WRAP_INTEGERS, *relabel.INTEGERS_ALWAYS)}
BUILTINS |= {name: spectral.on_each_part(BUILTINS[name]) for name in ("RESHAPE", "SQUEEZE")}


def find_translator(node: Node) -> Translator:
    name, _, is_custom = node.kind
    translator = (custom.TRANSLATORS if is_custom else BUILTINS).get(name)
    if translator is None:
        raise UnsupportedError(f"nnshim does not implement the {'custom ' if is_custom else ''}operator {name}")
    return translator
