"""Reads the machine code of the estimate's first choice for large products, beside that of CUTLASS's default.

It needs no GPU, but nvcc, and the packages nvidia-cuda-nvdisasm and nvidia-cutlass.
"""

import argparse
import importlib.metadata
import itertools
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from gpu_products import KINDS, product_text

from tuning import DEFAULT_HONE

MATRIX_INSTRUCTIONS = ("HMMA", "IMMA", "HGMMA", "IGMMA")
CUTLASS_TYPES = {
    "f32": ("float", "float", "float", "Simt"),
    "tf32": ("float", "float", "float", "TensorOp"),
    "f16": ("cutlass::half_t", "cutlass::half_t", "float", "TensorOp"),
    "i8": ("int8_t", "int32_t", "int32_t", "TensorOp"),
}


@dataclass
class Instruction:
    address: int
    name: str
    operands: str

    @property
    def registers(self) -> list[int]:
        return [int(number) for number in re.findall(r"\bR(\d+)", self.operands)]


def package_file(package: str, name: str) -> Path:
    return next(Path(str(each.locate())) for each in importlib.metadata.files(package) or [] if each.match(name))


def cutlass_source(kind: str, transposed: bool) -> str:
    operand, result, total, units = CUTLASS_TYPES[kind]
    second = "ColumnMajor" if transposed else "RowMajor"
    # Its default instruction has no form for tf32, so that gets the sizes of its own example.
    shapes = ", GemmShape<128, 128, 16>, GemmShape<64, 64, 16>, GemmShape<16, 8, 8>" if kind == "tf32" else ""
    return f"""#include <cutlass/gemm/device/gemm.h>
using namespace cutlass::layout;
using cutlass::gemm::GemmShape;
using Gemm = cutlass::gemm::device::Gemm<{operand}, RowMajor, {operand}, {second}, {result}, RowMajor, {total},
                                         cutlass::arch::OpClass{units}, cutlass::arch::Sm80{shapes}>;
void run(Gemm& gemm) {{ gemm(); }}
"""


def loops_in(listing: str) -> list[list[Instruction]]:
    """Each runs from a label to a branch back to it."""
    loops: list[list[Instruction]] = []
    code: list[Instruction] = []
    labels: dict[str, int] = {}
    for line in listing.splitlines():
        if label := re.match(r"(\.L_\w+):", line):
            labels[label[1]] = len(code)
        elif found := re.search(r"/\*([0-9a-f]{4,})\*/\s+(?:@!?U?P\d+ )?([A-Z][\w.]*)(.*);", line):
            code.append(Instruction(int(found[1], 16), found[2], found[3]))
            if (target := re.search(r"\.L_\w+", found[3])) and target[0] in labels:
                loops.append(code[labels[target[0]] :])
    return loops


def describe(source: str, architecture: str, folder: Path, *options: str) -> str:
    (folder / "kernel.cu").write_text(source)
    command = ["nvcc", "-std=c++17", f"-arch={architecture}", "-cubin", "-Xptxas=-v", *options, "kernel.cu"]
    compiled = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if compiled.returncode:
        return "has none"
    spilled = sum(map(int, re.findall(r"(\d+) bytes spill stores", compiled.stderr)))
    disassembler = package_file("nvidia-cuda-nvdisasm", "bin/nvdisasm")
    listing = subprocess.check_output([disassembler, "-c", folder / "kernel.cubin"], text=True)
    names = MATRIX_INSTRUCTIONS if any(f" {name}." in listing for name in MATRIX_INSTRUCTIONS) else ("FFMA",)

    def products(code: list[Instruction]) -> int:
        return sum(each.name.startswith(names) for each in code)

    loop = max(loops_in(listing), key=lambda code: (products(code), -len(code)))
    # For each load into registers, the products between it and the first use of what it has loaded.
    hidden = []
    for at, load in enumerate(loop):
        if re.match(r"LDG\b", load.name):
            words = int(width[1]) // 32 if (width := re.search(r"\.(64|128)", load.name)) else 1
            loaded = set(range(load.registers[0], load.registers[0] + words))
            later = loop[at + 1 :] + loop[:at]
            use = next((count for count, each in enumerate(later) if loaded & set(each.registers)), len(later))
            hidden.append(products(later[:use]))
    loads = f"loads {min(hidden)} ahead" if hidden else "asynchronous"
    return f"{len(loop) / products(loop):5.2f} of {products(loop):4}, {spilled} bytes spilled, {loads}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help=f"only these, of {', '.join(KINDS)} [all]")
    parser.add_argument("--architecture", default="sm_80", help="[sm_80]")
    parser.add_argument("--no-peer", action="store_true", help="leave CUTLASS out")
    parser.add_argument("--hone", type=Path, default=DEFAULT_HONE, help="the program [build/bin/hone]")
    options = parser.parse_args()
    include = f"-I{package_file('nvidia-cutlass', 'include/cutlass/cutlass.h').parents[1]}"
    print("The main loop's instructions for each product, and how many products it has")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        hone = [str(options.hone), "--state", str(folder / "state")]
        kernel, architecture = folder / "product.hone", options.architecture
        for kind, transposed in itertools.product(options.kinds or KINDS, (False, True)):
            kernel.write_text(product_text(kind, transposed=transposed))
            show = [*hone, "show", str(kernel), "--target", f"cuda:{architecture}", "--as", "cuda"]
            own = describe(subprocess.check_output(show, text=True), architecture, folder)
            line = f"{kind:<4} B[{'j, k' if transposed else 'k, j'}]  Hone {own:<50}"
            if not options.no_peer:
                source = cutlass_source(kind, transposed)
                line += " CUTLASS " + describe(source, architecture, folder, include, "--expt-relaxed-constexpr")
            print(line, flush=True)
        subprocess.run([*hone, "stop"], check=True, capture_output=True)


if __name__ == "__main__":
    main()
