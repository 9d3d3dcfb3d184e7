"""Sizes that are set at run time, from a job to a call, against numpy and ONNX Runtime."""

import ctypes
import pickle
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import onnx
import onnxruntime
import pytest
from graphs import Array, Graph, assert_close, encoder

import hone
from support import DENSE, ROOT, cli, examples_in, output_of

SMALL = {"N": 40, "K": 24}
CALLER = """
#include <stdio.h>
#include "dense.h"
static float x[dense_X_ELEMENTS(dense_M_HIGH)], w[dense_W_ELEMENTS(1)], b[dense_Bias_ELEMENTS(1)];
static float y[dense_Y_ELEMENTS(dense_M_HIGH)];
int main(void) {
  const int64_t shape[] = dense_Y_SHAPE(3 + 4);
  for (int j = 0; j < 40; ++j) b[j] = 2;
  dense_plan* plan = dense_prepare(w, b);
  printf("%d %d %d ", dense_run(plan, dense_M_LOW - 1, x, y), dense(dense_M_HIGH + 1, x, w, b, y),
         dense(-1, x, w, b, y));
  printf("%g ", y[0]);
  const int status = dense_run(plan, 7, x, y);
  printf("%d %g %g %d", status, y[7 * 40 - 1], y[7 * 40], (int)(shape[0] * shape[1]));
  dense_free(plan);
}
"""
random = numpy.random.default_rng(1)


def noise(*shape: int) -> Array:
    return random.standard_normal(shape, numpy.float32)


def session_of(path: str) -> onnxruntime.InferenceSession:
    model = onnx.load(path)
    model.ir_version = 9
    return onnxruntime.InferenceSession(model.SerializeToString())


def test_one_function_takes_every_number_of_rows() -> None:
    function = hone.tune(DENSE, sizes={"M": (1, 70), **SMALL}, trials=40, seed=1)
    w, bias = noise(24, 40), noise(40)
    prepared = function.prepare(w, bias)
    for rows in range(1, 71):
        x = noise(rows, 24)
        assert_close(prepared(x), [numpy.maximum(x @ w + bias, 0)])
    assert_close(pickle.loads(pickle.dumps(function))(X=x, W=w, Bias=bias), [prepared(x)])
    assert repr(prepared) == "<hone.Function dense(X: f32[M, 24]) -> Y: f32[M, 40]>"
    with pytest.raises(hone.InputError, match=r"M is 71, outside the range 1\.\.70"):
        prepared(noise(71, 24))
    with pytest.raises(hone.InputError, match=r"Y must be float32\[3, 40\]"):
        prepared(noise(3, 24), out=noise(4, 40))


def test_the_manuals_example_runs() -> None:
    (example,) = examples_in("ranges.md")
    exec(example, {})


def test_a_length_is_rows_vectors_and_a_sum_at_once() -> None:
    function = hone.tune(ROOT / "examples/attention.hone", sizes={"H": 2, "S": (1, 45), "D": 16}, trials=24, seed=1)
    for length in range(1, 46):
        q, k, v = (noise(2, length, 16) for _ in range(3))
        shares = numpy.tril(numpy.exp(q @ k.transpose(0, 2, 1) / 4))
        assert_close(function(q, k, v), [shares @ v / shares.sum(-1, keepdims=True)])


def test_a_size_is_a_value_and_may_follow_from_a_formula() -> None:
    text = "size N = 1..40, R = 1..3\ninput X: f32[2*N + 1]\n"
    text += "output Y[r < R] = sum(k < N) X[2*k] / N * sqrt(N) + f32(r)"
    function = hone.tune(text, trials=8)
    x = noise(19)
    assert_close(function.at(N=9, R=2)(x), [x[:18:2].mean() * 3 + 9 * numpy.arange(2)])
    with pytest.raises(hone.InputError, match="no single R"):
        function(x)
    doubled = hone.tune("size N = 1..40\ninput X: f32[2*N + 1]\noutput Y[i < N] = X[2*i] * N", trials=4)
    assert_close(doubled(x), [x[:18:2] * 9])
    with pytest.raises(hone.InputError, match="no single N"):
        doubled(noise(20))


