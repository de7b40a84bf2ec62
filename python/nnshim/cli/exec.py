from __future__ import annotations

import os
import signal
from argparse import Namespace

from nnshim.errors import FileError, InvalidError
from nnshim.library import library_path


def main(arguments: Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command or not command[0]:
        raise InvalidError("expected a command, as in `nnshim exec -- ./client model.bin`")
    if arguments.dump:
        arguments.dump.mkdir(parents=True, exist_ok=True)
    settings = {
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(library_path().parent), os.getenv("LD_LIBRARY_PATH")])),
        "NNSHIM_BACKENDS": arguments.backends and ",".join(arguments.backends),
        "NNSHIM_THREADS": arguments.threads,
        "NNSHIM_UNSUPPORTED": arguments.unsupported,
        "NNSHIM_DUMP_DIR": arguments.dump and arguments.dump.resolve(),
        "NNSHIM_LOG_LEVEL": arguments.log_level,
    }
    environment = os.environ | {name: str(value) for name, value in settings.items() if value is not None}
    # Python ignores these two, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        raise FileError(f"cannot run {command[0]!r}: {error.strerror}") from None
