"""Quantised models, against ONNX Runtime on the path that cannot saturate."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy
import onnx
import onnxruntime
import pytest
from graphs import Array, Graph, assert_close, convnet, encoder
from numpy import float32, int8, uint8
from onnx import TensorProto, helper
from onnxruntime import quantization

import hone
from support import cli

RUNTIME = "com.microsoft"


def save(g: Graph, *outputs: str) -> None:
    model = g.model(*outputs)
    model.ir_version = 10
    model.opset_import.append(helper.make_opsetid(RUNTIME, 1))
    onnx.save(model, "model.onnx")


def expected_for(inputs: dict[str, Array]) -> list[Array]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession("model.onnx", options).run(None, inputs)


def codes(g: Graph, type: Any, *shape: int, most: int = 255) -> Array:  # noqa: ANN401
    info = numpy.iinfo(type)
    return g.random.integers(max(info.min, -most), min(info.max, most) + 1, shape).astype(type)


def scales(g: Graph, *shape: int, size: float = 0.02) -> Array:
    return numpy.asarray(size * (0.5 + g.random.random(shape)), float32)


def kernels() -> list[str]:
    return [task["text"] for task in cli("show", "model.onnx", "--as", "kernel")["tasks"]]


def integer_products(g: Graph) -> Iterator[str]:
    # Without VNNI, ONNX Runtime is exact for unsigned times signed bytes only if the weights have 7 bits.
    for left, right, most in (uint8, int8, 64), (uint8, uint8, 255), (int8, int8, 64):
        x, w = g.input(codes(g, left, 2, 9, 37)), codes(g, right, 37, 21, most=most)
        yield g.MatMulInteger(x, w)
        yield g.MatMulInteger(x, w, g.input(codes(g, left)), codes(g, right, 21, most=most))
        yield g.MatMulInteger(x, g.input(w), left(100), right(3))
    image, filters = g.input(codes(g, uint8, 2, 6, 9, 8)), codes(g, uint8, 4, 3, 3, 2)
    for zero in uint8(0), uint8(77), g.input(codes(g, uint8)):
        yield g.ConvInteger(image, filters, zero, uint8(140), pads=[1, 0, 2, 1], group=2, strides=[2, 1])
    extremes = numpy.full((3, 3000), 255, uint8)
    yield g.MatMulInteger(g.input(extremes), numpy.full((3000, 17), -64, int8))
    yield g.MatMulInteger(g.input(extremes), extremes.T, uint8(0), uint8(1))


def roundings(g: Graph) -> Iterator[str]:
    ties = g.input(numpy.concatenate([numpy.arange(-300, 300) / 4, [numpy.inf, -numpy.inf, 1e30]]).astype(float32))
    for zero in uint8(0), uint8(131), int8(-128), int8(5), numpy.int16(-7), numpy.uint16(9):
        yield g.QuantizeLinear(ties, 0.5, zero)
    x = g.input(g.noise(3, 10, 4))
    yield g.QuantizeLinear(x, scales(g, 4), codes(g, int8, 4), axis=-1)
    yield g.QuantizeLinear(x, scales(g, 3, 3, 4), codes(g, uint8, 3, 3, 4), block_size=4)
    for numbers in g.noise(7, 33), 1 + g.noise(50) ** 2, -(g.noise(50) ** 2), numpy.zeros(3, float32):
        first = g.DynamicQuantizeLinear(g.input(numbers))
        g.nodes[-1].output.extend([f"{first} scale", f"{first} zero"])
        yield from g.nodes[-1].output
    step, zero = scales(g), uint8(100)
    numbers = g.DequantizeLinear(g.input(codes(g, uint8, 1, 5, 8, 8)), step, zero)
    yield g.QuantizeLinear(g.MaxPool(numbers, kernel_shape=[3, 3], pads=[1, 1, 1, 1]), step, zero)
    yield g.QuantizeLinear(g.Transpose(numbers), 2 * step, zero)
    yield g.MaxPool(g.DequantizeLinear(g.input(codes(g, int8, 1, 2, 6)), -1.0), kernel_shape=[2])


@pytest.mark.parametrize("kind", [integer_products, roundings])
def test_integers_are_exact(kind: Callable[[Graph], Iterator[str]]) -> None:
    g = Graph(21)
    save(g, *kind(g))
    expected = expected_for(g.inputs)
    results = hone.tune("model.onnx", trials=6 * len(expected), seed=1)(g.inputs)
    for number, (got, wanted) in enumerate(zip(results, expected, strict=True)):
        numpy.testing.assert_array_equal(got, wanted, strict=True, err_msg=f"output {number}")


def test_onnx_runtimes_own_operators_are_within_one_code() -> None:
    g = Graph(21)

    def operand(*shape: int, type: Any = uint8, most: int = 255) -> list[object]:  # noqa: ANN401
        return [g.input(codes(g, type, *shape, most=most)), scales(g), type(100 if type is uint8 else 0)]

    x, y, result = operand(2, 6, 8, 8), operand(6, 1, 8), [scales(g, size=0.05), uint8(90)]
    weights = [codes(g, int8, 5, 6, 3, 3, most=64), scales(g, 5, size=0.002), numpy.zeros(5, int8)]
    bias = g.random.integers(-9000, 9000, 5).astype("int32")
    matrix = [codes(g, int8, 5, 24, most=64), scales(g, 5, size=0.002), numpy.zeros(5, int8)]
    outputs = [
        g.QLinearConv(*x, *weights, *result, bias, pads=[1, 1, 1, 1]),
        g.QLinearMatMul(*x, codes(g, uint8, 8, 3), scales(g, size=0.002), uint8(120), *result),
        g.QGemm(*operand(3, 24), *matrix, bias, *result, transB=1, alpha=0.5, domain=RUNTIME),
        g.QLinearAdd(*x, *y, *result, domain=RUNTIME),
        g.QLinearMul(*x, *y, *result, domain=RUNTIME),
        g.QLinearSigmoid(*x, 1 / 256, uint8(0), domain=RUNTIME),
        g.QLinearLeakyRelu(*x, *result, alpha=0.2, domain=RUNTIME),
        g.QLinearSoftmax(*x, 1 / 256, uint8(0), axis=1, opset=13, domain=RUNTIME),
        g.QLinearSoftmax(*x, 1 / 256, uint8(0), axis=2, opset=11, domain=RUNTIME),
        g.QLinearAveragePool(*x, *result, kernel_shape=[3, 3], pads=[1, 0, 1, 0], domain=RUNTIME),
        g.QLinearConcat(*result, *x, *operand(2, 1, 8, 8), axis=1, domain=RUNTIME),
        g.QLinearWhere(g.input(g.noise(8) > 0), *x, *y, *result, domain=RUNTIME),
        *(g.QLinearGlobalAveragePool(*x, *result, channels_last=last, domain=RUNTIME) for last in (0, 1)),
    ]
    rows = operand(3, 24)
    floats = [
        g.QGemm(*rows, *matrix, bias, transB=1, domain=RUNTIME),
        g.MatMulIntegerToFloat(rows[0], matrix[0].T, rows[1], matrix[1], rows[2], "", g.noise(5), domain=RUNTIME),
        g.DynamicQuantizeMatMul(g.input(g.noise(3, 24)), matrix[0].T, *matrix[1:], g.noise(5), domain=RUNTIME),
    ]
    save(g, *outputs, *floats)
    expected, results = expected_for(g.inputs), hone.tune("model.onnx", trials=80, seed=1)(g.inputs)
    for node, got, wanted in zip(g.nodes, results, expected[: len(outputs)], strict=False):
        assert got.dtype == wanted.dtype and wanted.std() > 0, node.op_type
        numpy.testing.assert_allclose(got.astype(int), wanted, atol=1, err_msg=node.op_type)
    assert_close(results[len(outputs) :], expected[len(outputs) :], 1e-5)


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, inputs: dict[str, Array]) -> None:
        self.batches = iter([inputs])

    def get_next(self) -> dict[str, Array] | None:
        return next(self.batches, None)


def quantize(g: Graph, form: str) -> None:
    """As ONNX Runtime's own tools do, from float.onnx."""
    model = onnx.shape_inference.infer_shapes(onnx.load("float.onnx"))
    model.ir_version = 10
    onnx.save(model, "float.onnx")
    narrow = {"per_channel": True, "reduce_range": True}
    if form == "dynamic":
        unsigned = any(node.op_type == "Conv" for node in g.nodes)
        options = {"weight_type": quantization.QuantType.QUInt8} if unsigned else narrow
        quantization.quantize_dynamic("float.onnx", "model.onnx", **options)
    else:
        activations = quantization.QuantType.QInt8 if form == "QDQ" else quantization.QuantType.QUInt8
        options = {"quant_format": quantization.QuantFormat[form], "activation_type": activations} | narrow
        quantization.quantize_static("float.onnx", "model.onnx", Calibration(g.inputs), **options)