def test_the_command_exports_a_range_that_c_can_call_and_that_repeats() -> None:
    sizes = ["-DM=1..99", "-DN=40", "-DK=24"]
    job = cli("tune", DENSE, *sizes, "--typical", "M=1,50", "--trials", 16, "-o", "out")
    assert [task["name"] for task in job["tasks"]] == ["dense@1", "dense@50"]
    assert [50] in [point["sizes"] for point in job["ranges"][0]["points"]]
    Path("main.c").write_text(CALLER)
    output_of(
        "cc", "-Wall", "-Werror", "main.c", "-Iout", "out/libdense.a", "-lm", "-pthread", "-ldl", "-o", "main"
    )
    assert output_of("./main") == "6 6 6 0 0 2 0 280"

    assert "regime from=0 anchor=" in cli("show", DENSE, *sizes, "--as", "trace")["text"]
    assert "size0" in cli("show", DENSE, *sizes, "--as", "c")["text"]
    assert len(cli("sample", DENSE, *sizes, "--count", 3, "-o", "samples")["files"]) == 3
    cli("report", job["job"], "-o", "report.html")
    assert "Speed against size" in Path("report.html").read_text()

    cli("export", DENSE, "--preload", "out/dense.winners.jsonl", "-o", "again", "--state", "other")
    cli("stop", "--state", "other")
    assert Path("again/libdense.so").read_bytes() == Path("out/libdense.so").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": {"M": (0, 4)}}, "that of M is 0..4"),
        ({"sizes": {"M": (1, 2, 3)}}, "a pair"),
        ({"sizes": {"Q": (1, 2)}}, "no such size"),
        ({"sizes": {"K": (1, 8)}}, "make it an input"),
        ({"sizes": {"M": (1, 8)}, "typical": {"M": [9]}}, "9 is outside 1..8"),
        ({"sizes": {"M": (1, 8)}, "typical": {"N": [9]}}, "no size of that name has a range"),
    ],
)
def test_a_bad_range_is_refused(options: dict[str, Any], message: str) -> None:
    with pytest.raises(hone.InputError, match=message):
        hone.tune(DENSE, **options)


def test_plugins_see_a_range_as_fixed_at_each_anchor() -> None:
    class OnlyFixed(hone.Postprocessor):
        def apply(self, trace: hone.Trace) -> bool:
            return self.task.arguments[0].shape == [self.task.sizes["M"], 24]

    function = hone.tune(DENSE, sizes={"M": (1, 30), **SMALL}, trials=12, plugins=[OnlyFixed()])
    x, w, bias = noise(11, 24), noise(24, 40), noise(40)
    assert_close(function(x, w, bias), [numpy.maximum(x @ w + bias, 0)])


@pytest.mark.skipif(not shutil.which("qemu-aarch64"), reason="it needs qemu-user")
def test_a_range_is_checked_in_emulation_for_an_absent_processor() -> None:
    cli("tune", DENSE, "-DM=1..6", "-DN=8", "-DK=8", "--target", "aarch64:cortex-a76", "--trials", 4, "-o", "out")
    assert '"checked":true' in Path("out/dense.winners.jsonl").read_text()


def test_a_transformer_takes_every_batch_and_length() -> None:
    graph, expected = encoder("encoder.onnx")
    numpy.savez("inputs.npz", **graph.inputs)
    sizes = {"batch": (1, 3), "length": (1, 40)}
    status = hone.submit("encoder.onnx", sizes=sizes, trials=1, inputs="inputs.npz").wait()
    assert (status["model"]["check"], status["model"]["timed_sizes"]) == ("passed", [1, 10])
    hone.Client().export("encoder.onnx", "out", sizes=sizes)
    function, session = hone.load("out"), session_of("encoder.onnx")
    assert_close(function(graph.inputs), expected)
    for length in range(1, 41):
        shape = (1 + length % 3, length)
        inputs = {"tokens": random.integers(-50, 50, shape), "mask": (random.random(shape) < 0.8).astype("int64")}
        inputs["mask"][:, 0] = 1
        assert_close(function(inputs), session.run(None, inputs))
    assert ctypes.CDLL("out/libencoder.so").encoder(ctypes.c_int64(1), ctypes.c_int64(41), None, None, None) == 6


def picture(g: Graph) -> str:
    return g.input(g.noise(2, 4, 12, 10), ["n", 4, "h", "w"])


def sequence(g: Graph) -> str:
    return g.input(g.noise(2, 12, 8), ["n", "h", 8])


def length_of(g: Graph, x: str, axis: int) -> str:
    return g.Gather(g.Shape(x), [axis])


def convolutions(g: Graph) -> str:
    x = g.Relu(g.Conv(picture(g), g.noise(32, 4, 3, 3), g.noise(32), strides=[2, 2], pads=[1, 1, 1, 1]))
    x = g.Add(x, g.Conv(x, g.noise(32, 32, 3, 3, scale=0.1), pads=[1, 1, 1, 1]))
    x = g.AveragePool(g.MaxPool(x, kernel_shape=[2, 2]), kernel_shape=[3, 3], pads=[1, 1, 1, 1], strides=[2, 1])
    return g.Gemm(g.Flatten(g.GlobalAveragePool(x)), g.noise(32, 5))


