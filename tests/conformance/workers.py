"""Runs cases in a child process, so that a crash or a hang costs one case."""

from __future__ import annotations

import argparse
import multiprocessing
import os
import resource
import signal
import tempfile
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import Any

from conformance.cases import Case
from conformance.codes import FEATURE_LEVELS
from conformance.library import CaseError, Library
from conformance.run import Outcome, Run, skip_reason


def _work(pipe: Connection, cases: list[Case], options: argparse.Namespace, scratch: str) -> None:
    """Send None (or why the library is unusable), then each case's outcome."""
    os.dup2(2, 1)  # keep the library's chatter out of the report
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        lib = Library(options.library, options.entry)
        level = lib.function("_getRuntimeFeatureLevel")()
        if level < FEATURE_LEVELS[5]:  # the function itself is new in level 5
            raise CaseError(f"the runtime feature level is {level}, below level 5")
        found = lib.devices() if options.device or options.entry == "sl" else {}
        if options.device and options.device not in found:
            raise CaseError(f"no device {options.device!r}; there are: {', '.join(found)}")
    except (OSError, AttributeError, ValueError, CaseError) as error:
        pipe.send(str(error))
        return
    pipe.send(None)
    devices = [found[options.device]] if options.device else list(found.values())
    for case in cases:
        reason = skip_reason(case, options, level)
        pipe.send(("skipped", reason) if reason else Run(lib, devices, options, case, scratch).outcome())


def run_cases(cases: list[Case], options: argparse.Namespace) -> Iterator[Outcome]:
    """Each case's outcome, in order. A crash or hang costs that case; a new worker goes on."""
    context = multiprocessing.get_context("fork")
    done = 0
    while done < len(cases):
        with tempfile.TemporaryDirectory(prefix="conformance.") as scratch:
            pipe, far_end = context.Pipe(duplex=False)
            worker = context.Process(target=_work, args=(far_end, cases[done:], options, scratch))
            worker.start()
            far_end.close()
            try:
                if unusable := _receive(pipe, worker, options.timeout):
                    yield from [("failed", f"cannot start: {unusable}")] * (len(cases) - done)
                    return
                while done < len(cases):
                    message = _receive(pipe, worker, options.timeout)
                    done += 1
                    if isinstance(message, str):
                        yield "failed", message
                        break
                    yield message
            finally:
                worker.kill()
                worker.join()
                pipe.close()


def _receive(pipe: Connection, worker: Any, timeout: float) -> Any:
    """The worker's next message, or a string saying how it died."""
    if not pipe.poll(timeout):
        return f"no answer in {timeout:g} s"
    try:
        return pipe.recv()
    except EOFError:
        worker.join(timeout)
        code = worker.exitcode or 0
        return f"crashed: {signal.strsignal(-code) if code < 0 else f'exit status {code}'}"
