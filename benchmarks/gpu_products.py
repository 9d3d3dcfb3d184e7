"""The large products that the GPU's benchmarks share."""

CUBE = 4096
# The operands' type, their conversion before the product, and the result's type.
KINDS = {
    "f32": ("f32", "f32", "f32"),
    "tf32": ("f32", "tf32", "f32"),
    "f16": ("f16", "f32", "f16"),
    "i8": ("i8", "i32", "i32"),
}


def product_text(kind: str, *, transposed: bool, weight: bool = False) -> str:
    operand, widen, result = KINDS[kind]
    return f"""size N = {CUBE}
input A: {operand}[N, N]
{"weight" if weight else "input"} B: {operand}[N, N]
let Sum[i < N, j < N] = sum(k < N) {widen}(A[i, k]) * {widen}(B[{"j, k" if transposed else "k, j"}])
output C[i < N, j < N] = {result}(Sum[i, j])
"""
