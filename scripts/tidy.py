"""Run clang-tidy on the product's C++ files, on every core:  tidy.py CLANG_TIDY BUILD_DIR"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "cpp"


def main(clang_tidy: str, build: str) -> bool:
    # A kernel is compiled once for each instruction set. Checking one of them is enough.
    commands = {entry["file"]: entry for entry in json.loads(Path(build, "compile_commands.json").read_text())}
    files = [file for file in commands if Path(file).resolve().is_relative_to(SOURCES)]
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(os.cpu_count()) as threads:
        Path(database, "compile_commands.json").write_text(json.dumps([commands[file] for file in files]))

        def fails(file: str) -> bool:
            command = [clang_tidy, "--quiet", "--extra-arg=-w", "-p", database, file]
            result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
            if result.returncode:
                print(result.stdout, flush=True)
            return result.returncode != 0

        failures = sum(threads.map(fails, files))
    print(f"{clang_tidy}: findings in {failures} of {len(files)} files")
    return failures > 0 or not files


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
