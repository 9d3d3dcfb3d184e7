"""Builds the C program that checks and times an exported library."""

from pathlib import Path

from plain_c import PlainKernel
from turns import compile_c, library_options


def kernel_include(name: str, kernel: PlainKernel) -> str:
    tensors = list(kernel.tensors.values())
    given = [tensor for tensor in tensors if tensor.role in ("input", "weight")]
    outputs = [tensor for tensor in tensors if tensor.role == "output"]

    def arguments(*roles: str) -> str:
        return ", ".join(f"given_{tensor.name}" for tensor in given + outputs if tensor.role in roles)

    lines = [f'#include "{name}.h"']
    lines += [f"static double* plain_{t.name}; static {kernel.element}* given_{t.name};" for t in tensors]
    lines += ["static void set_up(void) {"]
    lines += [
        f"{kind}_{t.name} = allocate({t.elements} * sizeof *{kind}_{t.name});"
        for t in tensors
        for kind in ("plain", "given")
    ]
    lines += [f"FILL(given_{t.name}, plain_{t.name}, {t.elements});" for t in given]
    lines += [
        "}",
        "static void compute_plainly(void) {",
        kernel.loops,
        "}",
        "static double compare(void) { double worst = 0;",
    ]
    lines += [f"COMPARE(given_{t.name}, plain_{t.name}, {t.elements});" for t in outputs]
    lines += ["return worst; }", "static void save_all(void) {"]
    lines += [f'save("{t.name}.f32", plain_{t.name}, {t.elements});' for t in given + outputs]
    lines += ["}"]
    lines += [
        f"static void call_whole(void) {{ require_success({name}({arguments('input', 'weight', 'output')})); }}"
    ]
    if arguments("weight"):
        lines += [
            f"static void call_prepared(void) {{ static {name}_plan* plan;",
            f"if (!plan) plan = {name}_prepare({arguments('weight')});",
            f"require_success({name}_run(plan, {arguments('input', 'output')})); }}",
        ]
    else:
        lines += ["#define call_prepared call_whole"]
    return "\n".join(lines) + "\n"


def build_harness(name: str, kernel: PlainKernel, folder: Path) -> Path:
    """`folder` holds the exported library."""
    (folder / "kernel.inc").write_text(kernel_include(name, kernel))
    return compile_c("harness.c", folder / "harness", *library_options(name, folder, folder))