def upsampling(g: Graph) -> str:
    x = g.Conv(picture(g), g.noise(3, 4, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER")
    scales = numpy.array([1, 1, 2, 2], "float32")
    x = g.Resize(x, "", scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    return g.ConvTranspose(g.Pad(x, [0, 0, 1, 2, 0, 0, 2, 1], mode="reflect"), g.noise(3, 2, 2, 2), strides=[2, 2])


def merged_rows(g: Graph) -> str:
    x = sequence(g)
    rows = g.Gemm(g.Reshape(g.Relu(x), [-1, 8]), g.noise(8, 6))
    return g.Reshape(g.Softmax(rows), g.Concat(g.Slice(g.Shape(x), [0], [2]), [2, 3], axis=0))


def patches(g: Graph) -> str:
    x = g.Transpose(g.Reshape(picture(g), [0, 4, -1]), perm=[0, 2, 1])
    first = g.Expand(g.noise(1, 1, 4), g.Concat(length_of(g, x, 0), [1, 1], axis=0))
    return g.Flatten(g.Concat(first, x, axis=1))


def causal_mask(g: Graph) -> str:
    x = sequence(g)
    square = g.Concat(length_of(g, x, 1), length_of(g, x, 1), axis=0)
    mask = g.Trilu(g.ConstantOfShape(square, value=onnx.numpy_helper.from_array(g.noise(1))), upper=0)
    positions = g.Slice(g.noise(30, 8), [0], length_of(g, x, 1))
    return g.Div(g.MatMul(mask, g.Add(x, positions)), g.Sqrt(g.Cast(g.Size(x), to=onnx.TensorProto.FLOAT)))


def ends(g: Graph) -> str:
    x = sequence(g)
    half = g.Div(length_of(g, x, 1), [2])
    steps = g.Sub(g.Slice(x, [1], [2**63 - 1], [1]), g.Slice(x, [0], [-1], [1]))
    parts = [g.ReduceMean(steps, axes=[1]), g.Gather(x, [-1], axis=1), g.Slice(x, half, [2**63 - 1], [1], [2])]
    return g.CumSum(g.Concat(*parts, axis=1), 1)


def named_by_formulas(g: Graph) -> str:
    longer = g.input(g.noise(2, 13, 8), ["n", "h + 1", 8])
    x = sequence(g)
    halves = g.input(g.noise(6), ["h//2"])
    return g.Mul(g.Add(g.Concat(x, g.Gather(x, [0], axis=1), axis=1), longer), g.ReduceSum(halves))


@pytest.mark.parametrize(
    "build", [convolutions, upsampling, merged_rows, patches, causal_mask, ends, named_by_formulas]
)
def test_shapes_stay_symbolic(build: Callable[[Graph], str]) -> None:
    g = Graph()
    onnx.save(g.model(build(g)), "model.onnx")
    shapes = {each.name: each.type.tensor_type.shape.dim for each in g.declared}
    ranges = {"n": (1, 3), "h": (5, 23)} | ({"w": (6, 37)} if len(shapes["input0"]) == 4 else {})
    function, session = hone.tune("model.onnx", sizes=ranges, trials=1), session_of("model.onnx")
    for _ in range(12):
        sizes = {name: int(random.integers(low, high + 1)) for name, (low, high) in ranges.items()}
        inputs = {
            name: noise(*(dim.dim_value or eval(dim.dim_param, {}, sizes) for dim in dims))
            for name, dims in shapes.items()
        }
        assert_close(function(inputs), session.run(None, inputs))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g, x: g.Slice(x, [0], [9], [1]), "Slice 'value0': whether a bound lies inside the tensor differs"),
        (lambda g, x: g.Slice(x, [5], [2**62], [1]), r"Slice 'value0': a tensor of \[n, h - 5, 8\] would be empty"),
        (lambda g, x: g.Reshape(x, [-1, 16]), r"Reshape 'value0': \[n, h, 8\] cannot be reshaped"),
        (lambda g, x: g.Add(x, g.noise(12, 8)), r"Add 'value0': the shapes \[n, h, 8\] and \[12, 8\]"),
        (lambda g, x: g.Tile(x, [1, 2, 1]), "Tile 'value0': a dimension that it repeats cannot depend"),
    ],
)
def test_a_node_that_cannot_take_a_range_is_named(build: Callable[[Graph, str], str], message: str) -> None:
    g = Graph()
    onnx.save(g.model(build(g, sequence(g))), "model.onnx")
    with pytest.raises(hone.InputError, match=message):
        hone.tune("model.onnx", sizes={"n": (1, 3), "h": (5, 23)})
