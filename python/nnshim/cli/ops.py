from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict

from nnshim import _core, matrix
from nnshim.builder import CHOICES, find_signature
from nnshim.cli.console import print_json, print_table
from nnshim.errors import about
from nnshim.versions import FEATURE_LEVELS, version_with

_LEVELS = ", ".join(f"{level} is Android {version.rstrip('+')}" for version, level in FEATURE_LEVELS.items())
_LEGEND = f"""\
A cell gives the NNAPI feature level that first took that type of data, or + if only nnshim takes it.
Level {_LEVELS}.
A * means that the cpu backend ran a small example; the reference backend runs the rest.
"""
_INTRODUCTION = """\
# Operations

`nnshim ops --markdown` writes this page, by building each operation on each type and checking it.
`nnshim ops NAME` lists an operation's operands, and [`nnshim check`](checking.md) judges a real model.
"""


# A 4-bit tensor is only ever weights.
_DTYPES = [dtype for dtype in _core.DTYPES if dtype != "qsymm4"]


def main(arguments: Namespace) -> int:
    with about(arguments.name):
        signatures = [find_signature(arguments.name.upper())] if arguments.name else matrix.operations()
    if arguments.json:
        print_json([_as_data(signature) for signature in signatures])
    elif arguments.markdown:
        header, *rows = _rows(signatures)
        lines = [header, ["---", *[":-:"] * (len(header) - 1)], *rows]
        table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        print(_INTRODUCTION, (_LEGEND + "\n" + table).replace("*", r"\*"), sep="\n", end="")
    elif arguments.name:
        _describe(signatures[0])
    else:
        print_table(_rows(signatures), "<" * (1 + len(_DTYPES)))
        print("\n" + _LEGEND, end="")
    return 0


def _as_data(signature: _core.Signature) -> dict[str, object]:
    types = [asdict(cell) for cell in matrix.row(signature)]
    return {"name": signature.name, "code": signature.code, "feature_level": signature.level, "types": types}


def _rows(signatures: list[_core.Signature]) -> list[list[str]]:
    rows = [["operation", *_DTYPES]]
    for signature in signatures:
        cells = {cell.dtype: cell for cell in matrix.row(signature) if cell.backend}
        marks = {dtype: f"{cell.feature_level or '+'}{'*' * (cell.backend == 'cpu')}" for dtype, cell in cells.items()}
        rows.append([signature.name, *(marks.get(dtype, "") for dtype in _DTYPES)])
    return rows


def _since(level: int | None) -> str:
    return "nnshim only" if level is None else f"level {level} (Android {version_with(level)})"


def _describe(signature: _core.Signature) -> None:
    print(f"{signature.name}: code {signature.code}, {_since(signature.level)}\n")
    types = [[cell.dtype, _since(cell.feature_level), cell.backend or "none"] for cell in matrix.row(signature)]
    print_table([["data", "from", "backend"], *types], "<<<")
    for form in signature.forms:
        print(f"\nOperands{f' with {form.name}' if form.name else ''}:")
        print_table([*_operands("input", form.inputs), *_operands("output", form.outputs)], "<<<<")


def _operands(side: str, parameters: list[_core.Parameter]) -> Iterator[list[str]]:
    for index, parameter in enumerate(parameters):
        notes = [] if parameter.presence == "required" else [str(parameter.presence)]
        if parameter.default is not None:
            words = {number: word for word, number in CHOICES.get(parameter.kind, {}).items()}
            notes.append(f"default {words.get(int(parameter.default), format(parameter.default, 'g'))}")
        if parameter.may_stop_before and parameter.level != 1:
            notes.append(f"from here on, {_since(parameter.level)}")
        yield [f"  {side} {index}", parameter.name, parameter.kind, "; ".join(notes)]
