"""More makers for `random_nodes.py`: scatters, bits, and the operators that are whole layers."""

import math

import numpy
from onnx import helper
from random_graphs import F16, F32, F64, RandomGraph, Value, require
from random_nodes import ANY, MAKERS, RANKED, ints, is_small, makes, maybe, some_axes, some_axis

__all__ = ["MAKERS"]


def tame(g: RandomGraph, *shape: int) -> Value:
    return g.given(g.numbers(shape, F32, False), is_input=g.chance(0.5))


def tame_operand(g: RandomGraph, *ranks: int) -> Value:
    x = g.operand("f", ranks)
    require(x.type == F32 and x.array.size and is_small(x, 30))
    return x


@makes("BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor")
def bits(g: RandomGraph, operator: str) -> None:
    x = g.operand("iu")
    if operator == "BitShift":
        (x,) = g.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(numpy.dtype(g.pick(["u1", "u4"]))))
        g.node(
            operator, x, g.random.integers(0, 8, x.shape[1:]).astype(x.type), direction=g.pick(["LEFT", "RIGHT"])
        )
    else:
        g.node(operator, x, *([] if operator == "BitwiseNot" else [g.partner(x)]))


@makes("IsInf Shrink EyeLike")
def with_attributes(g: RandomGraph, operator: str) -> None:
    if operator == "IsInf":
        g.node(operator, g.operand("f"), detect_negative=maybe(g, 0), detect_positive=maybe(g, 0))
    elif operator == "Shrink":
        # ONNX Runtime rounds a double to a float here.
        require((x := g.operand("f")).type != F64)
        g.node(operator, x, lambd=maybe(g, 1.25), bias=maybe(g, 0.75))
    else:
        g.node(operator, g.operand("fi", [2]), k=maybe(g, -2, 1))


@makes("BlackmanWindow HammingWindow HannWindow")
def window(g: RandomGraph, operator: str) -> None:
    g.node(operator, ints(g.between(2, 40)), periodic=maybe(g, 0))


@makes("ScatterElements ScatterND")
def scatter(g: RandomGraph, operator: str) -> None:
    x = g.operand(ANY, RANKED)
    reduction = maybe(g, "add", "mul", "max", "min") if g.opset >= 18 and x.type.kind != "b" else None
    # A chain of halves would round at each step there, and engines differ on a NaN in a maximum.
    require(x.array.size and (not reduction or (x.type != F16 and is_small(x, 100))))
    if operator == "ScatterND":
        extents = x.shape[: g.between(1, len(x.shape))]
        flat = g.random.choice(math.prod(extents), g.between(1, min(5, math.prod(extents))), bool(reduction))
        places = numpy.stack(numpy.unravel_index(flat, extents), -1) - numpy.array(extents) * g.between(0, 1)
        shape, attributes = [len(flat), *x.shape[len(extents) :]], {}
    else:
        shape, axis = [g.between(1, extent) for extent in x.shape], some_axis(g, len(x.shape))
        places, attributes = g.random.integers(-x.shape[axis], x.shape[axis], shape), {"axis": axis}
    updates = g.given(g.numbers(shape, x.type, False), is_input=g.chance(0.7))
    g.node(operator, x, g.given(places, is_input=g.chance(0.5)), updates, reduction=reduction, **attributes)


@makes("TopK")
def top(g: RandomGraph, operator: str) -> None:
    x = g.operand(ranks=RANKED)
    require(x.array.size and not numpy.isnan(x.array).any())
    axis = some_axis(g, len(x.shape))
    largest = maybe(g, 0) if g.opset >= 11 else None
    g.node(operator, x, ints([g.between(1, x.shape[axis])]), axis=axis, largest=largest, outputs=2)


@makes("OneHot")
def one_hot(g: RandomGraph, operator: str) -> None:
    require(g.opset >= 11)
    shape, depth = g.some_shape(g.between(1, 2)), g.between(1, 9)
    places = g.given(g.random.integers(-depth - 1, depth + 1, shape), is_input=True)
    g.node(operator, places, ints(depth), g.fresh([2], F32), axis=maybe(g, some_axis(g, len(shape) + 1)))


@makes("CenterCropPad")
def crop(g: RandomGraph, operator: str) -> None:
    x = g.operand(ranks=RANKED)
    require(x.array.size)
    axes = some_axes(g, len(x.shape), 1)
    g.node(operator, x, ints([g.between(1, 9) for _ in axes]), axes=axes)


