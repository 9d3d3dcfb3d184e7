"""What exporters and optimisers write beyond single standard operators, against ONNX Runtime."""

from collections.abc import Callable

import numpy
import onnx
import onnxruntime
import pytest
from graphs import Graph, assert_close, encoder
from onnx import AttributeProto, helper

import hone

RUNTIME, ML = "com.microsoft", "ai.onnx.ml"


def save(g: Graph, outputs: list[str], *functions: onnx.FunctionProto) -> None:
    model = g.model(*outputs)
    model.ir_version = 10
    model.opset_import.extend(helper.make_opsetid(name, 3 if name == ML else 1) for name in (RUNTIME, ML, "own"))
    model.functions.extend(functions)
    onnx.save(model, "model.onnx")


def require_agreement(g: Graph, **options: object) -> None:
    expected = onnxruntime.InferenceSession("model.onnx").run(None, g.inputs)
    assert_close(hone.tune("model.onnx", trials=1, **options)(g.inputs), expected)  # type: ignore[arg-type]


def results(g: Graph, count: int) -> list[str]:
    """Gives the last node that many outputs."""
    node = g.nodes[-1]
    node.output.extend(f"{node.output[0]}.{number}" for number in range(1, count))
    return list(node.output)


def fused_attention(g: Graph) -> list[str]:
    x, lengths = g.input(g.noise(2, 9, 16)), numpy.array([9, 6], "int32")
    mask = (numpy.arange(9) < lengths[:, None]).astype("int32")
    weights = g.noise(16, 48, scale=0.3), g.noise(48)
    outputs = [
        g.Attention(x, *weights, g.input(lengths), num_heads=2, domain=RUNTIME),
        g.Attention(x, *weights, g.input(mask), "", g.noise(1, 4, 9, 9), num_heads=4, scale=0.2, domain=RUNTIME),
        g.Attention(x, *weights, num_heads=2, unidirectional=1, qkv_hidden_sizes=[12, 12, 24], domain=RUNTIME),
        g.MultiHeadAttention(
            x, g.input(g.noise(2, 9, 16)), x, g.noise(48), g.input(mask), num_heads=2, domain=RUNTIME
        ),
    ]
    past = [g.input(g.noise(2, 2, 5, 8)) for _ in range(2)]
    g.MultiHeadAttention(x, x, x, "", "", "", *past, num_heads=2, unidirectional=1, domain=RUNTIME)
    return outputs + results(g, 3)


def fused_norms(g: Graph) -> list[str]:
    tokens, segments, mask = (g.input(g.random.integers(0, top, (2, 7), "int32")) for top in (30, 2, 2))
    tables = g.noise(30, 16), g.noise(12, 16), g.noise(2, 16)
    g.EmbedLayerNormalization(tokens, segments, *tables, g.noise(16), g.noise(16), mask, domain=RUNTIME)
    x, kept = results(g, 2)
    y = g.SkipLayerNormalization(
        x, g.input(g.noise(2, 7, 16)), g.noise(16), g.noise(16), g.noise(16), domain=RUNTIME
    )
    y = g.BiasGelu(
        g.SkipSimplifiedLayerNormalization(x, y, g.noise(16), domain=RUNTIME), g.noise(16), domain=RUNTIME
    )
    y = g.FastGelu(g.QuickGelu(g.Gelu(y, domain=RUNTIME), domain=RUNTIME), g.noise(16), domain=RUNTIME)
    return [g.SimplifiedLayerNormalization(y, g.noise(16)), kept]


def learned_pipeline(g: Graph) -> list[str]:
    samples = g.noise(6, 4)
    samples[1, 2] = numpy.nan
    x = g.Imputer(
        g.input(samples), imputed_value_floats=[1.0, 2.0, 3.0, 4.0], replaced_value_float=numpy.nan, domain=ML
    )
    x = g.Scaler(x, offset=g.noise(4).tolist(), scale=g.noise(4).tolist(), domain=ML)
    others = [g.Normalizer(x, norm=norm, domain=ML) for norm in ("MAX", "L1", "L2")]
    others.append(g.Binarizer(g.ArrayFeatureExtractor(x, [3, 0], domain=ML), threshold=0.2, domain=ML))
    others.append(
        g.LinearRegressor(x, coefficients=g.noise(8).tolist(), intercepts=[1.0, 2.0], targets=2, domain=ML)
    )
    settings = {"intercepts": g.noise(3).tolist(), "classlabels_ints": [7, 8, 9], "post_transform": "SOFTMAX"}
    g.LinearClassifier(x, coefficients=g.noise(12).tolist(), **settings, domain=ML)
    label, scores = results(g, 2)
    return [*others, scores, g.LabelEncoder(label, keys_int64s=[9, 7], values_floats=[0.5, 1.5], domain=ML)]


@pytest.mark.parametrize("build", [fused_attention, fused_norms, learned_pipeline])
def test_the_operators_of_other_domains(build: Callable[[Graph], list[str]]) -> None:
    g = Graph()
    save(g, build(g))
    require_agreement(g)


def function(name: str, *nodes: onnx.NodeProto, **more: object) -> onnx.FunctionProto:
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]
    return helper.make_function("own", name, ["x"], ["y"], nodes, opsets, **more)  # type: ignore[arg-type]


def test_a_models_own_functions_take_attributes_and_their_defaults() -> None:
    leaky = helper.make_node("LeakyRelu", ["x"], ["y"])
    leaky.attribute.append(AttributeProto(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT))
    inner = function("leaky", leaky, attribute_protos=[helper.make_attribute("slope", 0.5)])
    first = helper.make_node("leaky", ["x"], ["t"], domain="own")
    outer = function("twice", first, helper.make_node("leaky", ["t"], ["y"], domain="own", slope=3.0))
    g = Graph()
    save(g, [g.twice(g.twice(g.input(g.noise(9)), domain="own"), domain="own")], inner, outer)
    require_agreement(g)

    save(g, ["value1"], function("twice", helper.make_node("twice", ["x"], ["y"], domain="own")))
    with pytest.raises(hone.InputError, match="more than 100 levels deep"):
        hone.tune("model.onnx")


def test_an_unrolled_step_is_one_task() -> None:
    def tasks_with(steps: int) -> int:
        g = Graph()
        x, hidden, weights = g.input(g.noise(3, steps, 5)), g.input(g.noise(3, 5)), g.constant(g.noise(5, 5))
        for step in range(steps):
            hidden = g.Tanh(g.Add(g.MatMul(hidden, weights), g.Gather(x, step, axis=1)))
        save(g, [hidden])
        require_agreement(g)
        return len(hone.submit("model.onnx", trials=1).wait()["tasks"])

    assert tasks_with(30) == 1


def test_attention_is_one_task() -> None:
    encoder("encoder.onnx")
    text = hone.Client().show("encoder.onnx", "kernel", sizes={"batch": 1, "length": 40})
    (attention,) = (kernel for kernel in text.split("output") if "exp(" in kernel)
    assert attention.count(" sum(") == 3


def test_a_recurrent_layer_takes_a_range_of_lengths() -> None:
    g = Graph()
    x = g.input(g.noise(11, 2, 5), ["steps", 2, 5])
    g.LSTM(
        x, g.noise(2, 32, 5), g.noise(2, 32, 8, scale=0.3), g.noise(2, 64), hidden_size=8, direction="bidirectional"
    )
    save(g, results(g, 3))
    require_agreement(g, sizes={"steps": (1, 40)})
