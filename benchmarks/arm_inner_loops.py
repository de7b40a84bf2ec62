"""Simulate the Arm GEMM's inner loops with llvm-mca, for want of a device to time them on.

Prints, for the widest tile of each arithmetic, the share of the multiply pipes' bound that the loop reaches, and its
accesses to the stack. The bound is the same simulation of the multiplies alone. Needs Debian's clang, llvm-19,
libhwy-dev and g++-aarch64-linux-gnu.
"""

import argparse
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

CPP = Path(__file__).resolve().parents[1] / "cpp"
COMPILERS = {
    "clang": ["clang++", "--target=aarch64-linux-gnu"],  # as the NDK's is
    "gcc": ["aarch64-linux-gnu-g++", "-fno-schedule-insns"],
}
FLAGS = ["-std=c++20", "-O2", "-ffp-contract=off", "-DNDEBUG", "-DHWY_COMPILE_ONLY_STATIC", f"-I{CPP}", "-S", "-o-"]
# Instruction set, its architecture, and its kernels as a label and a pattern for the symbol.
BUILDS = [
    ("Neon", "armv8-a+crypto", [("float32", "15FloatArithmeticELi6ELi4"), ("8-bit", "ByteArithmeticELi6ELi4")]),
    ("NeonDot", "armv8.2-a+crypto+dotprod", [("8-bit, dot", "ByteArithmeticELi6ELi4")]),
    ("NeonI8mm", "armv8.2-a+crypto+dotprod+i8mm", [("8-bit, i8mm", "ByteArithmeticELi8ELi3")]),
]
CORES = ["cortex-a55", "cortex-a510", "neoverse-n2", "neoverse-v2"]
MULTIPLY = re.compile(r"fmla|smlal|sdot|smmla")


def output_of(command: list[str], text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def loops(assembly: str, symbol: str) -> Iterator[list[str]]:
    """The bodies of a function's single-block loops."""
    function = re.search(rf"^_Z\w*multiply_tiles\w*{symbol}\w*:.*?\.cfi_endproc", assembly, re.M | re.S)
    assert function is not None, f"no function matches {symbol}"
    for label, block in re.findall(r"^(\.L\w+):(.*?)(?=^\.L)", function[0], re.M | re.S):
        lines = re.findall(r"^\t([a-z][^/\n]*)", block, re.M)
        ends = [i for i, line in enumerate(lines) if line.split()[-1] == label]
        if ends:
            yield lines[: ends[0] + 1]


def cycles(lines: list[str], core: str) -> int:
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", "-mattr=+dotprod,+i8mm", "-iterations=1000"]
    return int(re.findall(r"Total Cycles: +(\d+)", output_of(command, "\n".join(lines)))[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", choices=COMPILERS, default="clang")
    parser.add_argument("--show", action="store_true", help="print each loop too")
    args = parser.parse_args()

    print(f"{'':14}{'stack':>8}", *(f"{core:>12}" for core in CORES))
    for isa, architecture, kernels in BUILDS:
        source = [f"-DNNSHIM_ISA=k{isa}", f"-march={architecture}", str(CPP / "kernels/simd/dot/gemm.cpp")]
        assembly = output_of([*COMPILERS[args.compiler], *FLAGS, *source])
        for label, symbol in kernels:
            loop = next(body for body in loops(assembly, symbol) if any("prfm" in line for line in body))
            multiplies = [line for line in loop if MULTIPLY.match(line)]
            shares = (cycles(multiplies, core) / cycles(loop, core) for core in CORES)
            print(f"{label:14}{sum('[sp' in line for line in loop):8}", *(f"{share:12.0%}" for share in shares))
            if args.show:
                print(*loop, sep="\n")


if __name__ == "__main__":
    main()