@makes("LpNormalization LRN MeanVarianceNormalization RMSNormalization")
def norm(g: RandomGraph, operator: str) -> None:
    x = tame_operand(g, *([4] if operator in ("LRN", "MeanVarianceNormalization") else RANKED))
    axis = some_axis(g, len(x.shape))
    if operator == "LRN":
        g.node(operator, x, size=g.pick([1, 3, 5]), alpha=maybe(g, 0.2), beta=maybe(g, 0.5), bias=maybe(g, 2.0))
    elif operator == "LpNormalization":
        g.node(operator, x, axis=axis, p=maybe(g, 1))
    elif operator == "RMSNormalization":
        g.node(operator, x, tame(g, *x.shape[axis:]), axis=axis, epsilon=maybe(g, 0.5))
    else:
        g.node(operator, x)


@makes("GRU LSTM RNN")
def recurrent(g: RandomGraph, operator: str) -> None:
    x = tame_operand(g, 3)
    steps, batch, inputs = x.shape
    units, gates = g.pick([1, 3, 8, 17]), {"RNN": 1, "GRU": 3, "LSTM": 4}[operator]
    direction = maybe(g, "reverse", "bidirectional")
    ways = 1 + (direction == "bidirectional")
    weights = [0.2 * g.random.standard_normal((ways, gates * units, n), F32) for n in (inputs, units)]
    lengths = maybe(g, g.given(g.random.integers(1, steps + 1, batch, "int32"), is_input=True))
    rest = [maybe(g, tame(g, ways, 2 * gates * units)), lengths, maybe(g, tame(g, ways, batch, units))]
    attributes = {"direction": direction, "hidden_size": units, "clip": maybe(g, 0.9), "outputs": g.between(1, 2)}
    if operator == "LSTM":
        rest += [maybe(g, tame(g, ways, batch, units)), maybe(g, tame(g, ways, 3 * units))]
        attributes |= {"input_forget": maybe(g, 1), "outputs": g.between(1, 3)}
    if operator == "GRU":
        attributes["linear_before_reset"] = maybe(g, 1)
    g.node(operator, x, *weights, *rest, **attributes)


@makes("Attention")
def attention(g: RandomGraph, operator: str) -> None:
    q = tame_operand(g, 4)
    batch, heads, queries, width = q.shape
    groups, keys = g.pick([n for n in range(1, heads + 1) if heads % n == 0]), g.pick([1, 5, 33])
    allowed = g.random.random((queries, keys)) < 0.7
    allowed[:, 0] = True
    mask = maybe(g, g.given(allowed, is_input=True), tame(g, batch, 1, queries, keys))
    k, v = tame(g, batch, groups, keys, width), tame(g, batch, groups, keys, g.between(1, 9))
    g.node(operator, q, k, v, mask, is_causal=maybe(g, 1), scale=maybe(g, 0.1), softcap=maybe(g, 3.0))


@makes("RotaryEmbedding")
def rotary(g: RandomGraph, operator: str) -> None:
    x = tame_operand(g, 4)
    require(x.shape[3] % 2 == 0)
    turned = 2 * g.between(1, x.shape[3] // 2)
    positions = g.given(g.random.integers(0, 9, (x.shape[0], x.shape[2])), is_input=True)
    caches = tame(g, 9, turned // 2), tame(g, 9, turned // 2)
    g.node(
        operator, x, *caches, positions, interleaved=maybe(g, 1), rotary_embedding_dim=turned, num_heads=x.shape[1]
    )


@makes("AffineGrid GridSample")
def sample(g: RandomGraph, operator: str) -> None:
    if operator == "AffineGrid":
        g.node(
            operator, tame(g, 2, 2, 3), ints([2, 1, g.between(2, 7), g.between(2, 7)]), align_corners=maybe(g, 1)
        )
        return
    x = tame_operand(g, 4)
    require(min(x.shape[2:]) > 1)
    grid = g.given(g.random.uniform(-1.4, 1.4, (x.shape[0], 3, 5, 2)).astype(F32), is_input=True)
    mode = maybe(g, "nearest", "cubic" if g.opset >= 20 else "bicubic")
    g.node(operator, x, grid, mode=mode, padding_mode=maybe(g, "border", "reflection"), align_corners=maybe(g, 1))


@makes("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss(g: RandomGraph, operator: str) -> None:
    x = tame_operand(g, 2, 3, 4)
    labels = g.given(g.random.integers(0, x.shape[1], x.shape[:1] + x.shape[2:]), is_input=True)
    weights = g.pick([[], [0.5 + g.random.random(x.shape[1], F32)]])
    g.node(operator, x, labels, *weights, reduction=maybe(g, "sum", "none"), ignore_index=maybe(g, 1))
