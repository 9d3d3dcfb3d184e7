"""Grows random ONNX graphs a node at a time, with ONNX Runtime as the judge of what is valid and what it gives.

Two right engines round differently. So each value has variants that were nudged by more than any rounding.
Their spread says how far a right result may be off. A node whose result hangs on such a nudge is not kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy
import onnx
import onnxruntime
from graphs import Array
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as faults

T = TypeVar("T")
F16, F32, F64 = map(numpy.dtype, ("float16", "float32", "float64"))
VARIANTS = 6
# Some hundred roundings. ONNX Runtime's functions in f64 are not all better than those in f32.
NUDGE = {F16: 2e-3, F32: 2e-5, F64: 2e-6}
MOST_ELEMENTS = 40_000
# Whether a sum of larger terms overflows depends on their order.
LARGEST_TERM = 1e15
# Hone's exp gives 0 below this.
LEAST_POWER = 2.0**-125
REFUSALS = (
    faults.Fail,
    faults.InvalidArgument,
    faults.InvalidGraph,
    faults.NotImplemented,
    faults.RuntimeException,
)
SUMMING = {
    "AveragePool", "BatchNormalization", "Conv", "ConvTranspose", "CumSum", "Einsum", "Gemm", "GlobalAveragePool",
    "GroupNormalization", "InstanceNormalization", "LayerNormalization", "MatMul", "Mean", "ReduceL1", "ReduceL2",
    "ReduceLogSum", "ReduceMean", "ReduceProd", "ReduceSum", "ReduceSumSquare", "Resize", "Sum",
    "AffineGrid", "Attention", "GridSample", "GRU", "LpNormalization", "LRN", "LSTM", "MeanVarianceNormalization",
    "NegativeLogLikelihoodLoss", "RMSNormalization", "RNN", "RotaryEmbedding", "SoftmaxCrossEntropyLoss",
}  # fmt: skip
# The error of these is small beside 1, not beside their result.
APPROXIMATED = {
    "Celu", "Cos", "Elu", "Erf", "Gelu", "HardSigmoid", "HardSwish", "Log", "LogSoftmax", "Mish", "ReduceLogSumExp",
    "Selu", "Sigmoid", "Sin", "Softplus", "Tanh", "Range", "Resize", "Acos", "Acosh", "AffineGrid", "Asin", "Asinh",
    "Atan", "Atanh", "BlackmanWindow", "Cosh", "GRU", "HammingWindow", "HannWindow", "LSTM", "RNN", "Sinh",
    "SoftmaxCrossEntropyLoss", "Swish", "Tan",
}  # fmt: skip
ROUNDING = SUMMING | APPROXIMATED | {
    "Add", "Div", "Exp", "LeakyRelu", "Mul", "Pow", "PRelu", "Reciprocal", "Softmax", "Softsign", "Sqrt", "Sub",
    "ScatterElements", "ScatterND", "Shrink",
}  # fmt: skip

onnxruntime.set_default_logger_severity(4)


class Unsuitable(Exception):
    """The node is invalid here, or has no one right result."""


def require(condition: object) -> None:
    if not condition:
        raise Unsuitable


@dataclass(eq=False)
class Value:
    name: str
    type: numpy.dtype[Any]
    # Halves are held as f32. The first is ONNX Runtime's own result.
    variants: list[Array]

    @property
    def array(self) -> Array:
        return self.variants[0]

    @property
    def shape(self) -> list[int]:
        return list(self.array.shape)

    def misses(self, actual: Array) -> Array:
        """Where `actual` is not this value."""
        if self.type.kind != "f":
            return actual != self.array
        exact = self.array.astype(F64)
        allowed = 4 * numpy.max([abs(each - exact) for each in self.variants], axis=0)
        if self.type == F16:
            allowed = allowed + 1e-3 * abs(exact) + 1e-7
            allowed = numpy.where(abs(exact) + allowed > 65504, numpy.inf, allowed)
        same = (actual == exact.astype(self.type)) | (numpy.isnan(actual) & numpy.isnan(exact))
        return ~(same | (numpy.isfinite(exact) & (abs(actual.astype(F64) - exact) <= allowed)))


def make_model(graph: onnx.GraphProto, opset: int) -> onnx.ModelProto:
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def session_of(graph: onnx.GraphProto, opset: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(make_model(graph, opset).SerializeToString(), options)


def declared(name: str, array: Array) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def widened(array: Array) -> Array:
    return array.astype(F32) if array.dtype == F16 else array


def noise_by_value(array: Array, variant: int) -> Array:
    """From -1 to 1, and the same for equal values, so that ties stay ties. Variants come in opposite pairs."""
    bits = array.astype(F64).view(numpy.uint64) + numpy.uint64((variant + 1) // 2)
    for _ in range(2):
        bits = (bits ^ (bits >> numpy.uint64(31))) * numpy.uint64(0x9E3779B97F4A7C15)
    return (-1) ** variant * (bits / 2.0**63 - 1)


def nudged(array: Array, relative: Array, absolute: Array | float = 0) -> Array:
    largest = numpy.finfo(array.dtype).max
    moved = numpy.clip(array.astype(F64) * (1 + relative) + absolute, -largest, largest)
    return numpy.where(numpy.isfinite(array), moved, array).astype(array.dtype)


def is_settled(variants: list[Array]) -> bool:
    exact = variants[0]
    if exact.dtype.kind != "f":
        return all(numpy.array_equal(each, exact) for each in variants)
    return all(numpy.allclose(each, exact, rtol=0.1, atol=0.1, equal_nan=True) for each in variants)


class RandomGraph:
    def __init__(self, seed: int, opset: int) -> None:
        self.seed, self.opset = seed, opset
        self.random = numpy.random.default_rng(seed)
        self.type = self.pick([F32] * 6 + [F16, F16, F64, *map(numpy.dtype, ("int32", "int64", "uint8", "int8"))])
        self.is_extreme = self.chance(0.4)
        self.nodes: list[onnx.NodeProto] = []
        self.results: list[Value] = []
        self.inputs: list[Value] = []
        self.constants: list[Value] = []
        self.named = 0

    def pick(self, options: Sequence[T]) -> T:
        require(len(options))
        return options[self.random.integers(len(options))]

    def chance(self, probability: float) -> bool:
        return bool(self.random.random() < probability)

    def between(self, low: int, high: int) -> int:
        return self.pick(range(low, high + 1))

    def some_shape(self, rank: int) -> list[int]:
        extents = [1, 2, 3, 4, 5, 7, 8] + [16, 17, 33, 40] * (rank < 4)
        return [0 if self.chance(0.01) else self.pick(extents) for _ in range(rank)]

    def new_name(self) -> str:
        self.named += 1
        return f"g{self.seed}_{self.named}"

    def numbers(self, shape: Sequence[int], type: numpy.dtype[Any], extreme: bool) -> Array:
        if type.kind == "b":
            return numpy.asarray(self.random.random(shape) < 0.6)
        if type.kind == "f":
            array = numpy.array(self.random.standard_normal(shape) * self.pick([1, 1, 1, 4, 0.1]), type)
            array = numpy.array(numpy.round(2 * array) / 2, type) if self.chance(0.2) else array
            limits = numpy.finfo(type)
            large = float(limits.max) ** 0.3
            odd = [
                numpy.nan,
                numpy.inf,
                -numpy.inf,
                limits.min,
                limits.max,
                0,
                large,
                -large,
                100,
                -100,
                limits.eps,
            ]
        else:
            array = numpy.array(self.random.integers(0 if type.kind == "u" else -9, 10, shape), type)
            odd = [numpy.iinfo(type).min, numpy.iinfo(type).max, numpy.iinfo(type).max // 3, 0]
        for _ in range(self.between(1, 3) if extreme and array.size else 0):
            place = tuple(self.between(0, extent - 1) for extent in shape)
            array[place[:-1] if self.chance(0.3) else place] = self.pick(odd)
        return array

    def given(self, array: object, *, is_input: bool = False) -> Value:
        array = numpy.asarray(array)
        value = Value(self.new_name(), array.dtype, [widened(array)] * (1 + VARIANTS))
        (self.inputs if is_input else self.constants).append(value)
        return value

    def fresh(self, shape: Sequence[int], type: numpy.dtype[Any], constant: float = 0.5) -> Value:
        is_input = not self.chance(constant)
        return self.given(self.numbers(shape, type, self.is_extreme and is_input), is_input=is_input)

    def operand(self, kinds: str = "fiu", ranks: Sequence[int] = range(5)) -> Value:
        """Mostly one of the latest results, so that chains form."""
        suitable = [each for each in self.results if each.type.kind in kinds and each.array.ndim in ranks]
        if suitable and self.chance(0.9):
            return self.pick(suitable[-3:])
        type = (
            self.type if self.type.kind in kinds else numpy.dtype({"f": F32, "i": "int32", "b": "bool"}[kinds[0]])
        )
        return self.fresh(self.some_shape(self.pick(ranks)), type, constant=0.05)

    def partner(self, x: Value, type: numpy.dtype[Any] | None = None) -> Value:
        """One that broadcasts to `x`."""
        type = type or x.type
        alike = [each for each in self.results if each.type == type and each.shape == x.shape]
        if alike and self.chance(0.4):
            return self.pick(alike)
        shape = [1 if self.chance(0.25) else extent for extent in x.shape[self.between(0, len(x.shape)) :]]
        return self.fresh(shape, type)

    def node(self, operator: str, *operands: object, outputs: int = 1, **attributes: object) -> list[Value]:
        """An operand that is no value becomes a constant, and None is one that is left out."""
        values = [each if each is None or isinstance(each, Value) else self.given(each) for each in operands]
        node = helper.make_node(
            operator, [each.name if each else "" for each in values], [self.new_name() for _ in range(outputs)]
        )
        for name, setting in attributes.items():
            if setting is not None:
                kind = onnx.AttributeProto.INTS if setting == [] else None
                node.attribute.append(helper.make_attribute(name, setting, attr_type=kind))
        present = [each for each in values if each]
        leading = present[{"Where": 1, "OneHot": 2}.get(operator, 0)].type if present else None
        results = []
        for name, variants in zip(node.output, self.evaluate(node, present, leading), strict=True):
            is_half = leading == F16 and variants[0].dtype == F32 and operator not in ("Cast", "CastLike")
            results.append(Value(name, F16 if is_half else variants[0].dtype, list(map(widened, variants))))
            require(variants[0].size <= MOST_ELEMENTS and is_settled(variants))
        self.nodes.append(node)
        self.results += results
        return results

    def evaluate(self, node: onnx.NodeProto, operands: list[Value], leading: Any) -> list[list[Array]]:  # noqa: ANN401
        """The variants of each result."""
        operator, nudge = node.op_type, NUDGE.get(F32 if node.op_type.endswith("Window") else leading, 0)
        terms = operands[:1] if operator == "Resize" else operands
        summed = [each for each in terms if operator in SUMMING and each.type.kind == "f"]
        for each in summed:
            require((abs(each.array[numpy.isfinite(each.array)]) < LARGEST_TERM).all())
        ports = {each.name: declared(each.name, each.array) for each in operands}
        outputs = list(map(helper.make_empty_tensor_value_info, node.output))
        runs = []
        try:
            session = session_of(helper.make_graph([node], "step", list(ports.values()), outputs), self.opset)
            for variant in range(1 + VARIANTS):
                feeds = {each.name: each.variants[variant] for each in operands}
                for each in summed if variant else []:
                    feeds[each.name] = nudged(feeds[each.name], nudge * self.random.uniform(-1, 1, each.shape))
                results = session.run(None, feeds)
                for at, result in enumerate(results if variant and operator in ROUNDING else []):
                    if result.dtype.kind == "f":
                        floor = 0.1 * nudge * (operator in APPROXIMATED)
                        noise = noise_by_value(result, variant)
                        results[at] = nudged(result, nudge * noise, floor * noise * numpy.where(result < 0, -1, 1))
                        if variant == 1:
                            results[at][abs(result) < LEAST_POWER] = 0
                runs.append(results)
        except REFUSALS as refusal:
            raise Unsuitable from refusal
        require(all(each.shape == first.shape for run in runs for each, first in zip(run, runs[0], strict=True)))
        return [list(variants) for variants in zip(*runs, strict=True)]

    def finish(self) -> tuple[onnx.GraphProto, dict[str, Array], list[Value]]:
        """The graph, its inputs, and its outputs, which ONNX Runtime must also give when it runs the whole."""
        read = {name for node in self.nodes for name in node.input}
        outputs = [each for each in self.results if each.name not in read or self.chance(0.1)]
        feeds = {each.name: each.array.astype(each.type) for each in self.inputs if each.name in read}
        graph = helper.make_graph(
            self.nodes,
            "random",
            [declared(name, array) for name, array in feeds.items()],
            [helper.make_empty_tensor_value_info(each.name) for each in outputs],
            [numpy_helper.from_array(c.array.astype(c.type), c.name) for c in self.constants if c.name in read],
        )
        try:
            whole = session_of(graph, self.opset).run(None, feeds)
        except REFUSALS as refusal:
            raise Unsuitable from refusal
        for value, result in zip(outputs, whole, strict=True):
            require(result.dtype == value.type and list(result.shape) == value.shape)
            require(not value.misses(result).any())
        require(any(result.size for result in whole))
        return graph, feeds, outputs
