"""Builds small ONNX models, and compares Hone's results for them with ONNX's own evaluator."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

Array = numpy.ndarray[Any, Any]


class Graph:
    """`graph.Relu(x)` adds a node, and gives its result's name. An input that is no name becomes a constant."""

    def __init__(self, opset: int = 17, seed: int = 0) -> None:
        self.opset = opset
        self.random = numpy.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.declared: list[onnx.ValueInfoProto] = []
        self.inputs: dict[str, Array] = {}

    def noise(self, *shape: int, scale: float = 1) -> Array:
        return (scale * self.random.standard_normal(shape)).astype(numpy.float32)

    def input(self, value: Array, dimensions: Sequence[int | str | None] | None = None, name: str = "") -> str:
        name = name or f"input{len(self.inputs)}"
        kind = helper.np_dtype_to_tensor_dtype(value.dtype)
        self.declared.append(helper.make_tensor_value_info(name, kind, dimensions or value.shape))
        self.inputs[name] = value
        return name

    def constant(self, value: object) -> str:
        array = numpy.asarray(value, numpy.float32 if isinstance(value, float) else None)
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, operator: str) -> Any:  # noqa: ANN401
        def add(*inputs: object, **attributes: object) -> str:
            names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            self.nodes.append(helper.make_node(operator, names, [f"value{len(self.nodes)}"], **attributes))
            return self.nodes[-1].output[0]

        return add

    def model(self, *outputs: str) -> onnx.ModelProto:
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "graph", self.declared, results, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)])

    def save(self, path: str | Path, *outputs: str) -> list[Array]:
        """Gives what the outputs should be."""
        onnx.save(self.model(*outputs), path)
        return ReferenceEvaluator(self.model(*outputs)).run(None, self.inputs)


def assert_close(actual: Array | tuple[Array, ...], expected: list[Array], tolerance: float = 1e-4) -> None:
    for got, wanted in zip(actual if isinstance(actual, tuple) else [actual], expected, strict=True):
        assert got.shape == wanted.shape
        numpy.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * numpy.abs(wanted).max())


def scaling(path: str, factor: int) -> None:
    """Multiplies a 64 x 64 input by `factor`, as a product with a matrix of weights."""
    g = Graph()
    g.save(path, g.MatMul(g.input(g.noise(64, 64)), factor * numpy.eye(64, dtype="float32")))


def encoder(path: str, layers: int = 2, length: int = 10) -> tuple[Graph, list[Array]]:
    """A transformer, with its shapes computed as exporters do."""
    g = Graph()
    heads, width = 2, 32
    tokens = g.input(g.random.integers(-50, 50, (1, length)), ["batch", "length"], "tokens")
    mask = g.input((numpy.arange(length) < length - 2)[None].astype(numpy.int64), ["batch", "length"], "mask")

    def dense(x: str, inner: int, outer: int) -> str:
        return g.Add(g.MatMul(x, g.noise(inner, outer, scale=inner**-0.5)), g.noise(outer))

    def split(x: str, order: list[int]) -> str:
        return g.Transpose(g.Reshape(x, g.Concat(g.Shape(tokens), [heads, -1], axis=0)), perm=order)

    def norm(x: str) -> str:
        return g.LayerNormalization(x, g.noise(width), g.noise(width))

    positions = g.Range(0, g.Gather(g.Shape(tokens), 1), 1)
    x = norm(g.Add(g.Gather(g.noise(50, width), tokens), g.Gather(g.noise(64, width), positions)))
    hidden = g.Mul(g.Sub(1.0, g.Cast(g.Unsqueeze(mask, [1, 2]), to=onnx.TensorProto.FLOAT)), -1e30)
    for _ in range(layers):
        query, value = (split(dense(x, width, width), [0, 2, 1, 3]) for _ in range(2))
        scores = g.Add(g.Div(g.MatMul(query, split(dense(x, width, width), [0, 2, 3, 1])), 4.0), hidden)
        context = g.Reshape(g.Transpose(g.MatMul(g.Softmax(scores), value), perm=[0, 2, 1, 3]), [0, 0, -1])
        x = norm(g.Add(dense(context, width, width), x))
        inner = dense(x, width, 48)
        x = norm(g.Add(dense(g.Mul(g.Mul(inner, g.Add(g.Erf(g.Div(inner, 2**0.5)), 1.0)), 0.5), 48, width), x))
    return g, g.save(path, x, g.Tanh(g.Gather(x, 0, axis=1)))


def convnet(path: str, side: int = 22, channels: int = 48, batch: int = 1) -> tuple[Graph, list[Array]]:
    g = Graph()

    def block(x: str, inner: int, **window: object) -> str:
        y = g.Conv(x, g.noise(channels, inner, 3, 3, scale=0.3 * inner**-0.5), pads=[1, 1, 1, 1], **window)
        return g.BatchNormalization(y, *(g.noise(channels) for _ in range(3)), 0.5 + g.noise(channels) ** 2)

    x = g.Relu(block(g.input(g.noise(batch, 3, 2 * side, 2 * side)), 3, strides=[2, 2]))
    for _ in range(2):
        x = g.Relu(g.Add(block(x, channels), x))
    x = g.Concat(
        g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]), block(x, 1, strides=[2, 2], group=channels), axis=1
    )
    return g, g.save(
        path, g.Gemm(g.Flatten(g.GlobalAveragePool(x)), g.noise(5, 2 * channels), g.noise(5), transB=1), x
    )