def cosine(a: Array, b: Array) -> float:
    return float(numpy.vdot(a, b) / numpy.linalg.norm(a) / numpy.linalg.norm(b))


@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
def test_a_quantised_network_multiplies_bytes_and_keeps_its_results(form: str) -> None:
    g, _ = convnet("float.onnx", side=10, channels=32)
    quantize(g, form)
    products = [line for text in kernels() for line in text.splitlines() if re.search(r"sum\(.*W\d+\[k", line)]
    assert len(products) >= 4 and all("i32(W" in line and "f32(" not in line for line in products)
    results = hone.tune("model.onnx", trials=60, seed=1)(g.inputs)
    for got, wanted in zip(results, expected_for(g.inputs), strict=True):
        assert cosine(got, wanted) > 0.9999


def test_a_dynamically_quantised_encoder_takes_every_length() -> None:
    g, _ = encoder("float.onnx")
    quantize(g, "dynamic")
    function = hone.tune("model.onnx", sizes={"batch": 1, "length": (1, 40)}, trials=1)
    for length in (1, 2, 17, 40):
        inputs = {"tokens": g.random.integers(0, 50, (1, length)), "mask": numpy.ones((1, length), "int64")}
        assert cosine(function(inputs)[0], expected_for(inputs)[0]) > 0.999


