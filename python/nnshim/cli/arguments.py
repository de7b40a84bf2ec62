"""The command line's grammar. It imports nothing heavy, so `--help` is instant."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import nnshim
from nnshim.errors import InvalidError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidError(f"{message} (see `{self.prog} --help`)")


class _Subcommand(_Parser):
    """Lets options stand between files, as in `run MODEL -o out.npz in.npy`."""

    intermixed = True

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if not self.intermixed:
            return super().parse_known_args(args, namespace)
        self.intermixed = False  # argparse comes back here for each of its two passes
        return self.parse_known_intermixed_args(args, namespace)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"nnshim {nnshim.__version__}")
        parser.exit()


def _names(text: str) -> list[str]:
    return text.split(",")


def _shape(text: str) -> tuple[str | int, Sequence[int]]:
    name, _, dims = text.rpartition("=")
    try:
        shape = [int(dim) for dim in dims.strip("[]()").replace("x", ",").split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected [INPUT=]1x224x224x3, not {text!r}") from None
    return int(name or 0) if not name or name.isdecimal() else name, shape


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="the model")
    parser.add_argument("--signature", metavar="NAME", help="which of the file's graphs to take")
    parser.add_argument(
        "--shape", type=_shape, action="append", default=[], metavar="[INPUT=]1x8x3", help="an input's shape"
    )


def _add_backends(parser: argparse.ArgumentParser, default: str | None = "cpu,reference") -> None:
    help_ = "in order of preference (default: cpu,reference)"
    parser.add_argument("--backends", type=_names, default=default, metavar="A,B", help=help_)


def _add_running(parser: argparse.ArgumentParser) -> None:
    _add_model(parser)
    parser.add_argument(
        "inputs",
        nargs="*",
        default=[],
        metavar="INPUT",
        help="a .npy file for each input, NAME=FILE.npy, or one .npz (default: seeded random inputs)",
    )
    _add_backends(parser)
    parser.add_argument("--threads", type=int, default=1, metavar="N", help="(default: 1)")
    parser.add_argument("--relaxed", action="store_true", help="let float32 be computed as coarsely as float16")
    parser.add_argument(
        "--loop-timeout", type=float, default=2.0, metavar="SECONDS", help="how long a WHILE may last (default: 2)"
    )


def _add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead")


def make_parser() -> argparse.ArgumentParser:
    top = _Parser(prog="nnshim", description="Check, run, time and convert models for Android's NNAPI and Arm NN.")
    top.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    commands = top.add_subparsers(dest="subcommand", required=True, metavar="COMMAND", parser_class=_Subcommand)

    def command(name: str, summary: str, epilog: str | None = None) -> _Subcommand:
        return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", epilog=epilog)

    check = command(
        "check",
        "say who runs each operator, and which Android versions would delegate it",
        "Exits 0 if all operators run (with --android, if all fit that version), 1 if not, and 2 on bad input.",
    )
    _add_model(check)
    _add_backends(check)
    check.add_argument("--android", metavar="VERSION", help="judge by this version (8.1 or later) or API level")
    check.add_argument(
        "--max-partitions", type=int, metavar="N", help="as the app sets it for the delegate (default: 3; 0: no limit)"
    )
    check.add_argument("--nnapi-cpu", action="store_true", help="the app lets NNAPI use its own CPU device")
    check.add_argument("--verify", action="store_true", help="compare each layer with the reference backend")
    check.add_argument("--all", action="store_true", help="show every finding")
    check.add_argument("--html", type=Path, metavar="OUT", help="also write a page with the graph")
    _add_json(check)

    fix = command(
        "fix",
        "rewrite a model so that NNAPI takes it, with the same results",
        "Exits 0 if all of the new file fits, 1 if something remains (OUT is still written), and 2 on bad input.",
    )
    _add_model(fix)
    fix.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="the new file")
    fix.add_argument("--android", metavar="VERSION", help="10 or later, or an API level (default: the latest)")
    fix.add_argument(
        "--tolerance", type=float, metavar="SHARE", help="allow rewrites that move the outputs, by at most this much"
    )
    fix.add_argument("--skip", type=_names, action="extend", default=[], metavar="A,B", help="rules to leave out")
    _add_json(fix)

    run = command("run", "run a model")
    _add_running(run)
    run.add_argument("-o", "--output", type=Path, metavar="OUT", help="write the outputs as .npz, or one as .npy")
    run.add_argument("--float", action="store_true", help="quantize the inputs and dequantize the outputs")
    run.add_argument("--seed", type=int, default=0, metavar="N", help="for random inputs (default: 0)")

    bench = command("bench", "measure latency, time to the first result, and memory")
    _add_running(bench)
    bench.add_argument("--profile", action="store_true", help="also give the time of each layer")
    bench.add_argument("--seconds", type=float, default=1.0, metavar="S", help="how long to measure (default: 1)")
    _add_json(bench)

    convert = command("convert", "write a .armnn file")
    _add_model(convert)
    convert.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.armnn")

    inspect = command("inspect", "list a model's inputs, outputs and operators, or draw its graph")
    _add_model(inspect)
    inspect.add_argument("--layers", action="store_true", help="list the layers that it converts to, with their fields")
    inspect.add_argument("-o", "--output", type=Path, metavar="OUT.svg", help="also draw the graph as a picture")

    ops = command("ops", "show the support matrix, or one operation's operands")
    ops.add_argument("name", nargs="?", metavar="NAME", help="such as CONV_2D")
    ops.add_argument("--markdown", action="store_true", help="print Markdown instead")
    _add_json(ops)

    exec_ = command("exec", "run any NNAPI client on this driver")
    exec_.intermixed = False
    exec_.add_argument("--dump", type=Path, metavar="DIR", help="write each model that it compiles there, as .armnn")
    _add_backends(exec_, default=None)
    exec_.add_argument("--threads", type=int, metavar="N")
    exec_.add_argument("--unsupported", metavar="A,B", help="operations to report as unsupported, to test a fallback")
    exec_.add_argument("--log-level", metavar="LEVEL", help="how much the driver logs")
    exec_.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND ...")
    return top
