"""Runs each check in a process of its own, so that a crash or a hang costs only that check."""

from __future__ import annotations

import ctypes
import multiprocessing
import os
from collections import Counter
from multiprocessing.connection import Connection
from typing import Callable, Tuple

SONAME = "libneuralnetworks.so"

Verdict = Tuple[str, str]  # passed, failed or skipped; and the details
Check = Callable[[], Verdict]


def preload(library: str) -> None:
    """Clients open the library by name, and so find this copy."""
    ctypes.CDLL(library)
    try:
        ctypes.CDLL(SONAME, os.RTLD_NOLOAD)
    except OSError:
        raise OSError(f"the library's SONAME is not {SONAME}") from None


def run_all(checks: dict[str, Check], timeout: float) -> int:
    """Prints each verdict, and returns an exit status."""
    counts: Counter[str] = Counter()
    for name, check in checks.items():
        status, details = _isolated(check, timeout)
        counts[status] += 1
        print(f"{status:8}{name}: {details}", flush=True)
    print(", ".join(f"{counts[status]} {status}" for status in ("passed", "failed", "skipped")))
    return int(counts["failed"] > 0 or not counts["passed"])


def _isolated(check: Check, timeout: float) -> Verdict:
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_answer, args=(check, sender))
    process.start()
    process.join(timeout)
    if process.is_alive():
        process.kill()
        process.join()
        return "failed", f"no answer in {timeout:g} s"
    if process.exitcode or not receiver.poll():
        return "failed", f"crashed with exit code {process.exitcode}"
    verdict: Verdict = receiver.recv()
    return verdict


def _answer(check: Check, pipe: Connection) -> None:
    try:
        pipe.send(check())
    except Exception as error:
        pipe.send(("failed", f"{type(error).__name__}: {' '.join(str(error).split())[-200:]}"))
