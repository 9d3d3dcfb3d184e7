"""The right values where a model's meaning is easy to get wrong. They come from numpy and exact arithmetic."""

from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy
import onnx
import pytest
from graphs import Array, Graph, convnet
from numpy import float16, float32, inf, nan
from onnx import TensorProto, helper

import hone
from support import cli

Pairs = Iterator[tuple[str, object]]
LEAST = numpy.finfo(float32).min


def floats(*values: object) -> Array:
    return numpy.array(values, float32)


def non_finite_values(g: Graph) -> Pairs:
    rows = floats([nan, 1, 2], [1, nan, 2], [1, 2, nan], [-inf, -inf, -inf], [inf, 1, -3], [LEAST, LEAST, LEAST])
    x = g.input(rows)
    yield g.Relu(x), numpy.maximum(rows, 0)
    yield g.Clip(x, 0.0, 1.5), rows.clip(0, 1.5)
    yield g.Min(1.0, x), numpy.minimum(rows, 1)
    yield g.HardSigmoid(x), (0.2 * rows + 0.5).clip(0, 1)
    yield g.Sign(x), numpy.sign(rows)
    yield g.ReduceMax(x, axes=[1], keepdims=0), rows.max(1)
    yield g.ReduceMin(x, axes=[1], keepdims=0), rows.min(1)
    yield g.ArgMax(x, axis=1, keepdims=0), rows.argmax(1)
    yield g.MaxPool(g.Unsqueeze(x, [0]), kernel_shape=[3]), rows.max(1)[None, :, None]
    yield g.ReduceLogSumExp(x, axes=[1], keepdims=0), numpy.logaddexp.reduce(rows, 1)
    yield g.Celu(g.input(floats(-LEAST, LEAST)), alpha=0.5), [-LEAST, -0.5]
    yield g.Pow(g.input(floats(-inf, 4)), 0.5), [inf, 2]
    yield g.MatMul(floats(nan, -inf), floats([0, 1], [1, 1])), [nan, nan]
    yield g.LayerNormalization(g.input(numpy.full((2, 7), LEAST)), numpy.ones(7, float32)), numpy.zeros((2, 7))
    yield g.Softmax(g.Mul(g.input(numpy.full((64, 48), LEAST)), 0.17)), numpy.full((64, 48), 1 / 48)


def large_angles(g: Graph) -> Pairs:
    for angles in floats(0.1, -4e4, 3e9, 1e20, LEAST), numpy.array([1e-60, 0.1, 1e17 / 3, -1e37 / 7]):
        yield g.Sin(g.input(angles)), numpy.sin(angles.astype(float))
        yield g.Cos(g.input(angles)), numpy.cos(angles.astype(float))


def positions_and_sizes(g: Graph) -> Pairs:
    line = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
    for before, after in (24, 56), (28, 36), (14, 46), (26, 22), (49, 7):
        places = [int(Fraction(at * before, after)) for at in range(after)]
        yield g.Resize(g.input(numpy.arange(before, dtype=float32)), "", "", [after], **line), places
    yield g.Shape(g.Resize(g.input(g.noise(20, 30)), "", floats(0.7, 0.7))), [14, 21]
    yield g.Range(2**60 + 1, 2**60 + 8, 3), numpy.arange(2**60 + 1, 2**60 + 8, 3)
    yield g.Trilu(g.input(numpy.ones((2, 2), float32)), -(2**63)), numpy.ones((2, 2))
    g.MaxPool(g.input(floats([[[0, 0, 7], [7, 0, 0]]])), kernel_shape=[2, 3], storage_order=1)
    g.nodes[-1].output.append("first_by_rows")
    yield "first_by_rows", [[[[4]]]]
    yield g.Slice(g.input(floats(1, 2, 3)), [-1], [2**63 - 1], [0], [-1]), [3, 2, 1]


