"""Tunes, exports and calls a kernel and a model with an installed Hone, whose command is the argument.

It writes into the current folder. tools/try-wheel runs it in a root that has only Python.
"""

import subprocess
import sys
from pathlib import Path

import numpy
import onnx
from onnx.reference import ReferenceEvaluator

import hone

KERNEL = """
input A: f32[48, 64]
input B: f32[64, 32]
output C[i < 48, j < 32] = sum(k < 64) A[i, k] * B[k, j]
"""
MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
small (float[1, 3, 12, 12] image) => (float[1, 10] scores) {
  features = Conv(image, filters)
  positive = Relu(features)
  row = Flatten(positive)
  logits = MatMul(row, classes)
  scores = Softmax(logits)
}
"""
ELF_AARCH64 = 183
rng = numpy.random.default_rng(0)


def sample(*shape: int) -> numpy.typing.NDArray[numpy.float32]:
    return rng.uniform(-0.3, 0.3, shape).astype(numpy.float32)


def tune(*arguments: str) -> None:
    printed = subprocess.check_output([sys.argv[1], "tune", *arguments], text=True)
    print(printed, end="", flush=True)
    assert "unchecked" not in printed


def main() -> None:
    Path("product.hone").write_text(KERNEL)
    tune("product.hone", "--time", "2s", "-o", "kernel")
    a, b = sample(48, 64), sample(64, 32)
    numpy.testing.assert_allclose(hone.load("kernel")(a, b), a @ b, atol=1e-5)

    model = onnx.parser.parse_model(MODEL)
    weights = {"filters": sample(8, 3, 3, 3), "classes": sample(800, 10)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in weights.items())
    onnx.save(model, "small.onnx")
    tune("small.onnx", "--time", "4s", "-o", "model")
    inputs = {"image": sample(1, 3, 12, 12)}
    (expected,) = ReferenceEvaluator(model).run(None, inputs)
    numpy.testing.assert_allclose(hone.load("model")(inputs), expected, atol=1e-5)

    for source in map(Path, ("product.hone", "small.onnx")):
        tune(str(source), "--target", "aarch64:cortex-a76", "--time", "4s", "-o", "arm")
        assert Path(f"arm/lib{source.stem}.so").read_bytes()[18] == ELF_AARCH64

    tune("product.hone", "--target", "hexagon:v66", "--trials", "8", "-o", "hexagon")

    # This way has the package find the programs, and load a library that is in no export's folder.
    numpy.testing.assert_allclose(hone.tune(hone.einsum("ik,kj->ij", a, b), trials=8)(a, b), a @ b, atol=1e-5)


if __name__ == "__main__":
    main()
