"""Runs Android's conformance cases against an NNAPI library, and exits with 1 if any fails.

PYTHONPATH=tests python -m conformance LIB.so [CASES_DIR] [options]
"""

from __future__ import annotations

import argparse
import json
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import outside_data

from conformance.cases import Case, load_cases
from conformance.codes import OPERATIONS
from conformance.workers import run_cases


def report(results: list[tuple[Case, str, str]], options: argparse.Namespace) -> None:
    total = Counter(status for _, status, _ in results)
    table: dict[str, Counter[str]] = {}
    for case, status, _ in results:
        for op in case.operations:
            table.setdefault(op, Counter())[status] += 1
    statuses = ("passed", "failed", "unsupported", "skipped")
    summary = f"{total['passed']} passed, {total['failed']} failed, {total['skipped'] + total['unsupported']} skipped"
    if options.json:
        document = {
            **{status: total[status] for status in statuses},
            "operations": {op: {s: table[op][s] for s in statuses} for op in sorted(table)},
            "cases": [{"name": c.name, "status": s, "reason": why} for c, s, why in results],
        }
        print(json.dumps(document), flush=True)
        print(summary, file=sys.stderr)
        return
    failures = [f"FAILED {case.name}: {why}" for case, status, why in results if status == "failed"]
    shown = failures if options.verbose else failures[:30]
    lines = shown + [f"... and {len(failures) - 30} more (-v lists all)"] * (shown != failures)
    if rows := [op for op in sorted(table) if table[op]["failed"] or table[op]["unsupported"]]:
        lines.append(f"\n{'cases that use':30}" + "".join(f"{s:>12}" for s in statuses))
        lines += [f"{op:30}" + "".join(f"{table[op][s]:12}" for s in statuses) for op in rows]
        lines.append("")
    if total["unsupported"]:
        lines.append(f"{total['unsupported']} of the skipped are unsupported by {options.device}")
    print(*lines, summary, sep="\n")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="conformance", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("library", metavar="LIB.so")
    add("cases", metavar="CASES_DIR", nargs="?", type=Path, help="by default, those in the test data")
    add("--entry", choices=("c", "sl"), default="c", help="exported symbols, or the SL table")
    add("--device", metavar="NAME", help="compile for this device alone")
    add("--dynamic-outputs", action="store_true", help="leave output dimensions unspecified")
    add("--mode", choices=("sync", "async", "burst", "fenced", "reusable"), default="sync")
    add("--memory", action="store_true", help="pass constants, inputs and outputs in memories")
    add("--cache", action="store_true", help="compile twice with one token, run the second")
    add("--op", action="append", choices=OPERATIONS, metavar="NAME", help="cases that use it")
    add("-k", metavar="SUBSTR", default="", help="cases whose name contains it")
    add("--timeout", type=float, default=60, metavar="S", help="per case (default 60)")
    add("--json", action="store_true", help="JSON on stdout, the closing line on stderr")
    add("-v", "--verbose", action="store_true", help="list every failure")
    options = parser.parse_intermixed_args(argv)
    if (options.mode, options.entry) == ("async", "sl"):  # the table has no startCompute
        options.mode = "fenced"
    if options.mode == "fenced" and options.dynamic_outputs:
        parser.error("a fenced execution needs fully specified outputs")

    folder = options.cases or outside_data.find("cts")
    if folder is None:
        print(f"Skipped: {outside_data.why_missing('cts')}", file=sys.stderr)
        return 0
    cases = [
        case
        for case in load_cases(folder)
        if options.k in case.name and (not options.op or {*options.op} & {*case.operations})
    ]
    if not cases:
        parser.error("no case selected")
    results = [(case, *outcome) for outcome, case in zip(run_cases(cases, options), cases, strict=True)]
    report(results, options)
    return int(any(status == "failed" for _, status, _ in results))


if __name__ == "__main__":
    sys.exit(main())