def test_layers_that_differ_only_in_their_scales_are_one_task() -> None:
    g = Graph(21)
    x = g.input(codes(g, uint8, 8, 32))
    for _ in range(3):
        weights = g.DequantizeLinear(codes(g, int8, 32, 32), scales(g))
        x = g.QuantizeLinear(
            g.MatMul(g.DequantizeLinear(x, scales(g), uint8(g.random.integers(1, 99))), weights), scales(g)
        )
    save(g, x)
    assert len(kernels()) == 1


def nibbles(g: Graph, type: int, *shape: int) -> str:
    values = g.random.integers(0, 16, shape) - (8 if type == TensorProto.INT4 else 0)
    g.constants.append(helper.make_tensor(f"constant{len(g.constants)}", type, shape, values.ravel().tolist()))
    return g.constants[-1].name


def test_weights_of_a_few_bits() -> None:
    g = Graph(21)
    tokens, outputs = g.input(numpy.array([[0, 11, -1, 4]])), []
    for bits, terms, block, zeros in (
        (4, 96, 32, ""),
        (4, 70, 16, "packed"),
        (8, 64, 32, "packed"),
        (2, 64, 16, ""),
        (4, 32, 32, "real"),
    ):
        blocks = -(-terms // block)
        zero = {"": "", "packed": codes(g, uint8, 19, -(-blocks * bits // 8)), "real": 8 + g.noise(19, blocks)}[
            zeros
        ]
        weights = codes(g, uint8, 19, blocks, block * bits // 8), g.noise(19, blocks), zero, "", g.noise(19)
        settings = {"K": terms, "N": 19, "bits": bits, "block_size": block, "domain": RUNTIME}
        outputs.append(g.MatMulNBits(g.input(g.noise(2, 5, terms)), *weights, **settings))
    for type in TensorProto.INT4, TensorProto.UINT4:
        matrix = g.DequantizeLinear(
            nibbles(g, type, 48, 7), g.noise(3, 7), nibbles(g, type, 3, 7), axis=0, block_size=16
        )
        table = nibbles(g, type, 12, 48), tokens, g.noise(12, 3)
        outputs += [g.MatMul(g.input(g.noise(3, 48)), matrix), g.Gather(matrix, tokens)]
        outputs.append(g.GatherBlockQuantized(*table, block_size=16, domain=RUNTIME))
    for zero in [], [codes(g, uint8, 12, 2)]:
        table = codes(g, uint8, 12, 24), tokens, g.noise(12, 3), *zero
        outputs.append(g.GatherBlockQuantized(*table, block_size=16, domain=RUNTIME))
    save(g, *outputs)
    assert_close(hone.tune("model.onnx", trials=80, seed=1)(g.inputs), expected_for(g.inputs), 1e-5)


@pytest.mark.parametrize("is_asked", [False, True])
def test_activations_are_rounded_only_if_the_file_or_the_user_allows(is_asked: bool) -> None:
    g = Graph(21)
    x, outputs = g.input(g.noise(7, 200) * (numpy.arange(200) >= 64)), []
    levels = [0, 4, 4, 4]
    for bits, block, has_zeros in (4, 32, False), (4, 128, True), (8, 16, False), (2, 32, True):
        blocks = -(-200 // block)
        zeros = codes(g, uint8, 24, -(-blocks * bits // 8)) if has_zeros else ""
        weights = codes(g, uint8, 24, blocks, block * bits // 8), g.noise(24, blocks), zeros
        outputs.append(g.MatMulNBits(x, *weights, K=200, N=24, bits=bits, block_size=block, domain=RUNTIME))
        g.nodes[-1].attribute.append(helper.make_attribute("accuracy_level", 0))
    save(g, *outputs)
    exact = expected_for(g.inputs)
    for node, level in zip(g.nodes, levels, strict=True):
        node.attribute[-1].i = level
    save(g, *outputs)
    results = hone.tune("model.onnx", trials=60, seed=1, quantize_activations=is_asked)(g.inputs)
    for got, wanted, level in zip(results, exact, levels, strict=True):
        error = abs(got - wanted).max() / abs(wanted).max()
        assert 1e-4 < error < 1e-2 if level or is_asked else error < 1e-5
    if not is_asked:
        assert_close(hone.tune("model.onnx", trials=1, plain_arithmetic=True)(g.inputs), exact, 1e-5)


def test_a_matrix_dequantised_in_blocks_is_multiplied_in_integers_on_request() -> None:
    g = Graph(21)
    x = g.input(g.noise(7, 200))
    matrices = [
        (32, nibbles(g, TensorProto.INT4, 200, 96), []),
        (128, nibbles(g, TensorProto.UINT4, 200, 96), [nibbles(g, TensorProto.UINT4, 2, 96)]),
        (16, codes(g, int8, 200, 96), [codes(g, int8, 13, 96)]),
    ]
    outputs = [
        g.MatMul(x, g.DequantizeLinear(weights, g.noise(-(-200 // block), 96), *zero, axis=0, block_size=block))
        for block, weights, zero in matrices
    ]
    save(g, *outputs)
    cli("tune", "model.onnx", "--trials", 30, "--seed", 1, "--quantize-activations", "-o", "out")
    for got, wanted in zip(hone.load("out")(g.inputs), expected_for(g.inputs), strict=True):
        assert 1e-4 < abs(got - wanted).max() / abs(wanted).max() < 1e-2
    # The last block of each column is filled up.
    assert Path("out/model.weights").stat().st_size < 1.2 * Path("model.onnx").stat().st_size


def test_no_weight_is_stored_as_floats() -> None:
    g = Graph(21)
    side = 256
    x = g.Gather(g.DequantizeLinear(codes(g, int8, side, side), scales(g, side), axis=0), g.input(numpy.arange(3)))
    x = g.MatMul(x, g.Transpose(g.DequantizeLinear(codes(g, uint8, side, side), scales(g), uint8(9))))
    x = g.MatMul(
        x, g.DequantizeLinear(nibbles(g, TensorProto.INT4, side, side), scales(g, 2, side), axis=0, block_size=128)
    )
    filters = g.DequantizeLinear(codes(g, int8, 64, 64, 3, 3), scales(g))
    image = g.Conv(g.input(g.noise(1, 64, 24, 24)), filters)
    save(g, x, g.BatchNormalization(image, *(scales(g, 64, size=1) for _ in range(4))))
    cli("tune", "model.onnx", "--trials", 1, "-o", "out")
    assert Path("out/model.weights").stat().st_size < 1.05 * Path("model.onnx").stat().st_size
    assert_close(hone.load("out")(g.inputs), expected_for(g.inputs))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g, x: g.QuantizeLinear(x, scales(g, 5)), r"a scale or zero point of \[5\] does not fit"),
        (lambda g, x: g.QuantizeLinear(x, 1.0, nibbles(g, TensorProto.INT4, 1)), "QuantizeLinear to 4 bits"),
        (lambda g, x: g.DequantizeLinear(x, 1.0), "f32 cannot hold quantised values"),
        (lambda g, x: g.MatMulInteger(x, x), "it needs 8-bit integers, not f32"),
        (lambda g, x: g.MatMulNBits(x, x, x, K=4, N=4, block_size=24, domain=RUNTIME), "its block size is 24"),
    ],
)
def test_a_malformed_node_is_named(build: Callable[[Graph, str], str], message: str) -> None:
    g = Graph(21)
    save(g, build(g, g.input(g.noise(4, 4))))
    with pytest.raises(hone.InputError, match=message):
        hone.tune("model.onnx")
