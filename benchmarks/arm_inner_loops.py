"""Simulate the Arm GEMM's inner loops with llvm-mca, for want of a device to time them on.

Prints, for the widest tile of each arithmetic, the share of the multiply pipes' bound that the loop reaches, and its
accesses to the stack. The bound is the same simulation of the multiplies alone. `make simulate-arm` installs what it
needs, and runs it.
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
CORES = ["cortex-a55", "cortex-a510", "neoverse-n1", "neoverse-n2", "neoverse-v2"]
CORES_WITH_I8MM = ["cortex-a510", "neoverse-n2", "neoverse-v2"]
# Instruction set, its architecture, the cores that have it, and its arithmetics by label.
BUILDS = [
    ("Neon", "armv8-a+crypto", CORES, {"float32": "FloatArithmetic", "8-bit": "ByteArithmetic"}),
    ("NeonDot", "armv8.2-a+crypto+fp16+dotprod", CORES, {"8-bit, dot": "ByteArithmetic"}),
    ("NeonI8mm", "armv8.2-a+crypto+fp16+dotprod+i8mm", CORES_WITH_I8MM, {"8-bit, i8mm": "ByteArithmetic"}),
]
WIDEST_TILE = "ELi6ELi4"  # six pixels by four vectors, as a symbol spells it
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


def multiplies(lines: list[str]) -> list[str]:
    return [line for line in lines if MULTIPLY.match(line)]


def cycles(lines: list[str], core: str) -> int:
    command = ["llvm-mca-22", "-mtriple=aarch64", f"-mcpu={core}", "-mattr=+dotprod,+i8mm", "-iterations=1000"]
    return int(re.findall(r"Total Cycles: +(\d+)", output_of(command, "\n".join(lines)))[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", choices=COMPILERS, default="clang")
    parser.add_argument("--show", action="store_true", help="print each loop too")
    args = parser.parse_args()

    print(f"{'':14}{'stack':>8}", *(f"{core:>12}" for core in CORES))
    for isa, architecture, cores, arithmetics in BUILDS:
        source = [f"-DNNSHIM_ISA=k{isa}", f"-march={architecture}", str(CPP / "kernels/simd/dot/gemm.cpp")]
        assembly = output_of([*COMPILERS[args.compiler], *FLAGS, *source])
        for label, arithmetic in arithmetics.items():
            loop = max(loops(assembly, arithmetic + WIDEST_TILE), key=lambda body: len(multiplies(body)))
            shares = {core: f"{cycles(multiplies(loop), core) / cycles(loop, core):.0%}" for core in cores}
            spills = sum("[sp" in line for line in loop)
            print(f"{label:14}{spills:8}", *(f"{shares.get(core, ''):>12}" for core in CORES))
            if args.show:
                print(*loop, sep="\n")


if __name__ == "__main__":
    main()