def integers(g: Graph) -> Pairs:
    rows = numpy.array([[-7, 0], [2**31 - 1, 2**31 - 3], [5, 2]], numpy.int32)
    yield g.ReduceMean(g.input(rows), axes=[1], keepdims=0), [-3, 2**31 - 2, 3]
    yield g.ReduceMean(g.input(numpy.full(300, 200, numpy.uint8)), keepdims=0), 200
    yield g.ReduceL2(g.input(numpy.array([300_000, 400_000], numpy.int32)), keepdims=0), 500_000
    yield g.Gemm(g.input(numpy.array([[3, 4]])), numpy.array([[1], [1]]), alpha=0.5), [[3]]
    yield g.Pow(g.input(floats(-1)), g.input(numpy.array([2**24 + 1]))), [-1]
    yield g.Cast(g.input(floats(-1.5, 300.7, 2.9)), to=TensorProto.UINT8), [255, 44, 2]


def halves(g: Graph) -> Pairs:
    given = numpy.array([420, 1.001, 3], float16)
    x = g.input(given)
    yield g.Sqrt(g.Reshape(g.Mul(x, x), [3, 1])), given[:, None]
    yield g.Mul(x, x), given * given
    yield g.Cast(g.Cast(g.input(floats(1.0001)), to=TensorProto.FLOAT16), to=TensorProto.FLOAT), [1]
    yield g.Pad(g.Cast(x, to=TensorProto.FLOAT), [0, 1], 1e-10), [*given.astype(float32), 1e-10]


def empty_things(g: Graph) -> Pairs:
    x = g.input(floats([[1, 2, 3]]))
    pooled = g.MaxPool(x, kernel_shape=[2], auto_pad="")
    g.nodes[-1].attribute.append(helper.make_attribute("pads", [], attr_type=onnx.AttributeProto.INTS))
    yield pooled, [[[2, 3]]]
    yield g.MaxPool(x, kernel_shape=[2], auto_pad="VALID", pads=[1, 1]), [[[2, 3]]]
    yield g.Clip(x, floats(), 2.0), [[[1, 2, 2]]]
    yield g.Concat(g.input(numpy.zeros((1, 1, 0), float32)), x, axis=2), [[[1, 2, 3]]]
    yield g.Resize(g.input(numpy.zeros((0, 4), float32)), "", floats(1, 2)), numpy.zeros((0, 8))


def long_chain(g: Graph) -> Pairs:
    x = g.input(value := g.noise(5))
    for _ in range(200):
        x, value = g.Tanh(g.Neg(x)), numpy.tanh(-value)
    yield x, value


def old_opset(g: Graph) -> Pairs:
    g.opset = 6
    x = g.input(floats([[-1, -1], [-1, -1]]))
    yield g.PRelu(x, floats(2, 3)), [[[-2, -2], [-3, -3]]]
    yield g.Clip(g.input(floats(-inf, inf)), min=0.0), [0, -LEAST]


@pytest.mark.parametrize(
    "kind",
    [non_finite_values, large_angles, positions_and_sizes, integers, halves, empty_things, long_chain, old_opset],
)
def test_the_right_values(kind: Callable[[Graph], Pairs]) -> None:
    g = Graph()
    with numpy.errstate(all="ignore"):
        names, expected = zip(*kind(g), strict=True)
    onnx.save(g.model(*names), "m.onnx")
    results = hone.tune("m.onnx", trials=4 * len(names), seed=1)(*g.inputs.values())
    for name, got, wanted in zip(names, results if len(names) > 1 else [results], expected, strict=True):
        operator = next(node.op_type for node in g.nodes if name in node.output)
        assert got.shape == numpy.shape(wanted), operator
        if got.dtype.kind == "f":
            numpy.testing.assert_allclose(got, wanted, rtol=2e-5, err_msg=operator)
        else:
            numpy.testing.assert_array_equal(got, wanted, err_msg=operator)


def test_plain_arithmetic_keeps_a_nan_to_its_own_windows() -> None:
    g = Graph()
    image = g.noise(1, 48, 22, 22)
    image[0, 0, 9, 9] = nan
    onnx.save(g.model(g.Conv(g.input(image), g.noise(48, 48, 3, 3), pads=[1, 1, 1, 1])), "m.onnx")
    assert numpy.isnan(hone.tune("m.onnx", trials=1)(image)[0, 0]).sum() > 9
    assert numpy.isnan(hone.tune("m.onnx", trials=1, plain_arithmetic=True)(image)[0, 0]).sum() == 9
    convnet("net.onnx")
    names = " ".join(
        task["name"] for task in cli("show", "net.onnx", "--as", "kernel", "--plain-arithmetic")["tasks"]
    )
    assert "winograd" not in names and "batchnorm" in names
